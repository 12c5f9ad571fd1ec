"""Telling an object from what else its file holds: far specks, a ground plane, a backdrop."""

import numpy as np
from scipy import sparse

# A piece belongs to the object across a gap of its own length, within these shares of the object's.
_LEAST_REACH, _MOST_REACH = 0.03, 0.15
# Pieces beyond that reach are specks if they are together under this share of the object's area.
_MOST_SPECK_AREA = 0.05
# A ground plane is at most this thick, over its width.
_THICKEST_GROUND = 0.05
# How many times the object's longest side a ground plane is at least, and a backdrop.
_LEAST_GROUND_SIZE, _LEAST_BACKDROP_SIZE = 1.1, 2.0
# The object may sink into the ground by this share of its height.
_DEEPEST_SINKING = 0.1
_ROUNDING = 1e-4
_UP = 1


def belonging(lows: np.ndarray, highs: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Which pieces [N] are no far specks, given their boxes' corners [N, D] and their areas."""
    lengths = (highs - lows).max(1)
    kept = np.zeros(len(areas), bool)
    joining = np.arange(len(areas)) == areas.argmax()
    while joining.any():
        kept |= joining
        low, high = lows[kept].min(0), highs[kept].max(0)
        gaps, size = np.maximum(lows - high, low - highs).max(1), (high - low).max()
        joining = ~kept & (gaps <= np.clip(lengths, _LEAST_REACH * size, _MOST_REACH * size))
        if not joining.any() and areas[~kept].sum() > _MOST_SPECK_AREA * areas[kept].sum():
            joining = ~kept & (areas >= areas[~kept].max() / 2)
    return kept


def without_strays(vertices: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The triangles of an upright mesh that belong to its object, and the names of what did not."""
    corners = vertices[triangles]
    piece_of, count = _pieces(vertices, triangles)
    lows, highs = np.full((count, 3), np.inf), np.full((count, 3), -np.inf)
    np.minimum.at(lows, piece_of, corners.min(1))
    np.maximum.at(highs, piece_of, corners.max(1))
    doubled = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.bincount(piece_of, np.linalg.norm(doubled, axis=1), count)

    kept, removed = np.arange(count), []
    while len(kept) > 1 and areas[kept].any():
        boxes = lows[kept], highs[kept]
        strays = {
            "a backdrop": _backdrops(*boxes),
            "a ground plane": _ground(*boxes, areas[kept]),
            "far specks": ~belonging(*boxes, areas[kept]),
        }
        name = next((name for name, found in strays.items() if found.any()), None)
        if name is None:
            break
        kept = kept[~strays[name]]
        removed.append(name)
    return triangles[np.isin(piece_of, kept)], list(dict.fromkeys(removed))


def _pieces(vertices: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, int]:
    """Each triangle's connected piece, and their number. Vertices in one place are joined."""
    rows = np.ascontiguousarray(vertices + 0.0).view(f"V{3 * vertices.itemsize}").ravel()
    welded = np.unique(rows, return_inverse=True)[1][triangles]
    edges = welded[:, :2].ravel(), welded[:, 1:].ravel()
    graph = sparse.coo_array((np.ones(len(edges[0]), bool), edges), (len(vertices),) * 2)
    labels = sparse.csgraph.connected_components(graph, directed=False)[1]
    used, piece_of = np.unique(labels[welded[:, 0]], return_inverse=True)
    return piece_of, len(used)


def _backdrops(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """Upright sheets of no thickness that dwarf all that has any."""
    extents = highs - lows
    thinnest, middle, _ = np.sort(extents, 1).T
    sheets = thinnest <= _ROUNDING * middle
    if sheets.all():
        return ~sheets
    size = (highs[~sheets].max(0) - lows[~sheets].min(0)).max()
    return sheets & (extents.argmin(1) != _UP) & (middle >= _LEAST_BACKDROP_SIZE * size)


def _ground(lows: np.ndarray, highs: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """A slab, or tiles at one level, that lies under the object and reaches past it all round."""
    extents = highs - lows
    slabs = extents[:, _UP] <= _THICKEST_GROUND * extents[:, [0, 2]].min(1)
    none = np.zeros_like(slabs)
    if not slabs.any():
        return none
    widest = np.where(slabs, areas, -1).argmax()
    ground = slabs & (abs(highs[:, _UP] - highs[widest, _UP]) <= _ROUNDING * extents[widest].max())
    rest = np.flatnonzero(~ground)
    if not len(rest):
        return none
    rest = rest[belonging(lows[rest], highs[rest], areas[rest])]
    low, high = lows[rest].min(0), highs[rest].max(0)
    ground_low, ground_high = lows[ground].min(0), highs[ground].max(0)
    under = ground_high[_UP] <= low[_UP] + _DEEPEST_SINKING * (high - low)[_UP]
    around = ((ground_low < low) & (high < ground_high))[[0, 2]].all()
    large = (ground_high - ground_low).max() >= _LEAST_GROUND_SIZE * (high - low).max()
    return ground if under and around and large else none

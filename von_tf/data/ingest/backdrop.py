"""Separating an object from a plain background of any colour.

No threshold can tell a white chair from a grey shadow. Their edges can: an object's are sharp and
a shadow's are soft. So pixels that are surely one or the other become seeds, and the seeds grow
until they meet on the sharpest edge between them (a watershed).
"""

import contextlib

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from von_tf.errors import UserError

# Colour differences, where 1 is from black to white.
_LEAST_NOISE = 0.012
_BORDER_TOLERANCE = 0.06
_FAINTEST_CREASE = 0.007
_PALE = 0.3
_MOST_TINTED_SHADOW = 0.14
# The least share of the backdrop's light that a shadow is taken to leave.
_DEEPEST_SHADOW = 0.4
# The lowest share of an object's height, where its shadow lies.
_FLOOR = 0.3
# Shares of the border and of the picture.
_LEAST_PLAIN_BORDER = 0.55
_LEAST_TRANSPARENT = 0.01
_BACKGROUND, _OBJECT = 1, 2
_TOUCHING = np.ones((3, 3), bool)


def cut_out(rgba: np.ndarray) -> np.ndarray:
    """The picture [H, W, 4] with its object's mask as alpha. Padding around it may be cropped."""
    if (rgba[..., 3] < 0.5).mean() < _LEAST_TRANSPARENT:
        rgba = _from_background(rgba[..., :3])
    inset = _inset_picture(rgba[..., 3] >= 0.5)
    return _from_background(rgba[inset][..., :3]) if inset else rgba


def _inset_picture(mask: np.ndarray) -> tuple[slice, slice] | None:
    """Where the mask is a rectangle from edge to edge, it is a photo inside bars or a frame."""
    if not mask.any():
        return None
    rows, columns = _box(mask)
    inside = mask[rows, columns]
    if (
        inside.mean() < 0.97
        or max(np.divide(inside.shape, mask.shape)) < 0.94
        or min(inside.shape) < 32
    ):
        return None
    return slice(rows.start + 2, rows.stop - 2), slice(columns.start + 2, columns.stop - 2)


def _box(mask: np.ndarray) -> tuple[slice, slice]:
    return ndimage.find_objects(mask.view(np.uint8))[0]


def _from_background(rgb: np.ndarray) -> np.ndarray:
    if min(rgb.shape[:2]) < 8:
        raise UserError("the picture is under 8 pixels across")
    colours = np.ascontiguousarray(rgb.transpose(2, 0, 1))
    backdrop = _Backdrop(colours, _border(rgb.shape[:2], max(1, min(rgb.shape[:2]) // 40)))
    if backdrop.plain_share < _LEAST_PLAIN_BORDER:
        raise UserError("cluttered background: give it transparency, or a mask in --masks")
    mask = _segment(backdrop)
    # Gaps show the backdrop behind the object, which the light may set apart from the border.
    behind = _highest(mask, 10) & ~_highest(mask, 4) & ~_lowest_part(mask, _FLOOR)
    if behind.sum() > 100 and np.median(backdrop.contrast[behind]) > backdrop.noise:
        with contextlib.suppress(UserError):
            closer = _Backdrop(colours, behind)
            mask, backdrop = _segment(closer, within=mask), closer

    # Pixels on the outline are part backdrop: find how much, and take its colour out.
    share = backdrop.contrast / np.maximum(_highest(backdrop.contrast * mask, 1), 1e-3)
    outline = _highest(mask, 1) & _highest(~mask, 1)
    alpha = np.where(outline, np.where(mask, share.clip(0.5, 1), share.clip(0, 0.49)), mask)
    unmixed = backdrop.colours + (colours - backdrop.colours) / np.maximum(alpha, 0.05)
    return np.dstack([*unmixed.clip(0, 1), alpha]).astype(np.float32)


def _border(shape: tuple[int, ...], width: int) -> np.ndarray:
    border = np.ones(shape, bool)
    border[width:-width, width:-width] = False
    return border


def _lowest_part(mask: np.ndarray, share: float) -> np.ndarray:
    """The rows level with the lowest `share` of the mask, and those below."""
    rows, _ = _box(mask)
    part = np.zeros_like(mask)
    part[rows.stop - int(share * (rows.stop - rows.start)) :] = True
    return part


def _highest(values: np.ndarray, radius: int) -> np.ndarray:
    """The maximum over a square around each pixel. Several times as fast as SciPy's filter."""
    for _ in range(2):
        source, values = values, values.copy("K")
        for shift in range(1, radius + 1):
            np.maximum(values[shift:], source[:-shift], out=values[shift:])
            np.maximum(values[:-shift], source[shift:], out=values[:-shift])
        values = values.T
    return values


def _lowest(values: np.ndarray, radius: int) -> np.ndarray:
    return -_highest(-values, radius)


class _Backdrop:
    """A smooth backdrop fitted to some pixels of a picture [3, H, W], and how the rest differ.

    contrast: each pixel's difference from the backdrop.
    dimming:  the factor on the backdrop that comes closest to the pixel, as a shadow's would.
    tint:     the difference that no shadow explains.
    """

    def __init__(self, picture: np.ndarray, where: np.ndarray) -> None:
        y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in where.shape)
        y = y[:, None]
        terms = np.stack(np.broadcast_arrays(np.float32(1), x, y, x * y, x * x, y * y))
        samples, at = picture[:, where].T[::3], terms[:, where].T[::3]
        middle = np.median(samples, 0)
        errors = np.abs(samples - middle).max(1)
        weights = np.zeros((len(terms), 3), np.float32)
        for _ in range(5):
            if np.mean(errors <= _LEAST_NOISE / 2) > 0.6:
                break
            plain = errors <= max(np.median(errors), min(3 * np.median(errors), 0.15))
            weights = np.linalg.lstsq(at[plain], samples[plain] - middle, 0.02)[0]
            errors = np.abs(samples - middle - at @ weights).max(1)
        self.plain_share = np.mean(errors <= _BORDER_TOLERANCE)
        self.noise = max(_LEAST_NOISE, 2.5 * float(np.median(errors)))
        self.colours = (np.tensordot(weights.T, terms, 1) + middle[:, None, None]).clip(0, 1)
        self.contrast = np.abs(picture - self.colours).max(0)
        self.dimming = (picture * self.colours).sum(0) / ((self.colours**2).sum(0) + 1e-6)
        self.tint = np.abs(picture - self.colours * self.dimming.clip(_DEEPEST_SHADOW, 1)).max(0)


def _segment(backdrop: _Backdrop, within: np.ndarray | bool = True) -> np.ndarray:
    contrast, tint, noise = backdrop.contrast, backdrop.tint, backdrop.noise
    peak, foot = _highest(contrast, 2), _lowest(contrast, 2)
    dark = (backdrop.dimming < _DEEPEST_SHADOW) & (contrast > 0.1)
    bold = (dark | (tint > _MOST_TINTED_SHADOW)) & (contrast > (peak + foot) / 2 - 0.03) & within
    steps = _step_heights(contrast, peak, foot) * within - noise
    if not (sure := bold | (steps > 0)).any():
        raise UserError("no object stands out from the background")
    extent = _without_strays(_highest(sure, 2))
    floor = _lowest_part(extent, _FLOOR)

    # The bolder the object, the less likely it is that a faint edge is one of its own.
    boldness = float(np.median(contrast[sure]))
    edges = steps > boldness * np.where(floor, 0.14, 0.03)
    # Cream is pale, but has less grey in it than even a tinted shadow.
    pastel = (tint > 0.02 + noise) & (tint > 0.33 * contrast) & (tint > 0.3 * _highest(tint, 8))
    bold |= ~_highest(~pastel, 2) & ~floor & within

    clear = _clear_patches(backdrop, bold | edges, floor, pale=boldness < _PALE)
    rim = _highest(edges & (foot <= noise), 2)
    shadow = _soft_shadow(contrast, clear & ~_highest(~clear, 4), ~bold & ~rim)
    # A broad pale face may have no step of its own, only a dark outline.
    doubtful = (contrast < 0.06 + noise) | _lowest_part(extent, 0.55) | _highest(shadow, 8)
    edges |= ~_highest(doubtful, 3) & within
    shadow &= floor
    # Where a pale leg crosses a shadow, the top of the step is the shadow's side.
    edges &= rim | (_highest(contrast * shadow, 4) < 0.9 * contrast)
    # A face as grey as the shadow beside it is reached too, but unlike the shadow it is even.
    shadow &= (peak - foot > 0.02) | (contrast > 1.5 * boldness)
    # Legs and stretchers can fence a shadow in, away from any clear background.
    if (bold & floor).sum() > 0.7 * ((bold | edges) & floor).sum():
        grey = (peak - foot < 0.03) & (tint < 0.02) & (contrast < 0.4)
        shadow |= grey & _lowest_part(extent, 0.18) & ~_highest(bold | edges, 2)

    seeds = np.where(bold | edges, _OBJECT, (clear | shadow | ~np.asarray(within)) * _BACKGROUND)
    if not (seeds == _OBJECT).any():
        raise UserError("no object stands out from the background")
    contested = _highest(seeds == 0, 1)
    grown = watershed(np.hypot(*np.gradient(contrast)), seeds, mask=contested)
    return _without_strays(np.where(contested, grown, seeds) == _OBJECT)


def _step_heights(contrast: np.ndarray, peak: np.ndarray, foot: np.ndarray) -> np.ndarray:
    """At the top of each sharp rise in contrast, its height; zero or less elsewhere."""
    rise = contrast - foot
    sharp = (peak - contrast < 0.25 * rise) & (rise > 0.75 * (contrast - _lowest(foot, 4)))
    # JPEG leaves ripples beside strong edges, in proportion to them.
    return rise * sharp - 0.12 * _highest(peak, 6)


def _clear_patches(
    backdrop: _Backdrop, sure: np.ndarray, floor: np.ndarray, pale: bool
) -> np.ndarray:
    """The patches of the backdrop's colour that are backdrop or gaps, and not highlights."""
    plain = (backdrop.contrast <= backdrop.noise + 0.03 * _highest(backdrop.contrast, 6)) & ~sure
    patches, count = ndimage.label(plain)

    def area(where: np.ndarray) -> np.ndarray:
        return np.bincount(patches[where], minlength=count + 1)

    # A gap ends at sharp edges; a highlight fades.
    shore = plain & _highest(~_highest(plain, 2), 3)  # not counting specks of JPEG noise
    gaps = area(shore & (_highest(sure, 4) | _highest(backdrop.contrast > 0.3, 6))) >= 0.6 * area(
        shore
    )
    if pale:  # a white seat differs from the backdrop by less than the noise, but on average
        gaps &= area(backdrop.contrast < 0.45 * backdrop.noise) > 0.4 * area(plain)
    return plain & (gaps | (area(_border(plain.shape, 1) | floor) > 0))[patches]


def _soft_shadow(contrast: np.ndarray, clear: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """What can be reached from clear backdrop without crossing any edge, however faint."""
    creased = np.abs(contrast - ndimage.uniform_filter(contrast, 3)) > _FAINTEST_CREASE
    smooth = allowed & ~_highest(creased, 2)
    patches, count = ndimage.label(smooth)
    return smooth & (np.bincount(patches[clear], minlength=count + 1) > 0)[patches]


def _without_strays(mask: np.ndarray) -> np.ndarray:
    """Drops captions, logos and dust: pieces that are small, and flat or far from the object."""
    pieces, _ = ndimage.label(mask, _TOUCHING)
    areas = np.bincount(pieces[mask])
    keep = areas >= 0.25 * areas.max()
    boxes = ndimage.find_objects(pieces)
    for _ in range(2):  # highlights can cut a column from its seat, and a base from the column
        rows, columns = _box(keep[pieces])
        height = rows.stop - rows.start
        for label, (own_rows, own_columns) in enumerate(boxes, 1):
            near = max(_gap(rows, own_rows) / 0.05, _gap(columns, own_columns) / 0.01) < height
            keep[label] |= near and own_rows.stop - own_rows.start > 0.08 * height
    return keep[pieces]


def _gap(first: slice, second: slice) -> int:
    return max(first.start - second.stop, second.start - first.stop)

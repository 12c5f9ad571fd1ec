"""A shape's own frame: its box fills the grid, and each axis stretches where it has most surface.

Legs and backs of unlike shapes then fall in the same cells, and thin parts get more of them. Flat
faces along the axes stay flat. A frame is [3, 1 + WAVES]: for each axis, the logarithm of the box's
side over the cube's, and the cosine series of the cells' density along that side.
"""

import math
from typing import Any

import numpy as np

WAVES = 6
# How far the density follows the surface. Below 1 it stays positive, so nothing folds over.
_STRENGTH = 0.6
# The share of a frame's grid that is left empty at each end.
_MARGIN = 1 / 32
_ORDERS = np.arange(1, WAVES + 1, dtype=np.float32)


def to_cells(places: Any, frames: Any, cells: int, half: bool, xp: Any = np) -> Any:
    """Where places [N] along one axis of the cube, from -1 to 1, fall in its frames [B, 1 + WAVES].

    The result [B, N] counts cells from the grid's start. With `half`, the grid holds only the
    positive side, and the negative one is its mirror image.
    """
    across = places / xp.exp(frames[:, :1])
    share = xp.abs(across) if half else (across + 1) / 2
    inside = xp.minimum(xp.maximum(share, 0.0), 1.0)
    for index, order in enumerate(_ORDERS.tolist(), 1):
        share += frames[:, index : index + 1] * xp.sin(math.pi * order * inside) / (math.pi * order)
    return cells * (share * (1 - 2 * _MARGIN) + (0 if half else _MARGIN))


def into_frame(solid: np.ndarray, side: int, symmetric: bool) -> tuple[np.ndarray, np.ndarray]:
    """A solid's frame, and the share of each of its `side`³ cells that is filled.

    If `symmetric`, the cells are those of the +X half.
    """
    frame, coverage = [], solid
    for axis, length in enumerate(solid.shape):
        half = symmetric and axis == 0
        slices = np.moveaxis(solid, axis, 0)
        faces = np.count_nonzero(np.diff(slices, axis=0, prepend=False, append=False), (1, 2))
        edges = np.linspace(-1, 1, length + 1)
        if half and faces[edges > 0].any():
            faces[edges < 0] = 0
        first, last = edges[np.flatnonzero(faces)[[0, -1]]] if faces.any() else (-1, 1)
        reach, edges = (
            (max(last, 2 / length), edges)
            if half
            else ((last - first) / 2, edges - (first + last) / 2)
        )
        share = np.clip(edges / reach if half else (edges / reach + 1) / 2, 0, 1)
        series = 2 * (faces / max(1, faces.sum())) @ np.cos(np.pi * np.outer(share, _ORDERS))
        # Fejér's weights keep the series of a positive function positive.
        frame.append([np.log(reach), *(_STRENGTH * (1 - _ORDERS / (WAVES + 1)) * series)])
        cells = np.arange(side // 2 if half else side)[:, None]
        (ends,) = to_cells(edges, np.array(frame[-1:]), len(cells), half)
        # Mirrored voxels run backward, and so overlap nothing.
        overlap = (np.minimum(ends[1:], cells + 1) - np.maximum(ends[:-1], cells)).clip(0)
        coverage = np.tensordot(coverage.astype("f4", copy=False), overlap.astype("f4"), (0, 1))
    return np.array(frame, np.float32), coverage.clip(0, 1)

"""Neighbourhoods and boxes of pictures [H, W]."""

import numpy as np
from scipy import ndimage

_TOUCHING = np.ones((3, 3), bool)


def dilate(values: np.ndarray, radius: int) -> np.ndarray:
    """The maximum over a square around each pixel. Several times as fast as SciPy's filter."""
    for _ in range(2):
        source, values = values, values.copy("K")
        for shift in range(1, radius + 1):
            np.maximum(values[shift:], source[:-shift], out=values[shift:])
            np.maximum(values[:-shift], source[shift:], out=values[:-shift])
        values = values.T
    return values


def erode(values: np.ndarray, radius: int) -> np.ndarray:
    """The minimum over a square around each pixel."""
    return ~dilate(~values, radius) if values.dtype == bool else -dilate(-values, radius)


def border(shape: tuple[int, ...], width: int = 1) -> np.ndarray:
    band = np.ones(shape, bool)
    band[width:-width, width:-width] = False
    return band


def box(mask: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns of a mask that is not empty."""
    return ndimage.find_objects(mask.view(np.uint8))[0]


def length(span: slice) -> int:
    return span.stop - span.start


def lowest_part(mask: np.ndarray, share: float) -> np.ndarray:
    """The rows level with the lowest `share` of the mask, and those below."""
    rows, _ = box(mask)
    part = np.zeros_like(mask)
    part[rows.stop - int(share * length(rows)) :] = True
    return part


def pieces(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A label for each connected piece, 0 outside the mask, and each label's area."""
    labels, _ = ndimage.label(mask, _TOUCHING)
    return labels, np.bincount(labels[mask])

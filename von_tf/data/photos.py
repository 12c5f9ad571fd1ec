"""One photo as training sees it: masked, over white, and framed."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

from von_tf.data.ingest.backdrop import ClutterError
from von_tf.data.ingest.cutout import cut_out, without_specks
from von_tf.data.ingest.mask_files import read_mask
from von_tf.errors import UserError
from von_tf.geometry.framing import FRAME_SCALE
from von_tf.io.images import read_rgba

# Masks are found at this many pixels a side or more, whatever the size of the result.
_WORKING_SIDE = 512
_SMALLEST_OBJECT = 8


def read_photo(
    path: str | os.PathLike[str],
    image_size: int,
    mask: str | os.PathLike[str] | None = None,
    xray: bool = False,
) -> np.ndarray:
    """Float32 RGBA [image_size, image_size, 4], as `prepare` makes it.

    The mask comes from the file `mask`, else from transparency, else from the plain background.
    With `xray`, alpha is the picture's own grey level, and nothing is masked or cropped.
    """
    try:
        return load_photo(Path(path), image_size, Path(mask) if mask else None, xray, "--mask=FILE")
    except UserError as error:
        raise UserError(f"{path}: {error}.") from error


def load_photo(
    path: Path, image_size: int, mask: Path | None, xray: bool, mask_flag: str = "--masks=DIR"
) -> np.ndarray:
    """As `read_photo`, with errors that leave the naming of the file to the caller."""
    working_side = max(_WORKING_SIDE, 2 * image_size)
    rgba = read_rgba(path, working_side)
    if xray:
        absorbed = _grey(rgba)
        if not absorbed.any():
            raise UserError("the picture is entirely black")
        black = np.dstack([np.zeros_like(rgba[..., :3]), absorbed])
        height, width = absorbed.shape
        return _square(black, (width / 2, height / 2), max(width, height), image_size)
    if mask:
        rgba[..., 3] = read_mask(mask, rgba[..., :3])
    else:
        try:
            rgba = cut_out(rgba)
        except ClutterError as error:
            raise UserError(f"{error} with {mask_flag}") from None
    rgba[..., 3] = without_specks(rgba[..., 3])
    return frame(rgba, image_size)


def _grey(rgba: np.ndarray) -> np.ndarray:
    return rgba[..., :3].mean(2) * rgba[..., 3]


def frame(rgba: np.ndarray, image_size: int) -> np.ndarray:
    """The square around the object's tight box, with its colour composited over white."""
    if rgba[..., 3].max() < 0.5:
        raise UserError("no object: the picture is transparent throughout")
    (left, right), (top, bottom) = (_span(rgba[..., 3].max(axis)) for axis in (0, 1))
    side = max(right - left, bottom - top)
    if side < _SMALLEST_OBJECT:
        raise UserError(f"the object is under {_SMALLEST_OBJECT} pixels across")
    return _square(rgba, ((left + right) / 2, (top + bottom) / 2), side * FRAME_SCALE, image_size)


def _span(coverage: np.ndarray) -> tuple[float, float]:
    """Where the object begins and ends along one axis, to a fraction of a pixel."""
    first, last = np.flatnonzero(coverage >= 0.5)[[0, -1]]
    padded = np.pad(coverage, 1)
    return first + 1 - padded[first : first + 2].sum(), last + padded[last + 1 : last + 3].sum()


def _square(rgba: np.ndarray, centre: tuple[float, float], side: float, size: int) -> np.ndarray:
    # Darkness, the distance from white, is premultiplied: zero wherever there is no object.
    alpha = rgba[..., 3]
    bands = [(1 - rgba[..., channel]) * alpha for channel in range(3)] + [alpha]
    corner = np.subtract(centre, side / 2)
    origin, reach = np.floor(corner).astype(int), int(side) + 2
    left, top = corner - origin
    resized = [
        Image.fromarray(band)
        .crop((*origin.tolist(), *(origin + reach).tolist()))
        .resize((size, size), Image.Resampling.BICUBIC, (left, top, left + side, top + side))
        for band in bands
    ]
    pixels = np.dstack([np.asarray(band) for band in resized])
    alpha = pixels[..., 3:].clip(0, 1)
    return np.dstack([1 - pixels[..., :3].clip(0, alpha), alpha])

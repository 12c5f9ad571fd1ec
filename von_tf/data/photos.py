"""One photo as training sees it: masked, over white, and framed."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from PIL import Image

from von_tf.data.ingest.backdrop import ClutterError
from von_tf.data.ingest.cutout import cut_out, without_specks
from von_tf.data.ingest.mask_files import read_mask
from von_tf.errors import UserError
from von_tf.geometry.framing import FRAME_SCALE
from von_tf.io.images import read_rgba
from von_tf.process import import_tensorflow

if TYPE_CHECKING:
    from von_tf.data.ingest.salient import Finder

# Masks are found at this many pixels a side or more, whatever the size of the result.
_WORKING_SIDE = 512
_SMALLEST_OBJECT = 8
_LEAST_CONFIDENCE = 0.45


def read_photo(
    path: str | os.PathLike[str],
    image_size: int,
    mask: str | os.PathLike[str] | None = None,
    xray: bool = False,
) -> np.ndarray:
    """Float32 RGBA [image_size, image_size, 4], as `prepare` makes it.

    The mask comes from the file `mask`, else from transparency, else from a plain background, and
    else from pretrained networks. With `xray`, alpha is the picture's own grey level, and nothing
    is masked or cropped.
    """
    try:
        mask = Path(mask) if mask else None
        return load_photo(Path(path), image_size, mask, xray, "--mask=FILE").rgba
    except UserError as error:
        raise UserError(f"{path}: {error}.") from error


class Photo(NamedTuple):
    """A framed photo and, if networks found its mask, their `confidence` from 0 to 1."""

    rgba: np.ndarray
    confidence: float | None = None


def load_photo(
    path: Path,
    image_size: int,
    mask: Path | None,
    xray: bool,
    mask_flag: str,
    background: Literal["any", "plain", "cluttered"] = "any",
) -> Photo:
    """As `read_photo`, with errors that leave the naming of the file to the caller.

    `mask_flag` says how a mask is given. A `background` that should be plain and is not raises
    `ClutterError`, and one that is known to be cluttered goes straight to the networks.
    """
    working_side = max(_WORKING_SIDE, 2 * image_size)
    rgba = read_rgba(path, working_side)
    if xray:
        absorbed = _grey(rgba)
        if not absorbed.any():
            raise UserError("the picture is entirely black")
        black = np.dstack([np.zeros_like(rgba[..., :3]), absorbed])
        height, width = absorbed.shape
        return Photo(_square(black, (width / 2, height / 2), max(width, height), image_size))
    confidence = None
    if mask:
        rgba[..., 3] = read_mask(mask, rgba[..., :3])
    elif background != "cluttered":
        try:
            rgba = cut_out(rgba)
        except ClutterError:
            if background == "plain":
                raise
            background = "cluttered"
    if background == "cluttered":
        rgba[..., 3], confidence = _mask_in_clutter(rgba[..., :3], mask_flag)
    rgba[..., 3] = without_specks(rgba[..., 3])
    return Photo(frame(rgba, image_size), confidence)


def load_networks() -> Finder:
    """Those that find masks. Most photos need neither them nor TensorFlow."""
    import_tensorflow()
    from von_tf.data.ingest.salient import finder

    return finder()


def _mask_in_clutter(rgb: np.ndarray, mask_flag: str) -> tuple[np.ndarray, float]:
    cure = f"give it transparency, or a mask with {mask_flag}"
    try:
        found = load_networks()(rgb)
    except UserError as error:
        cause = str(error).removesuffix(".")
        raise UserError(f"cluttered background: {cure}. Finding one failed: {cause}") from None
    if found.confidence < _LEAST_CONFIDENCE:
        raise UserError(f"no one object stands out from the cluttered background: {cure}")
    return found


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

"""Decoding pictures as a viewer shows them: upright, in sRGB, with their transparency."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pi_heif
from PIL import Image, ImageCms, ImageFile, ImageOps

from von_tf.errors import UserError
from von_tf.io.failures import reading

MAX_PIXELS = 160_000_000
_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "GIF", "BMP", "AVIF", "HEIF", "PPM")
SUFFIXES = {f".{name.lower()}" for name in _FORMATS} | {
    ".jpg", ".jpe", ".jfif", ".mpo", ".tif", ".heic", ".hif", ".pgm", ".pbm",
}  # fmt: skip
# Recognised, so that they are named as unusable and not passed over.
FOREIGN_SUFFIXES = {".jxl", ".psd", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".dcm"}

pi_heif.register_heif_opener()


@contextlib.contextmanager
def _opened(path: Path, longest_side: int) -> Iterator[Image.Image]:
    """The upright picture. A JPEG may come smaller, but not under `longest_side`."""
    too_large = UserError(f"more than the limit of {MAX_PIXELS:,} pixels: scale it down")
    with reading(path, "image"):
        try:
            opened = Image.open(path, formats=_FORMATS)
        except Image.DecompressionBombError:
            raise too_large from None
        except Image.UnidentifiedImageError:
            raise UserError(f"damaged, or not one of {', '.join(_FORMATS)}") from None
        with opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise too_large
            shrink = min(1, longest_side / max(opened.size))
            width, height = (max(1, int(side * shrink)) for side in opened.size)
            opened.draft(None, (width, height))
            _scale_transparent_grey(opened)
            yield ImageOps.exif_transpose(opened)


def read_rgba(path: Path, longest_side: int) -> np.ndarray:
    """Float32 [H, W, 4] in [0, 1], alpha not premultiplied, shrunk to at most `longest_side`."""
    with _opened(path, longest_side) as opened:
        image = _to_eight_bits(opened)
        image.thumbnail((longest_side, longest_side), Image.Resampling.BILINEAR)
        image = _to_srgb(image, opened.info.get("icc_profile"))
    return np.divide(np.asarray(image), 255, dtype=np.float32)


def read_values(path: Path, longest_side: int) -> np.ndarray:
    """The numbers in a picture, never scaled or blended: float32 [H, W, 1], or RGBA [H, W, 4].

    A picture larger than `longest_side` is shrunk by leaving pixels out.
    """
    with _opened(path, longest_side) as image:
        image.thumbnail((longest_side, longest_side), Image.Resampling.NEAREST, reducing_gap=None)
        single = image.mode[0] in "IF" or (image.mode == "L" and not image.has_transparency_data)
        values = np.array(image if single else image.convert("RGBA"), np.float32)
    if single:
        return values[..., None]
    values[values[..., 3] == 0] = 0  # A colour that cannot be seen is no label.
    return values


def _scale_transparent_grey(image: ImageFile.ImageFile) -> None:
    """Pillow scales a PNG's 2-bit and 4-bit greys to 8 bits, but not its transparent grey."""
    if image.format == "PNG" and image.mode == "L" and "transparency" in image.info:
        white = {"L;2": 3, "L;4": 15}.get(str(image.tile[0].args), 255)
        if image.info["transparency"] <= white:
            image.info["transparency"] *= 255 // white


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """An RGB, RGBA or CMYK image."""
    if image.mode[0] in "IF":
        # Pillow's own conversion clips these to white.
        levels = np.asarray(image)
        grey = levels / np.float32(1 if image.mode == "F" else 65535)
        if not (grey.min() >= 0 and grey.max() <= 1):
            raise UserError("grey levels beyond 16 bits, or floats outside 0 to 1: rescale it")
        opaque = levels != image.info.get("transparency")
        bands = np.dstack([np.rint(grey * 255).astype(np.uint8), opaque * np.uint8(255)])
        return Image.fromarray(bands).convert("RGBA")
    if image.mode == "CMYK":
        return image
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        # As viewers do, ignore a profile that is broken or is for another kind of image.
        with contextlib.suppress(ImageCms.PyCMSError):
            mode = "RGBA" if image.mode == "RGBA" else "RGB"
            srgb = ImageCms.createProfile("sRGB")
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode)
                or image
            )
    return image.convert("RGBA")

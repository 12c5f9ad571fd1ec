"""Product photos whose masks are known: built-in chairs on backdrops, saved as JPEG."""

import dataclasses
import io

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from von_tf.data.builtin import random_object
from von_tf.data.builtin.picture import take_picture

KINDS = ("white", "coloured", "graded", "white chair", "shadow", "white chair, shadow", "caption")
_SIDE, _MARGIN = 300, 50


def scene(kind: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A float RGB photo, and its true mask."""
    rng = np.random.default_rng([seed, 1])
    parts = random_object("chairs", rng)
    pale = "white chair" in kind
    if pale:
        parts = [dataclasses.replace(part, colour=(0.9, 0.9, 0.9)) for part in parts]
    picture, _ = take_picture(parts, rng.uniform((-70, 8), (70, 30)), _SIDE)
    alpha = np.pad(picture[..., 3], _MARGIN)
    darkness = np.pad(1 - picture[..., :3], [(_MARGIN, _MARGIN)] * 2 + [(0, 0)])
    if pale:
        darkness *= 0.25  # as in a light tent: 86% to 98% of white
    y, x = np.indices(alpha.shape) / len(alpha)

    backdrop = np.ones_like(darkness)
    if kind == "coloured":
        backdrop *= rng.uniform(0, 1, 3)
    if kind == "graded":
        backdrop *= (0.93 - 0.15 * y - 0.3 * (x - 0.5) ** 2)[..., None]
    if "shadow" in kind:
        patch = ((x - rng.uniform(0.45, 0.6)) / 0.24) ** 2 + ((y - 0.8) / 0.07) ** 2 < 1
        soft = ndimage.gaussian_filter(patch * 1.0, rng.uniform(4, 12))
        backdrop *= 1 - rng.uniform(0.15, 0.45) * soft[..., None]

    rgb = alpha[..., None] - darkness + (1 - alpha[..., None]) * backdrop
    image = Image.fromarray(np.rint(rgb.clip(0, 1) * 255).astype(np.uint8))
    if kind == "caption":
        ImageDraw.Draw(image).text(
            (90, 358), "Model 204, in oak. Click to zoom", "black", font_size=15
        )
        ImageDraw.Draw(image).ellipse((8, 8, 40, 40), "red")
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=85)
    return np.asarray(Image.open(encoded), np.float32) / 255, alpha >= 0.5

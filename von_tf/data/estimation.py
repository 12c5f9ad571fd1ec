"""VON's viewpoint estimation: a photo has the view from which shapes look most like its mask."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image
from tqdm import tqdm

from von_tf.errors import UserError
from von_tf.geometry.camera import Camera

CANDIDATE_SHAPES = 256
_SIDE = 32
_AZIMUTH_STEP, _ELEVATION_STEP = 10, 10
# The best few shapes decide together, so that one odd shape cannot.
_VOTERS = 3


@dataclasses.dataclass(frozen=True)
class ViewRange:
    """The lowest and highest candidate angles, in degrees."""

    azimuths: tuple[float, float] = (-90, 90)
    elevations: tuple[float, float] = (0, 40)

    def __post_init__(self) -> None:
        if not -360 <= self.azimuths[0] <= self.azimuths[1] <= min(360, self.azimuths[0] + 360):
            raise UserError("--azimuths must be LOW,HIGH in degrees, at most 360 apart.")
        if not -90 <= self.elevations[0] <= self.elevations[1] <= 90:
            raise UserError("--elevations must be LOW,HIGH in degrees, from -90 to 90.")

    def grid(self) -> np.ndarray:
        steps = ((*self.azimuths, _AZIMUTH_STEP), (*self.elevations, _ELEVATION_STEP))
        axes = [np.linspace(low, high, math.ceil((high - low) / by) + 1) for low, high, by in steps]
        return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 2).astype(np.float32)


def candidate_silhouettes(volumes: Sequence[np.ndarray], views: np.ndarray) -> np.ndarray:
    """Framed silhouettes [shapes, views, pixels] of occupancy grids [X, Y, Z]."""
    # TensorFlow takes seconds to load, and nothing else in `prepare` needs it.
    import tensorflow as tf

    from von_tf import render
    from von_tf.render.framing import find_window

    camera = Camera(_SIDE, 64)

    @tf.function
    def silhouettes(volume: tf.Tensor) -> tf.Tensor:
        batch = tf.repeat(volume[None, ..., None], len(views), 0)
        return render.sketch(batch, views, camera, find_window(batch, views, camera))[0]

    rendered = np.empty((len(volumes), len(views), _SIDE**2), np.float32)
    for index, volume in enumerate(tqdm(volumes, "views", disable=None, leave=False)):
        rendered[index] = silhouettes(volume).numpy().reshape(len(views), -1)
    return rendered


def estimate_views(
    masks: Iterable[np.ndarray], silhouettes: np.ndarray, views: np.ndarray
) -> np.ndarray:
    """The views [N, 2] of framed masks [H, W]."""
    flat = silhouettes.reshape(-1, _SIDE**2)
    areas = flat.sum(1)
    estimates = []
    remaining = iter(masks)
    while batch := [_shrink(mask) for mask in itertools.islice(remaining, 64)]:
        shared = np.stack(batch) @ flat.T
        overlap = shared / (np.sum(batch, 1)[:, None] + areas - shared + 1e-6)
        by_shape = overlap.reshape(len(batch), len(silhouettes), len(views))
        scores = np.sort(by_shape, 1)[:, -_VOTERS:].mean(1)
        estimates += list(views[scores.argmax(1)])
    return np.reshape(estimates, (-1, 2))


def _shrink(mask: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(mask).resize((_SIDE, _SIDE), Image.Resampling.BOX)).ravel()

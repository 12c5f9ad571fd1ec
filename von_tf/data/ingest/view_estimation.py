"""VON's viewpoint estimation: a photo has the view from which shapes look most like its mask."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

from von_tf.geometry.camera import Camera
from von_tf.geometry.view_range import ViewRange
from von_tf.process import import_tensorflow, progress

CANDIDATE_SHAPES = 256
_SIDE = 32
_AZIMUTH_STEP, _ELEVATION_STEP = 10, 10
# The best few shapes decide together, so that one odd shape cannot.
_VOTERS = 3


def candidate_views(view_range: ViewRange) -> np.ndarray:
    return view_range.grid(_AZIMUTH_STEP, _ELEVATION_STEP)


def candidate_silhouettes(volumes: Sequence[np.ndarray], views: np.ndarray) -> np.ndarray:
    """Framed silhouettes [shapes, views, pixels] of occupancy grids [X, Y, Z]."""
    # TensorFlow takes seconds to load, and nothing else in `prepare` needs it.
    import_tensorflow()
    import tensorflow as tf

    from von_tf import render
    from von_tf.render.framing import find_window

    camera = Camera(_SIDE, 64)

    @tf.function
    def silhouettes(volume: tf.Tensor) -> tf.Tensor:
        batch = tf.repeat(volume[None, ..., None], len(views), 0)
        return render.sketch(batch, views, camera, find_window(batch, views, camera))[0]

    rendered = np.empty((len(volumes), len(views), _SIDE**2), np.float32)
    for index, volume in enumerate(progress(volumes, "views")):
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

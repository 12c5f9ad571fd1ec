"""Random changes to the fast recipe's shapes and photos, each a matrix along each axis.

`variety`, from 0 to 1, scales them: see `survey`.
"""

import math

import tensorflow as tf

from von_tf.training.noise import Noise

# The most that a shape is squeezed along X, Y and Z, and that its middle is moved along Y and Z.
_SQUEEZE, _SLIDE = (0.2, 0.06, 0.2), (0.0, 0.2, 0.2)
# The ranges of how much a photo's height and width are squeezed.
_PHOTO_SQUEEZE = ((0.0, 0.08), (-0.05, 0.25))
# How unevenly a coarsened outline swells, and over how many cells that changes.
_WOBBLE, _WOBBLE_CELLS = 2.0, 2.5


def _between(noise: Noise, low: float, high: float, rank: int) -> tf.Tensor:
    return low + (high - low) * noise.uniform(*[1] * rank)


def _tent(distance: tf.Tensor) -> tf.Tensor:
    return tf.maximum(1 - tf.abs(distance), 0.0)


def _resample(pictures: tf.Tensor, rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    return tf.einsum("bjx,bixc->bijc", columns, tf.einsum("biy,byxc->bixc", rows, pictures))


def stretch(fields: tf.Tensor, noise: Noise, variety: float, half: bool) -> tf.Tensor:
    """Gives each shape other proportions. With `half`, the fields are the +X halves.

    A decoder that has seen a leg in only a few places breaks it everywhere in between.
    """
    for axis, cells in enumerate(fields.shape[1:4]):
        cell = (1 if half and axis == 0 else 2) / cells
        centres = 1 - cell * (tf.range(cells, 0, -1, dtype=tf.float32) - 0.5)
        source = centres * (1 + variety * _SQUEEZE[axis] * noise.uniform(1))
        source += variety * _SLIDE[axis] * (noise.uniform(1) - 0.5) * (1 - centres**2)
        linear = _tent((source[:, :, None] - centres) / cell)
        old = "xyz"[axis]
        fields = tf.einsum(f"bi{old},bxyzc->b{'xyz'.replace(old, 'i')}c", linear, fields)
    return fields


def squeeze(photos: tf.Tensor, noise: Noise, variety: float) -> tf.Tensor:
    """Gives RGBA photos on white other proportions, so that no outline is learned by heart."""
    size, background = photos.shape[1], tf.constant([1.0, 1.0, 1.0, 0.0])
    pixels = tf.range(size, dtype=tf.float32) - (size - 1) / 2
    rows, columns = (
        _tent(pixels[:, None] * (1 + variety * _between(noise, *limits, rank=2)) - pixels)
        for limits in _PHOTO_SQUEEZE
    )
    return _resample(photos - background, rows, columns) + background


def coarsen(masks: tf.Tensor, noise: Noise, variety: float, pixels_per_voxel: float) -> tf.Tensor:
    """What voxels would make of each mask: stepped, uneven, and never thinner than it was."""
    size = masks.shape[1]
    cells = math.ceil(size / pixels_per_voxel) + 2
    cell = pixels_per_voxel * _between(noise, 1.0, 1.5, rank=2)
    pixels = tf.range(size, dtype=tf.float32) + 0.5
    rows, columns = (
        _tent(pixels / cell - tf.range(cells, dtype=tf.float32)[:, None] + noise.uniform(1, 1))
        for _ in range(2)
    )
    coverage = _resample(masks, rows / cell, columns / cell)
    knots = round(cells / _WOBBLE_CELLS)
    wobble = tf.image.resize(variety * noise.normal(knots, knots, 1), [cells, cells])
    swelling = _between(noise, 1.5, 4.0, rank=3) * tf.exp(wobble * _between(noise, 0, _WOBBLE, 3))
    occupancy = tf.minimum(coverage * swelling, 1.0) ** 2
    seen = _resample(occupancy, *map(tf.linalg.matrix_transpose, (rows, columns)))
    # A ray takes several samples inside a voxel, and each adds to its opacity.
    return tf.maximum(1 - tf.maximum(1 - seen, 0.0) ** _between(noise, 1.5, 4.0, rank=3), masks)

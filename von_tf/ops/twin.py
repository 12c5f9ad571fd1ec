"""The ray march in standard TensorFlow ops: for XLA, for export, and where nothing was compiled."""

import itertools

import numpy as np
import tensorflow as tf

from von_tf.geometry.march import March, Mode


def ray_march(volumes: tf.Tensor, frames: tf.Tensor, march: March) -> tf.Tensor:
    """Images [B, H, W, C] of volumes [B, X, Y, Z, C] along the rays of frames [B, 2, 3, 3]."""
    positions = sample_positions(frames, march)
    return form_images(_look_up(volumes, positions, march.mode.volume_channels), march)


def form_images(samples: list[tf.Tensor], march: March) -> tf.Tensor:
    """Images [B, H, W, C] of the volumes' channels, each sampled as [samples, B, rays]."""
    depths = np.linspace(march.near, march.far, march.num_samples, dtype=np.float32)
    *colours, opacity = samples
    if march.mode is Mode.VISUAL_HULL:
        half = tf.reduce_sum(opacity, 0) * (march.opacity_scale / 2)
        # 1 - exp(-2x), exact for faint fog too; ONNX has no expm1.
        channels = [tf.tanh(half) * (1 + tf.exp(-2 * half))]
    else:
        if march.mode is Mode.SKETCH:
            colours = [depths[:, None, None]]
        else:
            opacity = tf.minimum(opacity * march.opacity_scale, 1.0)
        channels = _composite([*(colour * opacity for colour in colours), opacity], len(depths))
    size = march.image_size
    return tf.reshape(tf.stack(channels, -1), [tf.shape(opacity)[1], size, size, len(channels)])


def sample_positions(frames: tf.Tensor, march: March) -> list[tf.Tensor]:
    """The samples' world coordinates: x, y and z, each [samples, B, rays]."""
    centres = (np.arange(march.image_size, dtype=np.float32) + 0.5) * (2 / march.image_size) - 1
    u, v = (grid.ravel() for grid in np.meshgrid(centres, centres))
    reach = (march.far - march.near) / 2
    offsets = np.linspace(-reach, reach, march.num_samples, dtype=np.float32)[:, None, None]
    positions = []
    for axis in tf.unstack(frames, 3, axis=3):
        # No matmul: a GPU would round its operands to TensorFloat-32.
        rays = axis[..., 0:1] + axis[..., 1:2] * u + axis[..., 2:3] * v
        middle, direction = tf.unstack(rays, 2, axis=1)
        positions.append(middle + offsets * direction)
    return positions


def _look_up(volumes: tf.Tensor, positions: list[tf.Tensor], channels: int) -> list[tf.Tensor]:
    """Trilinear samples, one tensor per channel; zero outside the grid and at NaN positions."""
    # Two layers of zeros at the far side give a clamped position a whole cell of zeros.
    padded = tf.pad(volumes, [[0, 0], [1, 2], [1, 2], [1, 2], [0, 0]])
    shape = tf.shape(padded)
    index = tf.range(shape[0])[:, None]
    fractions = []
    for axis, position in enumerate(positions, 1):
        size = tf.cast(shape[axis] - 3, tf.float32)
        coordinate = position * size + (size + 1) / 2
        coordinate = tf.where((coordinate >= 0) & (coordinate < size + 1), coordinate, size + 1)
        cell = tf.stop_gradient(tf.floor(coordinate))
        fractions.append(coordinate - cell)
        index = index * shape[axis] + tf.cast(cell, tf.int32)
    offsets = [(x * shape[2] + y) * shape[3] + z for x, y, z in itertools.product((0, 1), repeat=3)]
    planes = tf.unstack(tf.reshape(padded, [-1, channels]), channels, axis=1)
    return [_blend(plane, index, offsets, fractions) for plane in planes]


def _blend(
    voxels: tf.Tensor, index: tf.Tensor, offsets: list[tf.Tensor], fractions: list[tf.Tensor]
) -> tf.Tensor:
    """Interpolates flat `voxels` in the cells whose corners are at `index` plus each offset."""
    # Under XLA, one gather of whole cells is several times faster than eight of single voxels.
    count = tf.size(voxels) - offsets[-1]
    cells = tf.stack([voxels[offset : offset + count] for offset in offsets], 1)
    corners = tf.unstack(tf.gather(cells, index), 8, axis=-1)
    for fraction in reversed(fractions):
        pairs = zip(corners[::2], corners[1::2], strict=True)
        corners = [low + fraction * (high - low) for low, high in pairs]
    return corners[0]


def _composite(layers: list[tf.Tensor], count: int) -> list[tf.Tensor]:
    """Front-to-back compositing of premultiplied channels [count, B, rays], opacity last.

    Neighbours merge in pairs. `cumprod` has a wrong gradient at a factor of 0, and ONNX lacks it.
    """
    rays = layers[0].shape[-1]
    batch = tf.shape(layers[0])[1]
    while count > 1:
        if count % 2:
            layers = [tf.pad(layer, [[0, 1], [0, 0], [0, 0]]) for layer in layers]
        count = (count + 1) // 2
        pairs = [tf.unstack(tf.reshape(x, [count, 2, batch, rays]), 2, axis=1) for x in layers]
        clear = 1 - pairs[-1][0]
        layers = [front + clear * back for front, back in pairs]
    return [layer[0] for layer in layers]

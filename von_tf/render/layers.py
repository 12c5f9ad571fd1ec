"""The four ways to turn a volume into a picture.

Each takes volumes [B, X, Y, Z, C], views [B, 2] in degrees, a camera, and optionally windows
[B, 3]: centre x, centre y (down) and half side, where the camera's own image is (0, 0, 1).
All are differentiable in volumes, views and windows. Below, `R_j` is the trilinear sample at
depth `d_j`, and `v_j = R_j * density_scale * camera.step`.
"""

import math
from typing import TypeAlias

import numpy as np
import tensorflow as tf

from von_tf import ops
from von_tf.geometry.camera import Camera
from von_tf.geometry.march import DENSITY_SCALE, March, Mode

Array: TypeAlias = np.ndarray | tf.Tensor


def sketch(
    volumes: Array, views: Array, camera: Camera, window: Array | None = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Silhouette `Σ w_j` and depth `Σ d_j w_j`, each [B, H, W, 1], with `w_j = R_j ∏_{k<j}(1-R_k)`.

    >>> silhouette, depth = sketch(np.ones((1, 8, 8, 8, 1)), [[30, 20]], Camera(64, 64))
    """
    images = _render(volumes, views, camera, window, Mode.SKETCH)
    depth, silhouette = tf.split(images, 2, axis=-1)
    return silhouette, depth


def visual_hull(
    volumes: Array,
    views: Array,
    camera: Camera,
    window: Array | None = None,
    density_scale: float = DENSITY_SCALE,
) -> tf.Tensor:
    """`1 - exp(-Σ v_j)`, [B, H, W, 1]."""
    return _render(volumes, views, camera, window, Mode.VISUAL_HULL, density_scale)


def absorption(
    volumes: Array,
    views: Array,
    camera: Camera,
    window: Array | None = None,
    density_scale: float = DENSITY_SCALE,
) -> tf.Tensor:
    """`1 - ∏(1 - min(v_j, 1))`, [B, H, W, 1]."""
    return _render(volumes, views, camera, window, Mode.ABSORPTION, density_scale)


def emission_absorption(
    volumes: Array,
    views: Array,
    camera: Camera,
    window: Array | None = None,
    density_scale: float = DENSITY_SCALE,
) -> tf.Tensor:
    """Premultiplied RGBA [B, H, W, 4] of RGBA volumes: colour `Σ w_j c_j` and alpha `Σ w_j`.

    `w_j = a_j ∏_{k<j}(1 - a_k)`, where `a_j = min(v_j, 1)` comes from the last channel.
    """
    return _render(volumes, views, camera, window, Mode.EMISSION_ABSORPTION, density_scale)


def _render(
    volumes: Array,
    views: Array,
    camera: Camera,
    window: Array | None,
    mode: Mode,
    density_scale: float = DENSITY_SCALE,
) -> tf.Tensor:
    if not 0 <= density_scale < math.inf:
        raise ValueError(f"density_scale must be finite and not negative, not {density_scale}.")
    if isinstance(volumes, np.ndarray) and volumes.dtype.kind in "iu" and np.any(volumes > 1):
        raise ValueError(f"volumes run from 0 to 1, not to {volumes.max()}: divide them.")
    volumes = _float_tensor("volumes", volumes, ["B", "X", "Y", "Z", mode.volume_channels])
    if 0 in volumes.shape.as_list()[1:]:
        raise ValueError(f"volumes must hold at least one voxel each, not shape {volumes.shape}.")
    batch = "B" if volumes.shape[0] is None else volumes.shape[0]
    views = _float_tensor("views", views, [batch, 2])
    if window is not None:
        window = _float_tensor("window", window, [batch, 3])
    camera = camera.for_grid(max(side or 0 for side in volumes.shape[1:4]))
    frames = camera.ray_frames(views, window, tf)
    return ops.ray_march(volumes, frames, March.of(camera, mode, density_scale))


def _float_tensor(name: str, value: Array, expected: list[int | str]) -> tf.Tensor:
    """`value` as float32, checked against a shape in which letters stand for any size."""
    tensor = tf.cast(value if tf.is_tensor(value) else tf.convert_to_tensor(value), tf.float32)
    shape = [size if isinstance(size, int) else None for size in expected]
    if not tensor.shape.is_compatible_with(shape):
        layout = ", ".join(map(str, expected))
        raise ValueError(f"{name} must have shape [{layout}], not {tensor.shape}.")
    return (
        tensor
        if tensor.shape.is_subtype_of(tf.TensorShape(shape))
        else tf.ensure_shape(tensor, shape)
    )

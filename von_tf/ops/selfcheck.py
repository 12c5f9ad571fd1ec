"""Compares the kernel with its reference implementation on this machine."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from von_tf.geometry.camera import Camera
from von_tf.geometry.march import March, Mode
from von_tf.ops import kernel, reference

TOLERANCE = 1e-3


def largest_difference(device: str) -> float:
    """The largest relative difference of the kernel on `device`, over all modes and outputs."""
    random = np.random.default_rng(0)
    camera = Camera(image_size=20, num_samples=24)
    frames = camera.ray_frames(np.array([[33.0, 17.0], [-101.0, -48.0]]))
    differences = []
    for mode in Mode:
        march = March.of(camera, mode)
        volumes = random.random((2, 10, 12, 16, mode.volume_channels)) * 0.2
        upstream = random.normal(size=(2, 20, 20, mode.image_channels))
        found = _outputs(kernel.ray_march, device, march, [volumes, frames, upstream])
        wanted = _outputs(reference.ray_march, "CPU:0", march, [volumes, frames, upstream])
        for ours, theirs in zip(found, wanted, strict=True):
            differences.append(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
    return float(np.max(differences))


def _outputs(
    ray_march: Callable[..., tf.Tensor], device: str, march: March, arrays: list[np.ndarray]
) -> list[np.ndarray]:
    with tf.device(device):
        *inputs, upstream = (tf.constant(array, tf.float32) for array in arrays)
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            images = ray_march(*inputs, march)
        return [output.numpy() for output in (images, *tape.gradient(images, inputs, upstream))]

"""The compiled ray march: loading it, calling it, and its gradient."""

import dataclasses
import functools
import warnings
from pathlib import Path
from typing import Any

import tensorflow as tf

from von_tf.geometry.march import March

LIBRARY = Path(__file__).with_name("ray_march.so")


@functools.cache
def _load() -> tuple[Any, str | None]:
    if not LIBRARY.exists():
        return None, "it was not compiled"
    try:
        return tf.load_op_library(str(LIBRARY)), None
    except tf.errors.OpError as error:
        return None, f"it does not load in TensorFlow {tf.__version__} ({error.message})"


def problem() -> str | None:
    """Why the kernel cannot run here, or None if it can."""
    return _load()[1]


@functools.cache
def usable_or_announce() -> bool:
    """Whether the kernel can run. If not, says so, once."""
    if problem():
        warnings.warn(
            f"The ray-marching kernel is unavailable: {problem()}. Its slower twin runs instead. "
            "To get the kernel, install a C++ compiler and reinstall von_tf.",
            RuntimeWarning,
            stacklevel=1,
        )
    return problem() is None


def ray_march(volumes: tf.Tensor, frames: tf.Tensor, march: March) -> tf.Tensor:
    """Images [B, H, W, C] of volumes [B, X, Y, Z, C] along the rays of frames [B, 2, 3, 3]."""
    module, reason = _load()
    if reason:
        raise RuntimeError(f"The ray-marching kernel is unavailable: {reason}.")
    return module.von_ray_march(volumes, frames, **dataclasses.asdict(march))


@tf.RegisterGradient("VonRayMarch")
def _gradient(op: tf.Operation, image_gradient: tf.Tensor) -> list[tf.Tensor | None]:
    # A tape lists the inputs that it does not watch; tf.gradients does not, and gets both.
    unwatched = getattr(op, "skip_input_indices", None) or ()
    wanted = [index not in unwatched for index in range(2)]
    gradients = _load()[0].von_ray_march_grad(
        *op.inputs,
        image_gradient,
        want_volumes=wanted[0],
        want_frames=wanted[1],
        **{field.name: op.get_attr(field.name) for field in dataclasses.fields(March)},
    )
    return [gradient if want else None for gradient, want in zip(gradients, wanted, strict=True)]

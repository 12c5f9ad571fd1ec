"""What a model's inputs may hold. The Python API refuses anything else, and exports mark it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from von_tf.errors import UserError

# Resampling leaves pictures and volumes a little outside 0 to 1.
_UNIT_RANGE = (-0.25, 1.25)
_UNIT_INPUTS = ("image", "photo", "volume")
# Far beyond any code, angle or window, and far below where float32 overflows in a network.
_ANY_NUMBER = (-1e6, 1e6)
_FULL_SCALE = {"uint8": 255, "uint16": 65535}


def limits(name: str) -> tuple[float, float]:
    return _UNIT_RANGE if name in _UNIT_INPUTS else _ANY_NUMBER


def as_batch(name: str, value: Any, sample_shape: tuple[int, ...]) -> tf.Tensor:
    """Float32 [B, *sample_shape]. Integer pictures are scaled, and known values are checked."""
    if tf.is_tensor(value):
        batch = tf.convert_to_tensor(value)
    else:
        try:
            batch = tf.convert_to_tensor(np.asarray(value))
        except (TypeError, ValueError) as error:
            raise UserError(f"{name} is not an array of numbers ({error}).") from None
    if not (batch.dtype.is_floating or batch.dtype.is_integer or batch.dtype.is_bool):
        raise UserError(f"{name} holds {batch.dtype.name} values, not real numbers.")
    if not batch.shape.is_compatible_with([None, *sample_shape]):
        raise UserError(f"{name} has shape {batch.shape}; expected {('B', *sample_shape)}.")
    scale = _FULL_SCALE.get(batch.dtype.name) if name in _UNIT_INPUTS else None
    batch = tf.cast(batch, tf.float32)
    if scale:
        # A volume of zeros and ones is occupancy already.
        is_binary = tf.reduce_max(batch) <= 1 if name == "volume" else False
        batch /= tf.where(is_binary, 1.0, float(scale))
    if not tf.is_symbolic_tensor(batch):
        _check_values(name, np.asarray(memoryview(batch)))
    return batch


def _check_values(name: str, batch: np.ndarray) -> None:
    low, high = limits(name)
    if batch.size and not low <= batch.min() <= batch.max() <= high:
        row = next(n for n, one in enumerate(batch) if not low <= one.min() <= one.max() <= high)
        if not np.isfinite(batch[row]).all():
            raise UserError(f"{name}[{row}] holds NaN or infinite values.")
        wanted = "from 0 to 1, or be uint8" if name in _UNIT_INPUTS else f"within ±{high:,.0f}"
        found = f"from {batch[row].min():.3g} to {batch[row].max():.3g}"
        raise UserError(f"{name}[{row}] runs {found}: it must run {wanted}.")


def require_one_size(batches: Mapping[str, tf.Tensor]) -> None:
    counts = {name: batch.shape[0] for name, batch in batches.items() if batch.shape.rank}
    if len(set(counts.values()) - {None}) > 1:
        raise UserError(f"the batch sizes differ: {counts}.")

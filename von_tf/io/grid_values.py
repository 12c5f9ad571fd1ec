"""What the numbers in a user's grid mean: occupancy, labels, or distances of either sign."""

import math

import numpy as np
from scipy import ndimage

from von_tf.errors import UserError

# VON cuts its fields exp(-8 d) at 0.9.
_VON_DECAY, _VON_SURFACE = 8, -math.log(0.9) / 8
# How far from unsigned distances' surface a voxel is solid, at least and at most, in voxels.
_THINNEST_SHELL, _THICKEST_SHELL = 0.75, 2.0
# Resampling, noise and networks leave occupancy up to this share outside its range.
_OVERSHOOT = 0.25
# Distance grows evenly: the quartiles of its slope are within this ratio.
_EVEN_SLOPE = 0.7
# A grid that changes over less than this many voxels is a step, not a distance.
_SHORTEST_RAMP = 1.5
# Distances are past this share of their range at the border.
_FAR = 0.1
_TOUCHING = np.ones((3, 3, 3), bool)


def occupancy(values: np.ndarray) -> np.ndarray:
    """Occupancy in [0, 1] of a grid [A, B, C]. The value at its corners is taken to be outside."""
    low, high, outside = values.min(), values.max(), _outside(values)
    if low >= 0 and ((values == 0) | (values == high)).all():
        if 0 < (values == 0).sum() == (values[1:-1, 1:-1, 1:-1] == 0).sum():
            raise UserError("all its border is solid: if 0 stands for the object, invert it")
        return (values > 0).astype(np.float32)
    if low < 0:
        near_zero = max(-low, abs(outside)) <= _OVERSHOOT * high
        if not near_zero or _voxel_length(values):
            return _inside_signed(values if outside > 0 else -values)
    elif outside > max(values.mean(), _FAR * high):
        if not (voxel := _voxel_length(values)):
            raise UserError(
                f"values from {low:.3g} to {high:.3g} are highest at the border, yet are no "
                "distances: if they stand for emptiness, invert them"
            )
        return (values <= _THINNEST_SHELL * voxel).astype(np.float32)
    return _in_range(values)


def von_occupancy(values: np.ndarray) -> np.ndarray:
    """The solid of VON's unsigned distances, or of its samples, which hold exp(-8 d)."""
    if _outside(values) < values.mean():
        values = -np.log(np.maximum(values, 1e-9)) / _VON_DECAY
    if not (slopes := _slopes(values)).any():
        raise UserError("the distances are all the same")
    voxel = np.median(slopes[slopes > 0])  # Truncated parts are flat.
    level = np.clip(_VON_SURFACE, _THINNEST_SHELL * voxel, _THICKEST_SHELL * voxel)
    return (values <= level).astype(np.float32)


def _outside(values: np.ndarray) -> float:
    return float(np.median(values[np.ix_(*[[0, -1]] * 3)]))


def _slopes(values: np.ndarray) -> np.ndarray:
    return np.sqrt(sum(slope**2 for slope in np.gradient(values)))


def _voxel_length(values: np.ndarray) -> float | None:
    """A voxel's side in the grid's own unit, if the grid holds distances."""
    # Beside a truncation, a slope is measured partly on the flat.
    sloping = ~ndimage.binary_dilation(values == values.max(), _TOUCHING)
    slopes = _slopes(values)
    slopes = slopes[sloping & (slopes > 0) & (values > values.min())]
    if not len(slopes):
        return None
    lower, middle, upper = np.quantile(slopes, (0.25, 0.5, 0.75))
    is_ramp = lower > _EVEN_SLOPE * upper and np.ptp(values) > _SHORTEST_RAMP * middle
    return float(middle) if is_ramp else None


def _inside_signed(distances: np.ndarray) -> np.ndarray:
    """Where the values are negative, and parts so thin that they pass between voxels' centres."""
    solid = distances <= 0
    if voxel := _voxel_length(distances):
        near = distances < _THINNEST_SHELL * voxel
        missed = near & ~ndimage.binary_dilation(solid, _TOUCHING)
        solid |= near & ndimage.binary_dilation(missed, _TOUCHING)
    return solid.astype(np.float32)


def _in_range(values: np.ndarray) -> np.ndarray:
    """Occupancy from 0 to 1 or to 255, or labels. What overshoots shows the size of the noise."""
    low, high = values.min(), values.max()
    if high <= 1 + _OVERSHOOT:
        full = 1
    elif 128 <= high <= 255 * (1 + _OVERSHOOT):
        full = 255
    elif high < 128 and (values == values.round()).all():  # counts or part labels
        return (values > 0).astype(np.float32)
    else:
        raise UserError(f"values up to {high:.4g} are neither 0 to 1 nor 0 to 255: rescale them")
    noise = max(0, -low, high - full) / full
    values = values / full
    if not noise:
        return values
    return np.where(values <= noise, 0, np.where(values >= 1 - noise, 1, values)).astype(np.float32)

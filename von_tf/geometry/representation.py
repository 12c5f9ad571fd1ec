"""What the shape networks see (the "field"), and the occupancy that it stands for.

voxels: the field is the occupancy.
df:     the field is exp(-d / 4), with d the distance to the solid in voxels, zero inside it.
        The surface lies half a voxel outside the solid, so that thin parts survive.
"""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

Representation = Literal["voxels", "df"]

DECAY_VOXELS = 4.0
SURFACE_VOXELS = 0.5
SURFACE_FIELD = math.exp(-SURFACE_VOXELS / DECAY_VOXELS)
# Steep enough for occupancy to be exactly 1 inside the solid and 0 one voxel outside.
_RAMP_SLOPE = 5.0


def distance_to_field(distance_in_voxels: np.ndarray) -> np.ndarray:
    return np.exp(-distance_in_voxels / DECAY_VOXELS)


def field_to_occupancy(
    field: Any, representation: Representation, clip: Callable[..., Any] = np.clip
) -> Any:
    """Occupancy in [0, 1], with the surface at 0.5. For tensors, pass `clip=tf.clip_by_value`."""
    if representation == "voxels":
        return field
    return clip(0.5 + (field - SURFACE_FIELD) * _RAMP_SLOPE, 0.0, 1.0)

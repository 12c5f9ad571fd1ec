"""What a sample of the data says about the settings that suit it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from von_tf.data.dataset import Dataset
from von_tf.metrics import shapes

_SURVEYED = 64
# Shapes whose halves overlap by this much, on average, count as a symmetric class.
_SYMMETRIC_IOU = 0.6
# A shape's usual overlap with its nearest neighbour, in a class of no variety and of the most.
_NEIGHBOUR_IOUS = (0.95, 0.65)


def suggest(data: Dataset, given: Mapping[str, Any]) -> dict[str, Any]:
    if {"symmetric", "variety"} <= given.keys():
        return {}
    indices = data.volumes.spread_indices(_SURVEYED)
    sample = [data.volumes[int(index)][..., 0] > 0.5 for index in indices]
    return {"symmetric": is_symmetric(sample), "variety": variety(sample)}


def is_symmetric(sample: list[np.ndarray]) -> bool:
    overlaps = [(s & s[::-1]).sum() / max(1, (s | s[::-1]).sum()) for s in sample]
    return bool(np.mean(overlaps) > _SYMMETRIC_IOU)


def variety(sample: list[np.ndarray]) -> float:
    """How wide the gaps between the shapes are, from 0 to 1.

    Stretching fills such gaps. In a class of fixed proportions it would make shapes that none has.
    """
    coarse = [shapes.coarsen(solid) for solid in sample]
    overlaps = shapes.iou_matrix(coarse, coarse)
    np.fill_diagonal(overlaps, 0)
    alike, unlike = _NEIGHBOUR_IOUS
    return round(float(np.interp(np.median(overlaps.max(1)), (unlike, alike), (1, 0))), 2)

"""Contact sheets of a model's samples."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from von_tf.io.gallery import grid
from von_tf.models.von import Von
from von_tf.render.clay import clay, depth_picture


def sample_sheet(model: Von, codes: Mapping[str, np.ndarray]) -> np.ndarray:
    """A column per sample: its shape, its depth and its image."""
    out = model(codes)
    sketch = model.sketch(out["volume"], codes["view"])
    return grid([clay(sketch), depth_picture(sketch), np.asarray(out["image"])])

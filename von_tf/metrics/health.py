"""A quick look at a generator in training: has it gone empty, or stopped heeding a code?"""

import numpy as np

from von_tf.models.base import Generator

_COUNT = 8
# Less darkness than this in every pixel is a blank picture.
_FAINT = 0.1
# Samples that differ from their mean by less than this share of their darkness are all one.
_ALIKE = 0.02


def symptom(model: Generator) -> str | None:
    codes = model.sample_codes(_COUNT, seed=0)
    first = {name: rows[:1].repeat(_COUNT, 0) for name, rows in codes.items()}
    for name in model.code_names:
        out = model(first | {name: codes[name]})
        darkness = np.asarray(out["silhouette"] if "silhouette" in out else 1 - out["image"])
        if name == "z_shape" and np.median(darkness.max((1, 2, 3))) < _FAINT:
            return "most samples are empty"
        # Fog gives every volume the same outline, so volumes are compared as they are.
        by_volume = name == "z_shape" and "volume" in out
        darkness = np.asarray(out["volume"][..., -1] if by_volume else 1 - out["image"])
        if abs(darkness - darkness.mean(0)).mean() < _ALIKE * darkness.mean():
            return f"the generator has collapsed: every {name} gives nearly the same sample"
    return None

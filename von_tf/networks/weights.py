"""Names for weights that stay the same in every process, and copying arrays into them."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from von_tf.errors import UserError


def named_weights(owner: Any, prefix: str = "") -> dict[str, tf.Variable]:
    """Every variable under a layer, list or dict, by its path of attributes: `down/0/kernel`.

    Keras's own names count layers per process, and tf.train.Checkpoint misses layers in lists.
    """
    if isinstance(owner, keras.Variable):
        return {prefix: owner._value}  # `.value` may be a cast copy under mixed precision
    if isinstance(owner, tf.Variable):
        return {prefix: owner}
    if isinstance(owner, keras.Layer):
        # Keras keeps a kernel under a private name, behind a property.
        public = {name: value for name, value in vars(owner).items() if not name.startswith("_")}
        children = {"kernel": getattr(owner, "_kernel", None), **public}
    elif isinstance(owner, list):
        children = {str(index): child for index, child in enumerate(owner)}
    elif isinstance(owner, Mapping):
        children = dict(owner)
    else:
        return {}
    return {
        path: variable
        for name, child in children.items()
        for path, variable in named_weights(child, f"{prefix}/{name}".lstrip("/")).items()
    }


def assign_all(
    variables: Mapping[str, tf.Variable], arrays: Mapping[str, np.ndarray], source: object
) -> None:
    """Sets every variable from the array of its name, or none of them."""
    for name, variable in variables.items():
        if name not in arrays or arrays[name].shape != tuple(variable.shape):
            raise UserError(
                f"{source} does not fit these networks: it has no {name} {variable.shape}."
            )
    for name, variable in variables.items():
        variable.assign(arrays[name])

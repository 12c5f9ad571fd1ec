"""Names for weights that stay the same in every process, and copying arrays into them."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from von_tf.errors import UserError

# A layer's children by their names in files. Each is a variable, a layer, a list of them, or None.
Parts = Mapping[str, Any]


def named_weights(owner: Any, prefix: str = "") -> dict[str, tf.Variable]:
    """Every variable under a layer, list or dict, by its stored name, such as `down/0/kernel`.

    A layer states those names in a method `parts`, so that renaming an attribute breaks no file.
    Keras's own paths count layers per process, and tf.train.Checkpoint misses layers in lists.
    """
    if isinstance(owner, keras.Variable):
        return {prefix: owner._value}  # `.value` may be a cast copy under mixed precision
    if isinstance(owner, tf.Variable):
        return {prefix: owner}
    if isinstance(owner, keras.Layer):
        children = owner.parts() if hasattr(owner, "parts") else _keras_parts(owner)
    elif isinstance(owner, list):
        children = {str(index): child for index, child in enumerate(owner)}
    else:
        children = owner or {}
    return {
        path: variable
        for name, child in children.items()
        for path, variable in named_weights(child, f"{prefix}/{name}".lstrip("/")).items()
    }


def _keras_parts(layer: keras.Layer) -> Parts:
    """The weights of one of Keras's own layers, by name; those of a stack of them, by number."""
    by_name = {weight.name: weight for weight in layer.weights}
    is_stack = isinstance(layer, keras.Model) or len(by_name) < len(layer.weights)
    return {str(n): weight for n, weight in enumerate(layer.weights)} if is_stack else by_name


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

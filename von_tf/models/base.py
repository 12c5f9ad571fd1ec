"""What all generators share: codes named by a seed, a pool of views, and a traced call."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from von_tf.errors import UserError

VIEW_POOL = 512


def check_shapes(arrays: Mapping[str, Any], expected: Mapping[str, tuple[int, ...]]) -> None:
    """Raises UserError unless each named array is [B, *shape], with one B for all."""
    for name, shape in expected.items():
        if name not in arrays:
            raise UserError(f"{name} is missing: the model needs {', '.join(expected)}.")
        found = tuple(np.shape(arrays[name]))
        if found[1:] != shape:
            raise UserError(f"{name} has shape {list(found)}; expected {['B', *shape]}.")
    counts = {name: np.shape(arrays[name])[0] for name in expected}
    if len(set(counts.values()) - {None}) > 1:
        raise UserError(f"the batch sizes differ: {counts}.")


class Generator(keras.Model):
    """A model that turns a dict of codes and a view into a dict of volumes and pictures."""

    kind: str
    config: Any

    def __init__(self, code_sizes: Mapping[str, int]) -> None:
        super().__init__(dtype="float32")
        self.input_sizes = (*code_sizes.items(), ("view", 2))
        self.views = self.add_weight(shape=[VIEW_POOL, 2], initializer="zeros", trainable=False)
        self._traced = tf.function(self.call, input_signature=[self.input_specs()], autograph=False)

    def input_specs(self) -> dict[str, tf.TensorSpec]:
        return {name: tf.TensorSpec([None, size], name=name) for name, size in self.input_sizes}

    def create_weights(self, use_all: Callable[[dict[str, tf.Tensor]], Any]) -> None:
        """Keras layers make their weights when first called; tracing does that at no cost."""
        tf.function(use_all, autograph=False).get_concrete_function(self.input_specs())
        self.built = True

    def __call__(self, codes: Mapping[str, Any]) -> dict[str, tf.Tensor]:
        check_shapes(codes, {name: (size,) for name, size in self.input_sizes})
        inputs = {name: tf.cast(codes[name], tf.float32) for name, _ in self.input_sizes}
        return self._traced(inputs) if tf.executing_eagerly() else self.call(inputs)

    def sample_codes(self, count: int, seed: int = 0) -> dict[str, np.ndarray]:
        """Gaussian codes, and views as in training. Sample i is the same whatever the count."""
        if count < 0 or not 0 <= seed < 2**63:
            raise UserError(f"count and seed must be 0 or more (and the seed under 2^63), not {count}, {seed}.")
        return {name: code.numpy() for name, code in self.draw_codes(count, seed).items()}

    def draw_codes(self, count: int | tf.Tensor, seed: int | tf.Tensor) -> dict[str, tf.Tensor]:
        """`sample_codes` inside a graph."""
        seed = tf.convert_to_tensor(seed, tf.int64)
        codes = {
            name: tf.random.stateless_normal([count, size], [seed, stream], alg="philox")
            for stream, (name, size) in enumerate(self.input_sizes[:-1], start=1)
        }
        picks = tf.random.stateless_uniform([count], [seed, 0], 0, VIEW_POOL, tf.int32, alg="philox")
        return {**codes, "view": tf.gather(self.views.value, picks)}

"""What all generators share: codes named by a seed, a pool of views, and a traced call."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from von_tf.config import ModelConfig
from von_tf.errors import UserError

VIEW_POOL = 512
_BATCH = 16


def in_batches(arrays: Mapping[str, np.ndarray]) -> Iterator[dict[str, np.ndarray]]:
    count = len(next(iter(arrays.values())))
    for start in range(0, count, _BATCH):
        yield {name: array[start : start + _BATCH] for name, array in arrays.items()}


def _check_shapes(
    batches: Mapping[str, tf.Tensor], expected: Mapping[str, tuple[int, ...]]
) -> None:
    for name, batch in batches.items():
        if not batch.shape.is_compatible_with([None, *expected[name]]):
            raise UserError(f"{name} has shape {batch.shape}; expected {('B', *expected[name])}.")
    counts = {name: batch.shape[0] for name, batch in batches.items()}
    if len(set(counts.values()) - {None}) > 1:
        raise UserError(f"the batch sizes differ: {counts}.")


def traced(method: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a model's method of batches take any arrays, and run as a graph traced once."""

    @functools.wraps(method)
    def run(model: "Generator", *arguments: Any, **named: Any) -> Any:
        given = inspect.signature(method).bind(model, *arguments, **named).arguments
        batches = {
            name: tf.cast(value if tf.is_tensor(value) else np.asarray(value), tf.float32)
            for name, value in list(given.items())[1:]
            if value is not None
        }
        _check_shapes(batches, model.sample_shapes)
        if not tf.executing_eagerly():
            return method(model, **batches)
        key = (method.__name__, *batches)
        if key not in model.graphs:
            model.graphs[key] = tf.function(
                # TensorFlow takes lambdas from one line for one function, and warns of retracing.
                functools.partial(lambda batches: method(model, **batches)),
                input_signature=[model.specs(*batches)],
                autograph=False,
            )
        return model.graphs[key](batches)

    return run


class Generator(keras.Model):
    """A model that turns a dict of codes and a view into a dict of volumes and pictures."""

    kind: str
    sample_shapes: dict[str, tuple[int, ...]]
    graphs: dict[tuple[str, ...], Any]

    def __init__(self, config: ModelConfig, **sample_shapes: tuple[int, ...]) -> None:
        """`sample_shapes` has, by name, the shape of one sample of each further input."""
        super().__init__(dtype="float32")
        self.config = config
        self.views = self.add_weight(shape=[VIEW_POOL, 2], initializer="zeros", trainable=False)
        shapes = {"z_shape": (config.shape_code,), "view": (2,), "window": (3,), **sample_shapes}
        self.code_names = tuple(name for name in shapes if name.startswith("z_"))
        # Past Keras, which would wrap these dicts to look for weights in them.
        object.__setattr__(self, "sample_shapes", shapes)
        object.__setattr__(self, "graphs", {})

    def specs(self, *names: str) -> dict[str, tf.TensorSpec]:
        return {name: tf.TensorSpec([None, *self.sample_shapes[name]], name=name) for name in names}

    def create_weights(self, use_all: Callable[[dict[str, tf.Tensor]], Any]) -> None:
        """Keras layers make their weights when first called; tracing does that at no cost."""
        tf.function(use_all, autograph=False).get_concrete_function(
            self.specs(*self.code_names, "view")
        )
        self.built = True

    def __call__(self, codes: Mapping[str, Any]) -> dict[str, tf.Tensor]:
        names = (*self.code_names, "view")
        if missing := [name for name in names if name not in codes]:
            raise UserError(f"{missing[0]} is missing: the model needs {', '.join(names)}.")
        return self.call(**{name: codes[name] for name in names})

    def sample_codes(self, count: int, seed: int = 0) -> dict[str, np.ndarray]:
        """Gaussian codes, and views as in training. Sample i is the same whatever the count."""
        if count < 0 or not 0 <= seed < 2**63:
            raise UserError(
                f"count and seed must be 0 or more (and the seed under 2^63), not {count}, {seed}."
            )
        return {name: code.numpy() for name, code in self.draw_codes(count, seed).items()}

    def draw_codes(self, count: int | tf.Tensor, seed: int | tf.Tensor) -> dict[str, tf.Tensor]:
        """`sample_codes` inside a graph."""
        seed = tf.convert_to_tensor(seed, tf.int64)
        codes = {
            name: tf.random.stateless_normal(
                [count, *self.sample_shapes[name]], [seed, stream], alg="philox"
            )
            for stream, name in enumerate(self.code_names, start=1)
        }
        picks = tf.random.stateless_uniform(
            [count], [seed, 0], 0, VIEW_POOL, tf.int32, alg="philox"
        )
        return {**codes, "view": tf.gather(self.views.value, picks)}

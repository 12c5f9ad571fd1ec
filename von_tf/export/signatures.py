"""What an export offers: the model's named functions, guarded so that no sample fails a batch."""

import dataclasses
from collections.abc import Callable

import tensorflow as tf

from von_tf import ops
from von_tf.models.base import Ability, Generator, Tensors
from von_tf.models.inputs import limits

# ONNX has neither TensorFlow's random numbers nor a PNG encoder, so only SavedModels have this.
PNG = "png"
# TF Serving's REST API sends an output as base64 only if its name ends in `_bytes`.
PNG_OUTPUT = "png_bytes"


@dataclasses.dataclass(frozen=True)
class Signature:
    """`compute` takes the inputs by name. Called eagerly, it is the live model."""

    inputs: dict[str, tf.TensorSpec]
    compute: Callable[..., Tensors]

    def trace(self, backend: ops.Backend) -> tf.types.experimental.ConcreteFunction:
        with ops.use_backend(backend):
            function = tf.function(self._guarded, autograph=False)
            return function.get_concrete_function(**self.inputs)

    def _guarded(self, **inputs: tf.Tensor) -> Tensors:
        """A sample that the Python API would refuse gives NaN, and no samples give no results."""
        faults = [_is_faulty(name, batch) for name, batch in inputs.items()]
        # Inputs of unequal batch sizes fail here, and the runtime's message names the node.
        sound = tf.reduce_max(tf.stack(faults, name="batch_sizes_must_be_equal"), 0) < 0.5
        count = tf.shape(sound)[0]
        safe = {}
        for name, batch in inputs.items():
            blank = tf.zeros([1, *batch.shape[1:]], batch.dtype)
            batch = tf.where(_by_sample(sound, batch), batch, tf.zeros([], batch.dtype))
            # Many kernels refuse an empty batch, so one is computed as a single blank sample.
            padded = tf.concat([batch, blank[: tf.maximum(1 - count, 0)]], 0)
            safe[name] = tf.reshape(padded, [-1, *blank.shape[1:]])
        results = {}
        for name, batch in self.compute(**safe).items():
            failed = "" if batch.dtype == tf.string else float("nan")
            results[name] = tf.where(_by_sample(sound, batch), batch[:count], failed)
        return results


def _is_faulty(name: str, batch: tf.Tensor) -> tf.Tensor:
    """[B]: 1 for a sample with a value out of range, or NaN, and otherwise 0."""
    if batch.dtype.is_integer:
        return tf.cast(batch < 0, tf.float32)
    low, high = limits(name)
    faulty = 1 - tf.cast(tf.abs(batch - (low + high) / 2) <= (high - low) / 2, tf.float32)
    return tf.reduce_max(faulty, list(range(1, batch.shape.rank)))


def _by_sample(flags: tf.Tensor, batch: tf.Tensor) -> tf.Tensor:
    return tf.reshape(flags, [-1] + [1] * (batch.shape.rank - 1))


def signatures(model: Generator) -> dict[str, Signature]:
    found = {
        name: Signature(model.specs(*function.inputs), function.compute)
        for name, function in model.functions().items()
    }
    if model.can(Ability.PICTURES):
        inputs = {"seed": tf.TensorSpec([None], tf.int64, "seed"), **model.specs("view")}
        found[PNG] = Signature(inputs, lambda seed, view: _png(model, seed, view))
    return found


def _png(model: Generator, seeds: tf.Tensor, views: tf.Tensor) -> Tensors:
    """For each seed, the object of `model.sample_codes(1, seed)` as a PNG file."""

    def codes_of(seed: tf.Tensor) -> Tensors:
        codes = model.draw_codes(1, seed)
        return {name: codes[name][0] for name in model.code_names}

    floats = dict.fromkeys(model.code_names, tf.float32)
    codes = tf.map_fn(codes_of, tf.convert_to_tensor(seeds), fn_output_signature=floats)
    pixels = tf.saturate_cast(tf.round(model({**codes, "view": views})["image"] * 255), tf.uint8)
    return {PNG_OUTPUT: tf.map_fn(tf.io.encode_png, pixels, fn_output_signature=tf.string)}

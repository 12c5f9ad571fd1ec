"""What an export offers: for each kind of model, named functions of named batches."""

import dataclasses
from collections.abc import Callable

import tensorflow as tf

from von_tf import ops
from von_tf.models.base import Generator
from von_tf.models.baselines import ShapeGan
from von_tf.models.platonic import Platonic
from von_tf.models.von import Von

NAMES = ("generate", "shape", "render", "render_window", "encode_texture", "reconstruct")
# ONNX has neither TensorFlow's random numbers nor a PNG encoder, so only SavedModels have this.
PNG = "png"
# TF Serving's REST API sends an output as base64 only if its name ends in `_bytes`.
PNG_OUTPUT = "png_bytes"

Tensors = dict[str, tf.Tensor]


@dataclasses.dataclass(frozen=True)
class Signature:
    """`compute` takes the inputs by name. Called eagerly, it is the live model."""

    inputs: dict[str, tf.TensorSpec]
    compute: Callable[..., Tensors]

    def trace(self, backend: ops.Backend) -> tf.types.experimental.ConcreteFunction:
        with ops.use_backend(backend):
            function = tf.function(lambda **inputs: self.compute(**inputs), autograph=False)
            return function.get_concrete_function(**self.inputs)


def signatures(model: Generator) -> dict[str, Signature]:
    def generate(**codes: tf.Tensor) -> Tensors:
        outputs = model(codes)
        # VON's volume would dwarf its pictures in every reply; `shape` has it.
        return {k: v for k, v in outputs.items() if k != "volume" or not isinstance(model, Von)}

    found = {"generate": Signature(model.specs(*model.code_names, "view"), generate)}
    if isinstance(model, Von):
        found["shape"] = Signature(
            model.specs("z_shape"), lambda z_shape: {"volume": model.shape(z_shape)}
        )
        found["render"] = Signature(model.specs("volume", "view", "z_texture"), model.render)
        found["encode_texture"] = Signature(
            model.specs("image"), lambda image: {"z_texture": model.encode_texture(image)}
        )
    if isinstance(model, Platonic):
        found["render"] = Signature(model.specs("volume", "view"), model.render)
        found["render_window"] = Signature(model.specs("volume", "view", "window"), model.render)
        if model.config.reconstructs:
            found["reconstruct"] = Signature(model.specs("image"), model.reconstruct)
    if not isinstance(model, ShapeGan):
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

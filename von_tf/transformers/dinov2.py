"""DINOv2's small vision transformer (Oquab et al., 2023)."""

import math

import numpy as np
import tensorflow as tf

from von_tf.io.pretrained import IMAGENET_DEVIATION, IMAGENET_MEAN, Weights
from von_tf.transformers.layers import Layers, affine, attend, resampled

PATCH = 14
_LAYERS, _HEADS, _WIDTH = 12, 6, 384


def tokens(weights: Weights, pictures: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Of square pictures [B, S, S, 3] in [0, 1], which have N patches.

    Gives the features [B, 1 + N, 384] of the class token and of the patches, row by row, and the
    last layer's attention [B, heads, N] from that token to the patches.
    """
    net, side = Layers(weights), pictures.shape[1] // PATCH
    x = _embedded(net / "embeddings", pictures, side)
    for layer in (net / f"encoder.layer.{n}" for n in range(_LAYERS)):
        seen = layer.norm(x, "norm1")
        parts = (layer.dense(seen, f"attention.attention.{p}") for p in ("query", "key", "value"))
        attended, shares = attend(next(parts), next(parts), next(parts), _HEADS)
        x += layer.dense(attended, "attention.output.dense") * layer["layer_scale1.lambda1"]
        hidden = tf.nn.gelu(layer.dense(layer.norm(x, "norm2"), "mlp.fc1"))
        x += layer.dense(hidden, "mlp.fc2") * layer["layer_scale2.lambda1"]
    return net.norm(x, "layernorm"), shares[:, :, 0, 1:]


def _embedded(net: Layers, pictures: tf.Tensor, side: int) -> tf.Tensor:
    patches = tf.nn.space_to_depth((pictures - IMAGENET_MEAN) / IMAGENET_DEVIATION, PATCH)
    kernel = net["patch_embeddings.projection.weight"].transpose(2, 3, 1, 0).reshape(-1, _WIDTH)
    patches = tf.reshape(patches, [-1, side**2, len(kernel)])
    x = affine(patches, kernel, net["patch_embeddings.projection.bias"])
    stored = net["position_embeddings"][0]
    known = math.isqrt(len(stored) - 1)
    places = resampled(stored[1:].reshape(known, known, -1), side).reshape(side**2, -1)
    token = tf.tile(net["cls_token"], [tf.shape(x)[0], 1, 1])
    return tf.concat([token, x], 1) + np.concatenate([stored[:1], places])

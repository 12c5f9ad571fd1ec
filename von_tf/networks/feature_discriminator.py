"""Small patch discriminators on frozen features, after Sauer et al., Projected GANs (2021)."""

import keras
import tensorflow as tf
from keras import layers

from von_tf.networks.layers import as_float32, leaky
from von_tf.networks.weights import Parts

_SQUARINGS = 4


def spectral_norm(matrix: tf.Tensor) -> tf.Tensor:
    """About the largest singular value (Miyato et al., 2018), by squaring, which needs no state."""
    gram = tf.matmul(matrix, matrix, transpose_a=True)
    power = tf.stop_gradient(gram)
    for _ in range(_SQUARINGS):
        power /= tf.linalg.trace(power)
        power = tf.matmul(power, power)
    return tf.sqrt(tf.reduce_sum(gram * power) / tf.linalg.trace(power))


class NormalisedConv(layers.Layer):
    def __init__(self, inputs: int, filters: int, side: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.kernel = self.add_weight((side, side, inputs, filters), "he_uniform", autocast=False)
        self.bias = self.add_weight((filters,), "zeros")

    def parts(self) -> Parts:
        return {"kernel": self.kernel, "bias": self.bias}

    def call(self, pictures: list[tf.Tensor]) -> list[tf.Tensor]:
        kernel = self.kernel / spectral_norm(tf.reshape(self.kernel, [-1, self.bias.shape[0]]))
        kernel = tf.cast(kernel, self.compute_dtype)
        return [
            tf.nn.bias_add(tf.nn.conv2d(x, kernel, self.stride, "SAME"), self.bias)
            for x in pictures
        ]


class FeatureDiscriminator(keras.Model):
    """Batches of one map of features [B, H, W, `channels`], each to scores [B, h, w, 1]."""

    def __init__(self, channels: int, width: int, first_stride: int) -> None:
        super().__init__()
        self.convs = [
            NormalisedConv(channels, width, 3, first_stride),
            NormalisedConv(width, width, 3, 2),
        ]
        self.head = NormalisedConv(width, 1, 1, 1)

    def parts(self) -> Parts:
        return {"convs": self.convs, "head": self.head}

    def call(self, batches: list[tf.Tensor]) -> list[tf.Tensor]:
        for layer in self.convs:
            batches = [leaky(x) for x in layer(batches)]
        return [as_float32(x) for x in self.head(batches)]

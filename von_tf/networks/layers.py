"""Building blocks that the networks share."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from von_tf.networks.weights import Parts

LEAK = 0.2


@contextlib.contextmanager
def precision(policy: str) -> Iterator[None]:
    """Layers made inside compute under this Keras dtype policy."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def leaky(x: tf.Tensor) -> tf.Tensor:
    return tf.nn.leaky_relu(x, LEAK)


def as_float32(x: tf.Tensor) -> tf.Tensor:
    """Networks may compute in bfloat16; what they hand to the renderer or a loss is float32."""
    return tf.cast(x, tf.float32)


def he(gain: float = 1.0) -> keras.Initializer:
    return keras.initializers.VarianceScaling(2 * gain**2)


def conv2d(filters: int, kernel: int, stride: int = 1, gain: float = 1.0) -> layers.Conv2D:
    return layers.Conv2D(filters, kernel, stride, "same", kernel_initializer=he(gain))


def dense(units: int, gain: float = 1.0, **options: Any) -> layers.Dense:
    return layers.Dense(units, kernel_initializer=he(gain), **options)


def instance_norm() -> layers.Layer:
    return layers.GroupNormalization(groups=-1, epsilon=1e-5, center=False, scale=False)


def double_size(x: tf.Tensor) -> tf.Tensor:
    """Nearest-neighbour upsampling of [B, H, W, C]."""
    return tf.nn.depth_to_space(tf.concat([x] * 4, -1), 2)


def _pad_one(volume: tf.Tensor) -> tf.Tensor:
    # Grappler fuses a plain Pad into the convolution, trips over its gradient, and fuses nothing.
    sides = [[0, 0], [1, 1], [1, 1], [1, 1], [0, 0]]
    return tf.raw_ops.PadV2(
        input=volume, paddings=sides, constant_values=tf.zeros([], volume.dtype)
    )


class ThinInputConv3D(layers.Layer):
    """A 4³ convolution of stride 2 on few channels, as a 2³ one on space folded into channels.

    The function is the same; libraries vectorise over channels, so this form is much faster.
    """

    def __init__(self, filters: int) -> None:
        super().__init__()
        self.conv = layers.Conv3D(filters, 2, kernel_initializer=he())

    def parts(self) -> Parts:
        return {"conv": self.conv}

    def call(self, volume: tf.Tensor) -> tf.Tensor:
        x, y, z = (side // 2 + 1 for side in volume.shape[1:4])
        channels = volume.shape[4]
        blocks = tf.reshape(_pad_one(volume), [-1, x, 2, y, 2, z, 2 * channels])
        blocks = tf.transpose(blocks, [0, 1, 3, 5, 2, 4, 6])
        return self.conv(tf.reshape(blocks, [-1, x, y, z, 8 * channels]))


class ThinOutputConv3DTranspose(layers.Layer):
    """A transposed 4³ convolution of stride 2 onto few channels: ThinInputConv3D in reverse."""

    def __init__(self, start_bias: Sequence[float], gain: float) -> None:
        super().__init__()
        self.channels = channels = len(start_bias)
        self.conv = layers.Conv3D(8 * channels, 2, use_bias=False, kernel_initializer=he(gain))
        self.bias = self.add_weight(
            shape=[channels],
            initializer=keras.initializers.Constant(list(start_bias)),
            autocast=False,
        )

    def parts(self) -> Parts:
        return {"conv": self.conv, "bias": self.bias}

    def call(self, features: tf.Tensor) -> tf.Tensor:
        x, y, z = (side + 1 for side in features.shape[1:4])
        blocks = tf.reshape(self.conv(_pad_one(features)), [-1, x, y, z, 2, 2, 2 * self.channels])
        blocks = tf.transpose(blocks, [0, 1, 4, 2, 5, 3, 6])
        volume = tf.reshape(blocks, [-1, 2 * x, 2 * y, 2 * z, self.channels])
        # The gradient of an indexing slice is many times slower on a CPU.
        inside = tf.slice(volume, [0, 1, 1, 1, 0], [-1, 2 * x - 2, 2 * y - 2, 2 * z - 2, -1])
        return as_float32(inside) + self.bias

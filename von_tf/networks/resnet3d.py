"""The 3D ResNet whose features the VON paper's shape FID compares."""

import keras
import tensorflow as tf
from keras import layers

from von_tf.networks.layers import dense, he
from von_tf.networks.strided import Halving, ThinInputConv3D
from von_tf.networks.weights import Parts

_WIDTHS = (32, 64, 128)


class Downward(layers.Layer):
    """A residual block that halves each side."""

    def __init__(self, filters: int) -> None:
        super().__init__()
        self.first = Halving(filters, 3, kernel_initializer=he())
        self.second = layers.Conv3D(filters, 3, 1, "same", kernel_initializer=he(0.5))
        self.shortcut = Halving(filters, 2, kernel_initializer=he(0.7))

    def parts(self) -> Parts:
        return {"first": self.first, "second": self.second, "shortcut": self.shortcut}

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(self.shortcut(x) + self.second(tf.nn.relu(self.first(x))))


class ResNet3D(keras.Model):
    """Occupancy [B, X, Y, Z] to a logit per class."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.stem = ThinInputConv3D(_WIDTHS[0] // 2)
        self.blocks = [Downward(filters) for filters in _WIDTHS]
        self.head = dense(classes, gain=0.1)

    def parts(self) -> Parts:
        return {"stem": self.stem, "blocks": self.blocks, "head": self.head}

    def features(self, solids: tf.Tensor) -> tf.Tensor:
        x = tf.nn.relu(self.stem(tf.cast(solids, tf.float32)[..., None]))
        for block in self.blocks:
            x = block(x)
        return tf.reduce_mean(x, [1, 2, 3])

    def call(self, solids: tf.Tensor) -> tf.Tensor:
        return self.head(self.features(solids))

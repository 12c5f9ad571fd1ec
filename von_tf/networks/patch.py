"""The two-scale PatchGAN discriminator (Isola et al., 2017; Wang et al., 2018)."""

import keras
import tensorflow as tf
from keras import layers

from von_tf.networks.layers import as_float32, conv2d, instance_norm, leaky
from von_tf.networks.weights import Parts


class PatchScorer(layers.Layer):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convs = [conv2d(width << level, 4, stride) for level, stride in enumerate((2, 2, 1))]
        self.norms = [layers.Identity(), instance_norm(), instance_norm()]
        self.score = conv2d(1, 4, gain=0.5)

    def parts(self) -> Parts:
        return {"convs": self.convs, "norms": self.norms, "score": self.score}

    def call(self, x: tf.Tensor) -> tf.Tensor:
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = leaky(norm(conv(x)))
        return as_float32(self.score(x))


class PatchDiscriminator(keras.Model):
    """Picture in [0, 1] to a score map per scale."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.fine = PatchScorer(width)
        self.coarse = PatchScorer(width // 2)

    def parts(self) -> Parts:
        return {"fine": self.fine, "coarse": self.coarse}

    def call(self, picture: tf.Tensor) -> list[tf.Tensor]:
        x = picture * 2 - 1
        return [self.fine(x), self.coarse(tf.nn.avg_pool2d(x, 2, 2, "VALID"))]

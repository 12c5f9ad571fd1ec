"""The two-scale PatchGAN discriminator."""

import keras
import tensorflow as tf
from keras import layers

from von_tf.networks.layers import as_float32, conv2d, instance_norm, leaky


class PatchScorer(layers.Layer):
    def __init__(self, width: int, paper: bool) -> None:
        super().__init__()
        # The paper's third layer keeps its size, and then costs more than all the rest.
        strides = (2, 2, 1 if paper else 2)
        self.convs = [conv2d(width << level, 4, stride) for level, stride in enumerate(strides)]
        self.norms = [
            instance_norm() if paper and level else layers.Identity() for level in range(3)
        ]
        self.score = conv2d(1, 4 if paper else 3, gain=0.5)

    def call(self, x: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        features = []
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = leaky(norm(conv(x)))
            features.append(x)
        return as_float32(self.score(x)), features


class PatchDiscriminator(keras.Model):
    """Picture in [0, 1] to a score map per scale, and the features that led to them."""

    def __init__(self, width: int, paper: bool) -> None:
        super().__init__()
        self.fine = PatchScorer(width, paper)
        self.coarse = PatchScorer(width // 2 if paper else width, paper)

    def call(self, picture: tf.Tensor) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
        x = picture * 2 - 1
        fine, fine_features = self.fine(x)
        coarse, coarse_features = self.coarse(tf.nn.avg_pool2d(x, 2, 2, "VALID"))
        return [fine, coarse], fine_features + coarse_features

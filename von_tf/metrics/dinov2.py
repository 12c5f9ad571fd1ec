"""DINOv2's class token, as the features of a picture.

It learned without ImageNet's labels, so a discriminator on ImageNet features cannot flatter it.
"""

import tensorflow as tf

from von_tf.metrics.extractor import Extractor
from von_tf.transformers import dinov2


class Dinov2(Extractor):
    size = 224

    def network(self, pictures: tf.Tensor) -> tf.Tensor:
        return dinov2.tokens(self.weights, pictures)[0][:, 0]

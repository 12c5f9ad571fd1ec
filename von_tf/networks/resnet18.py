"""The first two stages of an ImageNet ResNet-18 (He et al., 2016), frozen."""

import numpy as np
import tensorflow as tf

from von_tf.io.pretrained import IMAGENET_DEVIATION, IMAGENET_MEAN, Weights

# Of each map of features: how many pixels a cell spans, and its channels.
FEATURE_MAPS = ((4, 64), (8, 128))


class ResNetFeatures:
    def __init__(self, weights: Weights) -> None:
        names = {"conv1": "bn1", "layer2.0.downsample.0": "layer2.0.downsample.1"}
        for block in ("layer1.0", "layer1.1", "layer2.0", "layer2.1"):
            names |= {f"{block}.conv{n}": f"{block}.bn{n}" for n in (1, 2)}
        self._layers = {conv: weights.folded(conv, norm, 1e-5) for conv, norm in names.items()}
        # The 7² kernel of stride 2, as a 4² kernel over blocks of 2²: its gradient is far faster.
        kernel, bias = self._layers["conv1"]
        kernel = np.pad(kernel, [(1, 0), (1, 0), (0, 0), (0, 0)]).reshape(4, 2, 4, 2, 3, -1)
        self._layers["conv1"] = kernel.swapaxes(1, 2).reshape(4, 4, 12, -1), bias

    def __call__(self, pictures: tf.Tensor, dtype: str = "float32") -> list[tf.Tensor]:
        """The `FEATURE_MAPS` of RGB pictures [B, H, W, 3] in [0, 1], computed in `dtype`."""
        x = tf.nn.space_to_depth((pictures - IMAGENET_MEAN) / IMAGENET_DEVIATION, 2)
        x = tf.cast(tf.pad(x, [[0, 0], [2, 1], [2, 1], [0, 0]]), dtype)
        x = tf.nn.relu(self._conv(x, "conv1", padding="VALID"))
        x = tf.nn.max_pool2d(_pad_before(x), 3, 2, "VALID")
        first = self._block(self._block(x, "layer1.0"), "layer1.1")
        x = tf.nn.relu(self._conv(_pad_before(first), "layer2.0.conv1", 2, "VALID"))
        shortcut = self._conv(first, "layer2.0.downsample.0", 2, "VALID")
        x = tf.nn.relu(self._conv(x, "layer2.0.conv2") + shortcut)
        return [tf.cast(maps, tf.float32) for maps in (first, self._block(x, "layer2.1"))]

    def _block(self, x: tf.Tensor, name: str) -> tf.Tensor:
        inner = tf.nn.relu(self._conv(x, f"{name}.conv1"))
        return tf.nn.relu(x + self._conv(inner, f"{name}.conv2"))

    def _conv(self, x: tf.Tensor, name: str, stride: int = 1, padding: str = "SAME") -> tf.Tensor:
        kernel, bias = (tf.cast(array, x.dtype) for array in self._layers[name])
        return tf.nn.bias_add(tf.nn.conv2d(x, kernel, stride, padding), bias)


def _pad_before(x: tf.Tensor) -> tf.Tensor:
    """At a stride of 2, PyTorch reads its padding on the first side; "SAME" pads the last."""
    return tf.pad(x, [[0, 0], [1, 0], [1, 0], [0, 0]])

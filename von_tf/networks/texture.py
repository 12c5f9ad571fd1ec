"""The fast recipe's ResNet encoder-decoder: no layer runs at full size, and none normalises."""

import math

import keras
import tensorflow as tf
from keras import layers

from von_tf.networks.layers import as_float32, conv2d, dense, double_size, leaky

# Four free values per cell start out as a checkerboard: they only adjust a smooth enlargement.
_DETAIL = 0.15


class ModulatedConv(layers.Layer):
    """A 3x3 convolution whose channels a style vector, if there is one, scales and shifts."""

    def __init__(self, filters: int, styled: bool, gain: float = 1.0) -> None:
        super().__init__()
        self.conv = conv2d(filters, 3, gain=gain)
        self.modulate = dense(2 * filters, gain=0.2) if styled else None

    def call(self, x: tf.Tensor, style: tf.Tensor | None = None) -> tf.Tensor:
        x = self.conv(x)
        if self.modulate is not None:
            scale, shift = tf.split(self.modulate(style)[:, None, None], 2, -1)
            x = x * (1 + scale) + shift
        return leaky(x)


class Translator(keras.Model):
    """Picture [B, H, W, C] in [0, 1], and an optional code, to a picture in about [0, 1]."""

    def __init__(self, image_size: int, width: int, channels: int, styled: bool) -> None:
        super().__init__()
        # From half the image size down to 8x8.
        widths = [width * min(level + 1, 4) for level in range(int(math.log2(image_size)) - 3)]
        self.to_style = [dense(128), dense(128)] if styled else []
        self.down = [conv2d(filters, 4, 2) for filters in widths]
        self.residual = [ModulatedConv(widths[-1], styled, gain=0.5) for _ in range(3)]
        self.narrow = [conv2d(filters, 1, gain=0.5) for filters in widths[-2::-1]]
        self.up = [ModulatedConv(filters, styled) for filters in widths[-2::-1]]
        self.refine = ModulatedConv(width, styled)
        self.to_pixels = conv2d(5 * channels, 3, gain=0.2)
        self.channels = channels

    def call(self, picture: tf.Tensor, code: tf.Tensor | None = None) -> tf.Tensor:
        for layer in self.to_style:
            code = leaky(layer(code))
        x, skips = picture * 2 - 1, []
        for layer in self.down:
            x = leaky(layer(x))
            skips.append(x)
        for block in self.residual:
            x += block(x, code)
        for narrow, block, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            x = block(double_size(narrow(x)) + skip, code)
        pixels = as_float32(self.to_pixels(self.refine(x, code)))
        smooth, detail = tf.split(pixels, [self.channels, 4 * self.channels], -1)
        smooth = tf.image.resize(smooth, picture.shape[1:3])
        # No sigmoid: once it saturates, nothing brings the network back.
        return 0.5 + (smooth + _DETAIL * tf.nn.depth_to_space(detail, 2)) / 4


class ImageEncoder(keras.Model):
    """Picture in [0, 1] to [B, outputs], by strided convolutions down to 4x4."""

    def __init__(self, image_size: int, width: int, outputs: int) -> None:
        super().__init__()
        levels = range(int(math.log2(image_size)) - 2)
        self.down = [conv2d(width * min(2**level, 4), 4, 2) for level in levels]
        self.head = dense(outputs, gain=0.3)

    def call(self, picture: tf.Tensor) -> tf.Tensor:
        x = picture * 2 - 1
        for layer in self.down:
            x = leaky(layer(x))
        return as_float32(self.head(tf.reshape(x, [-1, math.prod(x.shape[1:])])))

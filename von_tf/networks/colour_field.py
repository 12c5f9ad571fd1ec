"""Colour as a field over a shape's surface: albedo from three planes, and light from the normal.

The planes follow EG3D (Chan et al., 2022), and the field Texture Fields (Oechsle et al., 2019).
"""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from von_tf.networks import palette
from von_tf.networks.layers import as_float32, conv2d, dense, double_size, leaky
from von_tf.networks.texture import ImageEncoder
from von_tf.networks.weights import Parts
from von_tf.render.surface import Surface

_PLANES, _PLANE_CHANNELS, _LIGHT_STYLE = 4, 8, 4
# The side, top and front planes: the axes along their rows and columns. A fourth is the back's.
_PLANE_AXES = ((1, 2), (0, 2), (1, 0))
# Added to the square of a normal's share in each plane. Where front turns to back, neither counts.
_PLANE_FLOORS = np.array([[0.05], [0.05], [0]], np.float32)
# The light before any is learned: from above and in front, and from neither side.
_DAYLIGHT, _LEVEL_LIGHT = np.array([[0], [0.25], [0.15]], np.float32), 0.12
_LARGEST_ENCODED_SIDE = 64
_ANCHORS_PER_PIXEL_SIDE = 8
# How gradually one anchor gives way to the next as the noise changes.
_BLENDING = 0.03


class Appearance(NamedTuple):
    """Of points. `albedo` is [N, 3]; the light's `gain` and white `sheen` are [N, 1]."""

    albedo: tf.Tensor
    gain: tf.Tensor
    sheen: tf.Tensor

    @property
    def colour(self) -> tf.Tensor:
        return self.albedo * self.gain + self.sheen


class ColourField(keras.Model):
    """Codes [B, n], and points of `owner` [N], to their `Appearance`.

    A code is a palette, and then what the encoder adds. If `symmetric`, so is the field in X.
    """

    def __init__(self, image_size: int, width: int, symmetric: bool) -> None:
        super().__init__(autocast=False)
        self.side, self.symmetric, self.seed_channels = image_size // 2, symmetric, 3 * width
        self.to_style, self.to_seed = dense(4 * width), dense(16 * self.seed_channels)
        levels = int(np.log2(self.side)) - 3
        self.grow = [conv2d(width * max(1, 3 - level), 3) for level in range(levels)]
        self.to_planes = conv2d(3 * _PLANE_CHANNELS, 1, gain=0.5)
        self.to_back = conv2d(_PLANE_CHANNELS, 1, gain=0.01)
        # What all textures share, such as a car's wheels, at twice the resolution of the rest.
        shape = (self.side, self.side, _PLANES * _PLANE_CHANNELS)
        self.common = self.add_weight(shape, "zeros", autocast=False)
        # 1 if photos show the back. Otherwise it takes its colours and its light from the front.
        self.has_back = self.add_weight((), "zeros", trainable=False, autocast=False)
        self.to_light_style = dense(_LIGHT_STYLE, gain=0.3)
        self.albedo = [dense(width), dense(width), dense(6, gain=0.1)]
        self.light = [dense(width // 2), dense(2, gain=0.1)]

    def parts(self) -> Parts:
        return {
            "to_style": self.to_style,
            "to_seed": self.to_seed,
            "grow": self.grow,
            "to_planes": self.to_planes,
            "to_back": self.to_back,
            "common": self.common,
            "has_back": self.has_back,
            "to_light_style": self.to_light_style,
            "albedo": self.albedo,
            "light": self.light,
        }

    def call(self, code: tf.Tensor, surface: Surface, owner: tf.Tensor) -> Appearance:
        colours, learned = tf.split(code, [palette.PALETTE_SIZE, -1], 1)
        style = tf.concat([palette.palette_without_hue(colours), learned], 1)
        style = leaky(self.to_style(style))
        place, normal = surface.place, surface.normal
        if self.symmetric:
            place = tf.concat([2 * tf.abs(place[:, :1]) - 1, place[:, 1:]], 1)
            normal = tf.concat([tf.abs(normal[:, :1]), normal[:, 1:]], 1)
        forward = tf.where(self.has_back > 0, normal[:, 2:], tf.abs(normal[:, 2:]))
        normal = tf.concat([normal[:, :2], forward], 1)

        features = self._read(self._planes(style), place, normal, owner)
        mixed = _through(self.albedo, [features, 4 * surface.bulk - 1.5, place[:, 1:2]])
        choice, tint = tf.split(mixed, 2, 1)
        # The third choice is of neither colour.
        shares = tf.nn.softmax(2 * choice + [1.5, 0.0, 0.0])
        within = tf.clip_by_value(colours[:, :6], 0.02, 0.98)
        main, second = tf.split(tf.gather(tf.math.log(within / (1 - within)), owner), 2, 1)
        albedo = tf.sigmoid(shares[:, :1] * main + shares[:, 1:2] * second + 2 * tint)

        light_style = tf.gather(as_float32(self.to_light_style(style)), owner)
        light = _through(self.light, [2 * normal, 4 * surface.shade - 1, light_style])
        gain, sheen = tf.split(light, 2, 1)
        gain = 2 * tf.sigmoid(2 * (gain + tf.matmul(normal, _DAYLIGHT) - _LEVEL_LIGHT))
        return Appearance(albedo, gain, tf.sigmoid(2 * sheen - 4))

    def _planes(self, style: tf.Tensor) -> tf.Tensor:
        x = tf.reshape(leaky(self.to_seed(style)), [-1, 4, 4, self.seed_channels])
        for layer in self.grow:
            x = leaky(layer(double_size(x)))
        planes = self.to_planes(x)
        # The back starts out like the front.
        planes = tf.concat([planes, planes[..., -_PLANE_CHANNELS:] + self.to_back(x)], -1)
        return tf.image.resize(as_float32(planes), [self.side] * 2) + 3 * self.common

    def _read(
        self, planes: tf.Tensor, place: tf.Tensor, normal: tf.Tensor, owner: tf.Tensor
    ) -> tf.Tensor:
        """Bilinear samples of the three planes, weighted by how far the surface faces each."""
        at = tf.transpose(place + 1) * ((self.side - 1.001) / 2)
        corner = tf.floor(at)
        cells, fractions = tf.unstack(tf.cast(corner, tf.int32), 3), tf.unstack(at - corner, 3)
        facing = tf.transpose(normal) ** 2 + _PLANE_FLOORS
        indices, weights = [], []
        for plane, share in enumerate(tf.unstack(facing / tf.reduce_sum(facing, 0), 3)):
            rows, columns = _PLANE_AXES[plane]
            cell = (owner * self.side + cells[rows]) * self.side + cells[columns]
            first = cell * _PLANES + plane + tf.cast(normal[:, 2] < 0, tf.int32) * (plane == 2)
            for down, part in enumerate((share * (1 - fractions[rows]), share * fractions[rows])):
                indices += [first + _PLANES * (down * self.side + right) for right in (0, 1)]
                weights += [part * (1 - fractions[columns]), part * fractions[columns]]
        taps = tf.gather(tf.reshape(planes, [-1, _PLANE_CHANNELS]), tf.stack(indices))
        return tf.reduce_sum(taps * tf.stack(weights)[..., None], 0)


def _through(stack: list[keras.Layer], inputs: list[tf.Tensor]) -> tf.Tensor:
    x = tf.concat(inputs, 1)
    for layer in stack[:-1]:
        x = leaky(layer(x))
    return as_float32(stack[-1](x))


class PatternEncoder(keras.Model):
    """Pictures on white and their palettes, to the mean and log-variance of the rest of a code."""

    def __init__(self, image_size: int, width: int, outputs: int) -> None:
        super().__init__(autocast=False)
        self.side = min(image_size, _LARGEST_ENCODED_SIDE)
        self.encoder = ImageEncoder(self.side, width, 2 * outputs)

    def parts(self) -> Parts:
        return self.encoder.parts()

    def call(self, pictures: tf.Tensor, colours: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        block = pictures.shape[1] // self.side
        small = tf.nn.avg_pool2d(pictures, block, block, "VALID")
        both = self.encoder(palette.picture_without_hue(small, colours))
        mean, log_variance = tf.split(both, 2, 1)
        return mean, tf.minimum(log_variance - 2, 2.0)


class TexturePrior(keras.Model):
    """z_texture to a code, and back.

    A third of the noise picks an anchor, the code of a training photo, so rare colours come as
    often as in the photos. The rest is the way from there, and can reach any code.
    """

    def __init__(self, noise_size: int, image_size: int) -> None:
        super().__init__(dtype="float32")
        count, picking = _ANCHORS_PER_PIXEL_SIDE * image_size, noise_size // 3
        self.code_size = noise_size - picking
        self.anchors = self.add_weight((count, self.code_size), "zeros", trainable=False)
        self.spread = self.add_weight((self.code_size,), "ones", trainable=False)
        self.keys = self.add_weight((picking, count), "zeros", trainable=False)
        self.potentials = self.add_weight((count,), "zeros", trainable=False)
        self.built = True

    def parts(self) -> Parts:
        return {
            "anchors": self.anchors,
            "spread": self.spread,
            "keys": self.keys,
            "potentials": self.potentials,
        }

    def call(self, noise: tf.Tensor) -> tf.Tensor:
        picking, way = tf.split(noise, [-1, self.code_size], 1)
        return self._anchor(picking) + self.spread * way

    def noise_of(self, code: tf.Tensor) -> tf.Tensor:
        """A z_texture that gives each code, by way of the anchor nearest to it."""
        apart = tf.reduce_sum(((code[:, None] - self.anchors) / self.spread) ** 2, -1)
        key = tf.gather(tf.transpose(self.keys), tf.argmin(apart, 1))
        picking = key * self.keys.shape[0] ** 0.5
        return tf.concat([picking, (code - self._anchor(picking)) / self.spread], 1)

    def _anchor(self, picking: tf.Tensor) -> tf.Tensor:
        shares = tf.nn.softmax((tf.matmul(picking, self.keys) + self.potentials) / _BLENDING)
        return tf.matmul(shares, self.anchors)

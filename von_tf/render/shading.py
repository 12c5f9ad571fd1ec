"""Arithmetic on sketches and pictures, in the graph: light, erosion and compositing."""

import numpy as np
import tensorflow as tf

# From above and in front, and from neither side: a mirrored photo is then lit alike.
_UP, _FRONT = 0.7, 0.7
# The light that leaves a colour as it is, and how much more of it brightens black, and colour.
_LEVEL_LIGHT, _GLOSS, _MATTE = 0.7, 0.2, 0.7
_BINOMIAL = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256
_SLOPE_DOWN = np.outer([-1, 0, 1], [1, 2, 1]) / 8


def _filter(picture: tf.Tensor, *kernels: np.ndarray) -> tf.Tensor:
    return tf.nn.conv2d(picture, np.stack(kernels, -1)[:, :, None].astype(np.float32), 1, "SAME")


def daylight(normalized_depth: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """The cosine [B, H, W, 1] between the surface's normal and the light."""
    # Smoothing hides the voxels' steps; dividing by the mask keeps the outline from being a cliff.
    height = _filter(normalized_depth, _BINOMIAL) / (_filter(mask, _BINOMIAL) + 1e-2)
    # A unit of normalized_depth is about as long as the picture is wide.
    slopes = _filter(height, _SLOPE_DOWN, _SLOPE_DOWN.T) * normalized_depth.shape[1]
    length = tf.sqrt(1 + tf.reduce_sum(slopes**2, -1, keepdims=True))
    return (_UP * slopes[..., :1] + _FRONT) / length


def lit(colour: tf.Tensor, normalized_depth: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    return colour + (daylight(normalized_depth, mask) - _LEVEL_LIGHT) * (_GLOSS + _MATTE * colour)


def erode(mask: tf.Tensor, pixels: int) -> tf.Tensor:
    """The least value within so many pixels."""
    side = 2 * pixels + 1
    return -tf.nn.max_pool2d(tf.nn.max_pool2d(-mask, (side, 1), 1, "SAME"), (1, side), 1, "SAME")


def on_white(colour: tf.Tensor, alpha: tf.Tensor) -> tf.Tensor:
    return 1 + alpha * (colour - 1)

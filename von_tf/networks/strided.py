"""3D convolutions of stride 2, as convolutions of stride 1 on space that is folded into channels.

The functions are the same. Libraries vectorise over channels, so the folded form is much faster on
few of them; and without AVX-512, oneDNN has no fast gradient for a strided 3D kernel at all.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from von_tf.networks.layers import as_float32, he
from von_tf.networks.weights import Parts

_folding = [False]


@contextlib.contextmanager
def folding(enabled: bool) -> Iterator[None]:
    """Whether the `Halving` and `Doubling` layers made inside compute in the folded form."""
    _folding.append(enabled)
    try:
        yield
    finally:
        _folding.pop()


def _pad_one(volume: tf.Tensor) -> tf.Tensor:
    # Grappler fuses a plain Pad into the convolution, trips over its gradient, and fuses nothing.
    sides = [[0, 0], [1, 1], [1, 1], [1, 1], [0, 0]]
    return tf.raw_ops.PadV2(
        input=volume, paddings=sides, constant_values=tf.zeros([], volume.dtype)
    )


def to_blocks(volume: tf.Tensor) -> tf.Tensor:
    """[B, 2X, 2Y, 2Z, C] as [B, X, Y, Z, 8C]."""
    (x, y, z), channels = (side // 2 for side in volume.shape[1:4]), volume.shape[4]
    blocks = tf.reshape(volume, [-1, x, 2, y, 2, z, 2 * channels])
    return tf.reshape(tf.transpose(blocks, [0, 1, 3, 5, 2, 4, 6]), [-1, x, y, z, 8 * channels])


def from_blocks(blocks: tf.Tensor) -> tf.Tensor:
    """The reverse of `to_blocks`."""
    (x, y, z), channels = blocks.shape[1:4], blocks.shape[4] // 8
    volume = tf.transpose(
        tf.reshape(blocks, [-1, x, y, z, 2, 2, 2 * channels]), [0, 1, 4, 2, 5, 3, 6]
    )
    return tf.reshape(volume, [-1, 2 * x, 2 * y, 2 * z, channels])


def _crop_one(volume: tf.Tensor) -> tf.Tensor:
    # The gradient of an indexing slice is many times slower on a CPU.
    return tf.slice(volume, [0, 1, 1, 1, 0], [-1, *(side - 2 for side in volume.shape[1:4]), -1])


def _fold_kernel(kernel: tf.Tensor) -> tf.Tensor:
    """[4, 4, 4, C, F] as [2, 2, 2, 8C, F], with channels in the order of `to_blocks`."""
    channels, filters = kernel.shape[3:]
    flat = to_blocks(tf.reshape(kernel, [1, 4, 4, 4, channels * filters]))
    return tf.reshape(flat, [2, 2, 2, 8 * channels, filters])


class Halving(layers.Conv3D):
    """Keras's Conv3D with stride 2 and "same" padding, for even sides and kernels of up to 4³."""

    def __init__(self, filters: int, kernel_size: int = 4, **options: Any) -> None:
        super().__init__(filters, kernel_size, 2, "same", **options)
        self._folds = _folding[-1]

    def call(self, volume: tf.Tensor) -> tf.Tensor:
        if not self._folds:
            return super().call(volume)
        margins = {2: [1, 1], 3: [1, 0], 4: [0, 0]}[self.kernel_size[0]]
        kernel = _fold_kernel(tf.pad(self.kernel, [margins] * 3 + [[0, 0]] * 2))
        return tf.nn.conv3d(to_blocks(_pad_one(volume)), kernel, [1] * 5, "VALID") + self.bias


class Doubling(layers.Conv3DTranspose):
    """Keras's Conv3DTranspose with a 4³ kernel, stride 2 and "same" padding."""

    def __init__(self, filters: int, **options: Any) -> None:
        super().__init__(filters, 4, 2, "same", **options)
        self._folds = _folding[-1]

    def call(self, features: tf.Tensor) -> tf.Tensor:
        if not self._folds:
            return super().call(features)
        kernel = tf.linalg.matrix_transpose(tf.reverse(_fold_kernel(self.kernel), [0, 1, 2]))
        blocks = tf.nn.conv3d(_pad_one(features), kernel, [1] * 5, "VALID")
        return _crop_one(from_blocks(blocks)) + self.bias


class ThinInputConv3D(layers.Layer):
    """A 4³ convolution of stride 2 whose kernel is stored folded."""

    def __init__(self, filters: int) -> None:
        super().__init__()
        self.conv = layers.Conv3D(filters, 2, kernel_initializer=he())

    def parts(self) -> Parts:
        return {"conv": self.conv}

    def call(self, volume: tf.Tensor) -> tf.Tensor:
        return self.conv(to_blocks(_pad_one(volume)))


class ThinOutputConv3DTranspose(layers.Layer):
    """A transposed 4³ convolution of stride 2 whose kernel is stored folded."""

    def __init__(self, start_bias: Sequence[float], gain: float) -> None:
        super().__init__()
        channels = len(start_bias)
        self.conv = layers.Conv3D(8 * channels, 2, use_bias=False, kernel_initializer=he(gain))
        self.bias = self.add_weight(
            shape=[channels],
            initializer=keras.initializers.Constant(list(start_bias)),
            autocast=False,
        )

    def parts(self) -> Parts:
        return {"conv": self.conv, "bias": self.bias}

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return as_float32(_crop_one(from_blocks(self.conv(_pad_one(features))))) + self.bias

"""The layers of a transformer, on weights that have PyTorch's names and layouts."""

import numpy as np
import tensorflow as tf

from von_tf.io.pretrained import Weights

# PyTorch's bicubic kernel, which is sharper than TensorFlow's.
_CUBIC = -0.75


class Layers:
    """The weights whose names begin with `prefix`. Every layer acts on the last axis."""

    def __init__(self, weights: Weights, prefix: str = "") -> None:
        self._weights, self._prefix = weights, prefix

    def __getitem__(self, name: str) -> np.ndarray:
        return self._weights[self._prefix + name]

    def __truediv__(self, name: str) -> Layers:
        return Layers(self._weights, f"{self._prefix}{name}.")

    def dense(self, x: tf.Tensor, name: str) -> tf.Tensor:
        """Also a convolution of one pixel."""
        bias = self[f"{name}.bias"]
        return affine(x, self[f"{name}.weight"].reshape(len(bias), -1).T, bias)

    def norm(self, x: tf.Tensor, name: str, epsilon: float = 1e-6) -> tf.Tensor:
        x -= tf.reduce_mean(x, -1, keepdims=True)
        x *= tf.math.rsqrt(tf.reduce_mean(tf.square(x), -1, keepdims=True) + epsilon)
        return x * self[f"{name}.weight"] + self[f"{name}.bias"]


def affine(x: tf.Tensor, matrix: np.ndarray, bias: np.ndarray) -> tf.Tensor:
    rows = tf.nn.bias_add(tf.reshape(x, [-1, len(matrix)]) @ matrix, bias)
    return tf.reshape(rows, [-1, *x.shape[1:-1], len(bias)])


def attend(
    query: tf.Tensor, key: tf.Tensor, value: tf.Tensor, heads: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Of [B, N, C] and twice [B, M, C]: the result [B, N, C], and the shares [B, heads, N, M]."""
    (count, channels), width = query.shape[1:], query.shape[2] // heads
    query, key, value = (
        tf.transpose(tf.reshape(x, [-1, x.shape[1], heads, width]), [0, 2, 1, 3])
        for x in (query, key, value)
    )
    shares = tf.nn.softmax(tf.matmul(query / width**0.5, key, transpose_b=True))
    return tf.reshape(tf.transpose(shares @ value, [0, 2, 1, 3]), [-1, count, channels]), shares


def resampled(grid: np.ndarray, side: int) -> np.ndarray:
    """[side, side, C] of [S, S, C], as PyTorch's bicubic interpolation gives it."""
    known = len(grid)
    places = np.arange(-2, known + 2)  # Beyond the grid, its outermost cells go on.
    apart = abs((np.arange(side)[:, None] + 0.5) * known / side - 0.5 - places)
    near = ((_CUBIC + 2) * apart - _CUBIC - 3) * apart**2 + 1
    far = _CUBIC * (apart - 1) * (apart - 2) ** 2
    taps = np.select([apart < 1, apart < 2], [near, far]).astype(np.float32)
    taps = taps @ np.eye(known, dtype=np.float32)[places.clip(0, known - 1)]
    return np.einsum("ai,bj,ijc->abc", taps, taps, grid, optimize=True)

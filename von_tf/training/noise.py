"""Random numbers that depend only on the seed, the step and a sample's place in the batch."""

from collections.abc import Callable

import tensorflow as tf


class Noise:
    """Draws for the whole global batch, and hands out rows `first` to `first + count`.

    So a sample gets the same numbers on any replica, and after any restart.
    """

    def __init__(
        self, key: tf.Tensor, global_batch: int, first: int | tf.Tensor, count: int
    ) -> None:
        self._key, self._global_batch = key, global_batch
        self._first, self._count = first, count
        self._draws = 0

    def normal(self, *shape: int) -> tf.Tensor:
        return self._draw(tf.random.stateless_normal, shape)

    def uniform(self, *shape: int) -> tf.Tensor:
        """In [0, 1)."""
        return self._draw(tf.random.stateless_uniform, shape)

    def where_heads(self, heads: tf.Tensor, tails: tf.Tensor) -> tf.Tensor:
        """For each sample, one or the other, by the toss of a coin."""
        return tf.where(self.uniform(*[1] * (len(heads.shape) - 1)) < 0.5, heads, tails)

    def _draw(self, sampler: Callable[..., tf.Tensor], shape: tuple[int, ...]) -> tf.Tensor:
        self._draws += 1
        key = self._key + tf.constant([self._draws << 48, 0], tf.int64)
        rows = sampler([self._global_batch, *shape], key, alg="philox")
        own = [self._count, *shape]
        return tf.ensure_shape(tf.slice(rows, [self._first] + [0] * len(shape), own), own)

"""Distances between pictures, volumes and distributions. Each but the map is [B]."""

import tensorflow as tf


def sample_mean(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(x, list(range(1, len(x.shape))))


def sample_sum(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(x, list(range(1, len(x.shape))))


def l1(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return sample_mean(tf.cast(tf.abs(a - b), tf.float32))


def l2(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return sample_mean(tf.square(a - b))


def kl_from_standard_normal(mean: tf.Tensor, log_variance: tf.Tensor) -> tf.Tensor:
    """KL(N(mean, variance) || N(0, I)), summed over the code."""
    return sample_sum(mean**2 + tf.exp(log_variance) - 1 - log_variance) / 2


def cross_entropy_map(
    logits: tf.Tensor, target: tf.Tensor, filled_weight: float | tf.Tensor = 1
) -> tf.Tensor:
    """-(filled_weight * t * log p + (1 - t) * log(1 - p)) of each value; p = sigmoid(logits)."""
    # softplus(x) - x = softplus(-x): one transcendental pass over a large volume instead of two.
    softplus = tf.nn.softplus(logits)
    return softplus + target * ((filled_weight - 1) * softplus - filled_weight * logits)


def roughness(volumes: tf.Tensor) -> tf.Tensor:
    """The mean squared difference between neighbouring voxels, added over the three axes."""
    terms = []
    for axis in (1, 2, 3):
        # On a CPU, the gradient of a split is many times faster than that of an indexing slice.
        before, _ = tf.split(volumes, [-1, 1], axis)
        _, after = tf.split(volumes, [1, -1], axis)
        terms.append(l2(before, after))
    return tf.add_n(terms)

"""Adversarial losses. Each returns [B]."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from von_tf.losses.distances import l2, sample_sum


def least_squares(score_maps: Sequence[tf.Tensor], target: float) -> tf.Tensor:
    """LSGAN's loss, added over a discriminator's scales. The target is 1 for real, 0 for fake."""
    return tf.add_n([l2(scores, target) for scores in score_maps])


def gradient_penalty(
    critic: Callable[[tf.Tensor], tf.Tensor], real: tf.Tensor, fake: tf.Tensor, share: tf.Tensor
) -> tf.Tensor:
    """WGAN-GP's (|grad critic| - 1)², at the point `share` [B] of the way from real to fake."""
    share = tf.reshape(share, [-1] + [1] * (len(real.shape) - 1))
    between = tf.stop_gradient(real + share * (fake - real))
    with tf.GradientTape() as tape:
        tape.watch(between)
        scores = critic(between)
    slope = tf.sqrt(sample_sum(tf.square(tape.gradient(scores, between))) + 1e-12)
    return tf.square(slope - 1)

"""Adversarial losses. Each is [B]; a pair is the generator's, then the discriminator's."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from von_tf.losses.distances import l2, sample_mean, sample_sum

Critic = Callable[[tf.Tensor], tf.Tensor]


def least_squares(score_maps: Sequence[tf.Tensor], target: float) -> tf.Tensor:
    """LSGAN's loss (Mao et al., 2017), added over scales. The target is 1 for real, 0 for fake."""
    return tf.add_n([l2(scores, target) for scores in score_maps])


def least_squares_gan(real: tf.Tensor, fake: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return l2(fake, 1.0), l2(real, 1.0) + l2(fake, 0.0)


def cross_entropy_gan(
    real: tf.Tensor, fake: tf.Tensor, saturating: bool = False
) -> tuple[tf.Tensor, tf.Tensor]:
    """From logits. The generator lowers -log D(fake) or, if `saturating`, log(1 - D(fake))."""
    generator_loss = -tf.nn.softplus(fake) if saturating else tf.nn.softplus(-fake)
    return sample_mean(generator_loss), sample_mean(tf.nn.softplus(-real) + tf.nn.softplus(fake))


def wasserstein(
    critic: Critic, real: tf.Tensor, fake: tf.Tensor, share: tf.Tensor, penalty_weight: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """WGAN-GP (Gulrajani et al., 2017)."""
    real_score, fake_score = sample_mean(critic(real)), sample_mean(critic(fake))
    penalty = gradient_penalty(critic, real, fake, share)
    return -fake_score, fake_score - real_score + penalty_weight * penalty


def gradient_penalty(
    critic: Critic, real: tf.Tensor, fake: tf.Tensor, share: tf.Tensor
) -> tf.Tensor:
    """(|grad critic| - 1)², at the point `share` [B] of the way from real to fake."""
    share = tf.reshape(share, [-1] + [1] * (len(real.shape) - 1))
    between = tf.stop_gradient(real + share * (fake - real))
    with tf.GradientTape() as tape:
        tape.watch(between)
        scores = critic(between)
    slope = tf.sqrt(sample_sum(tf.square(tape.gradient(scores, between))) + 1e-12)
    return tf.square(slope - 1)

"""DCGAN, LSGAN and WGAN-GP on one architecture, and 3D-GAN, each with its own paper's settings."""

import numpy as np
import tensorflow as tf

from von_tf.config import MethodName, ModelConfig, Rates
from von_tf.losses.adversarial import cross_entropy_gan, least_squares_gan, wasserstein
from von_tf.methods.base import AveragedMethod, built
from von_tf.models.baselines import ImageGan, ShapeGan
from von_tf.networks.dcgan import DcganDiscriminator
from von_tf.training.method import Batch, Losses, Stage
from von_tf.training.noise import Noise

_CRITIC_STEPS = 5
# 3D-GAN's discriminator learns 250 times slower than its generator, and only while it errs.
_SHAPE_JUDGE_PACE, _SHAPE_JUDGE_ACCURACY = 1e-5 / 2.5e-3, 0.8


class ImageGanMethod(AveragedMethod):
    def __init__(self, name: MethodName, config: ModelConfig, rates: Rates) -> None:
        super().__init__(lambda: ImageGan(config), np.zeros((1, 2)), smooth=False)
        self._name, self._penalty_weight = name, rates.gradient_penalty
        critic, size = name == "wgan_gp", config.image_size
        network = DcganDiscriminator(2, list(self.model.widths), per_sample_norm=critic)
        self._judge = built(network, size, size, 3)
        betas = (0.0, 0.9) if critic else (0.5, 0.999)
        generator = self.adam({"generator": self.model.generator}, rates.image_rate, betas)
        judge = self.adam({"discriminator": self._judge}, rates.image_rate, betas)
        period = _CRITIC_STEPS if critic else 1
        self.stages = [
            Stage(
                "image", 1, ("images",), self._losses, [generator], [judge], generator_period=period
            )
        ]

    def _losses(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        real = batch["images"][..., :3]
        real = noise.where_heads(real, tf.reverse(real, [2]))
        fake = self.model.generator(noise.normal(self.model.config.shape_code), training=True)
        if self._name == "wgan_gp":
            pair = wasserstein(self._judge, real, fake, noise.uniform(), self._penalty_weight)
        else:
            loss = least_squares_gan if self._name == "lsgan" else cross_entropy_gan
            pair = loss(self._judge(real), self._judge(fake))
        return Losses({"generator": pair[0]}, {"discriminator": pair[1]})


class ShapeGanMethod(AveragedMethod):
    def __init__(self, config: ModelConfig, rates: Rates) -> None:
        super().__init__(lambda: ShapeGan(config), np.array([[35.0, 20.0]]), smooth=False)
        size, betas = config.voxel_size, (0.5, 0.999)
        network = DcganDiscriminator(3, list(self.model.widths), per_sample_norm=False)
        self._judge = built(network, size, size, size, 1)
        generator = self.adam({"generator": self.model.generator}, rates.shape_rate, betas)
        judge = self.adam(
            {"discriminator": self._judge}, rates.shape_rate * _SHAPE_JUDGE_PACE, betas
        )
        self.stages = [Stage("shape", 1, ("fields",), self._losses, [generator], [judge])]

    def _losses(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        fake = self.model.generator(noise.normal(self.model.config.shape_code), training=True)
        real_score, fake_score = self._judge(batch["fields"]), self._judge(fake)
        fooled, judged = cross_entropy_gan(real_score, fake_score)
        right = tf.cast(tf.concat([real_score > 0, fake_score < 0], 0), tf.float32)
        accuracy = tf.distribute.get_replica_context().all_reduce("MEAN", tf.reduce_mean(right))
        errs = tf.cast(accuracy <= _SHAPE_JUDGE_ACCURACY, tf.float32)
        return Losses({"generator": fooled}, {"discriminator": errs * judged})

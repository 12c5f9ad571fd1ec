"""DCGAN, LSGAN and WGAN-GP on one architecture, with their papers' settings; and 3D-GAN."""

import numpy as np
import tensorflow as tf

from von_tf.config import MethodName, ModelConfig, Rates
from von_tf.losses.adversarial import cross_entropy_gan, least_squares_gan, wasserstein
from von_tf.methods.base import AveragedMethod, built
from von_tf.models.baselines import ImageGan, ShapeGan
from von_tf.networks.dcgan import DcganDiscriminator
from von_tf.networks.shape import VolumeEncoder
from von_tf.training.method import Batch, Losses, Stage
from von_tf.training.noise import Noise

_CRITIC_STEPS = 5


class ImageGanMethod(AveragedMethod):
    def __init__(self, name: MethodName, config: ModelConfig, rates: Rates) -> None:
        super().__init__(lambda: ImageGan(config), np.zeros((1, 2)), smooth=False)
        self._name, self._penalty_weight = name, rates.gradient_penalty
        critic, size = name == "wgan_gp", config.image_size
        network = DcganDiscriminator(list(self.model.widths), per_sample_norm=critic)
        self._discriminator = built(network, size, size, 3)
        betas = (0.0, 0.9) if critic else (0.5, 0.999)
        generator = self.adam({"generator": self.model.generator}, rates.image_rate, betas)
        discriminator = self.adam({"discriminator": self._discriminator}, rates.image_rate, betas)
        period = _CRITIC_STEPS if critic else 1
        self.stages = [
            Stage(
                "image",
                1,
                ("images",),
                self._losses,
                [generator],
                [discriminator],
                generator_period=period,
            )
        ]

    def _losses(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        real = batch["images"][..., :3]
        real = noise.where_heads(real, tf.reverse(real, [2]))
        fake = self.model.generator(noise.normal(self.model.config.shape_code), training=True)
        if self._name == "wgan_gp":
            pair = wasserstein(
                self._discriminator, real, fake, noise.uniform(), self._penalty_weight
            )
        else:
            loss = least_squares_gan if self._name == "lsgan" else cross_entropy_gan
            pair = loss(self._discriminator(real), self._discriminator(fake))
        return Losses({"generator": pair[0]}, {"discriminator": pair[1]})


class ShapeGanMethod(AveragedMethod):
    def __init__(self, config: ModelConfig, rates: Rates) -> None:
        super().__init__(lambda: ShapeGan(config), np.array([[35.0, 20.0]]), smooth=False)
        size, betas = config.voxel_size, (0.5, 0.999)
        # VON's critic. With batch norm it is blind to fog, which then fills every sample.
        network = VolumeEncoder(size, config.shape_width, 1)
        self._discriminator = built(network, size, size, size, 1)
        generator = self.adam({"generator": self.model.generator}, rates.shape_rate, betas)
        discriminator = self.adam({"discriminator": self._discriminator}, rates.shape_rate, betas)
        self.stages = [Stage("shape", 1, ("fields",), self._losses, [generator], [discriminator])]

    def _losses(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        fake = self.model.generator(noise.normal(self.model.config.shape_code), training=True)
        generator_loss, discriminator_loss = cross_entropy_gan(
            self._discriminator(batch["fields"]), self._discriminator(fake)
        )
        return Losses({"generator": generator_loss}, {"discriminator": discriminator_loss})

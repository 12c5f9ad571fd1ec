"""The stages and losses of the baselines, with their papers' settings."""

import numpy as np
import tensorflow as tf

from von_tf.data.dataset import Dataset
from von_tf.losses.adversarial import cross_entropy_gan, least_squares_gan, wasserstein
from von_tf.methods.base import Method, built
from von_tf.methods.baselines import ImageRate, PenalisedImageRate, ShapeRate
from von_tf.models.baselines import ImageGan, ShapeGan
from von_tf.models.configs import ImageConfig, ShapeConfig
from von_tf.networks.dcgan import DcganDiscriminator
from von_tf.networks.shape import VolumeEncoder
from von_tf.training.noise import Noise
from von_tf.training.stage import Batch, Losses, Stage

Pair = tuple[tf.Tensor, tf.Tensor]


class DcganMethod(Method):
    betas, discriminator_steps, per_sample_norm = (0.5, 0.999), 1, False

    def __init__(self, config: ImageConfig, rates: ImageRate, data: Dataset) -> None:
        super().__init__(ImageGan, config, np.zeros((1, 2)), smooth=False)
        self._rates, size, rate = rates, config.image_size, rates.image_rate
        network = DcganDiscriminator(list(self.model.widths), self.per_sample_norm)
        self._discriminator = built(network, size, size, 3)
        generator = self.adam({"generator": self.model.generator}, rate, self.betas)
        discriminator = self.adam({"discriminator": self._discriminator}, rate, self.betas)
        self.stages = [
            Stage("image", 1, ("images",), self._losses, [generator], [discriminator],
                  generator_period=self.discriminator_steps)
        ]  # fmt: skip

    def _losses(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        real = batch["images"][..., :3]
        real = noise.where_heads(real, tf.reverse(real, [2]))
        fake = self.model.generator(noise.normal(self.model.config.shape_code), training=True)
        pair = self._adversarial(real, fake, noise)
        return Losses({"generator": pair[0]}, {"discriminator": pair[1]})

    def _adversarial(self, real: tf.Tensor, fake: tf.Tensor, noise: Noise) -> Pair:
        return cross_entropy_gan(self._discriminator(real), self._discriminator(fake))


class LsganMethod(DcganMethod):
    def _adversarial(self, real: tf.Tensor, fake: tf.Tensor, noise: Noise) -> Pair:
        return least_squares_gan(self._discriminator(real), self._discriminator(fake))


class WganGpMethod(DcganMethod):
    betas, discriminator_steps, per_sample_norm = (0.0, 0.9), 5, True
    _rates: PenalisedImageRate

    def _adversarial(self, real: tf.Tensor, fake: tf.Tensor, noise: Noise) -> Pair:
        penalty = self._rates.gradient_penalty
        return wasserstein(self._discriminator, real, fake, noise.uniform(), penalty)


class ShapeGanMethod(Method):
    def __init__(self, config: ShapeConfig, rates: ShapeRate, data: Dataset) -> None:
        super().__init__(ShapeGan, config, np.array([[35.0, 20.0]]), smooth=False)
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

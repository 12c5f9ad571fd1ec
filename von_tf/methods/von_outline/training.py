"""The stages and losses of VON's fast recipe."""

import math

import numpy as np
import tensorflow as tf

from von_tf.data.dataset import Dataset
from von_tf.geometry.representation import SURFACE_FIELD, field_to_occupancy
from von_tf.losses.adversarial import least_squares_gan
from von_tf.losses.distances import cross_entropy_map, kl_from_standard_normal, sample_mean
from von_tf.losses.flow import flow_matching
from von_tf.methods.base import built
from von_tf.methods.von_outline import Hyperparameters, augment
from von_tf.methods.von_outline.texture import OutlineTextureMethod
from von_tf.models.configs import VonConfig
from von_tf.models.von_outline import OutlineVon
from von_tf.networks.texture import ImageEncoder
from von_tf.render.shading import on_white
from von_tf.training.noise import Noise
from von_tf.training.stage import Batch, Losses, Stage

_STEEPNESS, _SURFACE_LOGIT = 2.0, math.log(SURFACE_FIELD / (1 - SURFACE_FIELD))
_RECONSTRUCTION, _SHAPE_KL = 100.0, 0.05
# Each pair below is for a class of no variety, and for one of the most.
# Like shapes are soon learned, which leaves more time for their colours.
_SHAPE_SHARE, _TEXTURE_SHARE = (0.4, 0.75), (0.55, 0.2)
# Missing a leg is worse than thickening it; like shapes would only swell.
_FILLED_WEIGHT = (1.0, 3.0)
# Among like shapes, the discriminator mostly sees how each outline was made.
_ADVERSARIAL, _HAZE = (0.1, 0.7), (0.0, 1.5)


class OutlineVonMethod(OutlineTextureMethod):
    _weights: Hyperparameters
    kept_networks = ("shape_encoder",)

    def __init__(self, config: VonConfig, weights: Hyperparameters, data: Dataset) -> None:
        super().__init__(OutlineVon, config, weights, data)
        model, size = self.model, config.image_size
        self._encoder = self.volume_encoder(config.shape_width // 2, 2 * config.shape_code)
        self._discriminator = built(ImageEncoder(size, config.image_width // 2, 1), size, size, 3)
        shape_networks = {"shape_generator": model.shape_generator, "shape_encoder": self._encoder}
        shape = self.adam(shape_networks, weights.shape_rate, (0.9, 0.99))
        prior = {"shape_generator/prior": model.shape_generator.prior}
        steer = self.adam(prior, weights.image_rate, (0.5, 0.99), role="joint/")
        discriminator = self.adam(
            {"image_discriminator": self._discriminator}, weights.image_rate, (0.5, 0.99)
        )
        shape_share, texture_share = map(self._by_variety, (_SHAPE_SHARE, _TEXTURE_SHARE))
        self.stages = [
            Stage("shape", shape_share, ("fields",), self._shape, [shape], batch_scale=2),
            self.texture_stage(texture_share),
            Stage("joint", 0.05, ("fields", "images", "views"), self._joint, [steer],
                  [discriminator], rate_scale=0.2),
        ]  # fmt: skip

    def _by_variety(self, ends: tuple[float, float]) -> float:
        return float(np.interp(self._weights.variety, (0, 1), ends))

    def _encoded(self, batch: Batch, noise: Noise) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Stretched fields, and the mean and log-variance of their codes."""
        fields = self.real_fields(batch)
        real = augment.stretch(fields, noise, self._weights.variety, self.config.symmetric)
        mean, log_variance = tf.split(self._encoder(real), 2, 1)
        return real, mean, tf.minimum(log_variance - 4, 2.0)  # Start out nearly deterministic.

    def _prior_error(self, mean: tf.Tensor, log_variance: tf.Tensor, noise: Noise) -> tf.Tensor:
        prior = self.model.shape_generator.prior
        return flow_matching(prior, mean, tf.exp(log_variance / 2), noise.normal, noise.uniform)

    def _shape(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        """Teaches the decoder as a variational auto-encoder, and the prior its codes."""
        real, mean, log_variance = self._encoded(batch, noise)
        code = mean + tf.exp(log_variance / 2) * noise.normal(self.config.shape_code)
        logits = self.model.shape_generator.decoder(code)
        filled = self._by_variety(_FILLED_WEIGHT)
        if self.config.representation == "voxels":
            error = cross_entropy_map(logits, real, filled)
        else:  # Distances alone hardly notice a lost leg, so the solid is scored too.
            solid = field_to_occupancy(real, "df", tf.clip_by_value)
            inside = _STEEPNESS * (logits - _SURFACE_LOGIT)
            error = cross_entropy_map(logits, real) + cross_entropy_map(inside, solid, filled)
        terms = {
            "reconstruction": _RECONSTRUCTION * sample_mean(error),
            "shape_kl": _SHAPE_KL * kl_from_standard_normal(mean, log_variance),
            "prior": self._prior_error(mean, log_variance, noise),
        }
        return Losses(terms, {})

    def _joint(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        """Lets the photos steer the prior, through the texture, the renderer and the decoder.

        The photos are repainted too, so that only their shapes can give the samples away. The
        decoder stays as it is: it would please the discriminator by breaking thin parts.
        """
        model, z_texture = self.model, noise.normal(self.config.texture_code)
        volumes = model.occupancy(self.generated_fields(noise))
        outlines = (
            self._outline(self.photos(batch, noise)[..., 3:], noise),
            model.sketch(volumes, self.views(batch, noise)).silhouette,
        )
        scores = (
            self._discriminator(on_white(*model.paint_flat(one, z_texture))) for one in outlines
        )
        generator_loss, discriminator_loss = least_squares_gan(*scores)
        _, mean, log_variance = self._encoded(batch, noise)
        terms = {
            "prior": self._weights.joint_shape * self._prior_error(mean, log_variance, noise),
            "image_adversarial": self._by_variety(_ADVERSARIAL) * generator_loss,
        }
        # Where the decoder hedges, shapes fall apart. Distances give soft edges without any hedge.
        if self.config.representation == "voxels":
            hazy = sample_mean(volumes * (1 - volumes))
            terms["haze"] = self._by_variety(_HAZE) * hazy / (sample_mean(volumes) + 1e-4)
        return Losses(terms, {"image_discriminator": discriminator_loss})

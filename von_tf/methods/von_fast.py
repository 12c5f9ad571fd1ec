"""VON in minutes: shape and texture each learn from pairs, and only the last stage is a game."""

import math

import numpy as np
import tensorflow as tf

from von_tf.config import VonConfig, VonLosses
from von_tf.geometry.representation import SURFACE_FIELD, field_to_occupancy
from von_tf.losses.adversarial import least_squares_gan
from von_tf.losses.distances import cross_entropy, kl_from_standard_normal, l1, sample_mean
from von_tf.losses.flow import flow_matching
from von_tf.methods import augment
from von_tf.methods.base import built
from von_tf.methods.von import PAPER_RANGE, VonMethod
from von_tf.networks.texture import ImageEncoder
from von_tf.render.shading import on_white
from von_tf.training.method import Batch, Losses, Stage
from von_tf.training.noise import Noise

# Missing a leg is worse than thickening it.
_FILLED_WEIGHT = 3.0
_STEEPNESS, _SURFACE_LOGIT = 2.0, math.log(SURFACE_FIELD / (1 - SURFACE_FIELD))
_RECONSTRUCTION, _SHAPE_KL = 100.0, 0.05
_TRIM, _SPILL, _ADVERSARIAL = 20.0, 0.1, 0.1


class FastVonMethod(VonMethod):
    def __init__(self, config: VonConfig, weights: VonLosses, views: np.ndarray) -> None:
        super().__init__(config, views)
        self._weights, model, size = weights, self.model, config.image_size
        self._encoder = self.volume_encoder(config.shape_width // 2, 2 * config.shape_code)
        self._judge = built(ImageEncoder(size, config.image_width // 2, 1), size, size, 3)
        shapers = {"shape_generator": model.shape_generator, "shape_encoder": self._encoder}
        painters = {
            "texture_generator": model.texture_generator,
            "texture_encoder": model.texture_encoder,
        }
        shape = self.adam(shapers, weights.shape_rate, (0.9, 0.99))
        texture = self.adam(painters, weights.image_rate, (0.5, 0.99))
        judge = self.adam({"image_discriminator": self._judge}, weights.image_rate, (0.5, 0.99))
        self.stages = [
            Stage("shape", 0.75, ("fields",), self._shape, [shape], batch_scale=2),
            Stage("texture", 0.2, ("images",), self._texture, [texture]),
            Stage("joint", 0.05, ("fields", "images", "views"), self._joint, [shape], [judge],
                  rate_scale=0.2),
        ]  # fmt: skip

    def _shape(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        """Teaches the decoder as a variational auto-encoder, and the prior its codes."""
        generator, config = self.model.shape_generator, self.config
        real = augment.stretch(self.real_fields(batch), noise, config.symmetric)
        mean, log_variance = tf.split(self._encoder(real), 2, 1)
        log_variance = tf.minimum(log_variance - 4, 2.0)  # Start out nearly deterministic.
        spread = tf.exp(log_variance / 2)
        logits = generator.decoder(mean + spread * noise.normal(config.shape_code))
        if config.representation == "voxels":
            error = cross_entropy(logits, real, _FILLED_WEIGHT)
        else:  # Distances alone hardly notice a lost leg, so the solid is scored too.
            solid = field_to_occupancy(real, "df", tf.clip_by_value)
            inside = _STEEPNESS * (logits - _SURFACE_LOGIT)
            error = cross_entropy(logits, real) + cross_entropy(inside, solid, _FILLED_WEIGHT)
        terms = {
            "reconstruction": _RECONSTRUCTION * error,
            "shape_kl": _SHAPE_KL * kl_from_standard_normal(mean, log_variance),
            "prior": flow_matching(generator.prior, mean, spread, noise.normal, noise.uniform),
        }
        return Losses(terms, {})

    def _texture(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        """Teaches the painter to restore each photo from the outline that voxels would give it."""
        photo, mask = tf.split(augment.squeeze(self.photos(batch, noise), noise), [3, 1], -1)
        outline = augment.coarsen(mask, noise, self.config.voxel_pixels)
        code, mean, log_variance = self.texture_code(photo, noise)
        colour, keep = self.model.texture_generator(outline, code)
        wrong = tf.nn.softplus(keep) - keep * mask / (outline + 1e-4)
        # Where the painter trims too little, the object's mean colour should show.
        ink = tf.reduce_sum(1 - photo, [1, 2], keepdims=True)
        mean_colour = 1 - ink / (tf.reduce_sum(mask, [1, 2], keepdims=True) + 1e-4)
        colour_error = l1(on_white(colour, mask), photo)
        colour_error += _SPILL * sample_mean((outline - mask) * tf.abs(colour - mean_colour))
        terms = {
            "image_cycle": self._weights.image_cycle * PAPER_RANGE * colour_error,
            "trim": _TRIM * sample_mean(self.model.rim(outline) * wrong),
            "kl": self._weights.kl * kl_from_standard_normal(mean, log_variance),
        }
        return Losses(terms, {})

    def _joint(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        """Lets the photos correct the shapes, through the painter and the renderer.

        The photos are repainted too, so that only their shapes can give the samples away.
        """
        model, z_texture = self.model, noise.normal(self.config.texture_code)
        volumes = model.occupancy(self.generated_fields(noise))
        mask = self.photos(batch, noise)[..., 3:]
        outlines = (
            augment.coarsen(mask, noise, self.config.voxel_pixels),
            model.sketch(volumes, self.views(batch, noise)).silhouette,
        )
        scores = (self._judge(on_white(*model.paint_flat(one, z_texture))) for one in outlines)
        fooled, judged = least_squares_gan(*scores)
        shape = self._shape(batch, noise, progress).generator
        terms = {name: self._weights.joint_shape * term for name, term in shape.items()}
        return Losses(
            terms | {"image_adversarial": _ADVERSARIAL * fooled}, {"image_discriminator": judged}
        )

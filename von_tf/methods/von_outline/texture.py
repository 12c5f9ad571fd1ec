"""Learning colours from photos alone, by restoring each from its outline and its code."""

import tensorflow as tf

from von_tf.data.dataset import Dataset
from von_tf.losses.distances import cross_entropy_map, kl_from_standard_normal, l1, sample_mean
from von_tf.methods.von_base import PAPER_RANGE, VonMethod
from von_tf.methods.von_outline import TextureHyperparameters, augment
from von_tf.models.configs import VonConfig
from von_tf.models.von_outline import OutlineVon
from von_tf.render.shading import on_white
from von_tf.training.noise import Noise
from von_tf.training.stage import Batch, Losses, Stage

_TRIM, _SPILL = 20.0, 0.1


class OutlineTextureMethod(VonMethod):
    model: OutlineVon

    def __init__(
        self,
        model_class: type[OutlineVon],
        config: VonConfig,
        weights: TextureHyperparameters,
        data: Dataset,
    ) -> None:
        super().__init__(model_class, config, data.views, smooth=True)
        self._weights = weights

    def texture_stage(self, share: float) -> Stage:
        networks = {
            "texture_generator": self.model.texture_generator,
            "texture_encoder": self.model.texture_encoder,
        }
        optimizer = self.adam(networks, self._weights.image_rate, (0.5, 0.99))
        return Stage("texture", share, ("images",), self._texture, [optimizer])

    def _outline(self, mask: tf.Tensor, noise: Noise) -> tf.Tensor:
        return augment.coarsen(mask, noise, self._weights.variety, self.config.pixels_per_voxel)

    def _texture(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        """Learns to restore each photo from the outline that voxels would give it."""
        photos = augment.squeeze(self.photos(batch, noise), noise, self._weights.variety)
        photo, mask = tf.split(photos, [3, 1], -1)
        outline = self._outline(mask, noise)
        code, mean, log_variance = self.texture_code(photo, noise)
        colour, keep = self.model.texture_generator(outline, code)
        wrong = cross_entropy_map(keep, mask / (outline + 1e-4))
        # Where the texture generator trims too little, the object's mean colour should show.
        darkness = tf.reduce_sum(1 - photo, [1, 2], keepdims=True)
        mean_colour = 1 - darkness / (tf.reduce_sum(mask, [1, 2], keepdims=True) + 1e-4)
        colour_error = l1(on_white(colour, mask), photo)
        colour_error += _SPILL * sample_mean((outline - mask) * tf.abs(colour - mean_colour))
        terms = {
            "image_cycle": self._weights.image_cycle * PAPER_RANGE * colour_error,
            "trim": _TRIM * sample_mean(self.model.rim(outline) * wrong),
            "kl": self._weights.kl * kl_from_standard_normal(mean, log_variance),
        }
        return Losses(terms, {})

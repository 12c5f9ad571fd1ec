"""VON's three stages: shape, texture on real shapes, and both together (equation 8)."""

import numpy as np
import tensorflow as tf

from von_tf.config import VonConfig, VonLosses
from von_tf.methods.base import AveragedMethod
from von_tf.methods.von_shape import AutoEncodedShapes, WassersteinShapes
from von_tf.methods.von_texture import TextureCycles
from von_tf.models.von import Von
from von_tf.networks.shape import fold
from von_tf.training.method import Batch, Losses, Stage
from von_tf.training.noise import Noise

_VIEW_JITTER_DEGREES = 8.0


class VonMethod(AveragedMethod):
    model: Von
    average: Von

    def __init__(self, config: VonConfig, weights: VonLosses, views: np.ndarray) -> None:
        paper = config.recipe == "paper"
        super().__init__(lambda: Von(config), views, smooth=not paper)
        self._config, self._joint_shape = config, weights.joint_shape
        generator = self.model.shape_generator

        self._shapes: WassersteinShapes | AutoEncodedShapes
        if paper:
            self._shapes = WassersteinShapes(generator, config, weights)
            shape = [self.adam({"shape_generator": generator}, weights.shape_rate, (0.5, 0.9))]
            critic = [self.adam({"critic": self._shapes.critic}, weights.shape_rate, (0.5, 0.9))]
        else:
            self._shapes = AutoEncodedShapes(generator, config)
            networks = {"shape_generator": generator, "shape_encoder": self._shapes.encoder}
            shape, critic = [self.adam(networks, weights.shape_rate, (0.9, 0.99))], []

        self._cycles = TextureCycles(self.model, weights)
        painters = {
            "texture_generator": self.model.texture_generator,
            "texture_encoder": self.model.texture_encoder,
            "depth_estimator": self._cycles.depth_estimator,
        }
        judges = {
            "image_discriminator": self._cycles.image_discriminator,
            "sketch_discriminator": self._cycles.sketch_discriminator,
        }
        betas = (0.5, 0.999 if paper else 0.99)
        texture = [self.adam(painters, weights.image_rate, betas)]
        patches = [self.adam(judges, weights.image_rate, betas)]

        self.stages = [
            Stage("shape", 0.35, ("fields",), self._shape, shape, critic,
                  batch_scale=1 if paper else 2),
            Stage("texture", 0.55, ("volumes", "images", "views"), self._texture, texture, patches),
            Stage("joint", 0.1, ("fields", "images", "views"), self._joint,
                  shape + texture, critic + patches, rate_scale=1.0 if paper else 0.2),
        ]  # fmt: skip

    def _real_fields(self, batch: Batch) -> tf.Tensor:
        return fold(batch["fields"]) if self._config.symmetric else batch["fields"]

    def _shape(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        return self._shapes.losses(self._real_fields(batch), noise)

    def _texture(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        return self._paint(batch["volumes"], batch, noise, joint=False)

    def _paint(self, volumes: tf.Tensor, batch: Batch, noise: Noise, joint: bool) -> Losses:
        views = batch["views"] + (noise.uniform(2) - 0.5) * _VIEW_JITTER_DEGREES
        views = noise.where_heads(views, views * [-1.0, 1.0])
        photos = noise.where_heads(batch["images"], tf.reverse(batch["images"], [2]))
        return self._cycles.losses(self.model.sketch(volumes, views), photos, noise, joint)

    def _joint(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        fake = self.model.shape_generator(noise.normal(self._config.shape_code))
        texture = self._paint(self.model.occupancy(fake), batch, noise, joint=True)
        shape = self._shapes.losses(self._real_fields(batch), noise, fake)
        return Losses(
            *(
                painted | {name: self._joint_shape * term for name, term in shaped.items()}
                for painted, shaped in zip(texture, shape, strict=True)
            )
        )

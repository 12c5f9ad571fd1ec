"""VON with fine shapes that splice the parts of learned ones."""

import tensorflow as tf

from von_tf.models.base import Tensors
from von_tf.models.configs import SplicedConfig
from von_tf.models.von_outline import OutlineVon
from von_tf.networks.spliced import SplicedShapeGenerator


class SplicedVon(OutlineVon):
    architecture = "von_spliced"
    config_class = SplicedConfig

    def make_shape_generator(self) -> SplicedShapeGenerator:
        config = self.config
        return SplicedShapeGenerator(
            config.voxel_size, config.shape_width, config.symmetric, config.shape_code
        )

    def use_shape_networks(self, codes: Tensors) -> None:
        self.shape_generator(codes["z_shape"])

    def occupancy(self, generated: tf.Tensor) -> tf.Tensor:
        return generated

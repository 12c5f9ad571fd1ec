"""The VON paper's baselines: GANs of pictures with no shape, and of shapes with no colour."""

import tensorflow as tf

from von_tf.geometry.camera import Camera
from von_tf.geometry.representation import field_to_occupancy
from von_tf.models.base import Ability, Generator, Tensors, traced
from von_tf.models.configs import ImageConfig, ShapeConfig
from von_tf.networks.dcgan import DcganGenerator
from von_tf.networks.shape import pyramid
from von_tf.networks.weights import Parts
from von_tf.render.framing import framed_sketch


class ImageGan(Generator):
    """z_shape to an image. It knows no views, and ignores the one it is given."""

    architecture = kind = "image_gan"
    config_class = ImageConfig
    abilities = frozenset([Ability.PICTURES, Ability.COLOUR])

    def __init__(self, config: ImageConfig) -> None:
        super().__init__(config)
        self.widths = tuple(pyramid(config.image_size, config.image_width))
        self.generator = DcganGenerator(2, list(self.widths))
        self.create_weights(self.__call__)

    def parts(self) -> Parts:
        return {**super().parts(), "generator": self.generator}

    @traced
    def generate(self, z_shape: tf.Tensor, view: tf.Tensor) -> Tensors:
        return {"image": self.generator(z_shape)}


class ShapeGan(Generator):
    """z_shape to a volume, and its silhouette and depth from a view."""

    architecture = kind = "shape_gan"
    config_class = ShapeConfig
    abilities = frozenset([Ability.VIEWS, Ability.OCCUPANCY])

    def __init__(self, config: ShapeConfig) -> None:
        super().__init__(config)
        self.camera = Camera(config.image_size, config.num_samples)
        self.widths = tuple(pyramid(config.voxel_size, config.shape_width))
        self.generator = DcganGenerator(3, list(self.widths))
        self.create_weights(self.__call__)

    def parts(self) -> Parts:
        return {**super().parts(), "generator": self.generator}

    @traced
    def shape(self, z_shape: tf.Tensor) -> tf.Tensor:
        field = self.generator(z_shape)
        return field_to_occupancy(field, self.config.representation, tf.clip_by_value)

    @traced
    def generate(self, z_shape: tf.Tensor, view: tf.Tensor) -> Tensors:
        volume = self.shape(z_shape)
        sketch = framed_sketch(volume, view, self.camera)
        return {"volume": volume, "silhouette": sketch.silhouette, "depth": sketch.depth}

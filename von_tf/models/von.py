"""The Visual Object Network: shape code to volume, view to sketch, texture code to image."""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from von_tf.config import VonConfig
from von_tf.geometry.camera import Camera
from von_tf.geometry.representation import field_to_occupancy
from von_tf.models.base import Generator, check_shapes
from von_tf.networks.shape import FlowPrior, VolumeDecoder, unfold
from von_tf.networks.texture import ImageEncoder, Translator
from von_tf.networks.texture_paper import PaperImageEncoder, PaperTranslator
from von_tf.render.framing import Sketch, framed_sketch

# A decoder trained by cross-entropy hedges, and a hedge renders as fog. This steepens its output.
_SHARPNESS = 4.0


class ShapeGenerator(keras.Model):
    """z_shape to a field (see geometry.representation); only its +X half, if symmetric."""

    def __init__(self, config: VonConfig) -> None:
        super().__init__(autocast=False)
        fast = config.recipe == "fast"
        self.prior = FlowPrior(config.shape_code) if fast else None
        self.decoder = VolumeDecoder(
            config.voxel_size, config.shape_width, 1, config.symmetric, -3.0 if fast else 0.0
        )
        self.sharpness = _SHARPNESS if fast and config.representation == "voxels" else 1.0

    def call(self, z_shape: tf.Tensor) -> tf.Tensor:
        code = z_shape if self.prior is None else self.prior(z_shape)
        return tf.sigmoid(self.sharpness * self.decoder(code))


def translator(config: VonConfig, channels: int, code_size: int, width: int) -> keras.Model:
    if config.recipe == "paper":
        return PaperTranslator(config.image_size, width, channels, code_size)
    return Translator(config.image_size, width, channels, styled=code_size > 0)


class Von(Generator):
    """Call it on a dict of z_shape, view and z_texture; get volume, silhouette, depth and image.

    >>> out = model(model.sample_codes(8, seed=0))
    """

    kind = "von"

    def __init__(self, config: VonConfig) -> None:
        super().__init__({"z_shape": config.shape_code, "z_texture": config.texture_code})
        self.config = config
        self.camera = Camera(image_size=config.image_size, num_samples=config.num_samples)
        self.shape_generator = ShapeGenerator(config)
        self.texture_generator = translator(config, 3, config.texture_code, config.texture_width)
        outputs = 2 * config.texture_code
        self.texture_encoder = (
            PaperImageEncoder(config.texture_width, outputs)
            if config.recipe == "paper"
            else ImageEncoder(config.image_size, config.texture_width // 2, outputs)
        )
        self.create_weights(lambda codes: self.encode_texture(self.call(codes)["image"]))

    def call(self, codes: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        volume = self.shape(codes["z_shape"])
        return {"volume": volume, **self.render(volume, codes["view"], codes["z_texture"])}

    def shape(self, z_shape: tf.Tensor | np.ndarray) -> tf.Tensor:
        """Occupancy [B, X, Y, Z, 1]."""
        return self.occupancy(self.shape_generator(z_shape))

    def occupancy(self, generated: tf.Tensor) -> tf.Tensor:
        """The whole occupancy that an output of the shape generator stands for."""
        volume = field_to_occupancy(generated, self.config.representation, tf.clip_by_value)
        return unfold(volume) if self.config.symmetric else volume

    def render(
        self, volume: tf.Tensor, view: tf.Tensor, z_texture: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Silhouette, depth and image of any occupancy volume, framed as the photos were."""
        sketch = self.sketch(volume, view)
        image = self.paint(sketch.relief, sketch.silhouette, z_texture)
        return {"silhouette": sketch.silhouette, "depth": sketch.depth, "image": image}

    def sketch(self, volume: tf.Tensor, view: tf.Tensor) -> Sketch:
        return framed_sketch(volume, view, self.camera)

    def paint(self, relief: tf.Tensor, mask: tf.Tensor, z_texture: tf.Tensor) -> tf.Tensor:
        """The texture network's colours inside the mask, and white outside it."""
        seen = relief if self.config.recipe == "paper" else tf.concat([relief, mask], -1)
        colour = self.texture_generator(seen, tf.convert_to_tensor(z_texture, tf.float32))
        return 1 + mask * (colour - 1)

    def encode_texture(self, image: tf.Tensor | np.ndarray) -> tf.Tensor:
        """The z_texture of framed RGB pictures on white."""
        size = self.config.image_size
        check_shapes({"image": image}, {"image": (size, size, 3)})
        return self.texture_encoder(image)[:, : self.config.texture_code]

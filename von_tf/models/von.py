"""The Visual Object Network: shape code to volume, view to sketch, texture code to image."""

import keras
import tensorflow as tf

from von_tf.config import VonConfig
from von_tf.geometry.camera import Camera
from von_tf.geometry.representation import field_to_occupancy
from von_tf.models.base import Generator, traced
from von_tf.networks.shape import FlowPrior, VolumeDecoder, unfold
from von_tf.networks.texture import ImageEncoder, Translator
from von_tf.networks.texture_paper import PaperImageEncoder, PaperTranslator
from von_tf.render.framing import Sketch, framed_sketch
from von_tf.render.shading import daylight

# A decoder trained by cross-entropy hedges, and a hedge renders as fog. This steepens its output.
_SHARPNESS = 4.0
# The light that leaves a colour as it is, and how much more of it brightens black, and colour.
_LEVEL_LIGHT, _GLOSS, _MATTE = 0.7, 0.2, 0.7


class ShapeGenerator(keras.Model):
    """z_shape to a field (see geometry.representation); only its +X half, if symmetric."""

    def __init__(self, config: VonConfig) -> None:
        super().__init__(autocast=False)
        fast = config.recipe == "fast"
        self.prior = FlowPrior(config.shape_code) if fast else None
        self.decoder = VolumeDecoder(
            config.voxel_size, config.shape_width, config.symmetric, [-3.0 if fast else 0.0]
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
    config: VonConfig

    def __init__(self, config: VonConfig) -> None:
        super().__init__(
            config,
            z_texture=(config.texture_code,),
            volume=(config.voxel_size,) * 3 + (1,),
            image=(config.image_size, config.image_size, 3),
        )
        self.camera = Camera(image_size=config.image_size, num_samples=config.num_samples)
        self.shape_generator = ShapeGenerator(config)
        self.texture_generator = translator(config, 3, config.texture_code, config.image_width)
        outputs = 2 * config.texture_code
        self.texture_encoder = (
            PaperImageEncoder(config.image_width, outputs)
            if config.recipe == "paper"
            else ImageEncoder(config.image_size, config.image_width // 2, outputs)
        )
        self.create_weights(lambda codes: self.encode_texture(self(codes)["image"]))

    @traced
    def call(
        self, z_shape: tf.Tensor, view: tf.Tensor, z_texture: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        volume = self.shape(z_shape)
        pictures = self.render(volume, view, z_texture)
        del pictures["window"]
        return {"volume": volume, **pictures}

    @traced
    def shape(self, z_shape: tf.Tensor) -> tf.Tensor:
        """Occupancy [B, X, Y, Z, 1]."""
        return self.occupancy(self.shape_generator(z_shape))

    def occupancy(self, generated: tf.Tensor) -> tf.Tensor:
        """The whole occupancy that an output of the shape generator stands for."""
        volume = field_to_occupancy(generated, self.config.representation, tf.clip_by_value)
        return unfold(volume) if self.config.symmetric else volume

    @traced
    def render(
        self, volume: tf.Tensor, view: tf.Tensor, z_texture: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Silhouette, depth and image, framed as the photos were, and the window that they fill."""
        sketch = self.sketch(volume, view)
        image = self.paint(sketch.relief, sketch.silhouette, z_texture)
        # Training leaves colours unbounded. Under the mask, this is black to white.
        return {
            "silhouette": sketch.silhouette,
            "depth": sketch.depth,
            "image": tf.minimum(tf.maximum(image, 1 - sketch.silhouette), 1.0),
            "window": sketch.window,
        }

    @traced
    def sketch(self, volume: tf.Tensor, view: tf.Tensor) -> Sketch:
        return framed_sketch(volume, view, self.camera)

    def paint(
        self, relief: tf.Tensor, mask: tf.Tensor, z_texture: tf.Tensor, lit: bool = True
    ) -> tf.Tensor:
        """The texture network's colours inside the mask, and white outside it.

        With no true depth, photos teach colour but little shading, so the fast recipe adds light.
        A guessed relief must not be `lit`: the network would learn to cancel that light.
        """
        code, fast = tf.convert_to_tensor(z_texture, tf.float32), self.config.recipe == "fast"
        colour = self.texture_generator(tf.concat([relief, mask], -1) if fast else relief, code)
        if fast and lit:
            colour += (daylight(relief, mask) - _LEVEL_LIGHT) * (_GLOSS + _MATTE * colour)
        return 1 + mask * (colour - 1)

    @traced
    def encode_texture(self, image: tf.Tensor) -> tf.Tensor:
        """The z_texture of framed RGB pictures on white."""
        return self.texture_encoder(image)[:, : self.config.texture_code]

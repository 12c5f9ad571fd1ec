"""The Visual Object Network: shape code to volume, view to sketch, texture code to image."""

import keras
import tensorflow as tf

from von_tf.config import VonConfig
from von_tf.geometry.camera import Camera
from von_tf.geometry.representation import field_to_occupancy
from von_tf.models.base import Generator, traced
from von_tf.networks.shape import EMPTY_LOGIT, FlowPrior, VolumeDecoder, unfold
from von_tf.networks.texture import ImageEncoder, TextureGenerator
from von_tf.networks.texture_paper import PaperImageEncoder, PaperTranslator
from von_tf.render.framing import Sketch, framed_sketch
from von_tf.render.shading import erode, lit, on_white

# A decoder trained by cross-entropy hedges, and a hedge renders as fog. This steepens its output.
_SHARPNESS = 4.0
# The same for the edge that the texture generator gives a picture.
_EDGE_SHARPNESS = 2.5
_RIM_VOXELS = 2


class ShapeGenerator(keras.Model):
    """z_shape to a field (see geometry.representation); only its +X half, if symmetric."""

    def __init__(self, config: VonConfig) -> None:
        super().__init__(autocast=False)
        fast = config.recipe == "fast"
        self.prior = FlowPrior(config.shape_code) if fast else None
        self.decoder = VolumeDecoder(
            config.voxel_size, config.shape_width, config.symmetric, [EMPTY_LOGIT]
        )
        self.sharpness = _SHARPNESS if fast and config.representation == "voxels" else 1.0

    def call(self, z_shape: tf.Tensor) -> tf.Tensor:
        code = z_shape if self.prior is None else self.prior(z_shape)
        return tf.sigmoid(self.sharpness * self.decoder(code))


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
        size, width, code = config.image_size, config.image_width, config.texture_code
        if config.recipe == "paper":
            self.texture_generator = PaperTranslator(size, width, 3, code)
            self.texture_encoder = PaperImageEncoder(width, 2 * code)
        else:
            self.texture_generator = TextureGenerator(size, width)
            self.texture_encoder = ImageEncoder(size, width // 2, 2 * code)
        self.create_weights(self._use_networks)

    def _use_networks(self, codes: dict[str, tf.Tensor]) -> None:
        """Without the renderer between them, which is slow to trace."""
        self.shape_generator.decoder(codes["z_shape"])
        picture = tf.zeros([1, *self.sample_shapes["image"]])
        self.texture_generator(picture[..., :1], codes["z_texture"][:1])
        self.texture_encoder(picture)

    @traced
    def call(
        self, z_shape: tf.Tensor, view: tf.Tensor, z_texture: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        volume = self.shape(z_shape)
        pictures = self.render(volume, view, z_texture)
        del pictures["window"], pictures["alpha"]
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
        """Silhouette, depth, image and its alpha, framed as the photos were, and their window."""
        sketch = self.sketch(volume, view)
        colour, alpha = self.paint(sketch, z_texture)
        return {
            "silhouette": sketch.silhouette,
            "depth": sketch.depth,
            # Training leaves colours unbounded.
            "image": on_white(tf.minimum(tf.maximum(colour, 0.0), 1.0), alpha),
            "alpha": alpha,
            "window": sketch.window,
        }

    @traced
    def sketch(self, volume: tf.Tensor, view: tf.Tensor) -> Sketch:
        return framed_sketch(volume, view, self.camera)

    def paint(self, sketch: Sketch, z_texture: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Colours, and the alpha that they are shown with: the silhouette, or a little less.

        Photos come with no depth, so the fast recipe learns colour alone, and lights it by depth.
        """
        if self.config.recipe == "paper":
            return self.texture_generator(sketch.normalized_depth, z_texture), sketch.silhouette
        colour, alpha = self.paint_flat(sketch.silhouette, z_texture)
        return lit(colour, sketch.normalized_depth, sketch.silhouette), alpha

    def paint_flat(self, outline: tf.Tensor, z_texture: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The fast recipe's colours before light, and the outline with its rim trimmed."""
        colour, keep = self.texture_generator(outline, z_texture)
        return colour, outline - self.rim(outline) * tf.sigmoid(-_EDGE_SHARPNESS * keep)

    def rim(self, outline: tf.Tensor) -> tf.Tensor:
        """What may be trimmed: the haze, and the two voxels that a grid and its rays can add."""
        core = erode(tf.stop_gradient(outline), round(_RIM_VOXELS * self.config.voxel_pixels))
        return outline - tf.maximum(10 * core - 9, 0.0)

    @traced
    def encode_texture(self, image: tf.Tensor) -> tf.Tensor:
        """The z_texture of framed RGB pictures on white."""
        return self.texture_encoder(image)[:, : self.config.texture_code]

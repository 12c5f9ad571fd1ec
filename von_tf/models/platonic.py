"""PlatonicGAN: a picture or a code to a volume of densities, and that volume to pictures."""

from collections.abc import Mapping

import tensorflow as tf

from von_tf import render
from von_tf.config import PlatonicConfig
from von_tf.errors import UserError
from von_tf.geometry.camera import FULL_WINDOW, Camera
from von_tf.models.base import Generator, traced
from von_tf.networks.shape import FlowPrior, VolumeDecoder, unfold
from von_tf.networks.texture import ImageEncoder
from von_tf.networks.view_matcher import ViewMatcher
from von_tf.render.framing import find_window

# How far the encoder may move a matched view (degrees) and window.
_VIEW_REACH, _WINDOW_REACH = 20.0, 0.2


class Platonic(Generator):
    """Call it on a dict of z_shape and view; get volume, silhouette and image.

    >>> found = model.reconstruct(data.images[:4])
    >>> side = model.render(found["volume"], [[90, 0]] * 4)["image"]
    """

    kind = "platonic"
    config: PlatonicConfig

    def __init__(self, config: PlatonicConfig) -> None:
        channels = 4 if config.layer == "emission_absorption" else 1
        super().__init__(
            config,
            volume=(config.voxel_size,) * 3 + (channels,),
            image=(config.image_size, config.image_size, 4),
        )
        self.camera = Camera(config.image_size, config.num_samples, config.projection)
        self.channels = channels
        # Optical depth per unit of length at a density of 1: a single full voxel is nearly opaque.
        self.density_scale = 1.5 * config.voxel_size
        fast = config.recipe == "fast"
        self.decoder = VolumeDecoder(
            config.voxel_size,
            config.shape_width,
            config.symmetric,
            start_logits=[0.0] * (self.channels - 1) + [-4.0],
        )
        self.encoder = self.prior = self.matcher = None
        if config.reconstructs:
            outputs = 2 * config.shape_code + 5 if fast else config.shape_code
            self.encoder = ImageEncoder(config.image_size, config.image_width, outputs)
            self.prior = FlowPrior(config.shape_code)
        if fast:
            self.matcher = ViewMatcher(config.view_range, config.projection, config.symmetric)
        self.create_weights(self._use_all)

    def _use_all(self, codes: Mapping[str, tf.Tensor]) -> None:
        out = self(codes)
        if self.config.reconstructs:
            self.reconstruct(tf.concat([out["image"], out["silhouette"]], -1))

    @traced
    def call(self, z_shape: tf.Tensor, view: tf.Tensor) -> dict[str, tf.Tensor]:
        volume = self.shape(z_shape)
        return {"volume": volume, **self.render(volume, view)}

    @traced
    def shape(self, z_shape: tf.Tensor) -> tf.Tensor:
        """Densities [B, X, Y, Z, 1] in [0, 1]; RGB and density, if trained on colour."""
        return self.decode(z_shape if self.prior is None else self.prior(z_shape))

    def decode(self, code: tf.Tensor) -> tf.Tensor:
        volume = tf.sigmoid(self.decoder(code))
        return unfold(volume) if self.config.symmetric else volume

    @traced
    def reconstruct(self, image: tf.Tensor) -> dict[str, tf.Tensor]:
        """The volume in framed RGBA pictures, and the view and window that show it as they do."""
        if not self.config.reconstructs:
            raise UserError("this model cannot reconstruct: train with --task=reconstruction.")
        code, _, view, window = self.encode(self.as_rendered(image))
        return {"volume": self.decode(code), "view": view, "window": window}

    def encode(self, picture: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]:
        """Code, its log-variance, view and window of pictures in the form of `as_rendered`."""
        assert self.encoder is not None
        found, size = self.encoder(picture), self.config.shape_code
        if self.matcher is None:  # The paper's frame is the picture's own.
            zeros = tf.zeros_like(found[:, :1])
            return found, tf.zeros_like(found), tf.tile(zeros, [1, 2]), zeros + FULL_WINDOW
        code, log_variance, turn, shift = tf.split(found, [size, size, 2, 3], 1)
        view, window = map(tf.stop_gradient, self.matcher(picture[..., -1:]))
        view += _VIEW_REACH * tf.tanh(turn / 4)
        window += _WINDOW_REACH * tf.tanh(shift / 4)
        return code, tf.minimum(log_variance - 4, 2.0), view, window

    def as_rendered(self, rgba: tf.Tensor) -> tf.Tensor:
        """Pictures over white in the form that `project` gives: alpha, or premultiplied RGBA."""
        alpha = rgba[..., 3:]
        return alpha if self.channels == 1 else tf.concat([rgba[..., :3] - 1 + alpha, alpha], -1)

    def project(self, volume: tf.Tensor, view: tf.Tensor, window: tf.Tensor | None) -> tf.Tensor:
        layer = getattr(render, self.config.layer)
        return layer(volume, view, self.camera, window, self.density_scale)

    @traced
    def frame(self, volume: tf.Tensor, view: tf.Tensor) -> tf.Tensor:
        """The window that frames each volume as photos are. X-rays are not framed."""
        if self.config.xray:
            return tf.zeros_like(view[:, :1]) + FULL_WINDOW
        return find_window(volume[..., -1:], view, self.camera, self.density_scale)

    @traced
    def render(
        self, volume: tf.Tensor, view: tf.Tensor, window: tf.Tensor | None = None
    ) -> dict[str, tf.Tensor]:
        """Opacity and an RGB image over white, through the fixed camera unless given a window."""
        picture = self.project(volume, view, window)
        alpha = picture[..., -1:]
        colour = picture[..., :3] if self.channels == 4 else tf.zeros([3])
        return {"silhouette": alpha, "image": colour + 1 - alpha}

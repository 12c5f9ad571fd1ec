"""PlatonicGAN: a reconstruction loss on the photo's view, an adversarial one on a random view."""

import numpy as np
import tensorflow as tf

from von_tf.config import PlatonicConfig, PlatonicLosses
from von_tf.losses.adversarial import cross_entropy_gan, least_squares_gan, wasserstein
from von_tf.losses.distances import kl_from_standard_normal, l2, roughness, sample_mean, sample_sum
from von_tf.losses.flow import flow_matching
from von_tf.methods.base import AveragedMethod, built
from von_tf.models.platonic import Platonic
from von_tf.networks.shape import VolumeEncoder
from von_tf.networks.texture import ImageEncoder
from von_tf.networks.view_matcher import FAMILIES
from von_tf.training.method import Batch, Losses, Stage
from von_tf.training.noise import Noise

_TEMPLATE_RATE = 0.25
# Matching starts out soft, so that no early guess at a view becomes permanent.
_FIRST_TEMPERATURE, _LAST_TEMPERATURE = 0.06, 0.003
# How far the photos may crowd on some views. If all could take one, a billboard would fit them.
_CROWDING = 0.05
# One picture says nothing of what it hides. These keep that part like other objects', empty where
# nothing needs it, and smooth.
_KL, _SPARSITY, _SMOOTHNESS = 0.015, 5.0, 10.0
# An object seen from another side should get the same code.
_VIEW_CYCLE = 0.3


def _density(volume: tf.Tensor) -> tf.Tensor:
    return tf.split(volume, [-1, 1], -1)[1]


class PlatonicMethod(AveragedMethod):
    model: Platonic
    average: Platonic

    def __init__(self, config: PlatonicConfig, weights: PlatonicLosses, masks: np.ndarray) -> None:
        """`masks` are those of some of the photos: they pick the best family of templates."""
        self._masks = masks
        # Errors count against the pictures' own darkness: 1 for masks, less for faint x-rays.
        self._error_scale = float(masks.sum() / (masks**2).sum()) ** 2 if config.xray else 1.0
        self._config, self._weights, self._fast = config, weights, config.recipe == "fast"
        views = config.view_range.spread(np.random.default_rng(0).random((4096, 2)))
        super().__init__(lambda: Platonic(config), views, smooth=self._fast)
        model, size, side = self.model, config.image_size, config.voxel_size
        self.stages = []
        if model.matcher is not None:
            self._prices = tf.Variable(tf.zeros([FAMILIES, model.matcher.candidates]))
            templates = self.adam({"matcher": model.matcher}, _TEMPLATE_RATE, (0.8, 0.99))
            prices = self.adam({"prices": self._prices}, _TEMPLATE_RATE, (0.5, 0.99))
            self.stages.append(
                Stage("views", 0.1, ("images",), self._views, [templates], [prices],
                      batch_scale=16, preparatory=True)
            )  # fmt: skip

        discriminators = {}
        if weights.supervision != "3d":
            network = ImageEncoder(size, config.image_width // (2 if self._fast else 1), 1)
            discriminators["discriminator"] = self._discriminator = built(
                network, size, size, model.channels
            )
        if weights.supervision != "2d":
            network = VolumeEncoder(side, config.shape_width, 1)
            discriminators["critic"] = self._critic = built(network, side, side, side, 1)
        makers = {"decoder": model.decoder, "encoder": model.encoder, "prior": model.prior}
        self.stages.append(
            Stage(
                "volumes",
                0.9,
                ("images",) if weights.supervision == "2d" else ("images", "volumes"),
                self._volumes,
                [self.adam(makers, weights.shape_rate, (0.8, 0.99) if self._fast else (0.5, 0.9))],
                [self.adam(discriminators, weights.image_rate, (0.5, 0.9))],
            )
        )

    def settle(self) -> None:
        if (matcher := self.model.matcher) is not None:
            matcher.keep_best_family(tf.constant(self._masks))
        super().settle()

    def _photos(self, batch: Batch, noise: Noise) -> tf.Tensor:
        photos = self.model.as_rendered(batch["images"])
        mirrorable = self.model.matcher is not None and self.model.matcher.mirrors
        return noise.where_heads(photos, tf.reverse(photos, [2])) if mirrorable else photos

    def _views(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        """Fits the templates to the masks, by optimal transport from masks to candidates.

        Each candidate has a price that rises while it draws more than its share of the masks.
        """
        matcher = self.model.matcher
        assert matcher is not None
        # A family first agrees on one shape; only then may its templates differ.
        silhouettes, _ = matcher.render_candidates(tf.clip_by_value(5 * progress - 3, 0.0, 1.0))
        mismatch = self._error_scale * matcher.mismatch(batch["images"][..., 3:], silhouettes)
        temperature = _FIRST_TEMPERATURE * (_LAST_TEMPERATURE / _FIRST_TEMPERATURE) ** progress
        appeal = -mismatch / temperature - self._prices
        choice = tf.stop_gradient(tf.nn.softmax(appeal))
        upkeep = tf.reduce_mean(tf.exp(_CROWDING * self._prices)) / _CROWDING
        return Losses(
            {"template": 100 * sample_sum(choice * mismatch)},
            {"prices": sample_mean(tf.reduce_logsumexp(appeal, 2)) + upkeep},
        )

    def _volumes(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        model, weights, config = self.model, self._weights, self._config
        photos = self._photos(batch, noise)
        losses = Losses({}, {})
        window = None
        if config.reconstructs:
            mean, log_variance, view, window = model.encode(photos)
            spread = tf.exp(log_variance / 2) if self._fast else tf.zeros_like(mean)
            volume = model.decode(mean + spread * noise.normal(config.shape_code))
            front = model.project(volume, view, window)
            losses.generator["reconstruction"] = (
                weights.reconstruction * self._error_scale * l2(front, photos)
            )
            losses.generator["prior"] = flow_matching(
                model.prior, mean, spread, noise.normal, noise.uniform
            )
            if self._fast:
                losses.generator["sparsity"] = _SPARSITY * sample_mean(_density(volume))
                losses.generator["smoothness"] = _SMOOTHNESS * roughness(volume)
                # The error is a mean over channels, and a colour picture has more to say.
                kl = kl_from_standard_normal(mean, log_variance) / model.channels
                losses.generator["kl"] = _KL * kl
        else:
            volume = model.decode(noise.normal(config.shape_code))

        if weights.supervision != "3d":
            view = config.view_range.spread(noise.uniform(2), tf)
            # Photos are framed tightly, whatever the view; x-rays are not framed at all.
            if self._fast and not config.xray:
                window = model.frame(volume, view)
            turned = model.project(
                volume, view, None if window is None else tf.stop_gradient(window)
            )
            real, fake = self._discriminator(photos), self._discriminator(turned)
            if self._fast:
                generator_loss, discriminator_loss = least_squares_gan(real, fake)
                again = model.encode(tf.stop_gradient(turned))[0]
                losses.generator["view_cycle"] = _VIEW_CYCLE * l2(again, tf.stop_gradient(mean))
            else:
                generator_loss, discriminator_loss = cross_entropy_gan(real, fake, saturating=True)
            losses.generator["adversarial_2d"] = weights.adversarial_2d * generator_loss
            losses.discriminator["discriminator"] = discriminator_loss
        if weights.supervision != "2d":
            generator_loss, discriminator_loss = wasserstein(
                self._critic,
                batch["volumes"],
                _density(volume),
                noise.uniform(),
                weights.gradient_penalty,
            )
            losses.generator["adversarial_3d"] = weights.adversarial_3d * generator_loss
            losses.discriminator["critic"] = discriminator_loss
        return losses

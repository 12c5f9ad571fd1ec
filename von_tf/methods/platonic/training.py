"""The stages and losses of PlatonicGAN's two recipes."""

import numpy as np
import tensorflow as tf

from von_tf.data.dataset import Dataset
from von_tf.losses.adversarial import cross_entropy_gan, least_squares_gan, wasserstein
from von_tf.losses.distances import kl_from_standard_normal, l2, roughness, sample_mean, sample_sum
from von_tf.losses.flow import flow_matching
from von_tf.methods.base import Method, built
from von_tf.methods.platonic import Hyperparameters
from von_tf.models.base import Ability
from von_tf.models.configs import PlatonicConfig
from von_tf.models.platonic import Encoding, FastPlatonic, PaperPlatonic, Platonic
from von_tf.networks.shape import VolumeEncoder
from von_tf.networks.texture import ImageEncoder
from von_tf.networks.view_matcher import FAMILIES
from von_tf.training.noise import Noise
from von_tf.training.stage import Batch, Losses, Stage

_SURVEYED_PHOTOS, _POOLED_VIEWS = 512, 4096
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


class _PlatonicMethod(Method):
    model: Platonic

    def __init__(
        self,
        model_class: type[Platonic],
        config: PlatonicConfig,
        weights: Hyperparameters,
        data: Dataset,
        smooth: bool,
    ) -> None:
        views = config.view_range.spread(np.random.default_rng(0).random((_POOLED_VIEWS, 2)))
        super().__init__(model_class, config, views, smooth)
        self._config, self._weights = config, weights
        self._masks = masks = data.images.spread(_SURVEYED_PHOTOS)[..., 3:]
        # Errors count against the pictures' own darkness: 1 for masks, less for faint x-rays.
        self._error_scale = float(masks.sum() / (masks**2).sum()) ** 2 if config.xray else 1.0

    def _volumes_stage(self, discriminator_width: int, betas: tuple[float, float]) -> Stage:
        model, config, weights = self.model, self._config, self._weights
        size, side = config.image_size, config.voxel_size
        discriminators = {}
        if weights.supervision != "3d":
            network = ImageEncoder(size, discriminator_width, 1)
            self._discriminator = built(network, size, size, model.channels)
            discriminators["discriminator"] = self._discriminator
        if weights.supervision != "2d":
            network = VolumeEncoder(side, config.shape_width, 1)
            discriminators["critic"] = self._critic = built(network, side, side, side, 1)
        generators = {"decoder": model.decoder, "encoder": model.encoder, "prior": model.prior}
        return Stage(
            "volumes",
            0.9,
            ("images",) if weights.supervision == "2d" else ("images", "volumes"),
            self._volumes,
            [self.adam(generators, weights.shape_rate, betas)],
            [self.adam(discriminators, weights.image_rate, (0.5, 0.9))],
        )

    def _volumes(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        raise NotImplementedError

    def _reconstruct(
        self, photos: tf.Tensor, encoding: Encoding, spread: tf.Tensor, noise: Noise, losses: Losses
    ) -> tf.Tensor:
        """Adds the losses on the photo's own view, and returns the volume."""
        model, (mean, _, view, window) = self.model, encoding
        volume = model.decode(mean + spread * noise.normal(self._config.shape_code))
        error = l2(model.project(volume, view, window), photos)
        losses.generator["reconstruction"] = (
            self._weights.reconstruction * self._error_scale * error
        )
        losses.generator["prior"] = flow_matching(
            model.prior, mean, spread, noise.normal, noise.uniform
        )
        return volume

    def _random_view(self, noise: Noise) -> tf.Tensor:
        return self._config.view_range.spread(noise.uniform(2), tf)

    def _add_2d(self, pair: tuple[tf.Tensor, tf.Tensor], losses: Losses) -> None:
        losses.generator["adversarial_2d"] = self._weights.adversarial_2d * pair[0]
        losses.discriminator["discriminator"] = pair[1]

    def _add_3d(self, volume: tf.Tensor, batch: Batch, noise: Noise, losses: Losses) -> None:
        weights = self._weights
        if weights.supervision != "2d":
            real, fake = batch["volumes"], _density(volume)
            pair = wasserstein(self._critic, real, fake, noise.uniform(), weights.gradient_penalty)
            losses.generator["adversarial_3d"] = weights.adversarial_3d * pair[0]
            losses.discriminator["critic"] = pair[1]


class PaperPlatonicMethod(_PlatonicMethod):
    def __init__(self, config: PlatonicConfig, weights: Hyperparameters, data: Dataset) -> None:
        super().__init__(PaperPlatonic, config, weights, data, smooth=False)
        self.stages = [self._volumes_stage(config.image_width, (0.5, 0.9))]

    def _volumes(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        model, losses = self.model, Losses({}, {})
        photos, window = model.as_rendered(batch["images"]), None
        if model.can(Ability.RECONSTRUCTION):
            mean, _, _, window = encoding = model.encode(photos)
            volume = self._reconstruct(photos, encoding, tf.zeros_like(mean), noise, losses)
        else:
            volume = model.decode(noise.normal(self._config.shape_code))
        if self._weights.supervision != "3d":
            turned = model.project(volume, self._random_view(noise), window)
            real, fake = self._discriminator(photos), self._discriminator(turned)
            self._add_2d(cross_entropy_gan(real, fake, saturating=True), losses)
        self._add_3d(volume, batch, noise, losses)
        return losses


class FastPlatonicMethod(_PlatonicMethod):
    model: FastPlatonic

    def __init__(self, config: PlatonicConfig, weights: Hyperparameters, data: Dataset) -> None:
        super().__init__(FastPlatonic, config, weights, data, smooth=True)
        matcher = self.model.matcher
        self._potentials = tf.Variable(tf.zeros([FAMILIES, matcher.candidates]))
        templates = self.adam({"matcher": matcher}, _TEMPLATE_RATE, (0.8, 0.99))
        potentials = self.adam({"potentials": self._potentials}, _TEMPLATE_RATE, (0.5, 0.99))
        self.stages = [
            Stage("views", 0.1, ("images",), self._views, [templates], [potentials],
                  batch_scale=16, preparatory=True),
            self._volumes_stage(config.image_width // 2, (0.8, 0.99)),
        ]  # fmt: skip

    def settle(self) -> None:
        self.model.matcher.keep_best_family(tf.constant(self._masks))
        super().settle()

    def _views(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        """Fits the templates to the masks, by optimal transport from masks to candidates.

        A candidate's dual potential rises while it draws more than its share of the masks.
        """
        matcher = self.model.matcher
        # A family first agrees on one shape; only then may its templates differ.
        silhouettes, _ = matcher.render_candidates(tf.clip_by_value(5 * progress - 3, 0.0, 1.0))
        mismatch = self._error_scale * matcher.mismatch(batch["images"][..., 3:], silhouettes)
        temperature = _FIRST_TEMPERATURE * (_LAST_TEMPERATURE / _FIRST_TEMPERATURE) ** progress
        logits = -mismatch / temperature - self._potentials
        choice = tf.stop_gradient(tf.nn.softmax(logits))
        marginal = tf.reduce_mean(tf.exp(_CROWDING * self._potentials)) / _CROWDING
        return Losses(
            {"template": 100 * sample_sum(choice * mismatch)},
            {"potentials": sample_mean(tf.reduce_logsumexp(logits, 2)) + marginal},
        )

    def _volumes(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        model, losses = self.model, Losses({}, {})
        photos = model.as_rendered(batch["images"])
        if model.matcher.mirrors:
            photos = noise.where_heads(photos, tf.reverse(photos, [2]))
        mean, log_variance, _, window = encoding = model.encode(photos)
        volume = self._reconstruct(photos, encoding, tf.exp(log_variance / 2), noise, losses)
        losses.generator["sparsity"] = _SPARSITY * sample_mean(_density(volume))
        losses.generator["smoothness"] = _SMOOTHNESS * roughness(volume)
        # The error is a mean over channels, and a colour picture has more to say.
        kl = kl_from_standard_normal(mean, log_variance) / model.channels
        losses.generator["kl"] = _KL * kl
        if self._weights.supervision != "3d":
            view = self._random_view(noise)
            # Photos are framed tightly, whatever the view; x-rays are not framed at all.
            window = window if model.xray else model.frame(volume, view)
            turned = model.project(volume, view, tf.stop_gradient(window))
            pair = least_squares_gan(self._discriminator(photos), self._discriminator(turned))
            again = model.encode(tf.stop_gradient(turned))[0]
            losses.generator["view_cycle"] = _VIEW_CYCLE * l2(again, tf.stop_gradient(mean))
            self._add_2d(pair, losses)
        self._add_3d(volume, batch, noise, losses)
        return losses

"""VON's shape losses: the paper's WGAN-GP (equation 1), and the fast recipe's auto-encoder."""

import tensorflow as tf

from von_tf.config import VonConfig, VonLosses
from von_tf.losses.adversarial import gradient_penalty
from von_tf.losses.distances import cross_entropy, kl_from_standard_normal, l2, sample_mean
from von_tf.methods.base import built
from von_tf.models.von import ShapeGenerator
from von_tf.networks.shape import VolumeEncoder
from von_tf.training.method import Losses
from von_tf.training.noise import Noise

import os
X = lambda n, d: float(os.environ.get(n, d))
# Missing a leg is worse than thickening it.
_FILLED_WEIGHT = X("FILL", 3.0)
_RECONSTRUCTION = 100.0
_KL = X("SKL", 0.02)
# The prior is tiny next to the 3D networks, so each shape's code teaches it many times over.
_FLOW_DRAWS = 16


def _volume_encoder(config: VonConfig, width: int, outputs: int) -> VolumeEncoder:
    size = config.voxel_size
    network = VolumeEncoder(size, width, outputs)
    return built(network, size // 2 if config.symmetric else size, size, size, 1)


class WassersteinShapes:
    """Equation 1, with the gradient penalty."""

    def __init__(self, generator: ShapeGenerator, config: VonConfig, weights: VonLosses) -> None:
        self._generator, self._code_size, self._weights = generator, config.shape_code, weights
        self.critic = _volume_encoder(config, config.shape_width, 1)

    def generate(self, noise: Noise) -> tf.Tensor:
        return self._generator(noise.normal(self._code_size))

    def losses(self, real: tf.Tensor, noise: Noise, fake: tf.Tensor | None = None) -> Losses:
        fake = self.generate(noise) if fake is None else fake
        real_score, fake_score = self.critic(real)[:, 0], self.critic(fake)[:, 0]
        penalty = gradient_penalty(self.critic, real, fake, noise.uniform())
        return Losses(
            {"shape_adversarial": -fake_score},
            {
                "critic": fake_score - real_score,
                "gradient_penalty": self._weights.gradient_penalty * penalty,
            },
        )


class AutoEncodedShapes:
    """Teaches the generator's decoder as a variational auto-encoder, and its prior the codes."""

    def __init__(self, generator: ShapeGenerator, config: VonConfig) -> None:
        self._generator, self._code_size = generator, config.shape_code
        # Distances are soft targets: a heavier weight would only shift the surface.
        self._filled_weight = _FILLED_WEIGHT if config.representation == "voxels" else 1.0
        self.encoder = _volume_encoder(config, config.shape_width // 2, 2 * config.shape_code)

    def losses(self, real: tf.Tensor, noise: Noise) -> Losses:
        mean, log_variance = tf.split(self.encoder(real), 2, 1)
        log_variance = tf.minimum(log_variance - 4, 2.0)  # Start out nearly deterministic.
        spread = tf.exp(log_variance / 2)
        logits = self._generator.decoder(mean + spread * noise.normal(self._code_size))
        terms = {
            "reconstruction": _RECONSTRUCTION * cross_entropy(logits, real, self._filled_weight),
            "shape_kl": _KL * kl_from_standard_normal(mean, log_variance),
            "prior": self._flow_matching(tf.stop_gradient(mean), tf.stop_gradient(spread), noise),
        }
        return Losses(terms, {})

    def _flow_matching(self, mean: tf.Tensor, spread: tf.Tensor, noise: Noise) -> tf.Tensor:
        """On the straight line from noise to a shape's code, the velocity should follow it."""
        size = self._code_size
        start = noise.normal(_FLOW_DRAWS, size)
        end = mean[:, None] + X("PN", 1.0) * spread[:, None] * noise.normal(_FLOW_DRAWS, size)
        time = noise.uniform(_FLOW_DRAWS, 1)
        between = tf.reshape(start + time * (end - start), [-1, size])
        assert self._generator.prior is not None
        velocity = self._generator.prior.velocity(between, tf.reshape(time, [-1, 1]))
        return l2(tf.reshape(velocity, start.shape), end - start)

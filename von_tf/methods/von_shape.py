"""VON's shape losses: the paper's WGAN-GP (equation 1), and the fast recipe's auto-encoder."""

import tensorflow as tf

from von_tf.config import VonConfig, VonLosses
from von_tf.losses.adversarial import wasserstein
from von_tf.losses.distances import cross_entropy, kl_from_standard_normal
from von_tf.losses.flow import flow_matching
from von_tf.methods.base import built
from von_tf.models.von import ShapeGenerator
from von_tf.networks.shape import VolumeEncoder
from von_tf.training.method import Losses
from von_tf.training.noise import Noise

# Missing a leg is worse than thickening it.
_FILLED_WEIGHT = 3.0
_RECONSTRUCTION = 100.0
_KL = 0.05
# The most that a shape is squeezed along X, Y and Z, and that its middle is moved along Y and Z.
_SQUEEZE, _SLIDE = (0.2, 0.06, 0.2), (0.0, 0.2, 0.2)


def stretch(fields: tf.Tensor, noise: Noise, half: bool) -> tf.Tensor:
    """Gives each shape other proportions. With `half`, the fields are the +X halves.

    A decoder that has seen a leg in only a few places breaks it everywhere in between.
    """
    for axis, cells in enumerate(fields.shape[1:4]):
        cell = (1 if half and axis == 0 else 2) / cells
        centres = 1 - cell * (tf.range(cells, 0, -1, dtype=tf.float32) - 0.5)
        source = centres * (1 + _SQUEEZE[axis] * noise.uniform(1))
        source += _SLIDE[axis] * (noise.uniform(1) - 0.5) * (1 - centres**2)
        linear = tf.maximum(1 - tf.abs(source[:, :, None] - centres) / cell, 0.0)
        old = "xyz"[axis]
        fields = tf.einsum(f"bi{old},bxyzc->b{'xyz'.replace(old, 'i')}c", linear, fields)
    return fields


def _volume_encoder(config: VonConfig, width: int, outputs: int) -> VolumeEncoder:
    size = config.voxel_size
    network = VolumeEncoder(size, width, outputs)
    return built(network, size // 2 if config.symmetric else size, size, size, 1)


class WassersteinShapes:
    """Equation 1, with the gradient penalty."""

    def __init__(self, generator: ShapeGenerator, config: VonConfig, weights: VonLosses) -> None:
        self._generator, self._code_size = generator, config.shape_code
        self._penalty_weight = weights.gradient_penalty
        self.critic = _volume_encoder(config, config.shape_width, 1)

    def losses(self, real: tf.Tensor, noise: Noise, fake: tf.Tensor | None = None) -> Losses:
        """`fake` saves a forward pass where the caller has generated shapes already."""
        if fake is None:
            fake = self._generator(noise.normal(self._code_size))
        fooled, judged = wasserstein(self.critic, real, fake, noise.uniform(), self._penalty_weight)
        return Losses({"shape_adversarial": fooled}, {"critic": judged})


class AutoEncodedShapes:
    """Teaches the generator's decoder as a variational auto-encoder, and its prior the codes."""

    def __init__(self, generator: ShapeGenerator, config: VonConfig) -> None:
        self._generator, self._code_size = generator, config.shape_code
        # Distances are soft targets: a heavier weight would only shift the surface.
        self._filled_weight = _FILLED_WEIGHT if config.representation == "voxels" else 1.0
        self.encoder = _volume_encoder(config, config.shape_width // 2, 2 * config.shape_code)
        self._half = config.symmetric

    def losses(self, real: tf.Tensor, noise: Noise, fake: tf.Tensor | None = None) -> Losses:
        real = stretch(real, noise, self._half)
        mean, log_variance = tf.split(self.encoder(real), 2, 1)
        log_variance = tf.minimum(log_variance - 4, 2.0)  # Start out nearly deterministic.
        spread = tf.exp(log_variance / 2)
        logits = self._generator.decoder(mean + spread * noise.normal(self._code_size))
        prior = self._generator.prior
        terms = {
            "reconstruction": _RECONSTRUCTION * cross_entropy(logits, real, self._filled_weight),
            "shape_kl": _KL * kl_from_standard_normal(mean, log_variance),
            "prior": flow_matching(prior, mean, spread, noise.normal, noise.uniform),
        }
        return Losses(terms, {})

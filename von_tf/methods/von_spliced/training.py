"""The stages and losses of VON's spliced recipe."""

import math

import numpy as np
import tensorflow as tf

from von_tf.data.dataset import Dataset
from von_tf.losses.distances import cross_entropy_map, kl_from_standard_normal, sample_mean
from von_tf.methods.base import built
from von_tf.methods.von_outline.texture import OutlineTextureMethod
from von_tf.methods.von_spliced import Hyperparameters, splicing
from von_tf.methods.von_spliced.examples import Examples
from von_tf.models.base import in_batches
from von_tf.models.configs import SplicedConfig
from von_tf.models.von_spliced import SplicedVon
from von_tf.networks.spliced import REACH, CoverageEncoder, with_margin
from von_tf.training.noise import Noise
from von_tf.training.stage import Batch, Losses, Stage

_SHAPE_SHARE = 0.55
_KL = 1e-4
# The share of the refiner's patches that are true coverage; the others are the decoder's.
_TRUE_PATCHES = 0.25
# Before the shape stage ends, a save splices only this many shapes, and checks none.
_PREVIEWED_SHAPES = 64


class SplicedVonMethod(OutlineTextureMethod):
    kept_networks = ("shape_encoder",)

    def __init__(self, config: SplicedConfig, weights: Hyperparameters, data: Dataset) -> None:
        super().__init__(SplicedVon, config, weights, data)
        generator, self._volumes = self.model.shape_generator, data.volumes
        self._examples = Examples(data, generator.side, config.symmetric)
        encoder = CoverageEncoder(generator.side, config.shape_width, generator.code_size)
        self._encoder = built(encoder, *self._examples.layout[0][:3], 1)
        auto_encoder = {"shape_encoder": encoder, "shape_generator/decoder": generator.decoder}
        refiner = {"shape_generator/refiner": generator.refiner}
        # No running average: the stored codes come from the encoder as it is.
        optimizers = [
            self.adam(networks, rate * weights.shape_rate, (0.9, 0.99), smooth=False)
            for networks, rate in ((auto_encoder, 1), (refiner, 2))
        ]
        self.stages = [
            Stage("shape", _SHAPE_SHARE, (), self._shape, optimizers, batch_scale=2,
                  derived={"examples": self._examples}, before_saving=self._fit_prior),
            self.texture_stage(1 - _SHAPE_SHARE),
        ]  # fmt: skip

    def _shape(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        """Teaches a variational auto-encoder the coverage, and the refiner a patch of each."""
        generator, layout = self.model.shape_generator, self._examples.layout
        flat = tf.split(batch["examples"], [math.prod(shape) for shape in layout], 1)
        coarse, fine, origin = (tf.reshape(x, [-1, *s]) for x, s in zip(flat, layout, strict=True))
        coverage, weight, filled = tf.split(coarse, 3, -1)
        mean, log_variance = self._encoder(coverage)
        code = mean + tf.exp(log_variance / 2) * noise.normal(generator.code_size)
        logits = generator.decoder(code)

        is_true = noise.uniform(1, 1, 1, 1) < _TRUE_PATCHES
        seen = tf.where(is_true, coverage, tf.stop_gradient(tf.sigmoid(logits)))
        patch = with_margin(seen, generator.half)
        for axis, cells in enumerate(self._examples.patch):
            indices = tf.cast(origin[:, axis, None], tf.int32) + tf.range(cells + 2 * REACH)
            patch = tf.gather(patch, indices, axis=axis + 1, batch_dims=1)
        occupancy, fine_filled = tf.split(fine, 2, -1)
        refined = generator.refiner(patch)
        terms = {
            "reconstruction": sample_mean(
                weight * cross_entropy_map(logits, coverage, 1 + filled * coverage)
            ),
            "shape_kl": _KL
            * tf.minimum(4 * progress, 1.0)
            * kl_from_standard_normal(mean, log_variance),
            "refinement": sample_mean(
                cross_entropy_map(refined, occupancy, 1 + fine_filled * occupancy)
            ),
        }
        return Losses(terms, {})

    def _fit_prior(self, finished: bool) -> None:
        """Fills the prior's tables from what the networks make of the training shapes."""
        prior, generator = self.model.shape_generator.prior, self.average.shape_generator
        slots, rows = prior.codes.shape[0], prior.splices.shape[0]
        count = min(slots, len(self._volumes), slots if finished else _PREVIEWED_SHAPES)
        indices = self._volumes.spread_indices(count)
        shapes = [self._examples.prepared(int(index)) for index in indices]
        true = np.stack([shape.coarse[..., :1] for shape in shapes]) / np.float32(255)

        @tf.function(input_signature=[tf.TensorSpec([None, *true.shape[1:]])], autograph=False)
        def reconstruct(coverage: tf.Tensor) -> tuple[tf.Tensor, ...]:
            codes = self._encoder(coverage)[0]
            decoded = tf.sigmoid(generator.decoder(codes))
            return codes, decoded[..., 0], generator.refine(decoded)[..., 0] > 0

        parts = [reconstruct(batch["true"]) for batch in in_batches({"true": true})]
        codes, coverage, solids = map(np.concatenate, zip(*parts, strict=True))
        if not np.isfinite(coverage).all():  # The save that follows names what is broken.
            return
        rng = np.random.default_rng(0)
        splices = splicing.choose_splices(coverage, solids if finished else None, rows, rng)
        features = codes[splices[:, :2]].reshape(rows, -1)
        keys, potentials = splicing.transport_map(features, prior.keys.shape[0], rng)
        frames = np.stack([shape.frame for shape in shapes])
        tables = {"codes": codes, "frames": frames, "splices": splices}
        for name, values in (tables | {"keys": keys, "potentials": potentials}).items():
            table = prior.parts()[name]
            table.assign(np.resize(values, table.shape).astype(np.float32))

"""The stages and losses of VON's default recipe."""

import operator
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from von_tf.data.dataset import Dataset
from von_tf.io.pretrained import RESNET, Weights
from von_tf.losses.distances import cross_entropy_map, kl_from_standard_normal, sample_mean
from von_tf.methods.base import Method, as_graph, built
from von_tf.methods.von_spliced import Hyperparameters, splicing, texture, transport
from von_tf.methods.von_spliced.examples import Examples
from von_tf.methods.von_spliced.pairs import VIEW_JITTER_DEGREES, Pairs
from von_tf.models.base import VIEW_POOL, in_batches
from von_tf.models.configs import SplicedConfig
from von_tf.models.von_spliced import SplicedVon
from von_tf.networks.resnet18 import ResNetFeatures
from von_tf.networks.spliced import REACH, CoverageEncoder, with_margin
from von_tf.render.outlines import likeness, opacity_of, outlines
from von_tf.training.noise import Noise
from von_tf.training.stage import Batch, Losses, Stage

# Few shapes are soon learned, which leaves more time for their colours.
_SHAPE_COUNTS, _SHAPE_SHARES = (100, 600), (0.25, 0.5)
_JOINT_SHARE = 0.04
_KL = 1e-4
# The share of the refiner's patches that are true coverage; the others are the decoder's.
_TRUE_PATCHES = 0.25
# Before the shape stage ends, a save splices only this many shapes, and checks none.
_PREVIEWED_SHAPES = 64
# The share of the samples that stay spread evenly over the shapes, whatever the photos show.
_EVEN_SHARE = 0.25
# The share of the photos that must show the back, for it to get colours of its own.
_FEWEST_FROM_BEHIND = 0.05
_BEND_RATE, _BEND_COST = 0.02, 0.3


class SplicedVonMethod(Method):
    model: SplicedVon
    average: SplicedVon
    kept_networks = ("shape_encoder",)

    def __init__(self, config: SplicedConfig, weights: Hyperparameters, data: Dataset) -> None:
        copy = Path(weights.resnet).expanduser() if weights.resnet else None
        features = ResNetFeatures(Weights(RESNET, copy))
        super().__init__(SplicedVon, config, data.views, smooth=True)
        self._weights, self._volumes = weights, data.volumes
        self._pairs = Pairs(data, self.average, features)
        shape_share = float(np.interp(len(data.volumes), _SHAPE_COUNTS, _SHAPE_SHARES))
        self.stages = [
            self._shape_stage(shape_share, data),
            self._texture_stage(1 - shape_share - _JOINT_SHARE, features),
            self._joint_stage(),
        ]

    def _shape_stage(self, share: float, data: Dataset) -> Stage:
        generator, config = self.model.shape_generator, self.model.config
        self._examples = Examples(data, generator.side, config.symmetric)
        encoder = CoverageEncoder(generator.side, config.shape_width, generator.code_size)
        self._encoder = built(encoder, *generator.grid, 1)
        self._reconstruct = as_graph(
            self._reconstruction, tf.TensorSpec([None, *generator.grid, 1])
        )
        auto_encoder = {"shape_encoder": encoder, "shape_generator/decoder": generator.decoder}
        refiner = {"shape_generator/refiner": generator.refiner}
        # No running average: the stored codes come from the encoder as it is.
        optimizers = [
            self.adam(networks, rate * self._weights.shape_rate, (0.9, 0.99), smooth=False)
            for networks, rate in ((auto_encoder, 1), (refiner, 2))
        ]
        return Stage(
            "shape", share, (), self._shape, optimizers, batch_scale=2,
            derived={"examples": self._examples}, before_saving=self._fit_shape_prior,
        )  # fmt: skip

    def _texture_stage(self, share: float, features: ResNetFeatures) -> Stage:
        model, rate = self.model, self._weights.image_rate
        losses = texture.TextureLosses(model, self._pairs, features, self._weights)
        networks = {
            "texture_generator": model.texture_generator,
            "texture_encoder": model.texture_encoder,
        }
        generator = self.adam(networks, rate, (0.5, 0.99))
        discriminator = self.adam({"image_discriminator": losses.discriminators}, rate, (0, 0.99))
        return Stage(
            "texture", share, (), losses, [generator], [discriminator],
            derived={"pairs": self._pairs.textures},
            before_stepping=self._take_views, before_saving=self._fit_texture_prior,
        )  # fmt: skip

    def _joint_stage(self) -> Stage:
        bends = {"shape_generator/prior/bends": self.model.shape_generator.prior.bends}
        optimizer = self.adam(bends, _BEND_RATE, (0.5, 0.99), smooth=False)
        return Stage(
            "joint", _JOINT_SHARE, (), self._joint, [optimizer], batch_scale=8,
            derived={"outlines": self._pairs.outlines}, before_stepping=self._favour_matches,
        )  # fmt: skip

    def _shape(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        """Teaches a variational auto-encoder the coverage, and the refiner a patch of each."""
        generator, parts = self.model.shape_generator, self._examples.parts(batch["examples"])
        fine, origin = parts["fine"], parts["origin"]
        coverage, weight, filled = tf.split(parts["coarse"], 3, -1)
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

    def _reconstruction(self, coverage: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Codes, the coverage that they decode to, and its refined solids."""
        generator, codes = self.average.shape_generator, self._encoder(coverage)[0]
        decoded = generator.coverage(codes)
        return codes, decoded[..., 0], generator.refine(decoded)[..., 0] > 0

    def _fit_shape_prior(self, finished: bool) -> None:
        """Fills the prior's tables from what the networks make of the training shapes."""
        prior = self.model.shape_generator.prior
        slots, rows = prior.codes.shape[0], prior.splices.shape[0]
        count = min(slots, len(self._volumes), slots if finished else _PREVIEWED_SHAPES)
        indices = self._volumes.spread_indices(count)
        shapes = [self._examples.prepared(int(index)) for index in indices]
        true = np.stack([shape.coarse[..., :1] for shape in shapes]) / np.float32(255)
        parts = [self._reconstruct(batch["true"]) for batch in in_batches({"true": true})]
        codes, coverage, solids = map(np.concatenate, zip(*parts, strict=True))
        if not np.isfinite(coverage).all():  # The save that follows names what is broken.
            return
        rng = np.random.default_rng(0)
        frames = np.stack([shape.frame for shape in shapes])
        splices = splicing.choose_splices(coverage, frames, solids if finished else None, rows, rng)
        features = codes[splices[:, :2]].reshape(rows, -1)
        keys = transport.keys_for(features, prior.keys.shape[0], rng)
        tables = {
            "codes": codes,
            "frames": frames,
            "splices": splices,
            "keys": keys,
            "potentials": transport.potentials_for(keys, rng),
            "bends": np.zeros(1),
        }
        self._fill("shape_generator.prior", tables)

    def _take_views(self) -> None:
        """Samples are seen from the views that the photos are matched at, and from near them."""
        matches = self._pairs.matches
        views = np.where(matches.mirrored[:, None], matches.views * [-1, 1], matches.views)
        views = views[np.linspace(0, len(views) - 1, VIEW_POOL).round().astype(int)]
        jitter = (np.random.default_rng(0).random(views.shape) - 0.5) * VIEW_JITTER_DEGREES
        self.model.views.assign((views + jitter).astype(np.float32))
        from_behind = np.mean(np.cos(np.radians(views[:, 0])) < -0.5)
        self._fill("texture_generator", {"has_back": np.array(from_behind > _FEWEST_FROM_BEHIND)})

    def _fit_texture_prior(self, finished: bool) -> None:
        self._fill("texture_prior", texture.prior_tables(self.average, self._pairs, finished))

    def _favour_matches(self) -> None:
        """Makes the prior pick the shapes that the photos show more often."""
        self._take_views()
        matches, keys = self._pairs.matches, self.model.shape_generator.prior.keys.numpy()
        mass = np.full(keys.shape[1], _EVEN_SHARE / keys.shape[1])
        mass[matches.rows] += (1 - _EVEN_SHARE) * matches.odds.mean(0)
        potentials = transport.potentials_for(keys, np.random.default_rng(0), mass)
        self._fill("shape_generator.prior", {"potentials": potentials})

    def _joint(self, batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        """Bends each shape, through the renderer, toward the outlines of the photos it matches.

        A bend stretches and never cuts, so it cannot please an outline by breaking a thin part.
        """
        generator, parts = self.model.shape_generator, self._pairs.outlines.parts(batch["outlines"])
        row, mask = tf.cast(parts["row"], tf.int32), parts["mask"]
        _, height, frame = generator.prior.look_up(row)
        coverage = generator.world_coverage(generator.splice(parts["coverage"], height), frame)
        outline = outlines(opacity_of(coverage), parts["view"])
        sums = (tf.reduce_sum(x, 1) for x in (outline * mask, outline**2 + mask**2))
        bend = sample_mean(tf.gather(tf.square(generator.prior.bends), row))
        terms = {
            "outline": 1 - likeness(*sums),
            "bend": _BEND_COST * self._weights.joint_shape * bend,
        }
        return Losses(terms, {})

    def _fill(self, network: str, tables: Mapping[str, np.ndarray]) -> None:
        """Sets tables of a network, in the model and its average. Short ones are repeated."""
        for model in (self.model, self.average):
            parts = operator.attrgetter(network)(model).parts()
            for name, values in tables.items():
                parts[name].assign(np.resize(values, parts[name].shape).astype(np.float32))

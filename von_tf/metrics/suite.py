"""The named metrics of `evaluate`. A name fixes its protocol: see docs/evaluation.md."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from von_tf.data.dataset import Dataset, Rows
from von_tf.geometry.camera import Camera
from von_tf.io.atomic import atomic_path
from von_tf.metrics import disentangling, inception, reconstruction, shapes, statistics
from von_tf.models.base import Generator, in_batches
from von_tf.models.baselines import ImageGan, ShapeGan
from von_tf.models.platonic import Platonic
from von_tf.models.von import Von

Scores = dict[str, float | int | str]
_BATCH = 20
_MOST_SHAPES, _MOST_VIEWS, _MOST_RECONSTRUCTED = 500, 128, 200


def _in_parts(rows: Rows | np.ndarray, most: int | None = None) -> Iterator[np.ndarray]:
    count = min(len(rows), most or len(rows))
    return (rows[start : min(start + _BATCH, count)] for start in range(0, count, _BATCH))


@dataclasses.dataclass
class Evaluation:
    """One model against one data set. What several metrics share is worked out once."""

    model: Generator
    train: Dataset
    test: Dataset
    count: int
    seed: int
    cache: Path
    inception_file: Path | None = None

    def obstacle(self, metric: str) -> str | None:
        """Why a metric cannot be had, or None."""
        model, data = self.model, self.train
        if metric in ("fid", "kid", "precision_recall"):
            if isinstance(model, ShapeGan):
                return "the model makes no pictures"
            if min(len(data.images), self.count) < 4:
                return "it needs at least 4 photos and 4 samples"
            if data.image_size != model.config.image_size:
                return f"the photos are {data.image_size}², the model's {model.config.image_size}²"
        elif metric == "shapes":
            if isinstance(model, ImageGan | Platonic):
                return "the model makes no occupancy volumes"
            if len(data.volumes) < 2 or data.voxel_size != model.config.voxel_size:
                return f"it needs real shapes of {model.config.voxel_size}³"
        elif metric == "reconstruction":
            if not (isinstance(model, Platonic) and model.config.reconstructs):
                return "it needs a PlatonicGAN that reconstructs"
            if not len(self.test.pictured) or data.image_size != model.config.image_size:
                return "it needs built-in data of the model's size, whose true volumes are known"
        elif not isinstance(model, Von):
            return "it needs a VON"
        return None

    def _samples(self, count: int) -> Iterator[dict]:
        for batch in tqdm(
            in_batches(self.model.sample_codes(count, self.seed)), disable=None, leave=False
        ):
            out = self.model(batch)
            if isinstance(self.model, Platonic):  # Framed as the photos are.
                scene = out["volume"], batch["view"]
                out |= self.model.render(*scene, self.model.frame(*scene))
            yield out

    @functools.cached_property
    def _features(self) -> tuple[np.ndarray, np.ndarray, Scores]:
        """Of the samples, and of all the training photos; and what they were made with."""
        file = self.inception_file or inception.fetch_weights()
        network, digest = inception.Inception(file), hashlib.sha256(file.read_bytes()).hexdigest()
        cached = self.cache / f"inception-{digest[:16]}-{self.train.fingerprint}.npy"
        if not cached.exists():
            real = [network.features(part[..., :3]) for part in _in_parts(self.train.images)]
            self.cache.mkdir(parents=True, exist_ok=True)
            with atomic_path(cached) as temporary:
                np.save(temporary, np.concatenate(real))
        made = [network.features(out["image"].numpy()) for out in self._samples(self.count)]
        about: Scores = {
            "extractor": f"{inception.REPOSITORY}@sha256:{digest[:16]}",
            "samples": self.count,
            "real": len(self.train.images),
        }
        return np.concatenate(made), np.load(cached), about

    def fid(self) -> Scores:
        made, real, about = self._features
        return {"fid": statistics.frechet_distance(made, real), **about}

    def kid(self) -> Scores:
        made, real, about = self._features
        return {"kid": statistics.kernel_distance(made, real), **about}

    def precision_recall(self) -> Scores:
        made, real, about = self._features
        precision, recall = statistics.precision_and_recall(made, real)
        return {"precision": precision, "recall": recall, **about}

    def shapes(self) -> Scores:
        count = min(self.count, _MOST_SHAPES, len(self.train.volumes))
        whole: list[bool] = []
        made: list[np.ndarray] = []
        for out in self._samples(count):
            solids = out["volume"].numpy()[..., 0] > 0.5
            whole += map(shapes.is_whole, solids)
            made += map(shapes.coarsen, solids)
        real = [shapes.coarsen(volume[..., 0] > 0.5) for volume in self.train.volumes]
        picks = np.random.default_rng(self.seed).permutation(len(real))[:count]
        distances = shapes.chamfer_matrix(made + [real[index] for index in picks])
        return {
            "whole": float(np.mean(whole)),
            **shapes.compare_sets(distances, count),
            "nearest_training_iou": float(np.median(shapes.nearest_iou(made, real))),
            "samples": count,
            "real": count,
        }

    def consistency(self) -> Scores:
        assert isinstance(self.model, Von)
        codes = self.model.sample_codes(min(self.count, _MOST_VIEWS), self.seed)
        error = disentangling.view_colour_error(self.model, codes)
        return {"view_colour_error": error, "samples": len(codes["view"])}

    def disentanglement(self) -> Scores:
        assert isinstance(self.model, Von)
        codes = self.model.sample_codes(min(self.count, _MOST_VIEWS), self.seed)
        return {**disentangling.code_effects(self.model, codes), "samples": len(codes["view"])}

    def reconstruction(self) -> Scores:
        """On held-out objects, with each threshold and thickness chosen on training objects."""
        (seen, seen_truth, seen_masks), (made, truth, masks) = map(
            self._reconstructed, (self.train, self.test)
        )
        level = reconstruction.best_level(seen, seen_truth)

        def trivial(masks: np.ndarray, truth: np.ndarray, thickness: int) -> float:
            solids = np.stack([reconstruction.extruded(mask, thickness) for mask in masks])
            return reconstruction.mean_iou(solids > 0.5, truth > 0.5)

        best = max(range(2, 33, 2), key=functools.partial(trivial, seen_masks, seen_truth))
        return {
            **reconstruction.scores(made, truth, level),
            "level": level,
            "extruded_iou": trivial(masks, truth, best),
            "billboard_iou": trivial(masks, truth, 1),
            "samples": len(made),
        }

    def _reconstructed(self, data: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Reconstructions and true volumes in their pictures' frames, and the pictures' masks."""
        assert isinstance(self.model, Platonic)
        turn, made, masks = reconstruction.in_picture_frame, [], []
        for pictures in _in_parts(data.images, _MOST_RECONSTRUCTED):
            found = {name: x.numpy() for name, x in self.model.reconstruct(pictures).items()}
            scenes = zip(found["volume"][..., -1], found["view"], found["window"], strict=True)
            made += [turn(*scene, self.model.camera) for scene in scenes]
            masks += list(pictures[..., 3])
        truth = [
            turn(data.pictured[n][..., 0], data.views[n], data.windows[n], Camera())
            for n in range(len(made))
        ]
        return np.stack(made), np.stack(truth), np.stack(masks)

    def measure(self, metric: str) -> Scores:
        protocol: Callable[[], Scores] = getattr(self, metric)
        return {"metric": metric, **protocol(), "seed": self.seed, "data": self.train.fingerprint}

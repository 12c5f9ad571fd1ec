"""The extractor of shape FID: a classifier trained, once, on a folder of classes of shapes."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from von_tf.data.ingest.discovery import find_shapes
from von_tf.data.ingest.shapes import ShapeReader
from von_tf.errors import UserError
from von_tf.io.archive import read_archive, write_archive
from von_tf.io.cache import cache_file
from von_tf.metrics.shapes import GRID
from von_tf.networks.resnet3d import ResNet3D
from von_tf.networks.strided import folding
from von_tf.networks.weights import assign_all, named_weights
from von_tf.process import notice, progress

_MOST_PER_CLASS, _LEAST_PER_CLASS, _HELD_OUT_EVERY = 500, 5, 5
_BATCH, _LEAST_STEPS, _EPOCHS, _RATE = 16, 1000, 10, 1e-3


class ShapeClassifier:
    """`about` has the hash of the classes, their number, and the accuracy on held-out shapes."""

    def __init__(self, folder: Path) -> None:
        files = _files_by_class(folder)
        digest = hashlib.sha256(repr((_BATCH, _LEAST_STEPS, _EPOCHS, _RATE)).encode())
        for label, paths in enumerate(files.values()):
            for path in paths:
                digest.update(b"%d" % label + hashlib.sha256(path.read_bytes()).digest())
        name = f"resnet3d-{digest.hexdigest()[:16]}"
        cached = cache_file(f"{name}.npz")

        keras.utils.set_random_seed(0)
        with folding(True):  # It is small, and this form is fast on any machine.
            self._network = ResNet3D(len(files))
        self._network(np.zeros((1, GRID, GRID, GRID), np.float32))
        weights = named_weights(self._network)
        if not cached.exists():
            accuracy = self._train([_read_class(*item) for item in files.items()])
            arrays = {path: variable.numpy() for path, variable in weights.items()}
            write_archive(cached, {"accuracy": accuracy}, arrays)
        header, arrays = read_archive(cached)
        assign_all(weights, arrays, cached)
        self.about = {
            "extractor": name,
            "classes": len(files),
            "classifier_accuracy": header["accuracy"],
        }

    def features(self, solids: Sequence[np.ndarray]) -> np.ndarray:
        """[N, 128] of solids of up to 32³."""
        return np.concatenate([self._network.features(part) for part in _enlarged_parts(solids)])

    def _train(self, classes: Sequence[list[np.ndarray]]) -> float:
        held_out = [solids[::_HELD_OUT_EVERY] for solids in classes]
        seen = [[s for n, s in enumerate(solids) if n % _HELD_OUT_EVERY] for solids in classes]
        steps = max(_LEAST_STEPS, _EPOCHS * sum(map(len, seen)) // _BATCH)
        self._network.compile(
            keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(_RATE, steps)),
            keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        )
        rng = np.random.default_rng(0)
        for _ in progress(range(steps), "shape classifier"):
            labels = rng.integers(len(seen), size=_BATCH)
            solids = [_turned(seen[n][rng.integers(len(seen[n]))], rng) for n in labels]
            self._network.train_on_batch(np.array(solids, np.float32), labels)
        right = [
            tf.argmax(self._network.head(self.features(solids)), 1).numpy() == label
            for label, solids in enumerate(held_out)
        ]
        return float(np.concatenate(right).mean())


def _enlarged_parts(solids: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    cell = np.ones((1, *[GRID // len(solids[0])] * 3), np.float32)
    return (np.kron(solids[n : n + _BATCH], cell) for n in range(0, len(solids), _BATCH))


def _turned(solid: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One of a cube's 48 poses, so that it does not matter which way up the files are."""
    flipped = tuple(axis for axis in range(3) if rng.random() < 0.5)
    return np.flip(solid.transpose(rng.permutation(3)), flipped)


def _files_by_class(folder: Path) -> Mapping[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for preferred, *_ in find_shapes(folder):
        if len(parts := preferred.relative_to(folder).parts) > 1:
            files.setdefault(parts[0], []).append(preferred)
    if len(files) < 2:
        raise UserError(f"--classes={folder} needs two or more folders of shapes, one per class.")
    return {name: paths[:_MOST_PER_CLASS] for name, paths in files.items()}


def _read_class(name: str, paths: Sequence[Path]) -> list[np.ndarray]:
    reader = ShapeReader(GRID)
    solids: list[np.ndarray] = []
    for path in paths:
        try:
            count = min(reader.count(path), _MOST_PER_CLASS - len(solids))
            solids += [reader.read(path, number) > 0.5 for number in range(count)]
        except UserError as error:
            notice(f"leaving out {path}: {error}")
    if len(solids) < _LEAST_PER_CLASS:
        raise UserError(f"--classes: {name} has under {_LEAST_PER_CLASS} shapes that can be read.")
    return solids

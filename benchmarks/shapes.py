"""Scores a model's shapes at their full size, and draws a sheet of them.

  python -m benchmarks.shapes MODEL DATA SHEET.png [COUNT]

DATA is what the model learned from. Its held-out split gives the 1-nearest-neighbour accuracy.
"""

import json
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.cluster.vq import kmeans2, vq

import von_tf
from von_tf.apps import editing
from von_tf.io.gallery import grid, save_picture
from von_tf.metrics import shapes
from von_tf.render.clay import clay
from von_tf.render.framing import framed_sketch

_WHOLE_SHARE, _COPY_IOU, _KINDS, _COMPONENTS = 0.995, 0.9, 8, 40
_COLUMNS, _ROWS = 8, 7


class Measured(NamedTuple):
    whole: np.ndarray
    volume: np.ndarray
    area: np.ndarray
    coarse: np.ndarray


def measure(volumes: Iterable[np.ndarray]) -> Measured:
    def one(volume: np.ndarray) -> tuple:
        solid = volume[..., 0] > 0.5
        labels, _ = ndimage.label(solid, np.ones((3, 3, 3)))
        largest = np.bincount(labels[solid], minlength=1).max()
        area = sum(np.count_nonzero(np.diff(solid, axis=axis)) for axis in range(3))
        whole = largest >= max(1, _WHOLE_SHARE * solid.sum())
        return whole, solid.sum(), area, shapes.coarsen(solid).ravel()

    return Measured(*map(np.array, zip(*map(one, volumes), strict=True)))


def coverage(made: np.ndarray, real: np.ndarray) -> float:
    """The real shapes that are some sample's nearest, over what as many other real ones reach."""
    count = min(len(made), len(real) // 2)
    ours, theirs = (
        len(set(shapes.iou_matrix(some[:count], real[:count]).argmax(1)))
        for some in (made, real[count:])
    )
    return ours / theirs


def least_kind_share(made: np.ndarray, real: np.ndarray) -> float:
    """Over k-means clusters of the real shapes, the least ratio of the samples' share to theirs."""
    mean = real.mean(0, dtype="f4")
    basis = np.linalg.svd(real - mean, full_matrices=False)[2][:_COMPONENTS].T
    centres, kinds = kmeans2((real - mean) @ basis, _KINDS, minit="++", seed=0)
    found = np.bincount(vq((made - mean) @ basis, centres)[0], minlength=_KINDS) / len(made)
    return float((found / (np.bincount(kinds) / len(real))).min())


def one_nn_accuracy(made: np.ndarray, unseen: np.ndarray) -> float:
    """By IoU, over as many sets of samples as fit, each as large as the unseen set."""
    count = min(len(made), len(unseen))
    scores = []
    for start in range(0, len(made) - count + 1, count):
        both = np.concatenate([made[start : start + count], unseen[:count]])
        scores.append(shapes.compare_sets(1 - shapes.iou_matrix(both, both), count))
    return float(np.mean([score["one_nn_accuracy"] for score in scores]))


def main(run: str, folder: str, sheet: str, count: str = "200") -> None:
    model, seconds, pictures = von_tf.load(run), [], []

    def volumes(codes: np.ndarray, drawn: int) -> Iterator[np.ndarray]:
        for index, code in enumerate(codes):
            start = time.perf_counter()
            volume = model.shape(code[None]).numpy()
            seconds.append(time.perf_counter() - start)
            if index < drawn:
                view = np.float32([[140 if index % 4 == 3 else 35, 18]])
                pictures.append(clay(framed_sketch(volume, view, von_tf.Camera(200, 400)))[0])
            yield volume[0]

    codes = model.sample_codes(int(count), seed=3)["z_shape"]
    made = measure(volumes(codes, _COLUMNS * _ROWS))
    steps = [
        editing.blend(*ends, np.linspace(0, 1, _COLUMNS)) for ends in codes[:10].reshape(5, 2, -1)
    ]
    blends = measure(volumes(np.concatenate(steps), _COLUMNS))
    save_picture(Path(sheet), grid(np.reshape(pictures, (-1, _COLUMNS, *pictures[0].shape))))

    train, test = (von_tf.open_dataset(folder, split).volumes for split in ("train", "test"))
    real = measure(train[int(n)] for n in np.random.default_rng(0).permutation(len(train)))
    nearest = shapes.iou_matrix(made.coarse, real.coarse).max(1)
    scores = {
        "whole": made.whole.mean(),
        "real_whole": real.whole.mean(),
        "whole_in_blends": blends.whole.mean(),
        "volume_of_real": np.median(made.volume) / np.median(real.volume),
        "area_of_real": np.median(made.area) / np.median(real.area),
        "coverage_of_real": coverage(made.coarse, real.coarse),
        "least_kind_share": least_kind_share(made.coarse, real.coarse),
        "near_copies": (nearest > _COPY_IOU).mean(),
        "nearest_iou": np.median(nearest),
        "milliseconds": 1e3 * np.median(seconds),
    }
    if len(test):
        unseen = measure(test).coarse
        scores["one_nn_accuracy"] = one_nn_accuracy(made.coarse, unseen)
        scores["unseen_near_copies"] = (
            shapes.iou_matrix(unseen, real.coarse).max(1) > _COPY_IOU
        ).mean()
    print(json.dumps({name: round(float(value), 3) for name, value in scores.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])

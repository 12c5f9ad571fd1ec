"""Mask IoU on pictures whose masks are known, beside a plain threshold.

python -m benchmarks.prepare.masks [FOLDER_OF_TRANSPARENT_PNGS]
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.prepare.scenes import KINDS, scene
from von_tf.data.ingest.cutout import cut_out
from von_tf.io.images import read_rgba


def iou(first: np.ndarray, second: np.ndarray) -> float:
    return (first & second).sum() / (first | second).sum()


def find_mask(rgb: np.ndarray) -> np.ndarray:
    return cut_out(np.dstack([rgb, np.ones(rgb.shape[:2], np.float32)]))[..., 3] >= 0.5


def on_white(path: Path) -> tuple[np.ndarray, np.ndarray]:
    rgba = np.pad(read_rgba(path, 472), [(20, 20), (20, 20), (0, 0)])
    return 1 - (1 - rgba[..., :3]) * rgba[..., 3:], rgba[..., 3] >= 0.5


def report(title: str, pictures: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
    ours, threshold = np.transpose(
        [
            (iou(find_mask(rgb), truth), iou(np.abs(rgb - rgb[0, 0]).max(2) > 0.1, truth))
            for rgb, truth in pictures
        ]
    )
    print(
        f"{title:20} mean {ours.mean():.3f}  worst {ours.min():.3f}  "
        f"threshold {threshold.mean():.3f}"
    )


if __name__ == "__main__":
    for kind in KINDS:
        report(kind, (scene(kind, seed) for seed in range(40)))
    for folder in map(Path, sys.argv[1:]):
        report(folder.name, map(on_white, sorted(folder.rglob("*.png"))))

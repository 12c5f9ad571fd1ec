"""How far estimated views are from the true ones, on the built-in pictures.

python -m benchmarks.prepare.views [DATA_SET_OF_OTHER_CHAIRS]
"""

import sys
import tempfile

import numpy as np

from von_tf.data.builtin import build_builtin
from von_tf.data.dataset import Dataset, open_dataset
from von_tf.data.ingest import view_estimation
from von_tf.geometry.camera import view_axes
from von_tf.geometry.view_range import ViewRange


def view_errors(pictures: Dataset, candidates: list[np.ndarray]) -> np.ndarray:
    """For each picture, the angle in degrees between the true and the estimated camera."""
    grid = view_estimation.candidate_views(ViewRange())
    silhouettes = view_estimation.candidate_silhouettes(candidates, grid)
    views = view_estimation.estimate_views((i[..., 3] for i in pictures.images), silhouettes, grid)
    cosines = (view_axes(views)[2] * view_axes(pictures.views)[2]).sum(1)
    return np.degrees(np.arccos(cosines.clip(-1, 1)))


def report(title: str, pictures: Dataset, shapes: Dataset) -> None:
    chosen = np.random.default_rng(0).permutation(len(shapes.volumes))[
        : view_estimation.CANDIDATE_SHAPES
    ]
    errors = view_errors(pictures, list(shapes.volumes[chosen][..., 0]))
    print(f"{title}: {np.mean(errors <= 15):.1%} within 15°, median {np.median(errors):.1f}°")


if __name__ == "__main__":
    for name in ("cars", "airplanes", "chairs"):
        with tempfile.TemporaryDirectory() as folder:
            build_builtin(name, folder)
            data = open_dataset(folder)
        report(name, data, data)
    for other in sys.argv[1:]:
        report(f"chairs, against the shapes of {other}", data, open_dataset(other))

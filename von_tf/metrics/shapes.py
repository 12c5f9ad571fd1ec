"""Measures of sets of voxel shapes. A solid is a boolean array [X, Y, Z]."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from skimage.measure import block_reduce

GRID = 32
_WHOLE_SHARE = 0.95


def is_whole(solid: np.ndarray) -> bool:
    """Whether 95% of the voxels are in one piece. Voxels that share a corner are joined."""
    labels, count = ndimage.label(solid, np.ones((3, 3, 3)))
    return count > 0 and np.bincount(labels[solid]).max() >= _WHOLE_SHARE * solid.sum()


def coarsen(solid: np.ndarray) -> np.ndarray:
    """At no more than 32³, the grid on which shapes are compared. Thin parts stay."""
    return block_reduce(solid, max(1, solid.shape[0] // GRID), np.max)


def _surfaces_and_distances(solids: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Per solid, flattened: weights that average over its surface, and the distance to that."""
    weights, distances = [], []
    for solid in solids:
        surface = solid & ~ndimage.binary_erosion(solid)
        if not surface.any():  # An empty shape counts as a point in a corner: far from anything.
            surface[0, 0, 0] = True
        weights.append((surface / surface.sum()).ravel())
        distances.append(ndimage.distance_transform_edt(~surface).ravel() / len(solid))
    return np.array(weights, np.float32), np.array(distances, np.float32)


def chamfer_matrix(solids: Sequence[np.ndarray]) -> np.ndarray:
    """[N, N]: the mean distance from one surface to the other, averaged over both directions.

    Distances are between the centres of surface voxels, with the cube's side as 1.
    """
    weights, distances = _surfaces_and_distances(solids)
    one_way = weights @ distances.T
    return (one_way + one_way.T) / 2


def compare_sets(distances: np.ndarray, made: int) -> dict[str, float]:
    """Coverage, matching distance and 1-NN accuracy. The first `made` shapes are generated."""
    across = distances[:made, made:]
    others = distances + np.diag(np.full(len(distances), np.inf))
    is_made = np.arange(len(distances)) < made
    return {
        "coverage": len(np.unique(across.argmin(1))) / across.shape[1],
        "matching_distance": float(across.min(0).mean()),
        "one_nn_accuracy": float((is_made[others.argmin(1)] == is_made).mean()),
    }


def iou_matrix(made: Sequence[np.ndarray], real: Sequence[np.ndarray]) -> np.ndarray:
    a, b = (np.reshape(solids, (len(solids), -1)).astype(np.float32) for solids in (made, real))
    shared = a @ b.T
    return shared / np.maximum(a.sum(1)[:, None] + b.sum(1) - shared, 1)


def compare(
    made: Sequence[np.ndarray], real: Sequence[np.ndarray], seed: int
) -> dict[str, float | int]:
    """Coarsened solids against as many of the real ones, and against all of them for copies."""
    picks = np.random.default_rng(seed).permutation(len(real))[: len(made)]
    return {
        **compare_sets(chamfer_matrix([*made, *(real[index] for index in picks)]), len(made)),
        "nearest_training_iou": float(np.median(iou_matrix(made, real).max(1))),
        "samples": len(made),
        "real": len(picks),
    }

"""Distances between two sets of feature vectors [N, D].

They are FID (Heusel et al., 2017), KID (Bińkowski et al., 2018), and precision and recall
(Kynkäänniemi et al., 2019).
"""

import numpy as np

_NEIGHBOURS = 3


def frechet_distance(a: np.ndarray, b: np.ndarray) -> float:
    """|mean_a - mean_b|² + tr(C_a + C_b - 2 (C_a C_b)^½), with unbiased covariances."""
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    # With C = R'R, the trace of the root is the sum of the singular values of R_a R_b'. That holds
    # with fewer samples than features too, where the usual matrix root is unstable.
    root_a, root_b = (
        np.asarray(np.linalg.qr((x - x.mean(0)) / (len(x) - 1) ** 0.5, "r")) for x in (a, b)
    )
    shared = np.linalg.norm(root_a @ root_b.T, "nuc")
    spread = (root_a**2).sum() + (root_b**2).sum() - 2 * shared
    return float(((a.mean(0) - b.mean(0)) ** 2).sum() + spread)


def kernel_distance(a: np.ndarray, b: np.ndarray) -> float:
    """KID: the unbiased squared MMD under the kernel (x.y / D + 1)³, over the whole sets."""
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)

    def kernel(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x @ y.T / x.shape[1] + 1) ** 3

    def within(x: np.ndarray) -> float:
        pairs = kernel(x, x)
        return (pairs.sum() - pairs.trace()) / (len(x) * (len(x) - 1))

    return float(within(a) + within(b) - 2 * kernel(a, b).mean())


def precision_and_recall(made: np.ndarray, real: np.ndarray) -> tuple[float, float]:
    """The share of each set that lies within the third-neighbour distance of one of the other."""

    def squared_distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x**2).sum(1)[:, None] + (y**2).sum(1) - 2 * x @ y.T

    def covered(points: np.ndarray, by: np.ndarray) -> float:
        radii = np.partition(squared_distances(by, by), _NEIGHBOURS)[:, _NEIGHBOURS]
        return float((squared_distances(points, by) <= radii).any(1).mean())

    made, real = np.asarray(made, np.float64), np.asarray(real, np.float64)
    return covered(made, real), covered(real, made)

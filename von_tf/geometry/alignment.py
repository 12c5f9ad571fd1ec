"""Finding the shapes of a class that face another way than the rest, by quarter turns."""

import itertools

import numpy as np
from scipy import ndimage

from von_tf.geometry.voxels import bounding_box, rotate_grid, rotation_to_world

_AXES = [sign + axis for axis in "yzx" for sign in "+-"]
# Each (up, front) in which a shape can lie. The first, +y and +z, is the world's own.
POSES = [(up, front) for up, front in itertools.product(_AXES, _AXES) if up[1] != front[1]]
ROTATIONS = np.stack([rotation_to_world(*pose) for pose in POSES])

_CELLS, _BLUR_CELLS = 12, 0.7
_MOST_EXAMPLES, _NEIGHBOURS, _ROUNDS = 200, 3, 4
# With fewer shapes there is no majority to disagree with.
_FEWEST_SHAPES = 3
# A turned shape must fit its neighbours: within this distance, where unrelated shapes are about 1
# apart, and within so many times the folder's usual distance.
_FARTHEST_FIT, _USUAL_FITS = 0.7, 1.4
# How many times closer a turn must bring it, by what distance, and a factor on those limits. In a
# folder that is known to be mixed, less evidence will do.
_CLEAR, _LIKELY = (1.35, 0.22, 1.0), (1.1, 0.0, 1.7)
# A pickup may look a little like a saloon that faces backward; this much closer, any gain counts.
_BEYOND_DOUBT = 2.5
_MIXED_SHARE = 0.2
# A symmetric shape fits in several poses, and rounding must not choose between them.
_LEAST_GAIN = 0.05

_PLACES = np.arange(_CELLS**3).reshape((_CELLS,) * 3)
_TURNED_PLACES = np.stack([rotate_grid(_PLACES, rotation).ravel() for rotation in ROTATIONS])


def describe(solid: np.ndarray) -> np.ndarray:
    """Two coarse, blurred copies [2, cells] of a solid: stretched to its box, and as it is."""
    copies = []
    for copy in (solid[bounding_box(solid)], solid):
        copy = copy.astype(np.float32)
        for length in copy.shape:
            copy = np.tensordot(copy, _averaging(length), (0, 0))
        copy = np.sqrt(ndimage.gaussian_filter(copy, _BLUR_CELLS, mode="constant")).ravel()
        copy -= copy.mean()
        copies.append(copy / max(np.linalg.norm(copy), 1e-6))
    return np.stack(copies) * 0.5**0.5


def _averaging(length: int) -> np.ndarray:
    """[length, cells]: the share of each cell that each voxel covers."""
    edges, voxels = np.linspace(0, length, _CELLS + 1), np.arange(length)[:, None]
    overlap = np.minimum(edges[1:], voxels + 1) - np.maximum(edges[:-1], voxels)
    return (overlap.clip(0) * _CELLS / length).astype(np.float32)


def _in_every_pose(description: np.ndarray) -> np.ndarray:
    """[poses, features], each of length 1."""
    return np.hstack([copy[_TURNED_PLACES] for copy in description])


def find_poses(descriptions: list[np.ndarray]) -> list[int]:
    """The index in `POSES` of how each described shape lies, taking the majority for upright.

    It is 0 unless the shape clearly disagrees with the rest.
    """
    count = len(descriptions)
    if count < _FEWEST_SHAPES:
        return [0] * count
    picks = np.unique(np.linspace(0, count - 1, _MOST_EXAMPLES).astype(int))
    posed = np.stack([_in_every_pose(descriptions[pick]) for pick in picks])
    poses = _poses_by_template(posed)
    examples = posed[np.arange(len(picks)), poses]

    def disagreeing(trusted: np.ndarray, ratio: float, gain: float, slack: float) -> np.ndarray:
        distances = np.empty((count, len(POSES)))
        for index, description in enumerate(descriptions):
            likeness = (_in_every_pose(description) @ examples.T)[:, trusted & (picks != index)]
            nearest = np.sort(likeness, 1)[:, -_NEIGHBOURS:]
            distances[index] = np.sqrt(np.maximum(2 - 2 * nearest, 0)).mean(1)
        lying, best = distances[:, 0], distances.min(1)
        closer = lying > np.maximum(ratio * best, best + _LEAST_GAIN)
        closer &= (lying > best + gain) | (lying > _BEYOND_DOUBT * best)
        fits = best < slack * min(_FARTHEST_FIT, _USUAL_FITS * np.median(best) + _LEAST_GAIN)
        return np.where(closer & fits, distances.argmin(1), 0)

    if (poses == 0).sum() < _FEWEST_SHAPES - 1:
        return [0] * count
    found = disagreeing(poses == 0, *_CLEAR)
    if np.count_nonzero(found) >= max(_FEWEST_SHAPES, _MIXED_SHARE * count):
        found = disagreeing(np.ones(len(picks), bool), *_LIKELY)
    return found.tolist()


def _poses_by_template(posed: np.ndarray) -> np.ndarray:
    """Of shapes in every pose [N, poses, features], those that match the majority's mean."""
    everyone = np.arange(len(posed))

    def poses_like(template: np.ndarray) -> np.ndarray:
        for _ in range(_ROUNDS):
            poses = (posed @ template).argmax(1)
            template = posed[everyone, poses].mean(0)
        return poses

    likeness = np.tensordot(posed[:, 0], posed, (1, 2))
    typical = ((likeness.argmax(2) == 0) * likeness[..., 0]).sum(1).argmax()
    poses = poses_like(posed[typical, 0])
    majority = poses == np.bincount(poses).argmax()
    return poses_like(posed[majority, 0].mean(0))

"""Finding duplicates, and holding items out so that no look-alike is on both sides."""

import dataclasses
from collections.abc import Callable
from pathlib import PurePosixPath

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from von_tf.data.ingest.conversion import Item
from von_tf.data.rows import RowFile

_HELD_OUT_FOLDERS = {"test", "val", "valid", "validation"}


@dataclasses.dataclass(frozen=True)
class Likeness:
    """Items are alike when their means over blocks differ by at most `tolerance` (RMS, of 1)."""

    spatial_axes: int
    blocks: int
    tolerance: float

    def thumbnail(self, values: np.ndarray) -> np.ndarray:
        return _pool(values, self.spatial_axes, self.blocks) / 255


PHOTOS = Likeness(spatial_axes=2, blocks=16, tolerance=0.045)
SHAPES = Likeness(spatial_axes=3, blocks=16, tolerance=0.015)


def _pool(values: np.ndarray, axes: int, blocks: int) -> np.ndarray:
    """Means over blocks, along the first `axes`. Every side is a power of two."""
    for axis in range(axes):
        split = (*values.shape[:axis], blocks, -1, *values.shape[axis + 1 :])
        values = values.reshape(split).mean(axis + 1, dtype=np.float32)
    return values


def drop_duplicates(items: list[Item]) -> tuple[list[Item], dict[str, str]]:
    """One item for each content, from train/ if possible, and what each other one repeats."""
    in_held_out_folder = _folder_rule(items)
    first: dict[str, Item] = {}
    for item in sorted(items, key=in_held_out_folder):
        first.setdefault(item.digest, item)
    repeats = {item.name: first[item.digest].name for item in items if first[item.digest] != item}
    return [item for item in items if item.name not in repeats], repeats


def find_look_alikes(items: list[Item], rows: RowFile, likeness: Likeness) -> list[list[Item]]:
    """Groups of two or more items that are nearly the same, such as one photo at two sizes."""
    if not items:
        return []
    axes = likeness.spatial_axes
    coarse = np.array([_pool(likeness.thumbnail(rows[i.row]), axes, 4).ravel() for i in items])
    # Pooling never raises an RMS difference, so the coarse search misses no pair.
    radius = likeness.tolerance * np.sqrt(coarse.shape[1])
    tree, groups = KDTree(coarse), DisjointSet(items)
    for index, item in enumerate(items):
        others = [items[i] for i in tree.query_ball_point(coarse[index], radius) if i > index]
        own = likeness.thumbnail(rows[item.row]) if others else 0
        for other in others:
            if groups.connected(item, other):
                continue
            difference = likeness.thumbnail(rows[other.row]) - own
            if np.sqrt(np.mean(difference**2)) <= likeness.tolerance:
                groups.merge(item, other)
    return [sorted(g, key=lambda item: item.name) for g in groups.subsets() if len(g) > 1]


def _folder_rule(items: list[Item]) -> Callable[[Item], bool]:
    """Whether an item lies in a folder such as test/ that has a train/ beside it."""
    folders = {item.name: PurePosixPath(item.name.lower()).parents for item in items}
    beside_train = {f.parent for chain in folders.values() for f in chain if f.name == "train"}
    return lambda item: any(
        folder.name in _HELD_OUT_FOLDERS and folder.parent in beside_train
        for folder in folders[item.name]
    )


def split(
    items: list[Item], look_alikes: list[list[Item]], fraction: float
) -> dict[str, list[Item]]:
    """Follows train/ and test/ folders, else holds out `fraction`, chosen by content."""
    held_out = set(filter(_folder_rule(items), items))
    if held_out:
        for group in look_alikes:
            if not held_out.issuperset(group):
                held_out -= set(group)
    else:
        # By digest, so that adding files seldom moves an old one across.
        alone = sorted(set(items).difference(*look_alikes), key=lambda item: item.digest)
        held_out = set(alone[: min(round(fraction * len(items)), len(items) - 1)])
    return {
        "train": [item for item in items if item not in held_out],
        "test": [item for item in items if item in held_out],
    }

"""Reading a prepared data set. The arrays stay on disk, so it may be larger than memory."""

import dataclasses
import functools
import os
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np

from von_tf.data.rows import RowFile
from von_tf.data.store import read_manifest
from von_tf.errors import UserError
from von_tf.geometry.representation import Representation, field_to_occupancy


class Rows:
    """A read-only sequence of float32 arrays. An integer array or a slice gives a batch."""

    def __init__(
        self,
        file: RowFile,
        rows: list[int],
        convert: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> None:
        self._rows = np.asarray(rows, np.int64)
        self._convert = convert
        self.shape = (len(rows), *file.shape)
        self._file = file
        if rows:
            if not file.holds(max(rows)):
                raise UserError(f"{file.path} is missing or cut short: run prepare again.")
            # Held open, the file outlives a `prepare` that replaces it.
            self._descriptor = os.open(file.path, os.O_RDONLY)
            weakref.finalize(self, os.close, self._descriptor)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> np.ndarray:
        return self._convert(np.divide(self.stored(index), 255, dtype=np.float32))

    def stored(self, index: Any) -> np.ndarray:
        """The rows as they are on disk: uint8, from 0 to 255."""
        rows = self._rows[index]
        stored = np.empty((rows.size, *self.shape[1:]), np.uint8)
        for row, target in zip(rows.flat, stored, strict=True):
            target[...] = self._file.read(self._descriptor, int(row))
        return stored.reshape(*rows.shape, *self.shape[1:])

    def spread(self, most: int) -> np.ndarray:
        """A batch of at most so many rows, evenly spaced from the first to the last."""
        return self[self.spread_indices(most)]

    def spread_indices(self, most: int) -> np.ndarray:
        return np.unique(np.linspace(0, len(self) - 1, most).astype(int))

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """One split of a data set. Whatever it lacks has length 0.

    volumes:  occupancy [X, Y, Z, 1].
    fields:   what the shape networks see [X, Y, Z, 1]; the occupancy itself for voxels.
    images:   [H, W, 4]: colour over white, and the soft mask.
    views:    [N, 2]: each image's azimuth and elevation in degrees.
    pictured: built-in data only: the true occupancy of the object in each image.
    windows:  built-in data only: [N, 3], the window of the fixed camera that each image fills.
    view_limits: the `azimuths` and `elevations` that `prepare` was given, if any.
    """

    volumes: Rows
    fields: Rows
    images: Rows
    views: np.ndarray
    pictured: Rows
    windows: np.ndarray
    shape_names: list[str]
    image_names: list[str]
    voxel_size: int
    image_size: int
    representation: Representation
    xray: bool
    view_limits: dict[str, tuple[float, float]]
    folder: Path
    fingerprint: str


def open_dataset(path: str | os.PathLike[str], split: str = "train") -> Dataset:
    """Opens the training split of a folder made by `prepare`, or its held-out "test" split."""
    folder = Path(path).expanduser()
    manifest = read_manifest(folder)
    if split not in manifest["splits"]:
        raise UserError(f"there is no split {split!r}: use 'train' or 'test'.")
    chosen = manifest["splits"][split]
    voxel_size, image_size = manifest["voxel_size"], manifest["image_size"]

    def rows(
        kind: Literal["shapes", "images", "pictured"], shape: tuple[int, ...], **options: Any
    ) -> Rows:
        entry = manifest["files"].get(kind) or {"name": kind, "encoding": "zlib"}
        file = RowFile(folder / Path(entry["name"]).name, shape, entry["encoding"])
        return Rows(file, chosen[kind], **options)

    grid = (voxel_size, voxel_size, voxel_size, 1)
    occupancy = functools.partial(field_to_occupancy, representation=manifest["representation"])
    return Dataset(
        volumes=rows("shapes", grid, convert=occupancy),
        fields=rows("shapes", grid),
        images=rows("images", (image_size, image_size, 4)),
        views=np.array(chosen["views"], np.float32).reshape(-1, 2),
        pictured=rows("pictured", grid),
        windows=np.array(chosen["windows"], np.float32).reshape(-1, 3),
        shape_names=chosen["shape_names"],
        image_names=chosen["image_names"],
        voxel_size=voxel_size,
        image_size=image_size,
        representation=manifest["representation"],
        xray=manifest["xray"],
        view_limits={
            name: tuple(limits)
            for name in ("azimuths", "elevations")
            if (limits := manifest["options"].get(name))
        },
        folder=folder,
        fingerprint=manifest["fingerprint"],
    )

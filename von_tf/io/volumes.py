"""Reading voxel grids, alone or in stacks, as occupancy in the file's own axes."""

import dataclasses
import functools
import math
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import h5py
import numpy as np
import scipy.io

from von_tf.errors import UserError
from von_tf.io import grid_values
from von_tf.io.archive import npy_layout
from von_tf.io.failures import reading

SUFFIXES = (".binvox", ".npy", ".npz", ".mat", ".raw")
MAX_VOXELS = 512**3
# For stacks that must be unpacked whole: .npz, and .mat before version 7.3.
MAX_PACKED_VOXELS = 2**31
_VON_AXES, _PLATONIC_AXES = ("+x", "-z"), ("+y", "+x")


class Grid(NamedTuple):
    """Float32 occupancy [A, B, C] in [0, 1], with its up and front if the format fixes them."""

    occupancy: np.ndarray
    axes: tuple[str, str] | None = None


@dataclasses.dataclass(frozen=True)
class _Array:
    """An array of which only the header has been read. `read(index)` gives a part of it."""

    shape: tuple[int, ...]
    read: Callable[[Any], np.ndarray]
    packed: bool = False


def _packed(shape: tuple[int, ...], load: Callable[..., np.ndarray], *arguments: str) -> _Array:
    """An array that can only be loaded whole, which is done once."""
    whole = functools.cache(load)
    return _Array(shape, lambda index: whole(*arguments)[index], packed=True)


class VolumeFile:
    """The grids in one file. Opening it reads headers only, and checks the limits."""

    def __init__(self, path: Path, key: str | None = None) -> None:
        self._path, self._suffix = path, path.suffix.lower()
        with reading(path, self._suffix):
            self._key, array = _choose(_LISTERS[self._suffix](path), key)
        self._read = array.read
        self._index, self._stack_axis = _layout(array.shape, self._suffix == ".mat")
        self._count = 1 if self._stack_axis is None else array.shape[self._stack_axis]
        grid = [n for n, at in zip(array.shape, self._index, strict=True) if at == slice(None)]
        if math.prod(grid) > MAX_VOXELS:
            raise UserError(f"a grid of {grid} is more than the limit of 512³ voxels")
        if array.packed and math.prod(array.shape) > MAX_PACKED_VOXELS:
            raise UserError(f"more than {MAX_PACKED_VOXELS:,} voxels in all: save it as .npy")

    def __len__(self) -> int:
        return self._count

    def read(self, number: int = 0) -> Grid:
        index = list(self._index)
        if self._stack_axis is not None:
            index[self._stack_axis] = number
        with reading(self._path, self._suffix):
            stored = self._read(tuple(index))
        if stored.dtype.kind not in "biuf":
            raise UserError(f"holds {stored.dtype} values, not real numbers")
        values = np.array(stored, np.float32)
        if not np.isfinite(values).all():
            raise UserError("holds NaN or infinite values")
        if self._suffix == ".raw":
            return Grid(values / 255 if values.max() > 1 else values, _PLATONIC_AXES)
        # VON's distances are unsigned. Others' under the same key lie as any other array does.
        if self._key == "df" and values.min() >= 0:
            return Grid(grid_values.von_occupancy(values), _VON_AXES)
        return Grid(grid_values.occupancy(values))


def _choose(arrays: dict[str, _Array], key: str | None) -> tuple[str, _Array]:
    if len(arrays) == 1:
        return next(iter(arrays.items()))
    grids = [name for name, array in arrays.items() if sum(n > 1 for n in array.shape) >= 3]
    if key in grids:
        return key, arrays[key]
    if not grids:
        raise UserError(f"no 3-D array among its keys ({', '.join(arrays)})")
    if len(grids) > 1:
        raise UserError(f"ambiguous key: choose among {', '.join(grids)} with --shape_key")
    return grids[0], arrays[grids[0]]


def _layout(shape: tuple[int, ...], matlab: bool) -> tuple[list[Any], int | None]:
    """An index that picks one grid from an array, and the axis along which grids are stacked."""
    index: list[Any] = [0] * len(shape)
    axes = [axis for axis, side in enumerate(shape) if side > 1 or len(shape) == 3]
    sides = [shape[axis] for axis in axes]
    if not matlab and len(axes) > 3 and sides[-1] == 4 and min(sides[-4:-1]) > 4:
        index[axes.pop()] = 3  # RGBA: alpha is the occupancy
    stack_axis = None
    if len(axes) == 4:
        # MATLAB stacks along the last axis, which shows when the other three make a cube.
        last = sides[0] == sides[1] == sides[2] and (matlab or sides[2] != sides[3])
        stack_axis = axes.pop(-1 if last else 0)
    if len(axes) != 3 or 0 in shape:
        raise UserError(f"an array of shape {shape} is neither a 3-D grid nor a stack of them")
    for axis in axes:
        index[axis] = slice(None)
    return index, stack_axis


def _npy_shape(file: IO[bytes]) -> tuple[int, ...] | None:
    """None for a pickle."""
    shape, dtype = npy_layout(file)
    return None if dtype.hasobject else shape


_PICKLED = "holds pickled Python objects, which are never loaded: save a plain array"


def _list_npy(path: Path) -> dict[str, _Array]:
    with path.open("rb") as file:
        shape = _npy_shape(file)
    if shape is None:
        raise UserError(_PICKLED)

    def part(index: Any) -> np.ndarray:
        # Mapping anew each time lets go of the pages that have been read.
        return np.load(path, mmap_mode="r")[index]

    part(())  # fails if the file is shorter than its header says
    return {"": _Array(shape, part)}


def _list_npz(path: Path) -> dict[str, _Array]:
    def load(key: str) -> np.ndarray:
        with np.load(path) as archive:
            return archive[key]

    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        shapes = {name.removesuffix(".npy"): _npy_shape(archive.open(name)) for name in names}
    if set(shapes.values()) == {None}:
        raise UserError(_PICKLED)
    return {k: _packed(shape or (), load, k) for k, shape in shapes.items()}


def _list_mat(path: Path) -> dict[str, _Array]:
    if not h5py.is_hdf5(path):

        def load(key: str) -> np.ndarray:
            return scipy.io.loadmat(path, variable_names=[key])[key]

        listed = scipy.io.whosmat(path)
        return {key: _packed(shape, load, key) for key, shape, _ in listed}

    # Version 7.3 is HDF5 with the axes reversed.
    def part(key: str, index: Any) -> np.ndarray:
        with h5py.File(path) as file:
            return file[key][index[::-1]].T

    with h5py.File(path) as file:
        shapes = {key: getattr(item, "shape", ())[::-1] for key, item in file.items()}
    return {key: _Array(shape, functools.partial(part, key)) for key, shape in shapes.items()}


def _list_binvox(path: Path) -> dict[str, _Array]:
    with path.open("rb") as file:
        header = re.match(
            rb"\s*#binvox.*?^\s*dim\s+(\d+)\s+(\d+)\s+(\d+).*?^\s*data[^\n]*\n",
            file.read(4096),
            re.DOTALL | re.MULTILINE,
        )
    if not header:
        raise ValueError("no binvox header")
    x, z, y = map(int, header.groups())

    def load() -> np.ndarray:
        runs = np.fromfile(path, np.uint8, offset=header.end())
        values, lengths = runs[:-1:2], runs[1::2]
        if lengths.sum() != x * y * z:
            raise ValueError(f"{lengths.sum()} voxels where the header says {x * y * z}")
        return np.repeat(values > 0, lengths).reshape(x, z, y).transpose(0, 2, 1)

    return {"": _packed((x, y, z), load)}


def _list_raw(path: Path) -> dict[str, _Array]:
    sidecar = path.with_name(f"{path.name}.info")
    info = dict(re.findall(r"([A-Za-z]+)\W+(\d+)", sidecar.read_text("latin-1")))
    names = ("Depth", "Height", "Width", "ChannelsUsed")
    if missing := [name for name in names if name not in info]:
        raise UserError(f"{sidecar.name} does not state {', '.join(missing)}")
    shape = tuple(int(info[name]) for name in names)
    if path.stat().st_size != math.prod(shape):
        raise ValueError(f"{path.stat().st_size} bytes where the .info says {math.prod(shape)}")
    if shape[3] not in (1, 4):
        raise UserError(f"{shape[3]} channels, where 1 (density) or 4 (RGBA) are expected")
    return {"": _Array(shape[:3], lambda at: np.memmap(path, np.uint8, "r", shape=shape)[*at, -1])}


_LISTERS = {
    ".binvox": _list_binvox,
    ".npy": _list_npy,
    ".npz": _list_npz,
    ".mat": _list_mat,
    ".raw": _list_raw,
}

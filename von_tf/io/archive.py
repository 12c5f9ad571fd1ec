"""Named arrays and a JSON header in one .npz: written atomically, checksummed, free of pickles."""

import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from von_tf.formats import migrations, schema
from von_tf.io.atomic import atomic_path
from von_tf.process import memory_bytes

_HEADER = "header.json"
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, TypeError, ValueError,
)  # fmt: skip


def npy_layout(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    """The shape and type that the header of a .npy file declares."""
    old = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of any .npz. No memory is taken on the word of a header alone."""
    try:
        with zipfile.ZipFile(path) as archive:
            entries = [entry for entry in archive.infolist() if entry.filename.endswith(".npy")]
            if (total := sum(entry.file_size for entry in entries)) > memory_bytes() // 2:
                raise ValueError(f"it declares {total:,} bytes, over half of the memory")
            for entry in entries:
                with archive.open(entry) as file:
                    shape, dtype = npy_layout(file)
                if math.prod(shape) * dtype.itemsize > entry.file_size:
                    raise ValueError(f"{entry.filename} declares {shape}, more than it holds")
            return {
                entry.filename.removesuffix(".npy"): np.lib.format.read_array(archive.open(entry))
                for entry in entries
            }
    except _DAMAGE as error:
        raise schema.DamagedError(f"{path} is damaged, or not a plain .npz ({error}).") from error


def write_archive(path: Path, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    text = json.dumps({"format_version": schema.VERSION, **header})
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **{_HEADER: np.array(text), **arrays})  # type: ignore[arg-type]


def read_archive(path: Path) -> tuple[Any, dict[str, np.ndarray]]:
    """The header and the arrays, in the current format version."""
    arrays = read_arrays(path)
    try:
        return migrations.current_archive(path, json.loads(str(arrays.pop(_HEADER))), arrays)
    except (AttributeError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise schema.DamagedError(f"{path} is damaged, or not von_tf's ({error!r}).") from error

"""A data set on disk: files of 8-bit rows that only grow, and a manifest that picks rows from them.

Rows never change and the manifest is replaced in one step, so a data set stays readable while it
is being added to, and after a crash.
"""

import contextlib
import dataclasses
import fcntl
import hashlib
import json
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from von_tf.errors import UserError
from von_tf.geometry.representation import Representation
from von_tf.io.atomic import atomic_path

MANIFEST = "dataset.json"
MAX_VOXEL_SIZE = 256
MAX_IMAGE_SIZE = 1024
_HEADER = {"format": "von_tf data set", "version": 1}
_OWN_FILE = re.compile(r"(shapes|images|pictured|views)-[0-9a-f]{16}\.(bin|jsonl|json)")


@dataclasses.dataclass(frozen=True)
class Sizes:
    voxel_size: int = 32
    image_size: int = 64
    representation: Representation = "voxels"

    def __post_init__(self) -> None:
        for name, limit in (("voxel_size", MAX_VOXEL_SIZE), ("image_size", MAX_IMAGE_SIZE)):
            if not 8 <= getattr(self, name) <= limit:
                raise UserError(f"--{name} must be from 8 to {limit}, not {getattr(self, name)}.")

    @property
    def grid(self) -> tuple[int, ...]:
        return (self.voxel_size,) * 3

    @property
    def picture(self) -> tuple[int, ...]:
        return (self.image_size, self.image_size, 4)


@dataclasses.dataclass
class Split:
    """The rows of each file that belong to one split, and what is known about them."""

    shapes: list[int] = dataclasses.field(default_factory=list)
    shape_names: list[str] = dataclasses.field(default_factory=list)
    images: list[int] = dataclasses.field(default_factory=list)
    image_names: list[str] = dataclasses.field(default_factory=list)
    views: list[list[float]] = dataclasses.field(default_factory=list)
    pictured: list[int] = dataclasses.field(default_factory=list)
    windows: list[list[float]] = dataclasses.field(default_factory=list)


def digest(content: Any) -> str:
    """A short hash of an array's bytes or of anything that JSON can hold."""
    raw = content.tobytes() if isinstance(content, np.ndarray) else json.dumps(content).encode()
    return hashlib.sha256(raw).hexdigest()[:16]


def to_bytes(values: np.ndarray) -> np.ndarray:
    """Values in [0, 1] as they are stored."""
    return np.rint(values * 255).astype(np.uint8)


@dataclasses.dataclass(frozen=True)
class RowFile:
    """A headerless file of uint8 arrays of one shape."""

    path: Path
    shape: tuple[int, ...]

    @property
    def _row_bytes(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.path.stat().st_size // self._row_bytes if self.path.exists() else 0

    def __getitem__(self, row: int) -> np.ndarray:
        flat = np.fromfile(self.path, np.uint8, self._row_bytes, offset=row * self._row_bytes)
        return flat.reshape(self.shape)

    def append(self, values: np.ndarray) -> int:
        row = len(self)
        with self.path.open("ab") as file:
            file.truncate(row * self._row_bytes)  # drops half a row left by a crash
            file.write(values.tobytes())
        return row


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        manifest = None
    if not isinstance(manifest, dict) or manifest.get("format") != _HEADER["format"]:
        raise UserError(f"{folder} is not a data set: make one with python -m von_tf.prepare.")
    if manifest.get("version") != _HEADER["version"]:
        raise UserError(f"{folder} has format version {manifest.get('version')}: upgrade von_tf.")
    return manifest


def _write_manifest(folder: Path, content: dict[str, Any]) -> None:
    with atomic_path(folder / MANIFEST) as temporary:
        temporary.write_text(json.dumps(_HEADER | content))


@contextlib.contextmanager
def claim(folder: Path, origin: str) -> Iterator[dict[str, Any]]:
    """Locks a new or empty folder, or a data set of the same origin, and yields its manifest."""
    if folder.is_file():
        raise UserError(f"{folder} is a file: give --out a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another prepare is writing {folder}: wait for it.") from None
        if all(path.name in (".DS_Store", f".partial-{MANIFEST}") for path in folder.iterdir()):
            _write_manifest(folder, {"origin": origin})
        try:
            manifest = read_manifest(folder)
        except UserError:
            raise UserError(
                f"{folder} holds files that this prepare did not make: "
                "give --out a new or empty folder."
            ) from None
        if manifest["origin"] != origin:
            raise UserError(f"{folder} is made from {manifest['origin']}: give --out a new folder.")
        yield manifest
    finally:
        os.close(lock)


def publish(
    folder: Path,
    origin: str,
    sizes: Sizes,
    files: dict[str, RowFile],
    splits: dict[str, Split],
    fingerprint: str,
    also_keep: tuple[Path, ...] = (),
    xray: bool = False,
) -> None:
    """Makes the rows visible to readers, then deletes the files of earlier settings."""
    for file in files.values():
        with file.path.open("ab") as written:
            os.fsync(written.fileno())
    content = dataclasses.asdict(sizes) | {
        "origin": origin,
        "fingerprint": fingerprint,
        "xray": xray,
        "files": {kind: file.path.name for kind, file in files.items()},
        "splits": {name: vars(split) for name, split in splits.items()},
    }
    _write_manifest(folder, content)
    in_use = {file.path.stem for file in files.values()} | {path.stem for path in also_keep}
    for path in folder.iterdir():
        if _OWN_FILE.fullmatch(path.name) and path.stem not in in_use:
            path.unlink()

"""Named arrays and a JSON header in one .npz: written atomically, checksummed, free of pickles."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from von_tf.errors import UserError
from von_tf.io.atomic import atomic_path

FORMAT_VERSION = 1
_HEADER = "header.json"


class DamagedArchiveError(UserError):
    pass


def write_archive(path: Path, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **header})
    with atomic_path(path) as temporary:
        np.savez(temporary, allow_pickle=False, **{_HEADER: np.array(text), **arrays})


def read_archive(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(str(arrays.pop(_HEADER)))
        version = header["format_version"]
    except (zipfile.BadZipFile, EOFError, KeyError, NotImplementedError, ValueError) as error:
        raise DamagedArchiveError(f"{path} is damaged, or not von_tf's ({error}).") from error
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {version}, and this von_tf reads up to {FORMAT_VERSION}: "
            "upgrade von_tf."
        )
    return header, arrays

"""Turning whatever a file's reader or writer raises into a cause that a user can act on."""

import contextlib
import errno
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

from von_tf.errors import UserError


@contextlib.contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Failures inside become a `UserError` that gives the cause. The caller adds the name."""
    try:
        if not path.stat().st_size:
            raise UserError("the file is empty")
        with warnings.catch_warnings(action="ignore"):
            yield
    except UserError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        # trimesh gives the name of a glTF's missing buffer as the message.
        name = Path(error.filename or str(error)).name
        raise UserError(f"cannot open {name}: {error.strerror or 'it is missing'}") from error
    except MemoryError:
        raise UserError("there is not enough memory to read it") from None
    except Exception as error:  # readers of damaged files raise every type there is
        detail = " ".join(str(error).split())[:120] or type(error).__name__
        raise UserError(f"truncated, damaged or not a valid {kind} file ({detail})") from error


@contextlib.contextmanager
def writing(folder: Path) -> Iterator[None]:
    """A full disk becomes an `OSError` that names the folder.

    TensorFlow reports one as it does a lack of memory, and Python names no file.
    """
    try:
        yield
    except Exception as error:
        for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            if os.strerror(number) in str(error):
                cause = f"{os.strerror(number)}. Make room on the disk, and run again"
                raise OSError(number, cause, str(folder)) from error
        raise

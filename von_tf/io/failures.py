"""Turning whatever a file's reader raises into a cause that a user can act on."""

import contextlib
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
    except Exception as error:  # readers of damaged files raise every type there is
        detail = " ".join(str(error).split())[:120] or type(error).__name__
        raise UserError(f"truncated, damaged or not a valid {kind} file ({detail})") from error

"""Writing a file so that readers see all of it or none, even after a crash."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

# Begins the name of anything that is still being written.
PARTIAL = ".partial-"


@contextlib.contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yields a hidden path with the same suffix to write to; success moves it onto `target`."""
    temporary = target.with_name(PARTIAL + target.name)
    try:
        yield temporary
        with temporary.open("rb") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)

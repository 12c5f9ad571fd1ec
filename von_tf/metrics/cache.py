"""Where what is slow to work out from real data is kept, named by a hash of that data."""

import os
from pathlib import Path


def cache_file(name: str) -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "von_tf"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name

"""What a run tells other processes about itself while it trains."""

import json
from pathlib import Path
from typing import NamedTuple

from von_tf.io.atomic import atomic_path

SAMPLES = "samples"
PROGRESS_FILE = "progress.json"


class Progress(NamedTuple):
    """`share` is of the run's whole length. `training` stays true if the trainer is killed."""

    stage: str
    step: int
    share: float
    training: bool


def write_progress(run_dir: Path, progress: Progress) -> None:
    with atomic_path(run_dir / PROGRESS_FILE) as temporary:
        temporary.write_text(json.dumps(progress._asdict()) + "\n")


def read_progress(run_dir: Path) -> Progress:
    return Progress(**json.loads((run_dir / PROGRESS_FILE).read_text()))


def latest_samples(run_dir: Path) -> Path | None:
    return max(run_dir.glob(f"{SAMPLES}/[0-9]*.png"), default=None)

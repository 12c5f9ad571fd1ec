"""A run folder: its claim, its description and its checkpoints."""

import contextlib
import dataclasses
import fcntl
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from von_tf.config import RUN_LOCK
from von_tf.errors import UserError
from von_tf.io.archive import DamagedArchiveError, read_archive, write_archive
from von_tf.io.atomic import atomic_path
from von_tf.training.schedule import Clock

_SETTINGS = "settings.json"
_KEPT_CHECKPOINTS = 2


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    path: Path
    identity: dict[str, Any]
    clocks: dict[str, Clock]
    arrays: dict[str, np.ndarray]

    def require(self, identity: Mapping[str, Any], cure: str) -> None:
        """Refuses to go on as another model, or on other data."""
        changes = [
            f"{name} was {self.identity.get(name)}, is now {value}"
            for name, value in json.loads(json.dumps(identity)).items()
            if self.identity.get(name) != value
        ]
        if changes:
            raise UserError(f"{self.path.parents[1]} differs: {'; '.join(changes)}. {cure}")


@contextlib.contextmanager
def claim(run_dir: Path) -> Iterator[None]:
    """Holds the folder for this process alone. The system frees it however the process ends."""
    run_dir.mkdir(parents=True, exist_ok=True)
    if not (run_dir / RUN_LOCK).exists() and any(run_dir.iterdir()):
        raise UserError(f"{run_dir} has files and is not a run: give a new or empty --run_dir.")
    with (run_dir / RUN_LOCK).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"another process is training in {run_dir}: stop it, or give another --run_dir."
            ) from None
        for leftover in run_dir.glob("checkpoints/.partial-*"):
            leftover.unlink()
        yield


def describe(run_dir: Path, settings: Mapping[str, Any]) -> None:
    with atomic_path(run_dir / _SETTINGS) as temporary:
        temporary.write_text(json.dumps(settings, indent=2) + "\n")


def _checkpoints(run_dir: Path) -> list[Path]:
    """Newest first."""
    return sorted(run_dir.glob("checkpoints/step-*.npz"), reverse=True)


def save_checkpoint(
    run_dir: Path,
    identity: Mapping[str, Any],
    clocks: Mapping[str, Clock],
    arrays: Mapping[str, np.ndarray],
) -> None:
    step = sum(clock.steps for clock in clocks.values())
    path = run_dir / "checkpoints" / f"step-{step:09d}.npz"
    path.parent.mkdir(exist_ok=True)
    used = {name: dataclasses.asdict(clock) for name, clock in clocks.items()}
    write_archive(path, {"identity": identity, "clocks": used}, arrays)
    # A later name than ours is a damaged file that was passed over: it must not count as kept.
    for old in [other for other in _checkpoints(run_dir) if other <= path][_KEPT_CHECKPOINTS:]:
        old.unlink()


def latest_checkpoint(run_dir: Path) -> Checkpoint | None:
    """The newest checkpoint that reads whole, or None if none was ever saved."""
    paths = _checkpoints(run_dir)
    for path in paths:
        try:
            header, arrays = read_archive(path)
        except DamagedArchiveError as error:
            print(f"notice: {error} Trying an earlier checkpoint.", file=sys.stderr)
            continue
        clocks = {name: Clock(**used) for name, used in header["clocks"].items()}
        return Checkpoint(path, header["identity"], clocks, arrays)
    if paths:
        raise UserError(f"every checkpoint in {run_dir} is damaged: give a new --run_dir.")
    return None

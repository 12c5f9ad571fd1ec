"""Where the studio's model comes from: a file, or a run that may still be training."""

import threading
import time
from pathlib import Path
from typing import Any

from von_tf.io import run_status
from von_tf.models import store
from von_tf.studio.library import Library
from von_tf.studio.mesher import Mesher
from von_tf.studio.workshop import Workshop

_KEPT_SAVES = 3


class Source:
    """A tab keeps to the save that it began with, until it asks for the latest."""

    def __init__(self, given: Path, library: Library, mesher: Mesher) -> None:
        self._given, self._tools, self._lock = given, (library, mesher), threading.Lock()
        self._is_run = (given / store.RUN_MARKER).exists()
        self.name = given.absolute().name
        # Newest first, each with the stamp of its file.
        self._saves: list[tuple[str, Workshop]] = []
        self.latest()

    def _stamp(self) -> str | None:
        """Changes with each save. None while a run has saved nothing."""
        has_model = (self._given / store.MODEL_FILE).exists()
        if self._is_run and not (has_model or store.checkpoints(self._given)):
            return None
        return str(store.locate(self._given)[0].stat().st_mtime_ns)

    def latest(self) -> tuple[str, Workshop] | None:
        with self._lock:
            if self._saves and not self._is_run:
                return self._saves[0]
            if (stamp := self._stamp()) and stamp not in dict(self._saves):
                workshop = Workshop(store.load(self._given), *self._tools)
                self._saves = [(stamp, workshop), *self._saves][:_KEPT_SAVES]
            return self._saves[0] if self._saves else None

    def find(self, version: str | None) -> tuple[str, Workshop] | None:
        return next((save for save in self._saves if save[1].version == version), None)

    def samples(self) -> Path | None:
        return run_status.latest_samples(self._given) if self._is_run else None

    def status(self) -> dict[str, Any] | None:
        """How far the run has come, if the model is a run's."""
        if not self._is_run:
            return None
        found: dict[str, Any] = {
            "stamp": self._stamp(),
            "samples": (s := self.samples()) and s.name,
        }
        if (path := self._given / run_status.PROGRESS_FILE).exists():
            found |= run_status.read_progress(self._given)._asdict()
            found["silent_seconds"] = time.time() - path.stat().st_mtime
        return found

"""Output folders. The product replaces what it wrote in one, and nothing else.

A data set or a run takes a whole folder, by `claim`. Other results share theirs with the user's
files, by `results`, which keeps a ledger of the content that it wrote.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from von_tf.errors import UserError
from von_tf.io.atomic import PARTIAL, atomic_path
from von_tf.io.failures import writing

LEDGER = ".von_tf_outputs"
_IGNORED = {".DS_Store", "lost+found"}


def _make_folder(folder: Path, flag: str) -> bool:
    """Returns whether it is new."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file: give {flag} a folder.")
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    return is_new


@contextlib.contextmanager
def claim(folder: Path, markers: tuple[str, ...], what: str, flag: str) -> Iterator[None]:
    """Holds a folder that is empty, or that a file among the `markers` shows to be `what` we make.

    The first marker is the lock, which the system frees however the process ends.
    """
    is_new, lock_file = _make_folder(folder, flag), folder / markers[0]
    names = {path.name for path in folder.iterdir()} - _IGNORED
    if names and names.isdisjoint(markers):
        raise UserError(f"{folder} has files and is not {what}: give {flag} a new or empty folder.")
    with lock_file.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another process is writing {folder}: wait, or stop it.") from None
        try:
            yield
        except UserError:
            if list(folder.iterdir()) == [lock_file]:  # A mistake leaves nothing behind.
                lock_file.unlink()
                if is_new:
                    folder.rmdir()
            raise


class _Entry(NamedTuple):
    """A file that was written: by which command and action, and from which model and objects."""

    name: str
    digest: str
    command: str
    action: str
    subject: str


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


class Results:
    """The files of one call. They are written to one side, and go in place together."""

    def __init__(self, folder: Path, staging: Path, inputs: Iterable[Path]) -> None:
        self._folder, self._staging = folder, staging
        self._inputs = {path.resolve() for path in inputs}
        self._versions: list[str] = []
        self._read_ledger()

    def __truediv__(self, name: str) -> Path:
        """The path at which to write `name`. Refuses at once if a user's file has that name."""
        self._require_free(name)
        path = self._staging / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def is_input(self, name: str) -> bool:
        return (self._folder / name).resolve() in self._inputs

    def next_version(self, base: str) -> tuple[Path, Path]:
        """Where to write a numbered folder under `base`, and where it will stay for good."""
        taken = [int(p.name) for p in (self._folder / base).glob("*") if p.name.isdecimal()]
        self._versions.append(name := f"{base}/{max(taken, default=0) + 1}")
        return self / name, self._folder / name

    def _read_ledger(self) -> None:
        ledger = self._folder / LEDGER
        lines = ledger.read_text().splitlines() if ledger.exists() else []
        self._entries = [_Entry(*json.loads(line)) for line in lines if line.startswith("[")]
        # Release 0.1 listed bare names. Their content is unknown, so they are never deleted.
        self._unchecked = {line for line in lines if not line.startswith("[")}
        self._written = {(entry.name, entry.digest) for entry in self._entries}

    def _write_ledger(self, entries: Iterable[_Entry]) -> None:
        lines = [*sorted(self._unchecked), *map(json.dumps, entries)]
        with atomic_path(self._folder / LEDGER) as temporary:
            temporary.write_text("".join(f"{line}\n" for line in lines))

    def _is_ours(self, name: str) -> bool:
        """Whether the file is as we left it. Once edited, it is the user's."""
        path = self._folder / name
        inside = path.resolve().is_relative_to(self._folder.resolve())
        is_plain = inside and path.is_file() and not path.is_symlink()
        return is_plain and (name, file_digest(path)) in self._written

    def _require_free(self, name: str) -> None:
        path = self._folder / name
        if os.path.lexists(path) and name not in self._unchecked and not self._is_ours(name):
            raise UserError(
                f"{path} is not von_tf's, or has been edited: move it, or give another --out."
            )

    def _commit(self, command: str, action: str, subject: str) -> None:
        self._read_ledger()
        for entry in self._entries:
            # What is made from an earlier result here, such as its codes, belongs with it.
            if self.is_input(entry.name) and self._is_ours(entry.name):
                subject = entry.subject
        versions = tuple(f"{name}/" for name in self._versions)
        files = [path for path in sorted(self._staging.rglob("*")) if path.is_file()]
        new = {
            name: _Entry(name, file_digest(path), command, action, subject)
            for path in files
            if not (name := path.relative_to(self._staging).as_posix()).startswith(versions)
        }
        for name in (*self._versions, *new):
            self._require_free(name)
            path = self._folder / name
            if self.is_input(name) and file_digest(path) != new[name].digest:
                raise UserError(f"{path} is an input, and would be replaced: give another --out.")

        # After a crash from here on, the old files and the new are all known to be ours.
        self._write_ledger([*self._entries, *new.values()])
        for name in (*self._versions, *new):
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self._staging / name, self._folder / name)
        kept = []
        for entry in (entry for entry in self._entries if entry.name not in new):
            path = self._folder / entry.name
            outdated = entry.action == action or entry.subject != subject
            if entry.command != command or not outdated or self.is_input(entry.name):
                kept.append(entry)
            elif self._is_ours(entry.name):
                path.unlink()
                if path.parent != self._folder and not any(path.parent.iterdir()):
                    path.parent.rmdir()
        self._unchecked -= new.keys()
        self._write_ledger([*kept, *new.values()])


@contextlib.contextmanager
def results(
    folder: Path, command: str, action: str, subject: str, inputs: Iterable[Path] = ()
) -> Iterator[Results]:
    """Collects a call's files, and puts them in `folder` if it succeeds.

    They replace the command's earlier results of the same `action`, and those of another
    `subject`, which names the model and the objects. The `inputs` are never changed.
    """
    is_new = _make_folder(folder, "--out")
    try:
        with writing(folder), tempfile.TemporaryDirectory(dir=folder, prefix=PARTIAL) as staging:
            collected = Results(folder, Path(staging), inputs)
            yield collected
            collected._commit(command, action, subject)
    finally:
        if is_new and not any(folder.iterdir()):
            folder.rmdir()

"""Converting many files into rows: on all cores, in bounded memory, and never twice."""

import collections
import concurrent.futures
import dataclasses
import json
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import loky
import numpy as np

from von_tf import process
from von_tf.data import rows, store
from von_tf.errors import UserError

# Part of every file's name. Raise it when the same input would be converted differently.
_REVISION = 2
_WAITING_PER_WORKER = 4
_WORKER_BYTES, _WORKER_BYTES_PER_VOXEL = 2**28, 90
# Starting workers takes longer than this many small jobs.
_FEW_JOBS = 3
# TensorFlow spreads each job over the cores; a few at once fill its gaps.
_MOST_THREADS = 4
# The workers fill the cores already.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "IGL_NUM_THREADS": "1"}


class Converted(NamedTuple):
    """Values in [0, 1], what was changed to get them, and how sure any network was of them."""

    values: np.ndarray
    note: str = ""
    confidence: float | None = None


# A packed row, its digest, its note and its confidence; or the cause of a failure.
Result = tuple[bytes, str, str, float | None] | str


@dataclasses.dataclass(frozen=True)
class Job:
    """`convert` must be picklable, and raises `UserError` for a file that it cannot use."""

    name: str
    inputs: tuple[Path, ...]
    convert: Callable[..., Converted]

    def stamp(self) -> str:
        """Changes when an input does."""
        states = [path.stat() for path in self.inputs if path.exists()]
        return store.digest(
            [self.name, [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in states]]
        )


@dataclasses.dataclass(frozen=True)
class Item:
    name: str
    row: int
    digest: str
    note: str = ""
    confidence: float | None = None


def default_workers(sizes: store.Sizes) -> int:
    """One per core, unless together they would take over half the memory."""
    each = _WORKER_BYTES + _WORKER_BYTES_PER_VOXEL * sizes.voxel_size**3
    return max(1, min(process.core_count(), process.memory_bytes() // 2 // each))


class Converter:
    """A row file for one choice of settings, and a journal of the inputs that are in it."""

    def __init__(
        self, folder: Path, kind: str, shape: tuple[int, ...], settings: object, workers: int
    ) -> None:
        stem = f"{kind}-{store.digest([_REVISION, shape, settings])}"
        self.rows = rows.RowFile(folder / f"{stem}.bin", shape)
        self.converted = 0
        self._journal, self._kind, self._workers = folder / f"{stem}.jsonl", kind, workers
        self._done: dict[str, Item] = {}
        lines = self._journal.read_bytes().split(b"\n")[:-1] if self._journal.exists() else []
        valid_bytes = 0
        for line in lines:
            stamp, *item = json.loads(line)
            if not self.rows.holds(Item(*item).row):
                break
            self._done[stamp] = Item(*item)
            valid_bytes += len(line) + 1
        # Drops what a crash left: half a line, or lines whose rows were lost.
        with self._journal.open("ab") as journal:
            journal.truncate(valid_bytes)
        self._row_of = {item.digest: item.row for item in self._done.values()}

    def run(self, jobs: list[Job], in_threads: bool = False) -> tuple[list[Item], dict[str, str]]:
        """The usable items in order, and the cause for each other name. Failures are retried.

        Jobs that share a network are done `in_threads` of this process.
        """
        stamps = {job.name: job.stamp() for job in jobs}
        missing = [job for job in jobs if stamps[job.name] not in self._done]
        problems = {}
        results = _results(missing, self._workers, in_threads)
        for job, result in zip(process.progress(missing, self._kind), results, strict=True):
            if isinstance(result, str):
                problems[job.name] = result
            else:
                self._record(stamps[job.name], job.name, *result)
                self.converted += 1
        return [self._done[stamps[job.name]] for job in jobs if job.name not in problems], problems

    def derive(self, item: Item, change: Callable[[np.ndarray], np.ndarray], note: str) -> Item:
        """The item with its row changed in the way that `note` describes."""
        stamp = store.digest([item.name, item.digest, note])
        if stamp not in self._done:
            row, notes = change(self.rows[item.row]), "; ".join(filter(None, (item.note, note)))
            self._record(stamp, item.name, rows.pack(row), store.digest(row), notes)
        return self._done[stamp]

    def _record(
        self,
        stamp: str,
        name: str,
        packed: bytes,
        digest: str,
        note: str,
        confidence: float | None = None,
    ) -> None:
        if digest not in self._row_of:
            self._row_of[digest] = self.rows.append(packed)
        item = self._done[stamp] = Item(name, self._row_of[digest], digest, note, confidence)
        with self._journal.open("a") as journal:
            print(json.dumps([stamp, *dataclasses.astuple(item)]), file=journal)


def cause_of(error: Exception) -> str:
    """Why a file could not be used. One file's failure, however odd, never stops the others."""
    if isinstance(error, UserError | OSError):
        return str(error)
    return f"an unexpected error, which may be von_tf's own ({type(error).__name__}: {error})"


def _attempt(convert: Callable[[], Converted]) -> Result:
    try:
        values, note, confidence = convert()
        row = rows.to_bytes(values)
    except Exception as error:
        return cause_of(error)
    return rows.pack(row), store.digest(row), note, confidence


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_leave_with, args=[parent], daemon=True).start()


def _leave_with(parent: int) -> None:
    """A pool's workers would wait for ever on a parent that was killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _results(jobs: list[Job], workers: int, in_threads: bool) -> Iterator[Result]:
    if workers == 1 or len(jobs) <= _FEW_JOBS:
        yield from (_attempt(job.convert) for job in jobs)
        return
    if in_threads:
        with concurrent.futures.ThreadPoolExecutor(min(workers, _MOST_THREADS)) as threads:
            converts = (job.convert for job in jobs)
            yield from threads.map(_attempt, converts, buffersize=_MOST_THREADS)
        return
    # Forking is unsafe once TensorFlow has started, and the standard library's other ways run the
    # user's script again in each worker.
    pool = loky.ProcessPoolExecutor(
        workers, initializer=_start_worker, initargs=[os.getpid()], env=_ONE_THREAD
    )
    waiting: collections.deque[tuple[str, concurrent.futures.Future[Result]]] = collections.deque()
    try:
        for number, job in enumerate(jobs, 1):
            waiting.append((job.name, pool.submit(_attempt, job.convert)))
            while len(waiting) > (workers * _WAITING_PER_WORKER if number < len(jobs) else 0):
                yield waiting[0][1].result()
                waiting.popleft()
    except concurrent.futures.BrokenExecutor:
        raise UserError(
            f"a worker died at or just after {waiting[0][0] if waiting else job.name}, perhaps out "
            "of memory: run again with fewer --workers."
        ) from None
    finally:
        pool.shutdown(kill_workers=bool(waiting))

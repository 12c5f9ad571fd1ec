"""Converting many files into rows: on all cores, in bounded memory, and never twice."""

import collections
import concurrent.futures
import dataclasses
import json
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from von_tf.data import store
from von_tf.errors import UserError

# Part of every file's name. Raise it when the same input would be converted differently.
_REVISION = 1
_WAITING_PER_WORKER = 4
_WORKER_BYTES, _WORKER_BYTES_PER_VOXEL = 2**28, 90
# Starting workers takes longer than this many small jobs.
_FEW_JOBS = 3

# A row and its digest, or the cause of a failure.
Result = tuple[np.ndarray, str] | str


@dataclasses.dataclass(frozen=True)
class Job:
    """`convert` gives values in [0, 1] or raises `UserError`; it must be picklable."""

    name: str
    inputs: tuple[Path, ...]
    convert: Callable[[], np.ndarray]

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


def default_workers(sizes: store.Sizes) -> int:
    """One per core, unless together they would take over half the memory."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    each = _WORKER_BYTES + _WORKER_BYTES_PER_VOXEL * sizes.voxel_size**3
    return max(1, min(cores or 1, memory // 2 // each))


class Converter:
    """A row file for one choice of settings, and a journal of the inputs that are in it."""

    def __init__(
        self, folder: Path, kind: str, shape: tuple[int, ...], settings: object, workers: int
    ) -> None:
        stem = f"{kind}-{store.digest([_REVISION, shape, settings])}"
        self.rows = store.RowFile(folder / f"{stem}.bin", shape)
        self.converted = 0
        self._journal, self._kind, self._workers = folder / f"{stem}.jsonl", kind, workers
        self._done: dict[str, Item] = {}
        lines = self._journal.read_bytes().split(b"\n")[:-1] if self._journal.exists() else []
        stored, valid_bytes = len(self.rows), 0
        for line in lines:
            stamp, name, row, digest = json.loads(line)
            if row >= stored:
                break
            self._done[stamp] = Item(name, row, digest)
            valid_bytes += len(line) + 1
        # Drops what a crash left: half a line, or lines whose rows were lost.
        with self._journal.open("ab") as journal:
            journal.truncate(valid_bytes)
        self._row_of = {item.digest: item.row for item in self._done.values()}

    def run(self, jobs: list[Job]) -> tuple[list[Item], dict[str, str]]:
        """The usable items in order, and the cause for each other name. Failures are retried."""
        stamps = {job.name: job.stamp() for job in jobs}
        missing = [job for job in jobs if stamps[job.name] not in self._done]
        problems = {}
        bar = tqdm(total=len(missing), desc=self._kind, disable=None, leave=False)
        with bar, self._journal.open("a", buffering=1) as journal:
            for job, result in zip(missing, _results(missing, self._workers), strict=True):
                bar.update()
                if isinstance(result, str):
                    problems[job.name] = result
                    continue
                values, digest = result
                if digest not in self._row_of:
                    self._row_of[digest] = self.rows.append(values)
                item = self._done[stamps[job.name]] = Item(job.name, self._row_of[digest], digest)
                print(json.dumps([stamps[job.name], *dataclasses.astuple(item)]), file=journal)
                self.converted += 1
        return [self._done[stamps[job.name]] for job in jobs if job.name not in problems], problems


def _attempt(convert: Callable[[], np.ndarray]) -> Result:
    try:
        values = store.to_bytes(convert())
    except (UserError, OSError) as error:
        return str(error)
    return values, store.digest(values)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["IGL_NUM_THREADS"] = "1"
    threading.Thread(target=_leave_with_parent, daemon=True).start()


def _leave_with_parent() -> None:
    """A pool's workers would wait for ever on a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _results(jobs: list[Job], workers: int) -> Iterator[Result]:
    if workers == 1 or len(jobs) <= _FEW_JOBS:
        yield from (_attempt(job.convert) for job in jobs)
        return
    # Read by each worker as it loads NumPy; the workers fill the cores already.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Forking is unsafe once TensorFlow has started its threads.
    context = multiprocessing.get_context("spawn")
    pool = concurrent.futures.ProcessPoolExecutor(workers, context, _start_worker)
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
        pool.shutdown(cancel_futures=True)

"""What the user sees of a run: its progress, TensorBoard, and sample grids."""

import contextlib
import sys
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from von_tf.io.gallery import save_picture
from von_tf.io.run_status import SAMPLES, Progress, write_progress
from von_tf.process import is_watched

_LOG_SECONDS = 5.0
# A log file gets a line now and then; a terminal, a moving bar.
_REDRAW_SECONDS = {True: 0.5, False: 30.0}


class Report:
    def __init__(self, run_dir: Path, total: float, done: float, number: int) -> None:
        self._samples = run_dir / SAMPLES
        self._run_dir, self._stage, self._number = run_dir, "", number
        self._samples.mkdir(exist_ok=True)
        self._writer = tf.summary.create_file_writer(str(run_dir / "tensorboard"))
        self._logged_at = 0.0
        self._bar = tqdm(
            total=total,
            initial=min(done, total),
            miniters=0,
            mininterval=_REDRAW_SECONDS[is_watched()],
            maxinterval=float("inf"),
            smoothing=0,
            bar_format="{desc} {percentage:3.0f}% |{bar}| {elapsed} gone, {remaining} left",
        )
        self._write_progress(training=True)

    def _write_progress(self, training: bool) -> None:
        share = self._bar.n / self._bar.total
        write_progress(self._run_dir, Progress(self._stage, self._number, share, training))

    def step(self, stage: str, number: int, done: float, terms: Mapping[str, float]) -> None:
        self._stage, self._number = stage, number
        self._bar.set_description_str(f"{stage}, step {number}", refresh=False)
        self._bar.update(min(done, self._bar.total) - self._bar.n)
        if time.monotonic() - self._logged_at > _LOG_SECONDS:
            self._logged_at = time.monotonic()
            self._write_progress(training=True)
            with self._writer.as_default(step=number):
                for name, value in terms.items():
                    tf.summary.scalar(f"{stage}/{name}", value)

    def samples(self, stage: str, number: int, picture: np.ndarray) -> None:
        save_picture(self._samples / f"{number:09d}-{stage}.png", picture)
        with self._writer.as_default(step=number):
            tf.summary.image("samples", picture[None])

    def scores(self, number: int, scores: Mapping[str, float]) -> None:
        with self._writer.as_default(step=number):
            for name, value in scores.items():
                tf.summary.scalar(f"metrics/{name}", value)
        listed = ", ".join(f"{name} {value:.3g}" for name, value in scores.items())
        tqdm.write(f"step {number}: {listed}", sys.stderr)

    def warn(self, number: int, symptom: str) -> None:
        tqdm.write(
            f"warning: at step {number}, {symptom}. Look at {self._samples}; if it lasts, "
            "train longer, lower the learning rate or try another --seed.",
            sys.stderr,
        )

    def __enter__(self) -> Report:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is None:  # The last step's own time is counted after it is reported.
            self._bar.update(self._bar.total - self._bar.n)
        self._bar.close()
        self._writer.close()
        with contextlib.suppress(OSError):  # It must not hide the error that ends a run.
            self._write_progress(training=False)

"""Runs a method's stages to the end of a budget, saving as it goes."""

import contextlib
import dataclasses
import math
import signal
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from von_tf.config import Budget, LoopConfig
from von_tf.errors import UserError
from von_tf.training import feed, run_folder, schedule
from von_tf.training.method import Method, Stage
from von_tf.training.report import Report
from von_tf.training.schedule import Clock
from von_tf.training.step import local_replicas, make_step


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM, so that the step in hand can finish and be saved."""
    caught: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield caught
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@dataclasses.dataclass
class Trainer:
    method: Method
    data: Any
    strategy: tf.distribute.Strategy
    loop: LoopConfig
    run_dir: Path
    identity: Mapping[str, Any]
    clocks: dict[str, Clock]

    @property
    def step_number(self) -> int:
        return sum(clock.steps for clock in self.clocks.values())

    def run(self, stages: Sequence[Stage], budget: Budget) -> int:
        """Trains what is left of the budget. Returns the signal that cut it short, or 0."""
        allowed = schedule.allowances(budget, {stage.name: stage.share for stage in stages})
        clocks = [self.clocks.setdefault(stage.name, Clock()) for stage in stages]

        def done() -> float:
            return sum(clock.used(budget) for clock in clocks)

        report = Report(self.run_dir, budget.amount, done())
        with contextlib.closing(report), _deferred_signals() as caught:
            for stage, clock in zip(stages, clocks, strict=True):
                saved_at, saved_step = time.monotonic(), self.step_number
                for terms in self._steps(stage, clock, budget, allowed[stage.name]):
                    report.step(stage.name, self.step_number, done(), terms)
                    if caught or (budget.unit == "steps" and done() >= budget.amount):
                        break
                    if time.monotonic() - saved_at > 60 * self.loop.save_minutes:
                        self._save(stage, report)
                        saved_at, saved_step = time.monotonic(), self.step_number
                if self.step_number > saved_step:
                    self._save(stage, report)
                if caught or (budget.unit == "steps" and done() >= budget.amount):
                    break
        return caught[0] if caught else 0

    def _steps(
        self, stage: Stage, clock: Clock, budget: Budget, allowed: float
    ) -> Iterator[dict[str, float]]:
        """Takes the stage's remaining steps, and yields the losses of each."""
        if clock.used(budget) >= allowed:
            return
        both, judges_only = (
            tf.function(make_step(part, self.loop, self.strategy), autograph=False)
            for part in (stage, dataclasses.replace(stage, generators=()))
        )
        batch_size = self.loop.batch_size * stage.batch_scale
        size = batch_size // self.strategy.num_replicas_in_sync
        rows = [range(place * size, (place + 1) * size) for place in local_replicas(self.strategy)]
        streams = {name: getattr(self.data, name) for name in stage.streams}
        ticked = time.monotonic()
        for batches in feed.batches(streams, self.loop.seed, batch_size, rows, self.step_number):
            step = judges_only if (clock.steps + 1) % stage.generator_period else both
            progress = np.array(clock.used(budget) / allowed, np.float32)
            try:
                losses = step(batches, np.array(self.step_number, np.int64), progress)
                terms = {name: float(value) for name, value in losses.items()}
            except tf.errors.ResourceExhaustedError:
                raise UserError(
                    "out of memory: raise --accumulate, or lower --batch_size."
                ) from None
            self._require_finite([name for name, v in terms.items() if not math.isfinite(v)])
            now = time.monotonic()
            clock.steps, clock.seconds, ticked = clock.steps + 1, clock.seconds + now - ticked, now
            yield terms
            if clock.used(budget) >= allowed:
                return

    def _require_finite(self, broken: Sequence[str]) -> None:
        if broken:
            raise UserError(
                f"{broken[0]} is not finite at step {self.step_number}; what was saved is kept. "
                "Run again with a lower learning rate, or with --precision=float32."
            )

    def _save(self, stage: Stage, report: Report) -> None:
        self.method.settle()
        arrays = {name: variable.numpy() for name, variable in self.method.state().items()}
        self._require_finite([name for name, a in arrays.items() if not np.isfinite(a).all()])
        # The model goes first: a run whose last checkpoint exists is then never left without it.
        self.method.save_model(self.run_dir)
        run_folder.save_checkpoint(self.run_dir, self.identity, self.clocks, arrays)
        report.samples(stage.name, self.step_number, self.method.preview())

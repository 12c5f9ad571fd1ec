"""Runs a method's stages to the end of a budget, saving as it goes."""

import contextlib
import dataclasses
import math
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from von_tf.training.team import Team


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
    """`evaluate`, if given, scores the model at each save, off the clock."""

    method: Method
    data: Any
    team: Team
    loop: LoopConfig
    run_dir: Path
    identity: Mapping[str, Any]
    clocks: dict[str, Clock]
    evaluate: Callable[[], Mapping[str, float]] | None = None

    @property
    def step_number(self) -> int:
        return sum(clock.steps for clock in self.clocks.values())

    def run(self, stages: Sequence[Stage], budget: Budget) -> int:
        """Trains what is left of the budget. Returns the signal that cut it short, or 0."""
        allowed = schedule.allowances(budget, {stage.name: stage.share for stage in stages})
        clocks = [self.clocks.setdefault(stage.name, Clock()) for stage in stages]

        def done() -> float:
            return sum(clock.used(budget) for clock in clocks)

        def finished(stage: Stage) -> bool:
            all_done = budget.unit == "steps" and done() >= budget.amount
            return all_done or self.clocks[stage.name].used(budget) >= allowed[stage.name]

        report = Report(self.run_dir, budget.amount, done()) if self.team.is_chief else None
        with report or contextlib.nullcontext(), _deferred_signals() as caught:
            for stage, clock in zip(stages, clocks, strict=True):
                if finished(stage):
                    continue
                # A signal that came during the last save should not wait for this stage's tracing.
                if stopped_by := int(self.team.exchange(max(caught, default=0)).max()):
                    return stopped_by
                ticked, saved_at = time.monotonic(), clock.seconds
                for terms in self._steps(stage, clock, budget, allowed[stage.name]):
                    if report:
                        report.step(stage.name, self.step_number, done(), terms)
                    # All processes go by the chief's clock, and stop for a signal to any of them.
                    now = time.monotonic()
                    seconds, signals = self.team.exchange(now - ticked, max(caught, default=0)).T
                    clock.seconds, ticked = clock.seconds + float(seconds[0]), now
                    due = clock.seconds - saved_at > 60 * self.loop.save_minutes
                    if due or signals.any() or finished(stage):
                        self._save(stage, report)
                        if signals.any():
                            return int(signals.max())
                        saved_at = clock.seconds
                        ticked += self._review(stage, report)
                    if finished(stage):
                        break
        return 0

    def _steps(
        self, stage: Stage, clock: Clock, budget: Budget, allowed: float
    ) -> Iterator[dict[str, float]]:
        """Takes step after step, and yields the losses of each."""
        strategy = self.team.strategy
        both, discriminators_only = (
            tf.function(make_step(part, self.loop, strategy), autograph=False)
            for part in (stage, dataclasses.replace(stage, generators=()))
        )
        batch_size = self.loop.batch_size * stage.batch_scale
        size = batch_size // strategy.num_replicas_in_sync
        rows = [range(place * size, (place + 1) * size) for place in local_replicas(strategy)]
        streams = {name: getattr(self.data, name) for name in stage.streams}
        for batches in feed.batches(streams, self.loop.seed, batch_size, rows, self.step_number):
            step = discriminators_only if (clock.steps + 1) % stage.generator_period else both
            progress = np.array(clock.used(budget) / allowed, np.float32)
            losses = step(batches, np.array(self.step_number, np.int64), progress)
            terms = {name: float(value) for name, value in losses.items()}
            self._require_finite([name for name, v in terms.items() if not math.isfinite(v)])
            clock.steps += 1
            yield terms

    def _require_finite(self, broken: Sequence[str]) -> None:
        if broken:
            raise UserError(
                f"{broken[0]} is not finite at step {self.step_number}; what was saved is kept. "
                "Run again with a lower learning rate, or with --precision=float32."
            )

    def _save(self, stage: Stage, report: Report | None) -> None:
        self.method.settle()
        if report is None:
            return
        arrays = {name: variable.numpy() for name, variable in self.method.state().items()}
        self._require_finite([name for name, a in arrays.items() if not np.isfinite(a).all()])
        # The model goes first: a run whose last checkpoint exists is then never left without it.
        self.method.save_model(self.run_dir)
        run_folder.save_checkpoint(self.run_dir, self.identity, self.clocks, arrays)
        report.samples(stage.name, self.step_number, self.method.preview())

    def _review(self, stage: Stage, report: Report | None) -> float:
        """Checks the samples, and returns the seconds that this took."""
        started = time.monotonic()
        if report and not stage.preparatory:
            if symptom := self.method.symptom():
                report.warn(self.step_number, symptom)
            if self.evaluate:
                report.scores(self.step_number, self.evaluate())
        return time.monotonic() - started

"""One sitting of a run: from a request to saved checkpoints and a model."""

import contextlib
import dataclasses
import json
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from von_tf import registry
from von_tf.apps.sheets import sample_sheet
from von_tf.data.dataset import open_dataset
from von_tf.errors import UserError
from von_tf.formats import schema
from von_tf.metrics import health
from von_tf.models import store
from von_tf.models.base import Generator
from von_tf.ops.gpus import unseen_gpu
from von_tf.process import notice
from von_tf.runs import folder, origin, plan, stages
from von_tf.runs.report import Report
from von_tf.runs.request import Request
from von_tf.training import hardware
from von_tf.training.loop import Event, Trainer
from von_tf.training.team import Team

_PREVIEW_COUNT = 12
# These change how the work is done, and never what is learned.
_MECHANICS = ("resnet", "save_minutes", "accumulate", "stages")


def train(request: Request) -> Generator:
    """Trains or resumes a run, and returns its model."""
    run_dir, team = request.run.run_dir, Team(request.run.replicas)
    claim = folder.claim(run_dir) if team.is_chief else contextlib.nullcontext()
    try:
        with claim, team.together():
            team.wait_for_all()
            return _Session(request, team).run()
    except tf.errors.ResourceExhaustedError, MemoryError:
        raise UserError(
            "out of memory: lower --batch_size or raise --accumulate; "
            "failing that, lower --shape_width and --image_width."
        ) from None


class _Session:
    def __init__(self, request: Request, team: Team) -> None:
        self._request, self._team, self._run_dir = request, team, request.run.run_dir
        resumed, source = origin.of_run(self._run_dir), request.run.init_from
        start = resumed or (origin.of_source(source) if source else None)
        plan.choose_recipe(request, start)  # Before any data is made.
        if team.is_chief:
            plan.ensure_data(request, start)
        team.wait_for_all()
        self._plan = made = plan.make_plan(request, start, resuming=resumed is not None)
        self._resumed = resumed.checkpoint if resumed else None
        self._settings = self._settings_in_force()
        self._check_agreement(start)

        self._method = method = made.build(team.strategy)
        if start:
            start.restore(method, resuming=resumed is not None)
        chosen = stages.choose(method, made, request, start)
        clocks = self._resumed.clocks if self._resumed else {}
        self._trainer = Trainer(chosen, request.budget, made.data, team, made.loop, clocks)
        self._changes = self._changes_so_far()

    def _settings_in_force(self) -> dict[str, Any]:
        """Those that no model file holds, as JSON."""
        run, losses = self._request.run, self._request.losses
        earlier = self._resumed.header["settings"] if self._resumed else {}
        settings = dataclasses.asdict(self._plan.hyperparameters) | {
            **dataclasses.asdict(self._plan.loop),
            "stages": run.stages,
            "init_from": str(run.init_from) if run.init_from else earlier.get("init_from"),
            "losses": {name: getattr(loss, "__name__", "a loss") for name, loss in losses.items()},
        }
        return json.loads(json.dumps(settings))

    def _check_agreement(self, start: origin.Origin | None) -> None:
        made, team, loop = self._plan, self._team, self._plan.loop
        replicas = team.strategy.num_replicas_in_sync
        if loop.batch_size % (replicas * loop.accumulate):
            raise UserError(
                f"--batch_size={loop.batch_size} must be a multiple of {replicas * loop.accumulate}"
                f": {replicas} replicas times --accumulate={loop.accumulate}."
            )
        identity = {"recipe": made.key, "data": made.data.fingerprint}
        budget, config = map(dataclasses.asdict, (self._request.budget, made.config))
        team.require_same(
            [identity, config, self._settings, budget],
            "the processes differ in their flags or data: give them all the same command.",
        )
        team.require_same(
            start and start.checkpoint and start.checkpoint.path.name,
            "the processes see different checkpoints: put --run_dir on a file system all share.",
        )
        if self._resumed:
            header = self._resumed.header
            before = header["settings"] | {"recipe": header["recipe"], "data": header["data"]}
            now = identity | {name: self._settings[name] for name in ("seed", "init_from")}
            plan.require_same(str(self._run_dir), before, now, "Give a new --run_dir.")

    def _changes_so_far(self) -> list[dict[str, Any]]:
        if not self._resumed:
            return []
        header = self._resumed.header
        before = {k: v for k, v in header["settings"].items() if self._settings.get(k) != v}
        change = {"step": self._trainer.step_number, "before": before}
        return header["changes"] + [change] * bool(before)

    def run(self) -> Generator:
        trainer, average = self._trainer, self._method.average
        evaluation = self._evaluation() if self._team.is_chief else None
        if all(map(trainer.finished, trainer.stages)):
            self._leave_finished()
            return average
        report = None
        if self._team.is_chief:
            print(f"Training on {hardware.describe(self._team.strategy)}.", file=sys.stderr)
            if reason := unseen_gpu():
                notice(reason)
            if self._resumed:
                print(f"Resuming from step {trainer.step_number}.", file=sys.stderr)
            else:
                self._describe()
            total = self._request.budget.amount
            report = Report(self._run_dir, total, trainer.done, trainer.step_number)
        with report or contextlib.nullcontext(), contextlib.closing(trainer.events()) as events:
            for event in events:
                if event.losses is None:
                    event.stage.before_saving(trainer.finished(event.stage))
                    self._method.settle()
                if report and event.losses is None:
                    self._save(event, report, evaluation)
                elif report and event.losses:
                    report.step(event.stage.name, trainer.step_number, trainer.done, event.losses)
        return average

    def _evaluation(self) -> Any:
        if not self._request.evaluation.metrics:
            return None
        from von_tf.metrics.suite import Evaluation  # Most of a second, which few runs need.

        data = self._plan.data
        splits = (
            data,
            open_dataset(
                data.folder, "test", voxel_size=data.voxel_size, image_size=data.image_size
            ),
        )
        evaluation = Evaluation(self._method.average, *splits, self._request.evaluation)
        evaluation.load_extractors()
        return evaluation

    def _leave_finished(self) -> None:
        """Mends the model file, and refuses new settings, which would train nothing."""
        assert self._resumed is not None
        self._gather_training_weights()
        if self._team.is_chief and not folder.model_is_whole(self._run_dir):
            notice(f"{store.MODEL_FILE} was missing or damaged: it is written again.")
            self._save_model()
        before = self._resumed.header["settings"]
        learning = {k: v for k, v in self._settings.items() if k not in _MECHANICS}
        if changes := plan.differences(before, learning):
            raise UserError(
                f"{self._run_dir} is finished, so this would train nothing: {'; '.join(changes)}. "
                "Raise --steps or --minutes to go on with it, or give a new --run_dir."
            )
        notice(f"{self._run_dir} is finished. Raise --steps or --minutes to go on with it.")

    def _gather_training_weights(self) -> None:
        kept = {name: variable.numpy() for name, variable in self._method.kept_variables().items()}
        self._method.average.training_weights.update(kept)

    def _save_model(self) -> None:
        average = self._method.average
        folder.save_model(self._run_dir, store.header_of(average), store.arrays_of(average))

    def _save(self, event: Event, report: Report, evaluation: Any) -> None:
        trainer, average = self._trainer, self._method.average
        arrays = {name: variable.numpy() for name, variable in self._method.state().items()}
        trainer.require_finite([name for name, a in arrays.items() if not np.isfinite(a).all()])
        # The model goes first: a run whose last checkpoint exists is then never left without it.
        self._gather_training_weights()
        self._save_model()
        folder.save_checkpoint(self._run_dir, self._header(), arrays)
        self._describe()
        sheet = sample_sheet(average, average.sample_codes(_PREVIEW_COUNT, seed=0))
        report.samples(event.stage.name, trainer.step_number, sheet)
        if not (event.stopping or event.stage.preparatory):
            with trainer.off_the_clock():
                if symptom := health.symptom(average):
                    report.warn(trainer.step_number, symptom)
                if evaluation:
                    report.scores(trainer.step_number, evaluation.measure_afresh())

    def _header(self) -> schema.CheckpointHeader:
        clocks = self._trainer.clocks.items()
        return schema.CheckpointHeader(
            recipe=self._plan.key,
            model=store.header_of(self._method.average),
            data=self._plan.data.fingerprint,
            settings=self._settings,
            changes=self._changes,
            clocks={name: {"steps": c.steps, "seconds": c.seconds} for name, c in clocks},
        )

    def _describe(self) -> None:
        made, entry = self._plan, registry.RECIPES[self._plan.key]
        description: Mapping[str, Any] = {
            "method": entry.method,
            "recipe": entry.recipe,
            "follows": made.recipe.follows,
            "data": made.data.fingerprint,
            "length": dataclasses.asdict(self._request.budget),
            **dataclasses.asdict(made.config),
            **self._settings,
            "changes": self._changes,
        }
        folder.describe(self._run_dir, description)

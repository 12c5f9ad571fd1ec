"""From a request to a finished run: data, method, earlier state, loop."""

import contextlib
import dataclasses
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from von_tf.config import LoopConfig, ModelConfig, TrainRequest, override
from von_tf.data.builtin import build_builtin
from von_tf.data.dataset import Dataset, open_dataset
from von_tf.errors import UserError
from von_tf.methods import recipes
from von_tf.methods.base import AveragedMethod
from von_tf.networks.layers import precision
from von_tf.networks.weights import assign_all
from von_tf.training import hardware, run_folder
from von_tf.training.loop import Trainer
from von_tf.training.method import Method, Stage
from von_tf.training.run_folder import Checkpoint
from von_tf.training.team import Team


def train(request: TrainRequest) -> int:
    """Trains or resumes a run. Returns the signal that cut it short, or 0."""
    loop, team = override(LoopConfig(), request.settings), Team(request.replicas)
    replicas = team.strategy.num_replicas_in_sync
    if loop.batch_size % (replicas * loop.accumulate):
        raise UserError(
            f"--batch_size={loop.batch_size} must be a multiple of {replicas * loop.accumulate}: "
            f"{replicas} replicas times --accumulate={loop.accumulate}."
        )
    # Mistakes are found before any folder is made, unless the data is yet to be made in it.
    given = open_plan(request) if request.data else None
    claim = run_folder.claim(request.run_dir) if team.is_chief else contextlib.nullcontext()
    with claim, team.together():
        if team.is_chief:
            ensure_data(request)
        team.wait_for_all()
        data, plan = given or open_plan(request)
        try:
            return _run(request, loop, team, data, plan)
        except (tf.errors.ResourceExhaustedError, MemoryError):
            raise UserError(
                "out of memory: lower --batch_size or raise --accumulate; "
                "failing that, lower --shape_width and --image_width."
            ) from None


def _run(
    request: TrainRequest, loop: LoopConfig, team: Team, data: Dataset, plan: recipes.Plan
) -> int:
    architecture = {"method": request.method, **dataclasses.asdict(plan.config)}
    identity = {**architecture, "data": data.fingerprint, "seed": loop.seed}
    described = identity | dataclasses.asdict(plan.weights) | dataclasses.asdict(loop)
    team.require_same(
        [described, request.stages, dataclasses.asdict(request.budget)],
        "the processes differ in their flags or data: give them all the same command.",
    )
    resumed = run_folder.latest_checkpoint(request.run_dir)
    if resumed:
        resumed.require(identity, "Repeat its flags, or give a new --run_dir.")
    start = resumed or _earlier_run(request.init_from, architecture)
    team.require_same(
        start and start.path.name,
        "the processes see different checkpoints: put --run_dir on a file system that all share.",
    )

    method = build(plan, loop, team.strategy)
    if start:
        # The pool of views is the data's, which --init_from may have changed.
        learned = {name: v for name, v in method.state().items() if not name.endswith("/views")}
        assign_all(learned, start.arrays, start.path)
    stages = _chosen_stages(method, request.stages, started=start is not None)

    clocks = resumed.clocks if resumed else {}
    trainer = Trainer(method, data, team, loop, request.run_dir, identity, clocks)
    if team.is_chief:
        run_folder.describe(request.run_dir, described | {"command": sys.argv[1:]})
        if request.evaluation.metrics:
            from von_tf.metrics.suite import Evaluation  # Most of a second, which few runs need.

            held_out = open_dataset(_data_path(request), "test")
            evaluation = Evaluation(method.average, data, held_out, request.evaluation)
            evaluation.load_extractors()
            trainer.evaluate = evaluation.measure_afresh
        if resumed:
            print(f"Resuming from step {trainer.step_number}.", file=sys.stderr)
    return trainer.run(stages, request.budget)


def build(plan: recipes.Plan, loop: LoopConfig, strategy: tf.distribute.Strategy) -> AveragedMethod:
    """The planned method, with seeded weights, in the precision that `loop` asks for."""
    fast = loop.precision == "auto" and hardware.has_fast_bfloat16()
    keras.utils.set_random_seed(loop.seed)
    with (
        precision("mixed_bfloat16" if fast or loop.precision == "bfloat16" else "float32"),
        strategy.scope(),
    ):
        return plan.build()


def _data_path(request: TrainRequest) -> Path:
    return request.data or request.run_dir / "data"


def _data_settings(request: TrainRequest) -> dict[str, Any]:
    return {name: v for name, v in request.settings.items() if name in recipes.DATA_SETTINGS}


def ensure_data(request: TrainRequest) -> None:
    """Without --data, puts the built-in chairs in the run's folder."""
    path = _data_path(request)
    if request.data is None and not path.exists():
        sizes = ModelConfig(**_data_settings(request))
        partial = path.with_name("data.partial")
        build_builtin("chairs", partial, sizes.voxel_size, sizes.image_size, sizes.representation)
        partial.rename(path)


def open_plan(request: TrainRequest) -> tuple[Dataset, recipes.Plan]:
    path, wanted = _data_path(request), _data_settings(request)
    data = open_dataset(path)
    if len(data.volumes) == 0:
        wanted.pop("voxel_size", None)
    for name, value in wanted.items():
        if getattr(data, name) != value:
            raise UserError(
                f"--{name}={value}, but {path} has {getattr(data, name)}: "
                f"pass --{name}={getattr(data, name)}, or prepare the data with --{name}={value}."
            )
    return data, recipes.plan(request, data)


def _earlier_run(run_dir: Path | None, architecture: Mapping[str, Any]) -> Checkpoint | None:
    if run_dir is None:
        return None
    checkpoint = run_folder.latest_checkpoint(run_dir)
    if checkpoint is None:
        raise UserError(f"--init_from={run_dir} has no checkpoint: give an earlier --run_dir.")
    checkpoint.require(architecture, "--init_from needs the same networks.")
    return checkpoint


def _chosen_stages(method: Method, names: tuple[str, ...], started: bool) -> list[Stage]:
    known = [stage.name for stage in method.stages]
    if unknown := set(names) - set(known):
        raise UserError(
            f"--stages has {', '.join(sorted(unknown))}: choose among {','.join(known)}."
        )
    if names and known[0] not in names and not started:
        raise UserError(
            f"--stages={','.join(names)} builds on the {known[0]} stage: "
            "add that stage, or give --init_from=an earlier run."
        )
    return [stage for stage in method.stages if not names or stage.name in names]

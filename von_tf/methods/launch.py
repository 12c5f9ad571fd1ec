"""From a request to a finished run: data, method, earlier state, loop."""

import dataclasses
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from von_tf.config import FAST_LOSSES, LoopConfig, TrainRequest, VonConfig, VonLosses, override
from von_tf.data.builtin import build_builtin
from von_tf.data.dataset import Dataset, open_dataset
from von_tf.errors import UserError
from von_tf.methods.von import VonMethod
from von_tf.networks.weights import assign_all
from von_tf.training import hardware, run_folder
from von_tf.training.loop import Trainer
from von_tf.training.method import Method

_DATA_SETTINGS = ("voxel_size", "image_size", "representation")
# Shapes whose halves overlap by this much, on average, count as a symmetric class.
_SYMMETRIC_IOU = 0.6


def train(request: TrainRequest) -> int:
    """Trains or resumes a run. Returns the signal that cut it short, or 0."""
    loop = override(LoopConfig(), request.settings)
    strategy = hardware.make_strategy(request.replicas)
    if loop.batch_size % (parts := strategy.num_replicas_in_sync * loop.accumulate):
        raise UserError(
            f"--batch_size={loop.batch_size} must be a multiple of {parts}: "
            f"{strategy.num_replicas_in_sync} replicas times --accumulate={loop.accumulate}."
        )
    with run_folder.claim(request.run_dir):
        data = _open_data(request)
        config, weights = _von_settings(request, data)
        architecture = {"method": "von", **dataclasses.asdict(config)}
        identity = {**architecture, "data": data.fingerprint, "seed": loop.seed}
        resumed = run_folder.latest_checkpoint(request.run_dir)
        if resumed:
            resumed.require(identity, "Repeat its flags, or give a new --run_dir.")
        start = resumed or _earlier_run(request.init_from, architecture)

        mixed = request.precision == "bfloat16" or (
            request.precision == "auto" and hardware.has_fast_bfloat16()
        )
        keras.config.set_dtype_policy("mixed_bfloat16" if mixed else "float32")
        keras.utils.set_random_seed(loop.seed)
        with strategy.scope():
            method = VonMethod(config, weights, data.views)
        if start:
            assign_all(method.state(), start.arrays, start.path)
        stages = _chosen_stages(method, request.stages, started=start is not None)

        described = identity | dataclasses.asdict(weights) | dataclasses.asdict(loop)
        run_folder.describe(request.run_dir, described | {"command": sys.argv[1:]})
        clocks = resumed.clocks if resumed else {}
        trainer = Trainer(method, data, strategy, loop, request.run_dir, identity, clocks)
        if resumed:
            print(f"Resuming from step {trainer.step_number}.", file=sys.stderr)
        return trainer.run(stages, request.budget)


def _open_data(request: TrainRequest) -> Dataset:
    wanted = {name: request.settings[name] for name in _DATA_SETTINGS if name in request.settings}
    path = request.data or request.run_dir / "data"
    if request.data is None and not path.exists():
        sizes = VonConfig(**wanted)
        partial = path.with_name("data.partial")
        build_builtin("chairs", partial, sizes.voxel_size, sizes.image_size, sizes.representation)
        partial.rename(path)
    data = open_dataset(path)
    for name, value in wanted.items():
        if getattr(data, name) != value:
            raise UserError(
                f"--{name}={value}, but {path} has {getattr(data, name)}: "
                f"pass --{name}={getattr(data, name)}, or prepare the data with --{name}={value}."
            )
    return data


def _von_settings(request: TrainRequest, data: Dataset) -> tuple[VonConfig, VonLosses]:
    for items, flag in [(data.volumes, "--shapes"), (data.images, "--images")]:
        if len(items) == 0:
            raise UserError(f"VON needs shapes and photos: prepare {request.data} with {flag} too.")
    fast = request.recipe == "fast"
    symmetric = request.symmetry == "on" or (
        request.symmetry == "auto" and fast and _mirror_overlap(data) > _SYMMETRIC_IOU
    )
    sizes = {name: getattr(data, name) for name in _DATA_SETTINGS}
    config = VonConfig(**sizes, symmetric=symmetric, recipe=request.recipe)
    if not fast:
        config = dataclasses.replace(config, shape_code=200)
    weights = FAST_LOSSES if fast else VonLosses()
    return override(config, request.settings), override(weights, request.settings)


def _mirror_overlap(data: Dataset) -> float:
    picks = np.unique(np.linspace(0, len(data.volumes) - 1, 64).astype(int))
    solids = (data.volumes[int(index)] > 0.5 for index in picks)
    return float(np.mean([(s & s[::-1]).sum() / max(1, (s | s[::-1]).sum()) for s in solids]))


def _earlier_run(run_dir: Path | None, architecture: Mapping[str, Any]) -> run_folder.Checkpoint | None:
    if run_dir is None:
        return None
    checkpoint = run_folder.latest_checkpoint(run_dir)
    if checkpoint is None:
        raise UserError(f"--init_from={run_dir} has no checkpoint: give an earlier --run_dir.")
    checkpoint.require(architecture, "--init_from needs the same networks.")
    return checkpoint


def _chosen_stages(method: Method, names: tuple[str, ...], started: bool) -> list:
    known = [stage.name for stage in method.stages]
    if unknown := set(names) - set(known):
        raise UserError(f"--stages has {', '.join(sorted(unknown))}: choose among {','.join(known)}.")
    if names and known[0] not in names and not started:
        raise UserError(
            f"--stages={','.join(names)} builds on the {known[0]} stage: "
            "add that stage, or give --init_from=an earlier run."
        )
    return [stage for stage in method.stages if not names or stage.name in names]

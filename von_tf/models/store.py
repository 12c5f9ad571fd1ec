"""A trained model on disk: one file with its architecture, its settings and its weights."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from von_tf import registry, settings
from von_tf.errors import UserError
from von_tf.formats import schema
from von_tf.io.archive import read_archive, write_archive
from von_tf.io.failures import writing
from von_tf.models.base import Generator
from von_tf.networks.layers import precision
from von_tf.networks.weights import assign_all, named_weights
from von_tf.process import notice

MODEL_FILE = "model.npz"
# The file that marks a folder as a run's, and that a trainer locks.
RUN_MARKER = ".von_tf_run"
SHIPPED = Path(__file__).parents[1] / "shipped"
_CHECKPOINT_NAME = re.compile(r"step-\d{9,}\.npz")

Source = Generator | str | os.PathLike[str]


def header_of(model: Generator) -> schema.ModelHeader:
    return {"architecture": model.architecture, "config": settings.to_stored(model.config)}


def fingerprint(model: Generator) -> str:
    digest = hashlib.sha256(repr(header_of(model)).encode())
    for variable in named_weights(model).values():
        digest.update(variable.numpy().tobytes())
    return digest.hexdigest()[:16]


def arrays_of(model: Generator) -> dict[str, np.ndarray]:
    """What its file holds, by name."""
    arrays = {schema.WEIGHTS + name: v.numpy() for name, v in named_weights(model).items()}
    return arrays | {schema.TRAINING + name: a for name, a in model.training_weights.items()}


def save(model: Generator, path: str | os.PathLike[str]) -> None:
    """Writes the file that `load` reads: at `path`, or as model.npz if that is a folder.

    It replaces an earlier model there, and no other kind of file.
    """
    target = Path(path).expanduser()
    target = target / MODEL_FILE if target.is_dir() else target
    if target.exists():
        try:
            is_model = schema.conforms(read_archive(target)[0], schema.ModelHeader)
        except schema.DamagedError:
            is_model = False
        if not is_model:
            raise UserError(f"{target} exists and is not a model: move it, or give another path.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with writing(target.parent):
        write_archive(target, header_of(model), arrays_of(model))


def checkpoints(run_dir: Path) -> list[Path]:
    """A run's checkpoints, newest first."""
    paths = (run_dir / "checkpoints").glob("*")
    return sorted((path for path in paths if _CHECKPOINT_NAME.fullmatch(path.name)), reverse=True)


def locate(source: str | os.PathLike[str]) -> list[Path]:
    """The files that may hold a source's model, the best first."""
    given = Path(source).expanduser()
    if found := [p for p in (given, given / MODEL_FILE, *checkpoints(given)) if p.is_file()]:
        return found
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.npz"))}
    # A run of the same name that has saved no model yet must not pass for a trained one.
    if os.fspath(source) in shipped and not (given / RUN_MARKER).exists():
        return [shipped[os.fspath(source)]]
    raise UserError(
        f"no model at {source}: give the --run_dir of a training run, a model file, "
        f"or one of {', '.join(shipped)}."
    )


def load(source: str | os.PathLike[str]) -> Generator:
    """The model of a run folder, a model file, a checkpoint or a shipped model's name.

    It runs no code from the file.
    """
    *others, last = locate(source)
    for path in others:
        try:
            return _read(path)
        except schema.DamagedError as error:
            notice(f"{error} Trying a checkpoint.")
    return _read(last)


def as_model(source: Source) -> Generator:
    return load(source) if isinstance(source, str | os.PathLike) else source


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}


def read_config(header: schema.ModelHeader, path: Path) -> tuple[type[Generator], Any]:
    """The class of a stored model, and what its constructor takes."""
    if (key := registry.key_of(header["architecture"])) is None:
        raise UserError(
            f"{path} holds a model of the unknown kind {header['architecture']!r}: upgrade von_tf."
        )
    model_class = registry.model_class(key)
    try:
        return model_class, settings.from_stored(model_class.config_class, header["config"])
    except UserError as error:
        raise schema.DamagedError(f"{path} is damaged: {error}") from None


def _read(path: Path) -> Generator:
    header, arrays = read_archive(path)
    weights, training = under(schema.WEIGHTS, arrays), under(schema.TRAINING, arrays)
    if schema.conforms(header, schema.CheckpointHeader):
        header, weights = header["model"], under(schema.AVERAGE, arrays)
    if not schema.conforms(header, schema.ModelHeader):
        raise UserError(f"{path} is not a model: give the run folder, or its {MODEL_FILE}.")
    model_class, config = read_config(header, path)
    with precision("float32"):
        model = model_class(config)
    assign_all(named_weights(model), weights, path)
    model.training_weights.update(training)
    return model

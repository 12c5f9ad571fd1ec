"""A trained model on disk: RUN/model.npz holds its kind, its settings and its weights."""

import dataclasses
import os
from pathlib import Path

from von_tf.config import RUN_LOCK, ModelConfig, PlatonicConfig, VonConfig
from von_tf.errors import UserError
from von_tf.io.archive import read_archive, write_archive
from von_tf.models.base import Generator
from von_tf.models.baselines import ImageGan, ShapeGan
from von_tf.models.platonic import Platonic
from von_tf.models.von import Von
from von_tf.networks.layers import precision
from von_tf.networks.weights import assign_all, named_weights

MODEL_FILE = "model.npz"
SHIPPED = Path(__file__).parents[1] / "shipped"
_KINDS = {
    Von.kind: (Von, VonConfig),
    Platonic.kind: (Platonic, PlatonicConfig),
    ImageGan.kind: (ImageGan, ModelConfig),
    ShapeGan.kind: (ShapeGan, ModelConfig),
}


def save(model: Generator, run_dir: Path) -> None:
    header = {"kind": model.kind, "config": dataclasses.asdict(model.config)}
    arrays = {name: variable.numpy() for name, variable in named_weights(model).items()}
    write_archive(run_dir / MODEL_FILE, header, arrays)


def _locate(run: str | os.PathLike[str]) -> Path:
    for path in (Path(run), Path(run) / MODEL_FILE):
        if path.is_file():
            return path
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.npz"))}
    # A run of the same name that has saved no model yet must not pass for a trained one.
    if os.fspath(run) in shipped and not (Path(run) / RUN_LOCK).exists():
        return shipped[os.fspath(run)]
    raise UserError(
        f"no model at {run}: give the --run_dir of a training run, or one of {', '.join(shipped)}."
    )


def load(run: str | os.PathLike[str]) -> Generator:
    """The model of a run folder, a model.npz or a shipped model's name. Runs no code from it."""
    path = _locate(run)
    header, arrays = read_archive(path)
    if header.get("kind") not in _KINDS:
        raise UserError(f"{path} is not a model: give the run folder, or its {MODEL_FILE}.")
    model_class, config_class = _KINDS[header["kind"]]
    # JSON has no tuples.
    config = {k: tuple(v) if isinstance(v, list) else v for k, v in header["config"].items()}
    with precision("float32"):
        model = model_class(config_class(**config))
    assign_all(named_weights(model), arrays, path)
    return model

"""For each method: what data it needs, its default settings, and how it is built."""

import dataclasses
from collections.abc import Callable
from typing import Any

from von_tf.config import (
    FastVonLosses,
    LoopConfig,
    ModelConfig,
    PaperVonLosses,
    PlatonicConfig,
    PlatonicLosses,
    Rates,
    TrainRequest,
    VonConfig,
    override,
)
from von_tf.data.dataset import Dataset
from von_tf.errors import UserError
from von_tf.methods import survey
from von_tf.methods.base import AveragedMethod
from von_tf.methods.baselines import ImageGanMethod, ShapeGanMethod
from von_tf.methods.platonic import PlatonicMethod
from von_tf.methods.von_fast import FastVonMethod
from von_tf.methods.von_paper import PaperVonMethod

DATA_SETTINGS = ("voxel_size", "image_size", "representation")

FAST_VON = FastVonLosses(shape_rate=2e-3, image_rate=1e-3, kl=0.01, joint_shape=1.0)
FAST_PLATONIC = PlatonicLosses(
    shape_rate=1e-3, image_rate=2e-4, adversarial_2d=0.1, adversarial_3d=0.02
)


@dataclasses.dataclass(frozen=True)
class Plan:
    config: ModelConfig
    weights: Rates
    build: Callable[[], AveragedMethod]


def plan(request: TrainRequest, data: Dataset) -> Plan:
    """Refuses a method that does not fit the data, and a setting that does not fit the method."""
    settings = {name: getattr(data, name) for name in DATA_SETTINGS} | dict(request.settings)
    planner = {"von": _von, "platonic": _platonic}.get(request.method, _baseline)
    made = planner(request, data, settings)
    groups = (made.config, made.weights, LoopConfig)
    known = {field.name for group in groups for field in dataclasses.fields(group)}
    if foreign := sorted(set(settings) - known):
        raise UserError(
            f"--{foreign[0]} does nothing with --method={request.method} "
            f"--recipe={made.config.recipe}: leave it out."
        )
    return made


def _require(request: TrainRequest, items: Any, flag: str, needed_by: str) -> None:
    if len(items) == 0:
        raise UserError(
            f"{needed_by} needs {flag}, and {request.data} has none: prepare it with --{flag}."
        )


def _von(request: TrainRequest, data: Dataset, settings: dict[str, Any]) -> Plan:
    _require(request, data.volumes, "shapes", "VON (unlike --method=platonic)")
    _require(request, data.images, "images", "VON")
    if settings.get("recipe") == "paper":
        config = override(VonConfig(shape_code=200), settings)
        paper = override(PaperVonLosses(), settings)
        return Plan(config, paper, lambda: PaperVonMethod(config, paper, data.views))
    sample = survey.solids(data)
    config = override(VonConfig(shape_code=16, symmetric=survey.is_symmetric(sample)), settings)
    fast = override(FAST_VON, {"variety": survey.variety(sample)} | settings)
    return Plan(config, fast, lambda: FastVonMethod(config, fast, data.views))


def _platonic(request: TrainRequest, data: Dataset, settings: dict[str, Any]) -> Plan:
    _require(request, data.images, "images", "PlatonicGAN")
    if settings.get("recipe") == "paper":
        config = PlatonicConfig(shape_code=200, projection="orthographic", views="sphere")
        weights = PlatonicLosses()
    else:
        config, weights = PlatonicConfig(symmetric=True), FAST_PLATONIC
    if data.xray:
        config = dataclasses.replace(config, xray=True, layer="absorption")
    config, weights = override(config, settings), override(weights, settings)
    if weights.supervision != "2d":
        _require(request, data.volumes, "shapes", f"--supervision={weights.supervision}")
    masks = data.images[survey.evenly(len(data.images), 512)][..., 3:]
    return Plan(config, weights, lambda: PlatonicMethod(config, weights, masks))


def _baseline(request: TrainRequest, data: Dataset, settings: dict[str, Any]) -> Plan:
    name = request.method
    if settings.get("accumulate", 1) > 1:
        raise UserError(f"--method={name} normalises over the whole batch: leave out --accumulate.")
    if name == "gan3d":
        _require(request, data.volumes, "shapes", "3D-GAN")
        config = override(ModelConfig(shape_code=200, recipe="paper"), settings)
        rates = override(Rates(), settings)
        return Plan(config, rates, lambda: ShapeGanMethod(config, rates))
    _require(request, data.images, "images", f"--method={name}")
    config = override(ModelConfig(shape_code=100, recipe="paper"), settings)
    rates = override(Rates(image_rate=1e-4 if name == "wgan_gp" else 2e-4), settings)
    return Plan(config, rates, lambda: ImageGanMethod(name, config, rates))

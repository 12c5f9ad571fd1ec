"""Settings, as small frozen dataclasses. The `train` command makes a flag of each `setting`."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

from von_tf.errors import UserError
from von_tf.geometry.camera import Projection
from von_tf.geometry.representation import Representation
from von_tf.geometry.view_range import NAMED_RANGES, ViewRange

Recipe = Literal["fast", "paper"]
MethodName = Literal["von", "platonic", "dcgan", "lsgan", "wgan_gp", "gan3d"]
Settings = TypeVar("Settings", bound=Any)
VOXEL_SIZES = (16, 32, 64, 128, 256)
IMAGE_SIZES = (32, 64, 128, 256)
PICTURE_METRICS = ("fid", "kid", "precision_recall")
METRICS = (
    *PICTURE_METRICS, "shapes", "shape_fid", "consistency", "disentanglement", "reconstruction",
)  # fmt: skip
# The file that marks a folder as a run's, and that a trainer locks.
RUN_LOCK = ".von_tf_run"


def setting(default: Any, meaning: str, least: float = 0) -> Any:
    return dataclasses.field(default=default, metadata={"help": meaning, "least": least})


def override(defaults: Settings, settings: Mapping[str, Any]) -> Settings:
    """The dataclass `defaults`, with those of the `settings` that are its fields."""
    names = {field.name for field in dataclasses.fields(defaults)}
    return dataclasses.replace(defaults, **{name: settings[name] for name in names & set(settings)})


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    """All that fixes a model's weights. It is stored with them."""

    voxel_size: int = setting(32, "Of the built-in data. With --data, it must match.")
    image_size: int = setting(64, "Of the built-in data. With --data, it must match.")
    representation: Representation = setting("voxels", "Likewise.")
    recipe: Recipe = setting("fast", "Our networks and losses, or the paper's.")
    symmetric: bool = setting(False, "Make shapes mirror-symmetric in X.")
    shape_code: int = setting(32, "Length of z_shape.", least=1)
    shape_width: int = setting(16, "Channels in the narrowest layer of the 3D networks.", least=2)
    image_width: int = setting(32, "Channels in the narrowest layer of the 2D networks.", least=4)
    num_samples: int = setting(64, "Samples along each ray.", least=2)

    def __post_init__(self) -> None:
        for flag, allowed in [("voxel_size", VOXEL_SIZES), ("image_size", IMAGE_SIZES)]:
            if getattr(self, flag) not in allowed:
                raise UserError(
                    f"the networks need a --{flag} among {allowed}, not {getattr(self, flag)}."
                )


@dataclasses.dataclass(frozen=True)
class VonConfig(ModelConfig):
    texture_code: int = setting(8, "VON: length of z_texture.", least=1)

    @property
    def voxel_pixels(self) -> float:
        """About how many pixels wide a voxel is in a framed picture, and at least one."""
        return max(1.0, self.image_size / self.voxel_size)


@dataclasses.dataclass(frozen=True)
class PlatonicConfig(ModelConfig):
    layer: Literal["visual_hull", "absorption", "emission_absorption"] = setting(
        "emission_absorption", "PlatonicGAN: learn from masks, from x-rays, or from colour."
    )
    task: Literal["reconstruction", "generation"] = setting(
        "reconstruction", "PlatonicGAN: what to learn. The fast recipe always learns both."
    )
    projection: Projection = setting("perspective", "PlatonicGAN: the camera.")
    views: Literal["front", "ring", "sphere"] = setting(
        "front", "PlatonicGAN: from where the photos were taken."
    )
    azimuths: tuple[float, ...] = setting((), "PlatonicGAN: LOW,HIGH in place of those of --views.")
    elevations: tuple[float, ...] = setting((), "PlatonicGAN: likewise.")
    xray: bool = False

    @property
    def view_range(self) -> ViewRange:
        given = {name: getattr(self, name) for name in ("azimuths", "elevations")}
        return override(NAMED_RANGES[self.views], {k: v for k, v in given.items() if v})

    @property
    def reconstructs(self) -> bool:
        return self.task == "reconstruction" or self.recipe == "fast"


@dataclasses.dataclass(frozen=True)
class Rates:
    shape_rate: float = setting(2e-4, "Learning rate of the 3D networks.")
    image_rate: float = setting(1e-4, "Learning rate of the 2D networks.")
    gradient_penalty: float = setting(10.0, "Weight of a critic's gradient penalty.")


@dataclasses.dataclass(frozen=True)
class VonLosses(Rates):
    """The defaults are the paper's."""

    image_cycle: float = setting(10.0, "VON: weight of photo -> sketch -> photo.")
    kl: float = setting(0.05, "VON: weight that keeps texture codes Gaussian.")
    joint_shape: float = setting(0.05, "VON: weight of the shape loss in the joint stage.")


@dataclasses.dataclass(frozen=True)
class FastVonLosses(VonLosses):
    variety: float = setting(
        1.0, "VON's fast recipe: how far to vary shapes and outlines, from 0 to 1."
    )

    def __post_init__(self) -> None:
        if self.variety > 1:
            raise UserError(f"--variety must be from 0 to 1, not {self.variety}.")


@dataclasses.dataclass(frozen=True)
class PaperVonLosses(VonLosses):
    sketch_cycle: float = setting(25.0, "VON's paper recipe: weight of sketch -> image -> sketch.")
    code_cycle: float = setting(1.0, "VON's paper recipe: weight of code -> image -> code.")
    mask: float = setting(2.5, "VON's paper recipe: weight that ties depth to the photo's mask.")


@dataclasses.dataclass(frozen=True)
class PlatonicLosses(Rates):
    """The defaults are the paper's."""

    supervision: Literal["2d", "3d", "mixed"] = setting(
        "2d", "PlatonicGAN: score its volumes by photos, by real shapes, or by both."
    )
    reconstruction: float = setting(100.0, "PlatonicGAN: weight of the front view's error.")
    adversarial_2d: float = setting(1.0, "PlatonicGAN: weight of the random view's realism.")
    adversarial_3d: float = setting(1.0, "PlatonicGAN: weight of the volume's realism.")


@dataclasses.dataclass(frozen=True)
class LoopConfig:
    seed: int = setting(0, "Seed of the weights, the noise and the data order.")
    batch_size: int = setting(8, "Samples in a step, over all replicas.", least=1)
    accumulate: int = setting(1, "Parts to work through a batch in, to save memory.", least=1)
    save_minutes: float = setting(2.0, "Time between checkpoints and sample grids.")
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "Of the convolutions. auto: bfloat16 where the hardware has it."
    )

    def __post_init__(self) -> None:
        if self.seed >= 2**32:
            raise UserError(f"--seed must be below {2**32}.")


SETTING_GROUPS = (
    LoopConfig, VonConfig, FastVonLosses, PaperVonLosses, PlatonicConfig, PlatonicLosses,
)  # fmt: skip


@dataclasses.dataclass(frozen=True)
class Budget:
    """The length of a whole run, over all its stages and restarts."""

    amount: float
    unit: Literal["steps", "seconds"]


@dataclasses.dataclass(frozen=True)
class EvaluationRequest:
    """Which metrics to take, on how many samples, and where their networks come from."""

    metrics: tuple[str, ...] = ()
    count: int = 1000
    seed: int = 0
    inception: Path | None = None
    classes: Path | None = None


@dataclasses.dataclass(frozen=True)
class TrainRequest:
    """The `train` command line. `settings` holds only what the user set, by field name."""

    run_dir: Path
    budget: Budget
    method: MethodName = "von"
    data: Path | None = None
    stages: tuple[str, ...] = ()
    init_from: Path | None = None
    replicas: int | None = None
    evaluation: EvaluationRequest = dataclasses.field(default_factory=EvaluationRequest)
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)

"""Settings, as small frozen dataclasses. The `train` command makes a flag of each `setting`."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

from von_tf.errors import UserError
from von_tf.geometry.representation import Representation

Recipe = Literal["fast", "paper"]
Settings = TypeVar("Settings", bound=Any)
VOXEL_SIZES = (16, 32, 64, 128, 256)
IMAGE_SIZES = (32, 64, 128, 256)


def setting(default: Any, meaning: str, least: float | None = None) -> Any:
    return dataclasses.field(default=default, metadata={"help": meaning, "least": least})


def _check_sizes(voxel_size: int, image_size: int) -> None:
    for flag, size, allowed in [
        ("voxel_size", voxel_size, VOXEL_SIZES),
        ("image_size", image_size, IMAGE_SIZES),
    ]:
        if size not in allowed:
            raise UserError(f"the networks need a --{flag} among {allowed}, not {size}.")


@dataclasses.dataclass(frozen=True)
class VonConfig:
    """All that fixes a VON's weights. It is stored with them."""

    voxel_size: int = 32
    image_size: int = 64
    representation: Representation = "voxels"
    symmetric: bool = False
    recipe: Recipe = "fast"
    shape_code: int = setting(32, "Length of z_shape.", least=1)
    texture_code: int = setting(8, "Length of z_texture.", least=1)
    shape_width: int = setting(16, "Channels in the narrowest layer of the 3D networks.", least=2)
    texture_width: int = setting(32, "Channels in the narrowest layer of the 2D networks.", least=4)
    num_samples: int = setting(64, "Samples along each ray.", least=2)

    def __post_init__(self) -> None:
        _check_sizes(self.voxel_size, self.image_size)


@dataclasses.dataclass(frozen=True)
class VonLosses:
    """Loss weights and learning rates. The defaults are the paper's; FAST_LOSSES has ours."""

    shape_rate: float = setting(2e-4, "Learning rate of the 3D networks.", least=0)
    texture_rate: float = setting(1e-4, "Learning rate of the 2D networks.", least=0)
    gradient_penalty: float = setting(10.0, "Weight of the critic's gradient penalty.", least=0)
    image_cycle: float = setting(10.0, "Weight of photo -> sketch -> photo.", least=0)
    sketch_cycle: float = setting(25.0, "Weight of sketch -> image -> sketch.", least=0)
    code_cycle: float = setting(1.0, "Weight of z_texture -> image -> z_texture.", least=0)
    kl: float = setting(0.05, "Weight that keeps texture codes Gaussian.", least=0)
    mask: float = setting(2.5, "Weight that ties estimated depth to the photo's mask.", least=0)
    joint_shape: float = setting(0.05, "Weight of the shape loss in the joint stage.", least=0)


FAST_LOSSES = VonLosses(
    shape_rate=1e-3, texture_rate=5e-4, sketch_cycle=5.0, kl=0.02, mask=0.1, joint_shape=1.0
)


@dataclasses.dataclass(frozen=True)
class Budget:
    """The length of a whole run, over all its stages and restarts."""

    amount: float
    unit: Literal["steps", "seconds"]


@dataclasses.dataclass(frozen=True)
class LoopConfig:
    seed: int = setting(0, "Seed of the weights, the noise and the data order.", least=0)
    batch_size: int = setting(8, "Samples in a step, over all replicas.", least=1)
    accumulate: int = setting(1, "Parts to work through a batch in, to save memory.", least=1)
    save_minutes: float = setting(2.0, "Time between checkpoints and sample grids.", least=0)


@dataclasses.dataclass(frozen=True)
class TrainRequest:
    """The `train` command line. `settings` holds only what the user set, by field name."""

    run_dir: Path
    budget: Budget
    data: Path | None = None
    recipe: Recipe = "fast"
    stages: tuple[str, ...] = ()
    init_from: Path | None = None
    replicas: int | None = None
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    symmetry: Literal["auto", "on", "off"] = "auto"
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)


def override(defaults: Settings, settings: Mapping[str, Any]) -> Settings:
    """The dataclass `defaults`, with those of the `settings` that are its fields."""
    names = {field.name for field in dataclasses.fields(defaults)}
    return dataclasses.replace(defaults, **{name: settings[name] for name in names & set(settings)})

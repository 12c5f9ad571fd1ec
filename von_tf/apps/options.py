"""The settings of `generate`, and which action takes which. Nothing here imports TensorFlow."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from von_tf.config import MAX_SEED, Axis
from von_tf.errors import UserError
from von_tf.settings import check_all, fields_of, setting

_MESH_FORMATS = ("glb", "obj", "ply", "stl")
_NAMED_VIEWS = {
    "front": (0, 10), "three_quarter": (35, 20), "right": (90, 10), "left": (-90, 10),
    "back": (180, 10), "top": (0, 90),
}  # fmt: skip
MOST_FRAMES = 720
TRIANGLES, TEXTURE_SIZE = 10_000, 1024

_PHOTO, _CHOOSING = {"image", "mask"}, {"count", "seed", "codes"}
_OWN_SHAPE = {"shape", "shape_up", "shape_front"}
_ASSET = {"format", "triangles", "texture_size", "height"}
ACTIONS = {
    "samples": _CHOOSING | _PHOTO | {"view", "size"},
    "turntable": _CHOOSING | _PHOTO | _OWN_SHAPE | {"view", "size", "frames", "format"},
    "edit": _CHOOSING | {"view", "size"},
    "interpolate": _CHOOSING | {"view", "size", "frames"},
    "transfer": _CHOOSING | _PHOTO | {"view", "size"},
    "mesh": _CHOOSING | _PHOTO | _OWN_SHAPE | _ASSET,
    "reconstruct": _PHOTO | _ASSET | {"size", "frames"},
    "invert": _PHOTO | _ASSET | {"size", "frames", "seed"},
}
_NEEDS = {"mask": "image", "shape_up": "shape", "shape_front": "shape"}
# Of the actions that keep all their pictures in memory, to lay them out together.
MOST_IN_A_GRID = 48


@dataclasses.dataclass(frozen=True)
class Options:
    count: int | None = setting(None, "How many objects.", 1, 1_000_000)
    seed: int = setting(0, "Names the objects: the same whatever --count.", most=MAX_SEED)
    codes: Path | None = setting(None, "A codes.npz written earlier, in place of --seed.")
    image: Path | None = setting(None, "A photo. invert and reconstruct also take a folder.")
    mask: Path | None = setting(None, "The mask of --image, in place of the one that is found.")
    shape: Path | None = setting(None, "A mesh or volume of your own, to texture.")
    shape_up: Axis | None = setting(None, "The up axis of --shape; +y unless stated.")
    shape_front: Axis | None = setting(None, "The axis that --shape faces; +z unless stated.")
    view: str | None = setting(None, f"AZIMUTH,ELEVATION in degrees, or {', '.join(_NAMED_VIEWS)}.")
    frames: int | None = setting(None, "In a turntable (36) or a blend (8).", 2, MOST_FRAMES)
    size: int | None = setting(None, "Pixels along each side of a picture.", 16, 2048)
    triangles: int | None = setting(None, "The most in a mesh. Default: 10,000.", 100, 1_000_000)
    texture_size: int | None = setting(None, "Texels along each side. Default: 1024.", 64, 4096)
    height: float | None = setting(None, "Of a mesh, in metres. Default: at most 1.", 1e-6, 1e6)
    format: Literal["glb", "obj", "ply", "stl", "gif", "mp4"] | None = setting(
        None, "Of meshes or turntables."
    )

    @property
    def inputs(self) -> list[Path]:
        return [path for path in (self.codes, self.image, self.mask, self.shape) if path]

    @property
    def angles(self) -> tuple[float, float] | None:
        """Those of `view`."""
        if not self.view:
            return None
        try:
            azimuth, elevation = _NAMED_VIEWS.get(self.view) or map(float, self.view.split(","))
            if abs(azimuth) <= 1e6 and abs(elevation) <= 90:
                return azimuth, elevation
        except ValueError:
            pass
        raise UserError(
            "--view takes an azimuth and an elevation from -90 to 90, such as 30,20; "
            f"or one of {', '.join(_NAMED_VIEWS)}."
        )


def read_options(action: str, given: Mapping[str, Any]) -> Options:
    """Refuses any setting that would do nothing."""
    given = {k: v for k, v in check_all(fields_of(Options), given).items() if v != ""}
    for name in given:
        if name not in ACTIONS[action]:
            raise UserError(f"--{name} does nothing for {action}: leave it out.")
        if name in _NEEDS and _NEEDS[name] not in given:
            raise UserError(f"--{name} does nothing without --{_NEEDS[name]}.")
    if {"seed", "codes"} <= given.keys():
        raise UserError("--seed does nothing with --codes: give one of them.")
    if action == "interpolate" and {"count", "frames"} <= given.keys():
        raise UserError("--count does nothing beside --frames: a blend always has two ends.")
    options = Options(**given)
    if options.format and (options.format in _MESH_FORMATS) == (action == "turntable"):
        raise UserError(f"{action} cannot write --format={options.format}: see --help.")
    if options.texture_size and options.format in ("ply", "stl"):
        raise UserError(f"--texture_size does nothing with --format={options.format}.")
    if action in ("turntable", "edit") and (options.count or 0) > MOST_IN_A_GRID:
        raise UserError(f"{action} takes a --count of at most {MOST_IN_A_GRID}.")
    _ = options.angles
    return options

"""All that describes one object of the studio's, as the query of an address gives it."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from von_tf import settings
from von_tf.apps.options import Options
from von_tf.config import MAX_SEED, Axis
from von_tf.errors import UserError
from von_tf.settings import setting

_MOST_STEPS = 200
_CODE = re.compile(r"(\d{1,19}|(?:photo|mesh)-[0-9a-f]{16})((?:_\d{1,19}x[01](?:\.\d{1,6})?)*)")


class Code(NamedTuple):
    """A seed or an upload, and `steps` from it: each goes some share of the way toward a seed.

    >>> Code.parse("12_5x0.3")
    Code(origin='12', steps=((5, 0.3),))
    """

    origin: str
    steps: tuple[tuple[int, float], ...]

    @classmethod
    def parse(cls, text: str) -> Code:
        if match := _CODE.fullmatch(text.strip()):
            pairs = (step.split("x") for step in match[2].split("_")[1:])
            steps = tuple((int(seed), float(share)) for seed, share in pairs if float(share))
            seeds = [seed for seed, _ in steps] + [int(match[1]) if match[1].isdigit() else 0]
            if len(steps) > _MOST_STEPS:
                raise UserError(f"a seed takes at most {_MOST_STEPS} blends: start from a new one.")
            if max(seeds) <= MAX_SEED and all(share <= 1 for _, share in steps):
                return cls(match[1], steps)
        raise UserError(f"{text[:40]!r} is not a seed: type a whole number, such as 12.")

    @property
    def is_photo(self) -> bool:
        return self.origin.startswith("photo-")

    @property
    def is_mesh(self) -> bool:
        return self.origin.startswith("mesh-")


@dataclasses.dataclass(frozen=True)
class Design:
    shape: str = setting("0", "A `Code`.")
    texture: str = setting("0", "A `Code`.")
    up: Axis = setting("+y", "Of an uploaded mesh.")
    front: Axis = setting("+z", "Of an uploaded mesh.")

    def __post_init__(self) -> None:
        if self.up[-1] == self.front[-1]:
            raise UserError("a mesh's up and front lie on one axis: change one of them.")


@dataclasses.dataclass(frozen=True)
class Look:
    azimuth: float = setting(35.0, "In degrees.", -360, 360)
    elevation: float = setting(15.0, "In degrees.", -90, 90)
    show: Literal["picture", "shape", "depth"] = setting("picture", "What is drawn.")
    size: int | None = setting(None, "In pixels, if the model draws at any size.", 16, 1024)


@dataclasses.dataclass(frozen=True)
class Budget:
    """Its limits are those of `generate mesh`."""

    triangles: int | None = None
    texture_size: int | None = None
    height: float | None = None


def read[Group](group: type[Group], query: Mapping[str, str]) -> Group:
    """The group's part of a query, checked as flags are."""
    fields = settings.fields_of(group, Options)
    names = {field.name for field in dataclasses.fields(group)}  # type: ignore[arg-type]
    try:
        return group(**settings.check_all(fields, {k: query[k] for k in names if query.get(k)}))
    except UserError as error:
        raise UserError(str(error).removeprefix("--")) from None

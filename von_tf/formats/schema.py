"""The headers of stored things in the current format version.

Any change to a key here, to a setting's `stored` key or to the name of a weight makes a new
version, with a step in `migrations`.
"""

import typing
from typing import Any, Literal, TypedDict

from von_tf.errors import UserError

VERSION = 2
DATA_SET = "von_tf data set"
# Prefixes of a checkpoint's arrays. A model file has WEIGHTS and, for fine-tuning, TRAINING.
WEIGHTS, AVERAGE, TRAINING = "weights/", "average/", "training/"


class RowsEntry(TypedDict):
    """A file of uint8 arrays. A raw row is named by its number, a zlib row by its offset."""

    name: str
    encoding: Literal["raw", "zlib"]


class SplitEntry(TypedDict):
    """The rows of each file that belong to one split, and what is known about them."""

    shapes: list[int]
    shape_names: list[str]
    images: list[int]
    image_names: list[str]
    views: list[list[float]]
    pictured: list[int]
    windows: list[list[float]]


class StatedView(TypedDict):
    """A view that the user gave, the photo's name and content, and the file that gave it."""

    name: str
    digest: str
    view: list[float]
    source: str


class Manifest(TypedDict):
    """dataset.json. `options` are the flags of prepare that a later prepare keeps."""

    origin: str
    voxel_size: int
    image_size: int
    representation: Literal["voxels", "df"]
    xray: bool
    fingerprint: str
    files: dict[str, RowsEntry]
    splits: dict[str, SplitEntry]
    options: dict[str, Any]
    stated_views: list[StatedView]


class ModelHeader(TypedDict):
    """`architecture` names the networks, and `config` holds their settings by stored key."""

    architecture: str
    config: dict[str, Any]


class ClockEntry(TypedDict):
    steps: int
    seconds: float


class CheckpointHeader(TypedDict):
    """`recipe` is a key of the registry, and `data` the data set's fingerprint.

    `settings` are those in force, by flag. Each of the `changes` has the step from which some of
    them took other values, and the values that they had before.
    """

    recipe: str
    model: ModelHeader
    data: str
    settings: dict[str, Any]
    changes: list[dict[str, Any]]
    clocks: dict[str, ClockEntry]


def conforms(value: Any, schema: Any) -> bool:
    """Whether parsed JSON has the keys and types of one of the schemas above."""
    origin, arguments = typing.get_origin(schema), typing.get_args(schema)
    if typing.is_typeddict(schema):
        keys = typing.get_type_hints(schema)
        return isinstance(value, dict) and all(
            key in value and conforms(value[key], kind) for key, kind in keys.items()
        )
    if origin is Literal:
        return value in arguments
    if origin in (list, dict):
        items = value.values() if isinstance(value, dict) else value
        return isinstance(value, origin) and all(conforms(item, arguments[-1]) for item in items)
    return schema is Any or isinstance(value, int | float if schema is float else schema)


class DamagedError(UserError):
    """A stored thing is cut short, corrupted, or not von_tf's."""

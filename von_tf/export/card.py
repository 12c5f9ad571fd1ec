"""The model card: what a client must know to use an export."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path

import von_tf
from von_tf.apps.objects import trained_range
from von_tf.export.check import Arrays, Example
from von_tf.export.signatures import PNG_OUTPUT
from von_tf.geometry.framing import FRAME_SCALE
from von_tf.models.base import Ability, Generator

CARD_FILE = "model_card.json"
FORMAT_VERSION = 1

_FAULTS = (
    "A sample with NaN, or with a value far outside its range, gives NaN in every output and an "
    "empty PNG file. The other samples of its batch are unaffected."
)
_MEANINGS = {
    "z_shape": "Standard normal numbers.",
    "z_texture": "Standard normal numbers, or the result of encode_texture.",
    "seed": "From 0 to 2^63 - 1. Names the object of von_tf's model.sample_codes(1, seed).",
    "view": "Azimuth and elevation in degrees. (0, 0) faces the front; azimuth 90 is from +X.",
    "volume": "[X, Y, Z, C] over the cube from -0.5 to 0.5, with +Y up and the front at +Z. "
    "From 0 to 1: occupancy (surface at 0.5) or density, after RGB if there are 4 channels.",
    "image": "RGB on white, from 0 to 1, row 0 at the top. A fourth channel is the mask. "
    f"As an input: a square around the object, {FRAME_SCALE} times its longer side.",
    "silhouette": "Opacity, from 0 to 1.",
    "alpha": "The share of each pixel that the image covers: the silhouette, or a little less.",
    "depth": "Distance along the optical axis times the silhouette. The origin is 2 away.",
    "window": "Centre x, centre y (down) and half side of the picture. The camera's is (0, 0, 1).",
    PNG_OUTPUT: "The image as an 8-bit RGB PNG file.",
}


def write_card(
    path: Path, model: Generator, examples: Mapping[str, Example], difference: float
) -> None:
    used = {name for each in examples.values() for name in each.inputs | each.outputs}
    azimuths, elevations = trained_range(model).T.astype(float).round(1).tolist()
    views = {"azimuths": azimuths, "elevations": elevations}
    card = {
        "format_version": FORMAT_VERSION,
        "von_tf_version": von_tf.__version__,
        "kind": model.kind,
        "signatures": {
            name: {"inputs": _layout(each.inputs), "outputs": _layout(each.outputs)}
            for name, each in examples.items()
        },
        "conventions": {name: meaning for name, meaning in _MEANINGS.items() if name in used},
        "faults": _FAULTS,
        "trained_views": views if model.can(Ability.VIEWS) else None,
        "largest_difference_from_model": difference,
        "config": dataclasses.asdict(model.config),
    }
    path.write_text(json.dumps(card, indent=2) + "\n")


def _layout(batches: Arrays) -> dict[str, str]:
    """Such as {"view": "float32[batch, 2]"}."""
    return {
        name: f"{'bytes' if batch.dtype == object else batch.dtype}"
        f"[{', '.join(map(str, ['batch', *batch.shape[1:]]))}]"
        for name, batch in batches.items()
    }

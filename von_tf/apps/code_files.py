"""Reading the codes.npz of an earlier result."""

from pathlib import Path

import numpy as np

from von_tf.apps.objects import Arrays, is_recovered, shots_of
from von_tf.errors import UserError
from von_tf.io.archive import read_arrays
from von_tf.models import inputs
from von_tf.models.base import Generator


def read_codes(path: Path, model: Generator) -> Arrays:
    """The model's own codes and, of objects that were recovered from photos, the rest."""
    try:
        stored = read_arrays(path)
        shapes = {name: model.sample_shapes[name] for name in (*model.code_names, "view")}
        if is_recovered(stored):
            shapes["volume"] = model.sample_shapes.get("volume", ())
        if has_photos := is_recovered(stored) and "photos" in stored:
            _, count, side, _, _ = stored["photos"].shape
            shapes |= {"cameras": (count, 7), "photos": (count, side, side, 4)}
            shapes |= {"photo_opacity": ()} if "photo_opacity" in stored else {}
        codes = {name: inputs.as_batch(name, stored[name], shapes[name]) for name in shapes}
        inputs.require_one_size(codes)
        found = {name: rows.numpy() for name, rows in codes.items()}
        if has_photos:
            found["photos"] = found["photos"].clip(0, 255).astype(np.uint8)
            for pair in zip(found["photos"], found["cameras"], strict=True):
                shots_of(*pair)
    except (KeyError, ValueError, UserError) as error:
        raise UserError(f"{path} is not a codes.npz of this model's: {error}") from None
    if not len(found["view"]):
        raise UserError(f"{path} holds no codes.")
    return found


def with_company(codes: Arrays, model: Generator, count: int) -> Arrays:
    """A lone recovered object, and the model's first samples after it, to make up `count`."""
    if not is_recovered(codes) or len(codes["view"]) > 1:
        return codes
    others = model.sample_codes(count - 1)
    blanks = {name: np.zeros_like(rows).repeat(count - 1, 0) for name, rows in codes.items()}
    return {name: np.concatenate([rows, (blanks | others)[name]]) for name, rows in codes.items()}

"""The paper's edits: shape or texture alone, blends of them, and the texture of a photo."""

import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np

from von_tf.apps import enlarging
from von_tf.apps.objects import Arrays, Object3D, is_recovered
from von_tf.errors import UserError
from von_tf.models.base import Ability, Generator, in_batches


def samples(
    model: Generator, codes: Mapping[str, np.ndarray], size: int | None = None
) -> Iterator[Arrays]:
    """What `model.with_cameras` gives for each of any number of codes, perhaps at `size`²."""
    if is_recovered(codes):
        for index, view in enumerate(codes["view"]):
            yield Object3D.from_codes(model, codes, index).picture(view, size)
        return
    for batch in in_batches(codes):
        rows = batch if size else {k: np.asarray(v) for k, v in model.with_cameras(batch).items()}
        for index in range(len(batch["view"])):
            one = {name: values[index] for name, values in rows.items()}
            yield enlarging.sample(model, one, size) if size else one


def images(
    model: Generator, codes: Mapping[str, np.ndarray], size: int | None = None
) -> np.ndarray:
    """The images of `samples`."""
    side = size or model.config.image_size
    found = [made["image"] for made in samples(model, codes, size)]
    return np.stack(found) if found else np.zeros((0, side, side, 3), np.float32)


def _retextured(codes: Mapping[str, np.ndarray], z_texture: np.ndarray) -> Arrays:
    """An object keeps its photos only if the texture code is the one that it has."""
    changed = {**codes, "z_texture": np.tile(z_texture, (len(codes["view"]), 1))}
    if "photos" in codes:
        keeps = (changed["z_texture"] == codes["z_texture"]).all(1)
        changed["photos"] = codes["photos"] * keeps.reshape(-1, 1, 1, 1, 1)
    return changed


def cross(
    model: Generator,
    codes: Mapping[str, np.ndarray],
    textures: np.ndarray,
    size: int | None = None,
) -> np.ndarray:
    """Images [textures, shapes, H, W, 3]: each texture code on each shape and view."""
    model.require(Ability.TEXTURE, "changing texture alone")
    return np.stack([images(model, _retextured(codes, z), size) for z in textures])


def transfer(model: Generator, photo: np.ndarray, codes: Mapping[str, np.ndarray]) -> Arrays:
    """`codes`, with the texture of a framed photo [H, W, 4] in place of their own."""
    model.require(Ability.TEXTURE, "transfer")
    code = model.encode_texture(np.asarray(photo)[None, ..., :3])
    bare = {name: rows for name, rows in codes.items() if name not in ("photos", "cameras")}
    return _retextured(bare, np.asarray(code))


def blend(start: np.ndarray, end: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Codes [N, n] along the arc between two. A straight line would pass through bland ones."""
    cosine = start @ end / max(float(np.linalg.norm(start) * np.linalg.norm(end)), 1e-12)
    angle = np.arccos(np.clip(cosine, -0.999, 1)) / np.pi
    # sin(t * angle) / sin(angle), in a form that is defined at an angle of 0.
    first, second = (t * np.sinc(t * angle) / np.sinc(angle) for t in (1 - shares, shares))
    return (first[:, None] * start + second[:, None] * end).astype(np.float32)


def interpolate(codes: Mapping[str, np.ndarray], changing: tuple[str, ...], steps: int) -> Arrays:
    """From the first sample toward the second in the `changing` codes, both ends included."""
    if len(codes["view"]) < 2:
        raise UserError("interpolation needs two samples.")
    shares = np.linspace(0, 1, steps)
    return {
        name: blend(rows[0], rows[1], shares) if name in changing else np.tile(rows[0], (steps, 1))
        for name, rows in codes.items()
        if name.startswith("z_") or name == "view"
    }


def blend_images(
    model: Generator,
    ends: Mapping[str, np.ndarray],
    changing: tuple[str, ...],
    steps: int,
    size: int | None = None,
) -> np.ndarray:
    """The images of `interpolate`. A recovered object's photos fade, and fit its shape alone."""
    path = interpolate(ends, changing, steps)
    if not is_recovered(ends):
        return images(model, path, size)
    first, last = (Object3D.from_codes(model, ends, end) for end in (0, 1))
    made = []
    for index, share in enumerate(np.linspace(0, 1, steps)):
        z_texture = path["z_texture"][index] if "z_texture" in path else None
        if share == 0 or "z_shape" not in changing:
            opacity = first.shot_opacity * (1 - share)
            thing = dataclasses.replace(first, z_texture=z_texture, shot_opacity=opacity)
        elif share < 1:
            thing = Object3D.from_codes(model, path, index)
        elif set(changing) >= set(model.code_names):
            thing = last
        else:
            thing = dataclasses.replace(last.bare, z_texture=z_texture)
        made.append(thing.picture(path["view"][index], size)["image"])
    return np.stack(made)

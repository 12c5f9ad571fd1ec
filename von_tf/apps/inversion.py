"""The object in one or more photos: the model's nearest shape, deformed until it fits them."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from von_tf.apps.objects import Arrays, Object3D, shot_codes
from von_tf.apps.overlay import Shot, surface_map
from von_tf.apps.searching import Search, Start
from von_tf.errors import UserError
from von_tf.geometry.joining import in_one_piece
from von_tf.geometry.outline_fit import Fit, Outline, camera_of, fit_outlines, framing_pose
from von_tf.geometry.projection import unproject
from von_tf.geometry.sculpting import LEVEL, Target, sculpted
from von_tf.geometry.warps import NODES, Waves, warped
from von_tf.io.gallery import resized
from von_tf.models.base import Ability, Generator
from von_tf.models.inputs import as_batch

MOST_PHOTOS, PHOTO_SIDE = 16, 512
LEAST_SCORE = 0.7
PHASES = ("searching", "fitting", "refining", "sculpting")
_MASK_SIDE, _SCORED_SIDE, _SCULPTED_SIDE = 128, 64, 256
# In units of overlap: the cost of strain, and the gain if normals explain a photo's shading.
_STRAIN_COST, _SHADING_GAIN = 0.33, 0.1


class _Effort(NamedTuple):
    """How many surface points, the order of the `Waves`, and the arguments of `fit_outlines`."""

    points: int
    order: int
    steps: int
    noise: float
    nodes: int


_ROUGH, _FINE = _Effort(1200, 3, 6, 0.003, 7), _Effort(5000, 7, 12, 0.0015, NODES)
# The templates that are fitted from the searched views, then from the best fit's, and then finely.
_FIRST, _SECOND, _FINALISTS = 20, 16, 3


class _Candidate(NamedTuple):
    template: int
    fit: Fit
    merit: float


def invert(
    model: Generator,
    photos: np.ndarray,
    seed: int = 0,
    on_phase: Callable[[str], object] = lambda phase: None,
) -> Arrays:
    """The codes, as a batch of one, of the object in a framed photo [S, S, 4], or in K of them.

    The model's own codes give its nearest sample, in the first photo's `view`. With the fitted
    `volume`, the `photos` and their `cameras`, `Object3D.from_codes` gives the very object.
    The `score` is under `LEAST_SCORE` if the model has no shape like it. `on_phase` is called with
    each of `PHASES` as it begins.
    """
    model.require(Ability.OBJECTS, "invert")
    photos = _checked(photos)
    small = np.stack([resized(photo, model.config.image_size) for photo in photos]).clip(0, 1)
    codes, templates = {}, model.templates(seed)
    if model.can(Ability.TEXTURE):
        codes["z_texture"] = np.asarray(model.encode_texture(small[:1, ..., :3]))[0]
    if model.can(Ability.RECONSTRUCTION):
        templates, views = (
            np.asarray(x) for x in (model.encode_shape(small), model.reconstruct(small)["view"])
        )
        if model.xray:  # It has no outline to fit.
            if len(photos) > 1:
                raise UserError("give one x-ray, not several.")
            return {"z_shape": templates, "view": views}

    on_phase("searching")
    search = Search(model, templates, photos, codes.get("z_texture"))
    fitter, starts = _Fitter(model, photos, search), search.starts(search.likely_views(), _FIRST)
    score = search.score(starts)
    if model.can(Ability.RECONSTRUCTION):
        for start in starts:  # The encoder knows the view of the photo that gave a template.
            start.views[start.template] = views[start.template]
    on_phase("fitting")
    tried = fitter.roughly(starts)
    if len(templates) > _FIRST:
        tried += fitter.roughly(search.starts(list(tried[0].fit.poses[:, None, :2]), _SECOND))
    best = {one.template: one for one in sorted(tried, key=lambda one: one.merit)}
    finalists = sorted(best.values(), key=lambda one: -one.merit)[:_FINALISTS]

    def whole(template: int) -> Object3D:
        return Object3D(model, np.asarray(model.template_shape(templates[template, None]))[0])

    on_phase("refining")
    template, fit, _ = max(
        (
            fitter.fit(Start(one.template, one.fit.poses[:, :2]), whole(one.template).solid, _FINE)
            for one in finalists
        ),
        key=lambda one: one.merit,
    )
    on_phase("sculpting")
    shots = []
    for photo, pose in zip(photos, fit.poses, strict=True):
        camera, window = camera_of(pose, len(photo))
        shots.append(Shot(photo, np.array([(pose[0] + 180) % 360 - 180, pose[1]]), window, camera))
    volume = _finished(Object3D(model, warped(whole(template).volume, fit.warp)), shots)
    codes |= {"z_shape": model.template_code(templates[template]), "view": shots[0].view}
    codes = {k: np.array([v], np.float32) for k, v in (codes | {"score": score}).items()}
    return codes | {"volume": volume[None].astype(np.float16)} | shot_codes(shots)


def _finished(thing: Object3D, shots: list[Shot]) -> np.ndarray:
    """The object's volume, sculpted to the photos' masks and in one piece. A fog becomes solid."""
    targets = []
    for shot in shots:
        camera = dataclasses.replace(shot.camera, image_size=_SCULPTED_SIDE)
        mask = resized(shot.photo[..., 3:], _SCULPTED_SIDE)
        silhouette, _ = surface_map(thing.solid, shot.view, shot.window, camera)
        targets.append(Target(mask[..., 0], silhouette[..., 0], shot.view, shot.window, camera))
    solid = sculpted(thing.solid[..., 0], targets, thing.model.config.symmetric)
    solid = in_one_piece(solid, LEVEL)
    # Haze would show in pictures, though no mesh has it.
    solid *= ndimage.maximum_filter(solid > LEVEL, 3)
    return np.concatenate([thing.volume[..., :-1], solid[..., None]], -1)


def outline_iou(thing: Object3D, shot: Shot) -> float:
    """Between a photo's mask and the object's silhouette."""
    ours = surface_map(thing.solid, shot.view, shot.window, shot.camera)[0][..., 0] > 0.5
    theirs = shot.photo[..., 3] > 0.5
    return float((ours & theirs).sum() / (ours | theirs).sum())


def _checked(photos: np.ndarray) -> np.ndarray:
    photos = np.asarray(photos)
    photos = photos[None] if photos.ndim == 3 else photos
    side = photos.shape[1] if photos.ndim > 1 else 0
    photos = as_batch("photo", photos, (side, side, 4)).numpy().clip(0, 1)
    if not 0 < len(photos) <= MOST_PHOTOS:
        raise UserError(f"give 1 to {MOST_PHOTOS} photos of one object, not {len(photos)}.")
    if not all((resized(photo[..., 3:], _MASK_SIDE) > 0.5).any() for photo in photos):
        raise UserError("a photo shows no object: its mask is empty, or too thin to fit.")
    return photos


class _Fitter:
    def __init__(self, model: Generator, photos: np.ndarray, search: Search) -> None:
        self._symmetric, self._search = model.config.symmetric, search
        self._outlines = [Outline(resized(p[..., 3:], _MASK_SIDE)[..., 0]) for p in photos]
        self._photos = [resized(photo, _SCORED_SIDE) for photo in photos]

    def roughly(self, starts: list[Start]) -> list[_Candidate]:
        """Best first."""
        found = (self.fit(start, self._search.draft(start.template), _ROUGH) for start in starts)
        return sorted(found, key=lambda one: -one.merit)

    def fit(self, start: Start, solid: np.ndarray, effort: _Effort) -> _Candidate:
        points = _surface_points(solid[..., 0], effort.points)
        poses = np.stack([framing_pose(points, view) for view in start.views])
        waves = Waves(points, effort.order, self._symmetric)
        fit = fit_outlines(
            points, self._outlines, poses, waves, effort.steps, effort.noise, effort.nodes
        )
        solid = warped(solid, fit.warp)
        pairs = zip(fit.poses, self._photos, strict=True)
        overlap, shading = np.mean([_resemblance(solid, *pair) for pair in pairs], 0)
        bonus = np.mean([self._search.bonus(n, pose[None, :2]) for n, pose in enumerate(fit.poses)])
        cost = _STRAIN_COST * effort.noise * fit.strain / len(poses)
        return _Candidate(start.template, fit, overlap - cost + bonus + _SHADING_GAIN * shading)


def _surface_points(opacity: np.ndarray, count: int) -> np.ndarray:
    """[count, 3], spread over the outline that rays see, which lies beyond the solid voxels."""
    if not opacity.max() > 1e-3:
        raise UserError("the model's shapes are empty, so none fits a photo: train it longer.")
    solid, rng = np.pad(opacity > 0.3 * opacity.max(), 1), np.random.default_rng(0)
    faces = [
        np.transpose(np.unravel_index(np.flatnonzero(steps), steps.shape)) + np.eye(3)[axis] / 2
        for axis, steps in enumerate(np.diff(solid, axis=axis) for axis in range(3))
    ]
    return (rng.choice(np.concatenate(faces), count) - 0.5) / len(opacity) - 0.5


def _resemblance(solid: np.ndarray, pose: np.ndarray, photo: np.ndarray) -> tuple[float, float]:
    """The soft IoU of the outlines, and the correlation of the shading with the normals."""
    camera, window = camera_of(pose, len(photo))
    silhouette, depth = surface_map(solid, pose[:2], window, camera)
    ours, theirs = silhouette[..., 0], photo[..., 3]
    overlap = np.minimum(ours, theirs).sum() / np.maximum(ours, theirs).sum()
    both = ndimage.binary_erosion(np.minimum(ours, theirs) > 0.7)
    if both.sum() < 40:
        return overlap, 0.0
    points = unproject(depth, pose[:2], window, camera)
    normals = np.cross(*np.gradient(points, axis=(0, 1)))[both]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
    light = photo[both, :3].mean(1)
    light -= light.mean()
    terms = np.insert(normals, 0, 1, axis=1)
    explained = terms @ np.linalg.lstsq(terms, light)[0]
    return overlap, np.sqrt((explained**2).sum() / ((light**2).sum() + 1e-6))

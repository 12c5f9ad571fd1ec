"""The colour of points on an object's surface, whatever its model."""

import numpy as np

from von_tf import render
from von_tf.apps.objects import Object3D, is_trained_view, ring
from von_tf.geometry.projection import look_up, project
from von_tf.io.gallery import with_alpha
from von_tf.models.base import Ability

_VIEWS = np.concatenate([ring(8, 10), ring(8, 35, 22.5), ring(3, -40), [[0, 80]]])
# A view that training never showed only colours what no other sees.
_UNTRAINED_WEIGHT = 0.02
_HIDDEN_WEIGHT = 1e-4


def surface_colours(thing: Object3D, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """uint8 sRGB [N, 3] at world points [N, 3]: the albedo, where the model has a colour field.

    Photos come with their light, so the colours that continue them are lit too.
    """
    model, has_photos = thing.model, bool(thing.shots and thing.shot_opacity)
    if not model.can(Ability.COLOUR):
        # Masks and x-rays teach no colour. Pictures show them black, and photos are laid over that.
        colours = np.full((len(points), 3), 0.0 if has_photos else 0.75)
    elif model.can(Ability.MATERIALS):
        colours = np.asarray(model.colours(thing.volume, thing.z_texture, points, has_photos))
    else:
        colours = _from_pictures(thing.bare, points, normals)
    if has_photos:
        colours = colours + thing.shot_opacity * (thing.overlay.colours(points, colours) - colours)
    return np.rint(colours.clip(0, 1) * 255).astype(np.uint8)


def _from_pictures(thing: Object3D, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """What the object's pictures show of each point, weighted by visibility and angle."""
    model, field = thing.model, thing.volume[..., -1]
    pictures, trained = thing.pictures(_VIEWS), is_trained_view(model, _VIEWS)
    solid = (field > thing.level).astype(np.float32)[None, ..., None]
    colours, weights = np.zeros((len(points), 3)), np.zeros((len(points), 1))
    for index, view in enumerate(_VIEWS):
        window = pictures["window"][index]
        pixels, depths, toward = project(points, view, window, model.camera)
        covered, weighted_depth = (
            look_up(np.asarray(x)[0], pixels)
            for x in render.sketch(solid, view[None], model.camera, window[None])
        )
        visible = depths[:, None] * covered <= weighted_depth + 2.5 / len(field)
        facing = np.maximum(normals @ toward, 0.1)[:, None]
        alpha = look_up(pictures["alpha"][index], pixels)
        weight = np.maximum(visible, _HIDDEN_WEIGHT) * facing**2 * (alpha**2 + 1e-9)
        weight *= 1 if trained[index] else _UNTRAINED_WEIGHT
        colour = with_alpha(look_up(pictures["image"][index], pixels), alpha)[:, :3]
        colours += weight * np.clip(colour, 0, 1)
        weights += weight
    return colours / weights

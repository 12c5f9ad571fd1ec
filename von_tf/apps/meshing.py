"""A closed, coloured mesh of an object of either system."""

import numpy as np
import trimesh
from skimage.measure import marching_cubes

from von_tf import render
from von_tf.apps.objects import Object3D, is_trained_view, ring
from von_tf.errors import UserError
from von_tf.geometry.projection import look_up, project
from von_tf.io.gallery import with_alpha
from von_tf.models.base import Ability

_VIEWS = np.concatenate([ring(8, 10), ring(8, 35, 22.5), ring(3, -40), [[0, 80]]])
# A view that training never showed only colours what no other sees.
_UNTRAINED_WEIGHT = 0.02
_HIDDEN_WEIGHT = 1e-4


def surface(field: np.ndarray, level: float) -> trimesh.Trimesh:
    """The closed level set of [X, Y, Z] in world coordinates, with its normals outward."""
    if not field.max() > max(level, 1e-3):
        raise UserError("the shape is empty, so it has no mesh: try another seed, or train longer.")
    # A voxel exactly at the level would give triangles with no area.
    padded = np.pad(np.where(abs(field - level) < 1e-3 * level, level * 1.001, field), 1)
    vertices, faces, _, _ = marching_cubes(
        padded, level, gradient_direction="ascent", method="lorensen"
    )
    return trimesh.Trimesh((vertices - 0.5) / field.shape - 0.5, faces, process=False)


def coloured_mesh(thing: Object3D) -> trimesh.Trimesh:
    """Each vertex has the colour that the object's pictures give it, by visibility and angle."""
    model, field = thing.model, thing.volume[..., -1]
    level = thing.level
    mesh = surface(field, level)
    if len(field) < model.config.image_size:  # Enough vertices to hold the pictures' detail.
        mesh = mesh.subdivide()
    pictures, trained = thing.pictures(_VIEWS), is_trained_view(model, _VIEWS)
    solid = (field > level).astype(np.float32)[None, ..., None]
    colours, weights = np.zeros((len(mesh.vertices), 3)), np.zeros((len(mesh.vertices), 1))
    for index, view in enumerate(_VIEWS):
        window = pictures["window"][index]
        pixels, depths, toward = project(mesh.vertices, view, window, model.camera)
        covered, weighted_depth = (
            look_up(np.asarray(x)[0], pixels)
            for x in render.sketch(solid, view[None], model.camera, window[None])
        )
        visible = depths[:, None] * covered <= weighted_depth + 2.5 / len(field)
        facing = np.maximum(mesh.vertex_normals @ toward, 0.1)[:, None]
        alpha = look_up(pictures["alpha"][index], pixels)
        weight = np.maximum(visible, _HIDDEN_WEIGHT) * facing**2 * (alpha**2 + 1e-9)
        weight *= 1 if trained[index] else _UNTRAINED_WEIGHT
        colour = with_alpha(look_up(pictures["image"][index], pixels), alpha)[:, :3]
        colours += weight * np.clip(colour, 0, 1)
        weights += weight
    colours /= weights
    if not model.can(Ability.COLOUR):
        colours[:] = 0.75  # Masks and x-rays teach no colour.
    mesh.visual = trimesh.visual.ColorVisuals(
        mesh, vertex_colors=np.rint(colours * 255).astype("u1")
    )
    return mesh

"""A closed, coloured mesh of an object of either system."""

import numpy as np
import trimesh
from scipy import ndimage
from skimage.measure import marching_cubes

from von_tf import render
from von_tf.apps.objects import Object3D, is_trained_view, ring
from von_tf.errors import UserError
from von_tf.geometry.camera import DISTANCE, Camera, view_axes
from von_tf.io.gallery import with_alpha
from von_tf.models.platonic import Platonic

_VIEWS = np.concatenate([ring(8, 10), ring(8, 35, 22.5), ring(3, -40), [[0, 80]]])
# A view that training never showed only colours what no other sees.
_UNTRAINED_WEIGHT = 0.02
_HIDDEN_WEIGHT = 1e-4


def density_level(density: np.ndarray, density_scale: float) -> float:
    """The level whose solid has the outlines that the fog [X, Y, Z] shows along the three axes.

    No fixed level will do: a thick part is opaque at a density at which a thin one is unseen.
    """
    depths = np.stack([density.mean(axis) * density_scale for axis in range(3)])
    peaks = np.stack([density.max(axis) for axis in range(3)])
    # A faint x-ray is judged against its own darkest part.
    seen = depths > min(np.log(2), depths.max() / 4)
    levels = np.linspace(0.02, 0.9, 45) * density.max()
    overlaps = np.array(
        [((peaks > t) & seen).sum() / max(1, ((peaks > t) | seen).sum()) for t in levels]
    )
    # Of levels about as good, the lowest leaves the fewest holes where outlines cannot show them.
    return float(levels[np.argmax(overlaps >= 0.95 * overlaps.max())])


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
    level = density_level(field, model.density_scale) if isinstance(model, Platonic) else 0.5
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
        alpha = look_up(pictures["silhouette"][index], pixels)
        weight = np.maximum(visible, _HIDDEN_WEIGHT) * facing**2 * (alpha**2 + 1e-9)
        weight *= 1 if trained[index] else _UNTRAINED_WEIGHT
        colour = with_alpha(look_up(pictures["image"][index], pixels), alpha)[:, :3]
        colours += weight * np.clip(colour, 0, 1)
        weights += weight
    colours /= weights
    if thing.volume.shape[-1] == 1 and isinstance(model, Platonic):
        colours[:] = 0.75  # Masks and x-rays teach no colour.
    mesh.visual = trimesh.visual.ColorVisuals(
        mesh, vertex_colors=np.rint(colours * 255).astype("u1")
    )
    return mesh


def project(
    points: np.ndarray, view: np.ndarray, window: np.ndarray, camera: Camera
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of world points [N, 3]: row and column [2, N], depth [N], and the axis toward the camera."""
    right, up, back = (axis[0] for axis in view_axes(view[None]))
    depths = DISTANCE - points @ back
    span = camera.half_span * (depths if camera.projection == "perspective" else 1)
    film = np.stack([-points @ up / span - window[1], points @ right / span - window[0]])
    return (film / window[2] + 1) * camera.image_size / 2 - 0.5, depths, back


def look_up(picture: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Bilinear samples [N, C] of a picture [H, W, C]."""
    bands = np.moveaxis(picture, -1, 0)
    return np.stack(
        [ndimage.map_coordinates(b, pixels, order=1, mode="nearest") for b in bands], -1
    )

"""The surface of a volume as a closed mesh, whole or simplified."""

from typing import NamedTuple

import igl
import numpy as np
import trimesh
from skimage.measure import marching_cubes

from von_tf.errors import UserError
from von_tf.geometry.joining import in_one_piece


class PlacedMesh(NamedTuple):
    """A mesh as it is written, and its vertices' places `in_cube`, where its volume lies."""

    vertices: np.ndarray
    faces: np.ndarray
    in_cube: np.ndarray


def standing_mesh(
    field: np.ndarray, level: float, triangles: int, height: float | None
) -> PlacedMesh:
    """The level set of [X, Y, Z] in one piece, standing on y = 0 and centred above the origin."""
    in_cube, faces = _simplified(surface(in_one_piece(field, level), level), triangles)
    low, high = in_cube.min(0), in_cube.max(0)
    foot = np.array([(low[0] + high[0]) / 2, low[1], (low[2] + high[2]) / 2])
    scale = height / (high - low)[1] if height else 1.0
    return PlacedMesh((in_cube - foot) * scale, faces, in_cube)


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


def _simplified(mesh: trimesh.Trimesh, triangles: int) -> tuple[np.ndarray, np.ndarray]:
    """By quadric error (Garland and Heckbert, 1997). libigl never tears or pinches the surface."""
    if len(mesh.faces) <= triangles:
        return mesh.vertices, mesh.faces
    arrays = np.asfortranarray(mesh.vertices, float), np.asfortranarray(mesh.faces, np.int32)
    vertices, faces, _, _ = igl.qslim(*arrays, triangles)
    if len(faces) > triangles:
        raise UserError(f"this shape has too many holes for {triangles} triangles: allow more.")
    return vertices, faces

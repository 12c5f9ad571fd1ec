"""Finished assets of an object of either system: closed, simplified, unwrapped and textured."""

import numpy as np
import trimesh
from PIL import Image
from scipy import sparse

from von_tf.apps.colouring import surface_colours
from von_tf.apps.objects import Object3D
from von_tf.apps.options import TEXTURE_SIZE, TRIANGLES
from von_tf.geometry import atlas
from von_tf.geometry.surfaces import PlacedMesh, standing_mesh, surface
from von_tf.io.assets import Asset
from von_tf.models.base import Ability

# Faces that meet at more than this many degrees keep a crisp edge.
_CREASE_DEGREES = 50
# A texture of more texels along its side, for each pixel of a model's pictures, would show no more.
_TEXELS_PER_PIXEL = 4


def make_asset(
    thing: Object3D,
    triangles: int = TRIANGLES,
    texture_size: int = TEXTURE_SIZE,
    height: float | None = None,
) -> Asset:
    """It stands on y = 0, centred above the origin. Without a `height`, it keeps its size."""
    mesh = standing_mesh(thing.volume[..., -1], thing.level, triangles, height)
    return textured(thing, mesh, texture_size)


def textured(
    thing: Object3D,
    mesh: PlacedMesh,
    texture_size: int = TEXTURE_SIZE,
    uvs: np.ndarray | None = None,
) -> Asset:
    """A mesh of the object under its colours. `uvs` are those of an earlier `atlas.unwrap`."""
    uvs, side = atlas.unwrap(mesh.in_cube, mesh.faces) if uvs is None else uvs, texture_size
    if not (thing.model.can(Ability.MATERIALS) or thing.shots):
        side = min(side, _TEXELS_PER_PIXEL * thing.model.config.image_size)
    texels, corners = atlas.Texels(uvs, side), mesh.in_cube[mesh.faces]
    facing = _face_normals(corners)[0][texels.faces]
    colours = surface_colours(thing, texels.of_corners(corners), facing)
    texture = Image.fromarray(texels.picture(colours))
    texture = texture.resize((texture_size,) * 2, Image.Resampling.BILINEAR)
    return Asset(mesh.vertices, mesh.faces, _corner_normals(mesh), uvs, texture)


def coloured_mesh(thing: Object3D) -> trimesh.Trimesh:
    """The volume's whole surface, where it lies in the cube, with a colour at each vertex."""
    mesh = surface(thing.volume[..., -1], thing.level)
    if len(thing.volume) < thing.model.config.image_size:  # Enough vertices to hold the detail.
        mesh = mesh.subdivide()
    colours = surface_colours(thing, mesh.vertices, mesh.vertex_normals)
    mesh.visual = trimesh.visual.ColorVisuals(mesh, vertex_colors=colours)
    return mesh


def _face_normals(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit normals [F, 3] and areas [F] of triangles [F, 3, 3]. One with no area faces up."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    return np.where(lengths > 0, normals / (lengths + 1e-300), [0, 1, 0]), lengths[:, 0] / 2


def _corner_normals(mesh: PlacedMesh) -> np.ndarray:
    """[F, 3, 3]: over the like faces around each corner, by area, so large flat ones stay flat."""
    normals, areas = _face_normals(mesh.vertices[mesh.faces])
    count = mesh.faces.size
    at_vertex = sparse.csr_array((np.ones(count), (np.arange(count), mesh.faces.ravel())))
    corner, neighbour = (at_vertex @ at_vertex.T).nonzero()
    face = neighbour // 3
    is_like = (normals[corner // 3] * normals[face]).sum(1) > np.cos(np.radians(_CREASE_DEGREES))
    weights = is_like * (areas[face] / areas.max() + 1e-12)
    sums = sparse.csr_array((weights, (corner, face))) @ normals
    return (sums / np.linalg.norm(sums, axis=1, keepdims=True)).reshape(-1, 3, 3).round(5)

"""Reading the surfaces in a mesh file. Materials and textures are never opened."""

from pathlib import Path

import numpy as np

from von_tf.errors import UserError
from von_tf.io.failures import reading
from von_tf.io.gltf import read_gltf
from von_tf.io.ply import read_ply
from von_tf.io.polygons import Mesh
from von_tf.io.stl import read_stl
from von_tf.io.text_meshes import read_obj, read_off

_READERS = {
    ".glb": read_gltf, ".gltf": read_gltf, ".obj": read_obj, ".off": read_off, ".ply": read_ply,
    ".stl": read_stl,
}  # fmt: skip
SUFFIXES = tuple(_READERS)
# Recognised, so that they are named as unusable and not passed over.
FOREIGN_SUFFIXES = (".fbx", ".dae", ".3ds", ".blend", ".usdz", ".skp", ".step", ".stp", ".3mf")
MAX_BYTES = 2**31


def read_mesh(path: Path) -> Mesh:
    """Vertices [V, 3] and triangles [T, 3] of the whole scene, with node transforms applied."""
    suffix = path.suffix.lower()
    with reading(path, suffix):
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"more than the limit of {MAX_BYTES:,} bytes: simplify the mesh")
        vertices, triangles = _READERS[suffix](path)
        if not len(triangles):
            raise UserError("it has no triangles, only points or lines")
        if triangles.min() < 0 or triangles.max() >= len(vertices):
            raise ValueError("a face names a vertex that is not there")
    used, triangles = np.unique(triangles, return_inverse=True)
    if not np.isfinite(vertices[used]).all():
        raise UserError("holds NaN or infinite coordinates")
    return vertices[used], triangles.reshape(-1, 3)

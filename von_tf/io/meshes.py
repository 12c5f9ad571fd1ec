"""Reading the surfaces in a mesh file. Materials and textures are never opened."""

import json
import logging
import re
from pathlib import Path

import numpy as np
import trimesh

from von_tf.errors import UserError
from von_tf.io import polygons
from von_tf.io.failures import reading
from von_tf.io.polygons import Mesh, check_triangle_count

SUFFIXES = (".glb", ".gltf", ".obj", ".off", ".ply", ".stl")
# Recognised, so that they are named as unusable and not passed over.
FOREIGN_SUFFIXES = (".fbx", ".dae", ".3ds", ".blend", ".usdz", ".skp", ".step", ".stp", ".3mf")
MAX_BYTES = 2**31

logging.getLogger("trimesh").setLevel(logging.CRITICAL)


def read_mesh(path: Path) -> Mesh:
    """Vertices [V, 3] and triangles [T, 3] of the whole scene, with node transforms applied."""
    suffix = path.suffix.lower()
    with reading(path, suffix):
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"more than the limit of {MAX_BYTES:,} bytes: simplify the mesh")
        vertices, triangles = polygons.READERS.get(suffix, _read_scene)(path)
        if not len(triangles):
            raise UserError("no triangles: it is cut short, or holds only points or lines")
        if triangles.min() < 0 or triangles.max() >= len(vertices):
            raise ValueError("a face names a vertex that is not there")
    used, triangles = np.unique(triangles, return_inverse=True)
    if not np.isfinite(vertices[used]).all():
        raise UserError("holds NaN or infinite coordinates")
    return vertices[used], triangles.reshape(-1, 3)


def _read_scene(path: Path) -> Mesh:
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        head = file.read(2**20)
    declared = int.from_bytes(head[80:84], "little")
    if suffix == ".stl" and path.stat().st_size == 84 + 50 * declared:
        check_triangle_count(declared)
    elif re.search(rb'"extensionsRequired"[^\]]*(draco|meshopt)', head):
        raise UserError("compressed with Draco or meshopt: export it without compression")
    elif suffix == ".gltf":
        json.loads(path.read_bytes())  # trimesh takes broken JSON for a missing file

    scene = trimesh.load_scene(path, suffix[1:], process=False, skip_materials=True)
    nodes = (scene.graph[node] for node in scene.graph.nodes_geometry)
    placed = [(transform, scene.geometry[name]) for transform, name in nodes]
    placed = [(transform, mesh) for transform, mesh in placed if isinstance(mesh, trimesh.Trimesh)]
    count = sum(len(mesh.faces) for _, mesh in placed)
    check_triangle_count(count)
    if not count:
        return np.empty((0, 3)), np.empty((0, 3), int)
    return trimesh.util.append_faces(
        [mesh.vertices @ transform[:3, :3].T + transform[:3, 3] for transform, mesh in placed],
        [mesh.faces[:, :: int(np.sign(np.linalg.det(t))) or 1] for t, mesh in placed],
    )

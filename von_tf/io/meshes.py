"""Reading the surfaces in a mesh file. Materials and textures are never opened."""

import array
import json
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import mapbox_earcut
import numpy as np
import trimesh

from von_tf.errors import UserError
from von_tf.io.failures import reading

SUFFIXES = (".glb", ".gltf", ".obj", ".off", ".ply", ".stl")
# Recognised, so that they are named as unusable and not passed over.
FOREIGN_SUFFIXES = (".fbx", ".dae", ".3ds", ".blend", ".usdz", ".skp", ".step", ".stp", ".3mf")
MAX_TRIANGLES = 5_000_000
MAX_BYTES = 2**31

Mesh = tuple[np.ndarray, np.ndarray]

logging.getLogger("trimesh").setLevel(logging.CRITICAL)


def read_mesh(path: Path) -> Mesh:
    """Vertices [V, 3] and triangles [T, 3] of the whole scene, with node transforms applied."""
    suffix = path.suffix.lower()
    with reading(path, suffix):
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"more than the limit of {MAX_BYTES:,} bytes: simplify the mesh")
        # trimesh misplaces OBJ's relative indices, takes a cut-off OFF for a whole one, and fills
        # the notches of concave faces. So it reads the other formats only.
        reader = {".obj": _read_obj, ".off": _read_off}.get(suffix, _read_scene)
        vertices, triangles = reader(path)
        if not len(triangles):
            raise UserError("no triangles: it is cut short, or holds only points or lines")
        if triangles.min() < 0 or triangles.max() >= len(vertices):
            raise ValueError("a face names a vertex that is not there")
    used, triangles = np.unique(triangles, return_inverse=True)
    if not np.isfinite(vertices[used]).all():
        raise UserError("holds NaN or infinite coordinates")
    return vertices[used], triangles.reshape(-1, 3)


def _check_count(triangles: int) -> None:
    if triangles > MAX_TRIANGLES:
        raise UserError(f"more than the limit of {MAX_TRIANGLES:,} triangles: simplify the mesh")


def _read_scene(path: Path) -> Mesh:
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        head = file.read(2**20)
    declared = 0
    if suffix == ".ply" and (match := re.search(rb"element\s+face\s+(\d+)", head)):
        declared = int(match[1])
    elif suffix == ".stl" and path.stat().st_size == 84 + 50 * int.from_bytes(
        head[80:84], "little"
    ):
        declared = int.from_bytes(head[80:84], "little")
    elif re.search(rb'"extensionsRequired"[^\]]*(draco|meshopt)', head):
        raise UserError("compressed with Draco or meshopt: export it without compression")
    elif suffix == ".gltf":
        json.loads(path.read_bytes())  # trimesh takes broken JSON for a missing file
    _check_count(declared)

    scene = trimesh.load_scene(path, suffix[1:], process=False, skip_materials=True)
    nodes = (scene.graph[node] for node in scene.graph.nodes_geometry)
    placed = [(transform, scene.geometry[name]) for transform, name in nodes]
    placed = [(transform, mesh) for transform, mesh in placed if isinstance(mesh, trimesh.Trimesh)]
    count = sum(len(mesh.faces) for _, mesh in placed)
    _check_count(count)
    if count < declared:
        raise ValueError(f"{count} of its {declared} faces are there")
    if not count:
        return np.empty((0, 3)), np.empty((0, 3), int)
    return trimesh.util.append_faces(
        [mesh.vertices @ transform[:3, :3].T + transform[:3, 3] for transform, mesh in placed],
        [mesh.faces[:, :: int(np.sign(np.linalg.det(t))) or 1] for t, mesh in placed],
    )


def _records(path: Path) -> Iterator[list[str]]:
    """The words of each line that has any, without comments."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        words: list[str] = []
        for line in file:
            words += line.partition("#")[0].split()
            if words[-1:] == ["\\"]:
                words.pop()
            elif words:
                yield words
                words = []


def _read_obj(path: Path) -> Mesh:
    with path.open("rb") as file:
        _check_count(sum(block.count(b"\nf ") for block in iter(lambda: file.read(2**24), b"")))
        file.seek(-1, 2)
        ends_mid_line = file.read() not in b"\r\n"
    coordinates, corners, sides = array.array("d"), array.array("q"), array.array("q")
    for kind, *words in _records(path):
        if kind == "v":
            x, y, z = words[:3]
            coordinates.extend((float(x), float(y), float(z)))
        elif kind == "f":
            indices = [int(word.partition("/")[0]) for word in words]
            corners.extend([i - 1 if i >= 0 else i + len(coordinates) // 3 for i in indices])
            sides.append(len(indices))
    vertices = np.reshape(coordinates, (-1, 3))
    # OBJ states no counts. A cut shows as an unfinished line, after vertices that no face uses.
    if ends_mid_line and sides and (sides[-1] < 3 or len(np.unique(corners)) < 0.9 * len(vertices)):
        raise ValueError("it ends in the middle of its faces")
    return vertices, _triangulate(vertices, corners, sides)


def _read_off(path: Path) -> Mesh:
    records = _records(path)
    header = re.fullmatch(r"[STCN]*OFF(.*)", " ".join(next(records)))
    if not header:
        raise ValueError("no OFF header")
    vertex_count, face_count = map(int, (header[1].split() or next(records))[:2])
    _check_count(face_count)
    coordinates, corners, sides = array.array("d"), array.array("q"), array.array("q")
    for _, (x, y, z, *_) in zip(range(vertex_count), records, strict=False):
        coordinates.extend((float(x), float(y), float(z)))
    for _, (side, *words) in zip(range(face_count), records, strict=False):
        sides.append(int(side))
        corners.extend(map(int, words[: sides[-1]]))
    if len(sides) < face_count or len(corners) < sum(sides):
        raise ValueError(f"it ends before the last of its {face_count} faces")
    vertices = np.reshape(coordinates, (-1, 3))
    return vertices, _triangulate(vertices, corners, sides)


def _triangulate(vertices: np.ndarray, corners: Iterable[int], sides: Iterable[int]) -> np.ndarray:
    """Triangles of faces given as one run of vertex indices and each face's number of them."""
    indices, counts = np.asarray(corners), np.asarray(sides)
    _check_count(np.maximum(counts - 2, 0).sum())
    starts = np.cumsum(counts) - counts
    pieces = [np.empty((0, 3), np.int64)]
    for count in np.unique(counts[counts >= 3]):
        faces = indices[starts[counts == count, None] + np.arange(count)]
        if count == 3:
            pieces.append(faces)
            continue
        spokes = vertices[faces[:, 1:]] - vertices[faces[:, :1]]
        fan_normals = np.cross(spokes[:, :-1], spokes[:, 1:])
        normals = fan_normals.sum(1)
        # A fan serves unless it folds back over a notch.
        folded = (np.einsum("fti,fi->ft", fan_normals, normals) < 0).any(1)
        pieces += [faces[~folded][:, [0, i, i + 1]] for i in range(1, count - 1)]
        for face, normal in zip(faces[folded], normals[folded], strict=True):
            flat = np.delete(vertices[face], np.abs(normal).argmax(), 1)
            ears = mapbox_earcut.triangulate_float64(flat.copy("C"), np.array([count], np.uint32))
            # Corners in the face's own order keep its orientation.
            pieces.append(face[np.sort(ears.reshape(-1, 3), 1)])
    return np.concatenate(pieces)

"""The triangles of a glTF file's default scene, where a viewer shows them before any animation."""

import re
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from von_tf.errors import UserError
from von_tf.io.gltf.document import DRACO, MESHOPT, Document, Entry, extension
from von_tf.io.polygons import Mesh, check_triangle_count, strip_triangles

_INSTANCING, _VISIBILITY = "EXT_mesh_gpu_instancing", "KHR_node_visibility"
_READ = {DRACO, *MESHOPT, _INSTANCING, _VISIBILITY, "KHR_mesh_quantization"}
# These change how a surface looks or moves, never where it rests.
_IRRELEVANT = re.compile(r"(KHR|EXT|MSFT|ADOBE)_(materials|texture|lights|xmp|animation)(_\w+)?")
_TRIANGLES, _STRIP, _FAN = 4, 5, 6


def read_gltf(path: Path) -> Mesh:
    document = Document(path)
    tree = document.tree
    _check_readable(tree)
    nodes = tree.get("nodes") or [{"mesh": index} for index in range(len(tree.get("meshes", ())))]
    transforms = _world_transforms(nodes)
    vertices, triangles = [np.empty((0, 3))], [np.empty((0, 3), np.int64)]
    vertex_count = triangle_count = 0
    for index in _shown_nodes(tree, nodes):
        node = nodes[index]
        if "mesh" not in node:
            continue
        # A skinned mesh follows its joints, and ignores its own node's transform.
        joints = _joint_matrices(document, node["skin"], transforms) if "skin" in node else None
        placements = _instances(document, node)
        if joints is None:
            placements = transforms[index] @ placements
        mesh = tree["meshes"][node["mesh"]]
        morph_weights = node.get("weights", mesh.get("weights", ()))
        for primitive in filter(_has_surface, mesh["primitives"]):
            points, faces = _posed(document, primitive, morph_weights, joints)
            triangle_count += len(faces) * len(placements)
            check_triangle_count(triangle_count)
            for placement in placements:
                vertices.append(points @ placement[:3, :3].T + placement[:3, 3])
                mirrored = np.linalg.det(placement) < 0
                triangles.append((faces[:, ::-1] if mirrored else faces) + vertex_count)
                vertex_count += len(points)
    return np.concatenate(vertices), np.concatenate(triangles)


def _check_readable(tree: Entry) -> None:
    required = set(tree.get("extensionsRequired", ())) - _READ
    if unknown := sorted(name for name in required if not _IRRELEVANT.fullmatch(name)):
        raise UserError(f"it requires {', '.join(unknown)}, which is not read: export it without")
    version = str(tree.get("asset", {}).get("version", "2.0"))
    if not version.startswith("2"):
        raise UserError(f"glTF {version} is not read: export it as glTF 2.0")


def _compose(translation: np.ndarray, rotation: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Matrices [N, 4, 4] of translations [N, 3], quaternions [N, 4] (w last) and scales [N, 3]."""
    linear = Rotation.from_quat(np.array(rotation, float)).as_matrix() * scale[:, None, :]
    matrices = np.tile(np.eye(4), (max(len(linear), len(translation)), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = linear, translation
    return matrices


_AT_REST = {"translation": [0, 0, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}


def _local_transform(node: Entry) -> np.ndarray:
    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T
    return _compose(*(np.array([node.get(name, rest)]) for name, rest in _AT_REST.items()))[0]


def _roots(nodes: list[Entry]) -> list[int]:
    children = [child for node in nodes for child in node.get("children", ())]
    if len(set(children)) < len(children):
        raise ValueError("a node has two parents")
    return sorted(set(range(len(nodes))) - set(children))


def _world_transforms(nodes: list[Entry]) -> dict[int, np.ndarray]:
    transforms = {}
    waiting = [(root, np.eye(4)) for root in _roots(nodes)]
    while waiting:
        index, parent = waiting.pop()
        transforms[index] = parent @ _local_transform(nodes[index])
        waiting += [(child, transforms[index]) for child in nodes[index].get("children", ())]
    if len(transforms) < len(nodes):
        raise ValueError("a node is its own ancestor")
    return transforms


def _shown_nodes(tree: Entry, nodes: list[Entry]) -> list[int]:
    scenes = tree.get("scenes")
    waiting = list(scenes[tree.get("scene", 0)].get("nodes", ())) if scenes else _roots(nodes)
    shown = set()
    while waiting:
        index = waiting.pop()
        if (extension(nodes[index], _VISIBILITY) or {}).get("visible", True):
            shown.add(index)
            waiting += nodes[index].get("children", ())
    return sorted(shown)


def _instances(document: Document, node: Entry) -> np.ndarray:
    """Where the node's mesh stands, [N, 4, 4] in the node's frame."""
    attributes = (extension(node, _INSTANCING) or {}).get("attributes", {})
    given = {name.lower(): document.accessor(index) for name, index in attributes.items()}
    return _compose(*(given.get(name, np.array([rest])) for name, rest in _AT_REST.items()))


def _joint_matrices(document: Document, skin: int, transforms: dict[int, np.ndarray]) -> np.ndarray:
    entry = document.tree["skins"][skin]
    joints = np.stack([transforms[joint] for joint in entry["joints"]])
    if "inverseBindMatrices" not in entry:
        return joints
    by_column = document.accessor(entry["inverseBindMatrices"]).reshape(-1, 4, 4)
    return joints @ by_column[: len(joints)].swapaxes(1, 2)


def _has_surface(primitive: Entry) -> bool:
    return primitive.get("mode", _TRIANGLES) >= _TRIANGLES and "POSITION" in primitive["attributes"]


def _posed(
    document: Document, primitive: Entry, morph_weights: list[float], joints: np.ndarray | None
) -> Mesh:
    """A primitive's used vertices, morphed and skinned, and its triangles."""
    skinning = [name for name in primitive["attributes"] if name.startswith(("JOINTS", "WEIGHTS"))]
    attributes, indices = document.vertex_data(primitive, ["POSITION", *skinning])
    points = attributes["POSITION"].astype(float)
    for weight, target in zip(morph_weights, primitive.get("targets", ()), strict=False):
        if weight and "POSITION" in target:
            points += weight * document.accessor(target["POSITION"]).astype(float)
    if joints is not None and skinning:
        sets = range(len(skinning) // 2)
        chosen = np.hstack([attributes[f"JOINTS_{n}"] for n in sets]).astype(int)
        weights = np.hstack([attributes[f"WEIGHTS_{n}"] for n in sets])
        blend = sum(w[:, None, None] * joints[j] for j, w in zip(chosen.T, weights.T, strict=True))
        points = np.einsum("vij,vj->vi", blend, np.insert(points, 3, 1, axis=1))[:, :3]

    run = np.arange(len(points)) if indices is None else indices.astype(np.int64)
    mode = _TRIANGLES if extension(primitive, DRACO) else primitive.get("mode", _TRIANGLES)
    if mode == _STRIP:
        faces = strip_triangles(run)
    elif mode == _FAN:
        faces = np.stack([np.broadcast_to(run[:1], len(run[2:])), run[1:-1], run[2:]], 1)
    else:
        faces = run[: len(run) // 3 * 3].reshape(-1, 3)
    used, faces = np.unique(faces, return_inverse=True)
    return points[used], faces.reshape(-1, 3)

"""Every way in which glTF can hold one chair gives that chair."""

import base64
import json

import DracoPy
import meshopt
import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from von_tf.errors import UserError
from von_tf.io.meshes import read_mesh

BOX = trimesh.creation.box((0.2, 1.0, 0.4))
CODES = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125}
TURN = Rotation.from_euler("xyz", [20, 50, -70], degrees=True)
SHIFT, SCALE = np.array([1.0, -2.0, 0.5]), np.array([1.0, 2.0, 3.0])
MOVED = trimesh.Trimesh(TURN.apply(BOX.vertices * SCALE) + SHIFT, BOX.faces)
NODE = {"translation": SHIFT.tolist(), "rotation": TURN.as_quat().tolist(), "scale": SCALE.tolist()}


class File:
    def __init__(self):
        self.blob = b""
        self.tree = {"asset": {"version": "2.0"}, "accessors": [], "bufferViews": []}

    def view(self, content):
        self.blob += bytes(-len(self.blob) % 4)
        entry = {"buffer": 0, "byteOffset": len(self.blob), "byteLength": len(content)}
        self.blob += content
        self.tree["bufferViews"].append(entry)
        return len(self.tree["bufferViews"]) - 1

    def array(self, values, dtype="float32", stored=True, **more):
        values = np.array(values, dtype).reshape(len(values), -1)
        kind = {1: "SCALAR", 16: "MAT4"}.get(values.shape[1], f"VEC{values.shape[1]}")
        entry = {"componentType": CODES.get(dtype, 5126), "count": len(values), "type": kind}
        if stored:
            entry["bufferView"] = self.view(values.tobytes())
        self.tree["accessors"].append(entry | more)
        return len(self.tree["accessors"]) - 1

    def primitive(self, mesh, **more):
        indices = self.array(mesh.faces.ravel(), "uint8")
        return {"attributes": {"POSITION": self.array(mesh.vertices)}, "indices": indices, **more}

    def read(self, folder, primitives, nodes=({"mesh": 0},), **more):
        uri = f"data:application/gltf-buffer;base64,{base64.b64encode(self.blob).decode()}"
        buffers = [{"byteLength": len(self.blob), "uri": uri}]
        tree = {"buffers": buffers, "meshes": [{"primitives": primitives}], "nodes": nodes}
        (folder / "a.gltf").write_text(json.dumps(self.tree | tree | more))
        return trimesh.Trimesh(*read_mesh(folder / "a.gltf"))


def assert_same(found, wanted, tolerance=1e-3):
    assert len(found.faces) == len(wanted.faces)
    assert KDTree(wanted.vertices).query(found.vertices)[0].max() < tolerance
    assert found.volume == pytest.approx(wanted.volume, rel=10 * tolerance)


@pytest.fixture
def file():
    return File()


def test_instances_stand_within_their_nodes_frame(file, tmp_path):
    quaternions = np.rint(np.array([TURN.as_quat(), [0, 0, 0, 1]]) * 32767)
    attributes = {
        "TRANSLATION": file.array([SHIFT, [0, 0, 0]]),
        "ROTATION": file.array(quaternions, "int16", normalized=True),
        "SCALE": file.array([SCALE, [-1, 1, 1]]),
    }
    extensions = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
    node = {"mesh": 0, "scale": [2, 2, 2], "extensions": extensions}
    assert_same(file.read(tmp_path, [file.primitive(BOX)], [node]), (MOVED + BOX).apply_scale(2))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
@pytest.mark.parametrize("normalized", [False, True])
def test_quantised_positions(dtype, normalized, file, tmp_path):
    top = np.iinfo(dtype).max
    steps = np.pad((BOX.vertices > 0) * top, [(0, 0), (0, 1)])
    primitive = file.primitive(BOX)
    primitive["attributes"]["POSITION"] = file.array(
        steps, dtype, normalized=normalized, type="VEC3"
    )
    file.tree["bufferViews"][-1]["byteStride"] = 4 * np.dtype(dtype).itemsize
    scale = BOX.extents / (1 if normalized else top)
    node = {"mesh": 0, "scale": scale.tolist(), "translation": BOX.bounds[0].tolist()}
    assert_same(file.read(tmp_path, [primitive], [node]), BOX)


def test_fans_strips_and_lines(file, tmp_path):
    corners = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    primitives = [
        {"attributes": {"POSITION": file.array(points)}, "mode": mode}
        for points, mode in [(corners, 6), (corners[[0, 1, 3, 2]] + [0, 0, 1], 5), (corners * 9, 3)]
    ]
    found = file.read(tmp_path, primitives)
    assert found.area == 2 and found.vertices.max() == 1 and (found.face_normals[:, 2] == 1).all()


def test_sparse_values_and_morph_targets(file, tmp_path):
    sparse = {
        "count": 8,
        "indices": {"bufferView": file.view(bytes(range(8))), "componentType": 5121},
        "values": {"bufferView": file.view(BOX.vertices.astype("f4").tobytes())},
    }
    targets = [{"POSITION": file.array(BOX.vertices, stored=False, sparse=sparse)}]
    found = file.read(
        tmp_path, [file.primitive(BOX, targets=targets)], [{"mesh": 0, "weights": [0.5]}]
    )
    assert_same(found, BOX.copy().apply_scale(1.5))


def test_a_skin_follows_its_joints_and_not_its_node(file, tmp_path):
    primitive = file.primitive(BOX.copy().apply_translation([7, 0, 0]))
    primitive["attributes"]["JOINTS_0"] = file.array([[0] * 4] * 8, "uint8")
    primitive["attributes"]["WEIGHTS_0"] = file.array(
        [[255, 0, 0, 0]] * 8, "uint8", normalized=True
    )
    unbind = trimesh.transformations.translation_matrix([-7, 0, 0]).T
    skins = [{"joints": [1], "inverseBindMatrices": file.array([unbind])}]
    nodes = [{"mesh": 0, "skin": 0, "scale": [9, 9, 9]}, NODE]
    assert_same(file.read(tmp_path, [primitive], nodes, skins=skins), MOVED)


def test_only_the_visible_nodes_of_the_default_scene_count(file, tmp_path):
    hidden = {"mesh": 0, "extensions": {"KHR_node_visibility": {"visible": False}}}
    nodes = [{"mesh": 0}, {**NODE, "children": [2, 3]}, {"mesh": 0}, hidden]
    scenes = {"scenes": [{"nodes": [0]}, {"nodes": [1]}], "scene": 1}
    required = {"extensionsRequired": ["KHR_texture_basisu", "KHR_materials_unlit"]}
    assert_same(file.read(tmp_path, [file.primitive(BOX)], nodes, **scenes, **required), MOVED)


def test_draco(file, tmp_path):
    packed = DracoPy.encode(np.array(MOVED.vertices), np.array(MOVED.faces), quantization_bits=16)
    identifier = DracoPy.decode(packed).attributes[0]["unique_id"]
    extension = {"bufferView": file.view(packed), "attributes": {"POSITION": identifier}}
    primitive = {
        "attributes": {"POSITION": file.array(MOVED.vertices, stored=False)},
        "extensions": {"KHR_draco_mesh_compression": extension},
    }
    assert_same(file.read(tmp_path, [primitive]), MOVED)


def test_meshopt(file, tmp_path):
    def packed(values, mode):
        view = file.tree["bufferViews"][file.view(meshopt.encode_gltf_buffer(values, mode))]
        layout = {"mode": mode, "count": len(values), "byteStride": values[:1].nbytes}
        view |= {"buffer": 1, "extensions": {"EXT_meshopt_compression": view | layout}}
        index = len(file.tree["bufferViews"]) - 1
        return file.array(values, values.dtype.name, stored=False, bufferView=index)

    positions = packed(np.array(MOVED.vertices, "f4"), "ATTRIBUTES")
    indices = packed(np.array(MOVED.faces, "u2").ravel(), "TRIANGLES")
    primitive = {"attributes": {"POSITION": positions}, "indices": indices}
    assert_same(file.read(tmp_path, [primitive]), MOVED)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "its own ancestor"),
        ({"asset": {"version": "1.0"}}, "glTF 1.0 is not read"),
        ({"buffers": [{"byteLength": 9, "uri": "file:///a.bin"}]}, "not a relative path"),
        ({"accessors": [{"count": 10**12, "type": "VEC3", "componentType": 5126}] * 2}, "limit"),
    ],
)
def test_faults_are_named(change, cause, file, tmp_path):
    with pytest.raises(UserError, match=cause):
        file.read(tmp_path, [file.primitive(BOX)], **change)

import struct

import numpy as np
import pytest
import trimesh
from scipy import ndimage

from benchmarks.prepare.masks import iou
from von_tf.data.ingest.shapes import ShapeReader
from von_tf.errors import UserError
from von_tf.geometry.representation import DECAY_VOXELS, field_to_occupancy
from von_tf.geometry.voxelise import mesh_to_field
from von_tf.io import meshes


def solid(mesh, size=32):
    return mesh_to_field(np.array(mesh.vertices), mesh.faces, size, "voxels") > 0.5


def area(path):
    return trimesh.Trimesh(*meshes.read_mesh(path)).area


def save(mesh, folder, form):
    suffix, _, encoding = form.partition(" ")
    path = folder / f"chair.{suffix}"
    options = {"ply ascii": {"encoding": "ascii"}, "STL ascii": {"file_type": "stl_ascii"}}
    mesh.export(path, **options[form] if encoding else {})
    return path


FORMS = ["obj", "off", "ply", "ply ascii", "stl", "STL ascii", "glb", "gltf"]


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_volume(lopsided, tmp_path, form):
    moved = lopsided.copy().apply_scale(37.3).apply_translation((5, -80, 2))
    assert iou(ShapeReader().read(save(moved, tmp_path, form)) > 0.5, solid(lopsided)) > 0.99


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("share", [0, 0.3, 0.87])
def test_a_cut_off_file_is_refused(tmp_path, form, share):
    sphere = trimesh.creation.icosphere(2)
    sphere.unmerge_vertices()
    path = save(sphere, tmp_path, form)
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share)].rstrip())
    with pytest.raises(UserError, match=r"empty|truncated|cut short"):
        meshes.read_mesh(path)


def test_scene_nodes_are_transformed_and_instanced(tmp_path):
    scene = trimesh.Scene()
    move = trimesh.transformations.translation_matrix
    scene.add_geometry(trimesh.creation.box(), "parent", "box", transform=move((10, 0, 0)))
    scene.graph.update(
        "child", "parent", matrix=move((0, 5, 0)) @ np.diag([-2, 1, 1, 1]), geometry="box"
    )
    scene.export(tmp_path / "scene.glb")
    mesh = trimesh.Trimesh(*meshes.read_mesh(tmp_path / "scene.glb"))
    np.testing.assert_allclose(mesh.bounds, [(9, -0.5, -0.5), (11, 5.5, 0.5)])
    assert mesh.volume == pytest.approx(3)


def test_obj_with_relative_indices_windows_text_and_no_materials(tmp_path):
    path = tmp_path / "a.obj"
    path.write_bytes(
        b"\xef\xbb\xbfv 0 0 0\r\nmtllib gone.mtl\r\n# caf\xe9\r\nv 1 0 0 .5 .5 .5\r\nv 0 1 0\r\n"
        b"f -3//1 -2//1 -1//1\r\nv 0 0 5\r\nv 4 0 5\r\nv 0 2 5\r\nv 99 99 99\r\n"
        b"usemtl wood\r\nf -4/1 \\\r\n -3/1 -2/1\r\n"
    )
    assert area(path) == pytest.approx(4.5)
    assert meshes.read_mesh(path)[0].max() == 5


@pytest.mark.parametrize("start", range(6))
def test_a_concave_face_keeps_its_notch_and_its_side_in_a_glued_off(tmp_path, start):
    corners = " ".join(str((start + i) % 6) for i in range(6))
    path = tmp_path / "l.off"
    path.write_text(f"OFF6 1 0\n2 0 0\n2 1 0\n1 1 0\n1 2 0\n0 2 0\n0 0 0\n6 {corners} 255 0 0\n")
    assert area(path) == pytest.approx(3)
    assert (trimesh.Trimesh(*meshes.read_mesh(path)).face_normals[:, 2] >= 0).all()


@pytest.mark.parametrize(("order", "encoding"), [("<", "little"), (">", "big")])
def test_a_binary_ply_may_mix_polygons_and_carry_other_properties(tmp_path, order, encoding):
    points = [(2, 0, 0), (2, 1, 0), (1, 1, 0), (1, 2, 0), (0, 2, 0), (0, 0, 0), (0, 0, 1)]
    faces = [(5, 0, 6), (0, 1, 2, 3, 4, 5), (5, 4, 6)]
    header = (
        f"ply\nformat binary_{encoding}_endian 1.0\nelement vertex 7\nproperty uchar red\n"
        "property double x\nproperty double y\nproperty double z\nelement face 3\n"
        "property list uint8 uint vertex_index\nproperty short flags\nend_header\n"
    )
    records = [struct.pack(f"{order}B3d", 9, *point) for point in points]
    records += [struct.pack(f"{order}B{len(face)}Ih", len(face), *face, 7) for face in faces]
    (tmp_path / "a.ply").write_bytes(header.encode() + b"".join(records))
    assert area(tmp_path / "a.ply") == pytest.approx(5)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.off", "OFF\n3 6000000 0\n", "limit"),
        ("a.ply", "ply\nformat ascii 1.0\nelement face 6000000\nend_header\n", "limit"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\n", "only points"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n", "not there"),
        ("a.obj", "v 0 0 nan\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "NaN"),
        ("a.obj", "v 1 1 1\nv 1 1 1\nv 1 1 1\nf 1 2 3\n", "one point"),
        ("a.gltf", '{"extensionsRequired": ["KHR_draco_mesh_compression"]}', "Draco"),
        ("a.fbx", "Kaydara", "export it"),
    ],
)
def test_faults_are_named(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=cause):
        ShapeReader().read(tmp_path / name)


@pytest.mark.parametrize("seed", range(8))
def test_a_wire_in_any_direction_survives_in_one_piece(seed):
    ends = np.random.default_rng(seed).normal(size=(2, 3))
    wire = solid(trimesh.creation.cylinder(1e-4, segment=ends, sections=3))
    assert ndimage.label(wire, np.ones((3, 3, 3)))[1] == 1
    assert max(wire.any(axes).sum() for axes in [(0, 1), (0, 2), (1, 2)]) == 32


def test_thin_legs_reach_the_floor_at_32(lopsided):
    assert ndimage.label(solid(lopsided)[:, 0])[1] == 4


@pytest.mark.parametrize("size", [32, 72])
def test_inside_out_scrambled_and_open_meshes_are_solid_but_a_cup_is_hollow(size):
    box = trimesh.creation.box((1, 0.7, 0.5))
    whole, middle = solid(box, size), size // 2
    assert whole[middle, middle, middle]
    scrambled = np.where(np.arange(12)[:, None] % 2, box.faces, box.faces[:, ::-1])
    bottomless = box.faces[box.face_normals[:, 1] > -0.5]
    for faces in (box.faces[:, ::-1], scrambled, bottomless, bottomless[:, ::-1]):
        assert iou(solid(trimesh.Trimesh(box.vertices, faces), size), whole) > 0.95
    profile = [(0, 0), (0.4, 0), (0.4, 1), (0.35, 1), (0.35, 0.05), (0, 0.05)]
    assert not solid(trimesh.creation.revolve(profile), size)[middle, middle, size // 8 :].any()


@pytest.mark.parametrize("size", [24, 45])
def test_distances_match_a_sphere_and_give_the_same_solid(size):
    ball = trimesh.creation.icosphere(4)
    field = mesh_to_field(np.array(ball.vertices), ball.faces, size, "df")
    radius = (size - 1) / 2
    exact = np.linalg.norm(np.indices(field.shape) - radius, axis=0) - radius
    outside = exact > 0.9
    errors = np.abs(-np.log(field) * DECAY_VOXELS - exact)[outside]
    assert errors.max() < 0.35 and errors.mean() < 0.1
    assert (field[exact < 0] == 1).all()
    np.testing.assert_array_equal(field_to_occupancy(field, "df") > 0.5, solid(ball, size))


def test_stated_axes_turn_a_mesh_upright(lopsided, tmp_path):
    x, y, z = lopsided.vertices.T
    path = save(trimesh.Trimesh(np.c_[x, -z, y], lopsided.faces), tmp_path, "off")
    assert iou(ShapeReader(up="+z").read(path) > 0.5, solid(lopsided)) > 0.99
    with pytest.raises(UserError, match="one axis"):
        ShapeReader(up="+x", front="-x")

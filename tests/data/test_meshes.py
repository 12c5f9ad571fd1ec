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
        ("a.gltf", '{"extensionsRequired": ["ACME_voxels"]}', "requires ACME_voxels"),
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


@pytest.mark.parametrize("form", ["obj", "off", "ply ascii", "STL ascii"])
@pytest.mark.parametrize(
    ("encoding", "newline", "end"),
    [("utf-16", "\r\n", "\r\n"), ("utf-8-sig", "\r", ""), ("utf-8", "\n", "\n\0\0\0\0")],
)
def test_text_as_other_systems_save_it(lopsided, tmp_path, form, encoding, newline, end):
    path = save(lopsided, tmp_path, form)
    path.write_bytes((path.read_text().strip().replace("\n", newline) + end).encode(encoding))
    assert area(path) == pytest.approx(lopsided.area)


@pytest.mark.parametrize("count", [None, 0, 5, 2**32 - 1])
@pytest.mark.parametrize("padding", [b"", bytes(100), bytes(92), b"\r\n"], ids=len)
def test_a_binary_stl_may_be_padded_or_miscounted(lopsided, tmp_path, count, padding):
    content = lopsided.copy().apply_translation((9, 9, 9)).export(file_type="stl")
    stated = content[80:84] if count is None else struct.pack("<I", count)
    (tmp_path / "a.stl").write_bytes(b"solid a".ljust(80) + stated + content[84:] + padding)
    found = trimesh.Trimesh(*meshes.read_mesh(tmp_path / "a.stl"))
    assert len(found.faces) == len(lopsided.faces)
    np.testing.assert_allclose(found.extents, lopsided.extents, atol=1e-5)


@pytest.mark.parametrize("extra", ["", "l 1 2 3 4 5 6 7 8 9\n"])
def test_an_obj_with_loose_vertices_and_no_last_line_break_is_whole(tmp_path, extra):
    box = trimesh.creation.box()
    points = "".join(f"v {x} {y} {z}\n" for x, y, z in [*np.ones((9, 3)), *box.vertices])
    faces = "\n".join("f {} {} {}".format(*face + 10) for face in box.faces)
    (tmp_path / "a.obj").write_text(points + extra + faces)
    assert area(tmp_path / "a.obj") == 6


def test_ply_strips_keep_their_side_across_restarts(tmp_path):
    points = "".join(f"{x} {y} 0\n" for x in range(4) for y in (1, 0))
    header = "ply\nformat ascii 1.0\nelement vertex 8\n" + "".join(
        f"property float {axis}\n" for axis in "xyz"
    )
    header += "element tristrips 1\nproperty list int int vertex_indices\n"
    header += "element edge 5\nproperty int a\nend_header\n"
    (tmp_path / "a.ply").write_text(f"{header}{points}11 0 1 2 3 -1 2 3 4 5 6 7\n")
    mesh = trimesh.Trimesh(*meshes.read_mesh(tmp_path / "a.ply"))
    assert mesh.area == 3 and (mesh.face_normals[:, 2] == 1).all()


def sheet(*corners):
    return trimesh.Trimesh(corners, [[0, 1, 2], [0, 2, 3]])


STRAYS = {
    "plane": [sheet([-50, 0, -50], [50, 0, -50], [50, 0, 50], [-50, 0, 50])],
    "slab": [trimesh.creation.box(bounds=[(-1, -0.05, -1), (1, 0.01, 1)])],
    "tiles": [
        trimesh.creation.box(bounds=[(x, -0.01, z), (x + 0.99, 0, z + 0.99)])
        for x in (-2, -1, 0, 1)
        for z in (-1, 0)
    ],
    "wall": [sheet([-4, 0, -1], [4, 0, -1], [4, 3, -1], [-4, 3, -1])],
    "specks": [trimesh.creation.box([0.02] * 3).apply_translation([x, -x, 0]) for x in (0.7, 900)],
}


@pytest.mark.parametrize("names", [*STRAYS, "plane wall specks"])
def test_scenery_and_specks_do_not_shrink_the_object(lopsided, tmp_path, names):
    scene = trimesh.util.concatenate([lopsided, *(m for n in names.split() for m in STRAYS[n])])
    field, note = ShapeReader().read_with_note(save(scene, tmp_path, "ply"))
    assert iou(field > 0.5, solid(lopsided)) > 0.99 and note.startswith("left out")


def test_an_objects_own_flat_and_loose_parts_stay(tmp_path):
    def box(*bounds):
        return trimesh.creation.box(bounds=np.reshape(bounds, (2, 3)))

    post = box(-0.05, 0, -0.05, 0.05, 0.6, 0.05)
    for parts in (
        [post, box(-1, 0.6, -1, 1, 0.62, 1)],  # a table
        [post, box(-0.2, -0.01, -0.2, 0.2, 0, 0.2)],  # a lamp
        [box(-0.1, 0, -0.8, 0.1, 0.2, 0.8), box(-1, -0.01, -0.2, 1, 0, 0.2)],  # low wings
        [post, box(0.5, 0, 0, 0.6, 0.6, 0.1)],  # a pair
    ):
        path = save(trimesh.util.concatenate(parts), tmp_path, "ply")
        assert ShapeReader().read_with_note(path)[1] == ""

"""Files written by other people's programs, against independent readers and each other."""

import itertools

import numpy as np
import pytest
import scipy.io
import tensorflow as tf
import trimesh

from benchmarks.prepare.masks import iou
from von_tf.data.ingest.shapes import ShapeReader
from von_tf.errors import UserError
from von_tf.io import meshes
from von_tf.io.images import read_rgba
from von_tf.io.pose_files import read_views
from von_tf.io.volumes import VolumeFile


def test_pngsuite_against_libpng(real_data):
    paths = sorted((real_data / "formats" / "pngsuite").glob("*.png"))
    assert len(paths) == 161
    for path in paths:
        # TensorFlow adds a wrong alpha to opaque files of under 8 bits, if asked for one.
        content = path.read_bytes()
        decoded = tf.io.decode_png(content, 4 if b"tRNS" in content else 0).numpy() / 255
        channels = [0, 0, 0, 1] if decoded.shape[2] < 3 else [0, 1, 2, 3]
        expected = np.dstack([decoded, np.ones(decoded.shape[:2])])[..., channels]
        np.testing.assert_allclose(read_rgba(path, 512), expected, atol=0.005, err_msg=path.name)


def test_all_exif_orientations_show_one_picture(real_data):
    first, *others = (
        read_rgba(p, 96) for p in (real_data / "formats/exif_orientation").glob("*.jpg")
    )
    assert len(others) == 8 and all(np.abs(other - first).mean() < 0.01 for other in others)


@pytest.mark.parametrize(
    "names",
    [
        ("pil_sample_cmyk.jpg", "pil_sample_rgb.jpg"),
        ("flower.jpg", "flower.webp"),
        ("pil123p.png", "pil123rgba.png"),
        ("transparent.png", "transparent.webp"),
    ],
)
def test_one_picture_in_two_formats(real_data, names):
    first, second = (read_rgba(real_data / "formats/pillow_images" / name, 96) for name in names)
    assert np.abs(first - second).mean() < 0.025


def test_meshes_against_trimesh(real_data):
    paths = [p for p in (real_data / "formats").rglob("*") if p.suffix.lower() in meshes.SUFFIXES]
    assert len(paths) == 18
    for path in paths:
        if path.name == "TestScene.gltf":  # published without its buffer
            with pytest.raises(UserError, match=r"TestScene\.bin: No such file"):
                meshes.read_mesh(path)
            continue
        ours, theirs = trimesh.Trimesh(*meshes.read_mesh(path)), trimesh.load_mesh(path)
        assert ours.area == pytest.approx(theirs.area, rel=0.01), path.name
        np.testing.assert_allclose(ours.bounds, theirs.bounds, atol=1e-4, err_msg=path.name)


def test_volumes_against_other_readers(real_data):
    paths = [*(real_data / "formats").rglob("*.binvox"), *(real_data / "formats").rglob("*.mat")]
    assert len(paths) == 14
    for path in paths:
        mat = path.suffix == ".mat"
        expected = scipy.io.loadmat(path)["instance"] if mat else trimesh.load(path).matrix
        np.testing.assert_array_equal(VolumeFile(path).read().occupancy, expected, path.name)


@pytest.mark.parametrize(
    ("mesh", "binvox"),
    [
        ("trimesh_models/chair_model.obj", "trimesh_models/chair_model.binvox"),
        (
            "shapenet_v2_model/model_normalized.obj",
            "shapenet_v2_model/model_normalized.solid.binvox",
        ),
    ],
)
def test_a_mesh_and_its_binvox_agree_in_orientation(real_data, mesh, binvox):
    first, second = (ShapeReader().read(real_data / "formats" / n) > 0.5 for n in (mesh, binvox))
    turned = [
        iou(first, np.flip(second.transpose(order), np.flatnonzero(flips)))
        for order in itertools.permutations(range(3))
        for flips in itertools.product((0, 1), repeat=3)
    ]
    assert turned[0] > 0.7 and turned[0] == max(turned)


def test_solid_and_surface_binvox_agree(real_data):
    paths = (real_data / "formats/shapenet_v2_model").glob("*.binvox")
    assert iou(*(ShapeReader().read(path) > 0.5 for path in paths)) > 0.95


@pytest.mark.parametrize(
    ("name", "count", "elevation"), [("car", 2605, 4.8), ("chair", 1963, 28.3)]
)
def test_vons_pose_files(real_data, name, count, elevation):
    views = np.array([view for _, view in read_views(real_data / f"formats/poses/pose_{name}.npz")])
    assert len(views) == count and views[:, 1].mean() == pytest.approx(elevation, abs=0.05)

import json

import numpy as np
import pytest
import trimesh
from PIL import Image

from von_tf import UserError, load, open_dataset, render
from von_tf.apps import commands, editing, meshing
from von_tf.apps.objects import Object3D, is_trained_view, reframe
from von_tf.apps.options import read_options
from von_tf.io.assets import save_asset


@pytest.fixture(scope="module")
def von(von_run):
    return load(von_run)


@pytest.fixture(scope="module")
def platonic(platonic_run):
    return load(platonic_run)


@pytest.fixture(scope="module")
def photo(tiny_data, tmp_path_factory):
    path = tmp_path_factory.mktemp("photo") / "my chair.jpg"
    picture = (open_dataset(tiny_data).images[0][..., :3] * 255).astype("u1")
    Image.fromarray(np.pad(picture, [(9, 3), (4, 20), (0, 0)], constant_values=255)).resize(
        (336, 264)
    ).save(path)
    return path


def run(action, model, folder, **options):
    commands.perform(action, model, folder, read_options(action, options))
    return folder


def test_samples_are_the_models_own_and_load_again(von, von_run, run_command, tmp_path):
    done = run_command(
        "generate", "samples", f"--model={von_run}", f"--out={tmp_path}", "--count=18", "--seed=3"
    )
    assert done.returncode == 0, done.stderr
    expected = {name: rows.numpy()[17] for name, rows in von(von.sample_codes(18, 3)).items()}
    rgba = np.asarray(Image.open(tmp_path / "images/00017.png")) / 255
    np.testing.assert_allclose(
        1 + rgba[..., 3:] * (rgba[..., :3] - 1), expected["image"], atol=0.02
    )
    camera = json.loads((tmp_path / "cameras.jsonl").read_text().splitlines()[17])
    depth = render.sketch(
        expected["volume"][None], [camera["view"]], von.camera, [camera["window"]]
    )[1]
    np.testing.assert_allclose(np.load(tmp_path / "depths/00017.npy"), depth[0, ..., 0], atol=1e-3)
    again = run("samples", von, tmp_path / "again", codes=tmp_path / "codes.npz", count=2)
    first, second = (np.asarray(Image.open(f / "images/00001.png"), int) for f in (tmp_path, again))
    assert abs(first - second)[first[..., 3] > 0].max() <= 1


@pytest.mark.parametrize("kind", ["von", "platonic"])
def test_size_draws_the_same_object_larger(kind, request, tmp_path):
    model = request.getfixturevalue(kind)
    small, large = (
        Image.open(run("samples", model, tmp_path / name, count=1, **size) / "images/00000.png")
        for name, size in (("small", {}), ("large", {"size": 80}))
    )
    assert large.size == (80, 80)
    shrunk = large.resize(small.size, Image.Resampling.BOX)
    assert np.abs(np.asarray(shrunk, int) - small)[..., 3].mean() < 8


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def test_results_replace_those_that_they_outdate_and_nothing_else(von, platonic, tmp_path):
    out = run("samples", von, tmp_path / "out", count=5)
    run("mesh", von, out, count=2)
    assert {"samples.png", "images/00004.png", "00001.glb"} <= files_in(out).keys()
    users = {"images/00003.png": b"edited", "images/mine.png": b"new"}
    for name, content in users.items():
        (out / name).write_bytes(content)
    run("samples", platonic, out, count=2)
    assert files_in(out) == files_in(run("samples", platonic, tmp_path / "new", count=2)) | users

    before = files_in(out)
    with pytest.raises(UserError, match=r"00003\.png is not von_tf's"):
        run("samples", von, out, count=4)
    assert files_in(out) == before


def test_an_input_is_never_replaced(von, tmp_path):
    first = files_in(run("mesh", von, tmp_path, count=3))
    before = files_in(run("edit", von, tmp_path, codes=tmp_path / "codes.npz", count=2))
    assert before == first | {name: before[name] for name in ("edit.png", "new_codes.npz")}
    with pytest.raises(UserError, match="is an input"):
        run("mesh", von, tmp_path, shape=tmp_path / "00000.glb")
    assert files_in(tmp_path) == before


def test_a_ledger_of_the_first_release_allows_replacing_but_no_deleting(von, tmp_path):
    (tmp_path / ".von_tf_outputs").write_text("edit.png\nmine.png\n")
    for name in ("edit.png", "mine.png"):
        (tmp_path / name).write_text("old")
    found = files_in(run("edit", von, tmp_path, count=2))
    assert found["mine.png"] == b"old" and found["edit.png"].startswith(b"\x89PNG")


def test_a_photo_with_no_clear_object_takes_the_mask_that_its_refusal_names(
    von, tiny_data, tmp_path
):
    picture = (open_dataset(tiny_data).images[0] * 255).astype("u1").repeat(4, 0).repeat(4, 1)
    noise = np.random.default_rng(0).integers(0, 255, (128, 128, 3), "u1")
    photo, mask = tmp_path / "photo.png", tmp_path / "mask.png"
    Image.fromarray(noise).save(photo)
    Image.fromarray(picture[..., 3]).save(mask)
    with pytest.raises(UserError, match="with --mask=FILE"):
        run("transfer", von, tmp_path / "out", image=photo)
    assert (
        run("transfer", von, tmp_path / "out", image=photo, mask=mask) / "transfer.png"
    ).exists()


def test_reframing_gives_what_the_fixed_camera_sees(von, tiny_data):
    volume, view = open_dataset(tiny_data).volumes[:1], [[30, 20]]
    framed = von.sketch(volume, view)
    back = reframe(
        1 - framed.silhouette.numpy()[0], framed.window.numpy()[0], np.array([0, 0, 1.0]), 32
    )
    assert abs(1 - back - render.sketch(volume, view, von.camera)[0][0]).numpy().mean() < 0.02


@pytest.mark.parametrize("suffix", ["gif", "mp4"])
def test_a_turntable_has_its_frames_and_owns_up_to_unseen_views(von, suffix, tmp_path, capsys):
    import av

    run("turntable", von, tmp_path, count=2, frames=5, format=suffix)
    with av.open(str(tmp_path / f"turntable.{suffix}")) as video:
        assert len(list(video.decode(video=0))) == 5
    assert "a guess" in capsys.readouterr().err
    assert list(is_trained_view(von, np.array([[360 + 40, 20], [170, 20], [0, 80]]))) == [
        True,
        False,
        False,
    ]


def test_interpolation_has_both_ends_and_changes_only_what_it_should(von):
    ends = von.sample_codes(2)
    path = editing.interpolate(ends, ("z_shape",), 5)
    np.testing.assert_allclose(path["z_shape"][[0, -1]], ends["z_shape"], atol=1e-6)
    assert (path["z_texture"] == ends["z_texture"][0]).all()
    halfway = editing.blend(np.array([1.0, 0]), np.array([0, 1.0]), np.array([0.5]))
    np.testing.assert_allclose(halfway, [[0.5**0.5] * 2], atol=1e-6)


def test_a_photos_texture_goes_on_new_shapes_and_on_your_own(von, photo, tmp_path):
    with np.load(run("transfer", von, tmp_path, image=photo, count=3) / "codes.npz") as codes:
        assert (codes["z_texture"] == codes["z_texture"][0]).all()
        np.testing.assert_array_equal(codes["z_shape"], von.sample_codes(3)["z_shape"])
    trimesh.creation.box([4, 2, 1]).export(tmp_path / "box.stl")
    mesh = trimesh.load_mesh(
        run("mesh", von, tmp_path, image=photo, shape=tmp_path / "box.stl") / "00000.glb"
    )
    np.testing.assert_allclose(mesh.extents, [4, 2, 1])


@pytest.mark.parametrize("seed", range(3))
def test_any_surface_is_closed_and_faces_outward(seed):
    field = np.random.default_rng(seed).integers(0, 3, (6, 7, 8)) / 2
    mesh = meshing.surface(field, 0.5)
    assert mesh.is_watertight and mesh.is_winding_consistent and mesh.volume > 0


@pytest.mark.parametrize("density", [0.08, 1.0])
@pytest.mark.parametrize("suffix", ["glb", "obj", "ply"])
def test_a_mesh_has_the_volumes_place_and_colours(platonic, density, suffix, tmp_path):
    volume = np.zeros((16, 16, 16, 4), "f4")
    volume[:, 8:, :, 0] = volume[:, :8, :, 2] = 1  # Red above, blue below.
    volume[4:14, 2:14, 3:13, 3] = density
    thing = Object3D(platonic, volume)
    box = np.array([[4, 2, 3], [14, 14, 13]]) / 16 - 0.5
    np.testing.assert_allclose(meshing.coloured_mesh(thing).bounds, box, atol=0.035)
    save_asset(tmp_path / f"m.{suffix}", meshing.make_asset(thing))
    mesh = trimesh.load_mesh(tmp_path / f"m.{suffix}")
    colours = (mesh.visual if suffix == "ply" else mesh.visual.to_color()).vertex_colors
    height = mesh.vertices[:, 1]
    assert (colours[height > 0.67, :3].argmax(1) == 0).mean() > 0.95
    assert (colours[height < 0.08, :3].argmax(1) == 2).mean() > 0.95


def test_what_cannot_be_done_gets_a_reason(von, platonic, photo, tmp_path):
    (tmp_path / "broken.png").write_bytes(b"no picture")
    for action, model, options, message in [
        ("reconstruct", von, {"image": photo}, "use invert"),
        ("invert", platonic, {"image": photo}, "has a texture code"),
        ("edit", platonic, {}, "has a texture code"),
        ("transfer", von, {}, "--image is missing"),
        ("transfer", von, {"image": tmp_path / "broken.png"}, "broken.png"),
        ("turntable", load("chairs"), {"count": 48, "frames": 720}, "lower --count or --frames"),
        ("samples", load("chairs"), {"size": 256}, "draws at any size"),
        ("edit", von, {"size": 2048, "count": 5}, "lower --size"),
        ("samples", von, {"codes": photo}, "not a codes.npz"),
    ]:
        with pytest.raises(UserError, match=message):
            run(action, model, tmp_path / "out", **options)
    with pytest.raises(UserError, match="empty"):
        meshing.coloured_mesh(Object3D(von, np.zeros((16, 16, 16, 1), "f4"), np.zeros(24, "f4")))

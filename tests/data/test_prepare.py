import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh

from von_tf.data import rows, store
from von_tf.data.builtin import build_builtin
from von_tf.data.dataset import open_dataset
from von_tf.data.ingest import pipeline
from von_tf.data.ingest.options import read_options
from von_tf.data.ingest.report import sides, write_report
from von_tf.data.photos import load_photo, read_photo
from von_tf.errors import UserError
from von_tf.metrics.shapes import chamfer_matrix


def prepare(out, **settings):
    earlier = store.earlier_manifest(out)
    options = read_options(settings | {"workers": 1}, earlier["options"] if earlier else {})
    return pipeline.prepare(options, out)


def command(*flags):
    words = [sys.executable, "-m", "von_tf.prepare", *flags]
    return subprocess.run(words, capture_output=True, text=True, cwd=Path(__file__).parents[2])


def made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


@pytest.fixture
def photos(tmp_path, photo):
    for seed in range(6):
        photo(seed)[0].save(made(tmp_path / "photos" / f"{seed}.png"))
    return tmp_path / "photos"


def test_the_command_on_messy_folders(tmp_path, photos, chairs):
    np.save(made(tmp_path / "shapes" / "stack.npy"), chairs.volumes[:5])
    (tmp_path / "shapes" / "empty.obj").touch()
    shutil.copy(photos / "0.png", photos / "copy of 0.PNG")
    (photos / "1.png").rename(photos / "<script>é.png")
    for clutter in (".DS_Store", "._0.png", "Thumbs.db", "__MACOSX/0.png", "notes.txt"):
        made(photos / clutter).write_text("clutter")
    (photos / "<b>cut.jpg").write_bytes(b"\xff\xd8\xff")
    (photos / "loop").symlink_to(photos)
    (tmp_path / "views.csv").write_text("file,azimuth,elevation\n0.png,123,-7\n")

    flags = [f"--shapes={tmp_path}/shapes", f"--images={photos}", f"--views={tmp_path}/views.csv"]
    result = command(*flags, f"--out={tmp_path}/data", "--workers=2")
    assert result.returncode == 0, result.stderr
    assert "unusable: empty.obj: the file is empty" in result.stdout
    assert "unusable: <b>cut.jpg: " in result.stdout
    assert "duplicate: copy of 0.PNG: same as 0.png" in result.stdout
    last = result.stdout.splitlines()[-1]
    assert last.startswith("5 shapes and 6 photos") and last.endswith("2 unusable")

    data = open_dataset(tmp_path / "data")
    np.testing.assert_allclose(data.images[0], read_photo(photos / "0.png", 128), atol=0.002)
    assert data.volumes[np.array([4, 0])].shape == (2, 128, 128, 128, 1)
    assert data.views[0].tolist() == [123, -7]
    assert np.median(data.views[1:, 0]) == pytest.approx(30, abs=15)
    page = (tmp_path / "data" / "report.html").read_text("utf-8")
    assert "&lt;script&gt;é.png" in page and "<script>" not in page and "<b>" not in page
    assert all(name in page for name in ("notes.txt", "Thumbs.db", "._0.png", "__MACOSX"))
    assert page.count("<img") == 5 * 3 + 6


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--images={0}/bad", "--out"),
        ("--out={0}/data", "nothing to prepare"),
        ("--out={0}/data --images={0}/nowhere", "no folder"),
        ("--out={0}/data --images={0}/bad", "none of the photos is usable: 1 unusable"),
        ("--out={0}/data --images={0}/bad --voxel_size=48", "--voxel_size"),
        ("--out={0}/data --images={0}/bad --image_size=96", "--image_size must be one of"),
        ("--out={0}/data --images={0}/bad --shape_up=+z", "--shape_up does nothing"),
        ("--out={0}/data --images={0}/bad --azimuths=90", "--azimuths"),
        ("--out={0}/data --images={0}/bad --builtin=cars", "--builtin"),
    ],
)
def test_mistakes_end_in_a_line(tmp_path, flags, cause):
    made(tmp_path / "bad" / "a.jpg").touch()
    result = command(*(flag.format(tmp_path) for flag in flags.split()))
    assert result.returncode == 1 and len(result.stderr.splitlines()) <= 2
    assert cause in result.stderr.splitlines()[-1]


def test_a_shapenet_tree_counts_each_object_once_and_textures_as_no_photos(
    tmp_path, lopsided, photo
):
    tree, image = tmp_path / "tree", photo()[0]
    first, second = tree / "0300" / "aaa", tree / "0300" / "bbb"
    lopsided.export(made(first / "models" / "model_normalized.obj"))
    np.save(first / "models" / "model_normalized.solid.npy", np.ones((8, 8, 8)))
    image.save(made(first / "images" / "texture0.jpg"))
    made(second / "model.obj").touch()
    trimesh.creation.icosphere(1).export(second / "model.ply")
    (second / "model.mtl").write_text("newmtl a\nmap_Kd -s 1 1 1 maps\\Oak Wood.PNG\n")
    image.save(made(second / "maps" / "oak wood.png"))
    image.save(second / "photo.png")

    outcome = prepare(tmp_path / "shapes", shapes=tree)
    names = ["0300/aaa/models/model_normalized.obj", "0300/bbb/model.ply"]
    assert open_dataset(tmp_path / "shapes").shape_names == names
    assert list(outcome.shapes.unusable) == ["0300/bbb/model.obj"]
    assert sum("another format" in why for why in outcome.shapes.passed_over.values()) == 1
    assert len(outcome.shapes.passed_over) == 5
    prepare(tmp_path / "photos", images=tree)
    data = open_dataset(tmp_path / "photos")
    assert data.image_names == ["0300/bbb/photo.png"]
    assert len(data.volumes) == len(data.views) == 0


@pytest.mark.parametrize("folder", ["", "masks"])
def test_masks_are_matched_by_name_and_never_taken_for_photos(tmp_path, photos, photo, folder):
    photo(0)[1].save(made(photos / folder / "0_mask.png"))
    outcome = prepare(tmp_path / "data", images=photos, masks=photos / folder)
    assert [item.name for item in outcome.photos.kept] == ["0.png"]
    assert [cause[:7] for cause in outcome.photos.unusable.values()] == ["no mask"] * 5


def test_a_second_run_does_only_what_is_missing(tmp_path, photos, photo):
    out = tmp_path / "data"
    assert prepare(out, images=photos).photos.converted == 6
    before = open_dataset(out)
    first = before.images[:]
    assert prepare(out, images=photos).photos.converted == 0
    assert open_dataset(out).fingerprint == before.fingerprint

    photo(7)[0].save(photos / "new.png")
    photo(8)[0].save(photos / "2.png")
    (photos / "3.png").unlink()
    assert prepare(out, images=photos).photos.converted == 2
    prepare(tmp_path / "fresh", images=photos)
    after, fresh = open_dataset(out), open_dataset(tmp_path / "fresh")
    assert after.fingerprint == fresh.fingerprint != before.fingerprint
    np.testing.assert_array_equal(after.images[:], fresh.images[:])

    prepare(out, image_size=32, images=photos)
    assert open_dataset(out).images.shape == (6, 32, 32, 4)
    assert len(list(out.glob("images-*.bin"))) == 1
    np.testing.assert_array_equal(before.images[:], first)


def test_an_interrupted_run_is_unfinished_and_resumes(tmp_path, photos, monkeypatch):
    def interrupted(path, *rest):
        if path.name == "4.png":
            raise KeyboardInterrupt
        return load_photo(path, *rest)

    out = tmp_path / "data"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pipeline, "load_photo", interrupted)
        prepare(out, images=photos)
    with pytest.raises(UserError, match="unfinished"):
        open_dataset(out)
    for path in out.glob("images-*"):  # half a row and half a line, as after a kill
        path.write_bytes(path.read_bytes()[:-10])
    assert prepare(out, images=photos).photos.converted == 3
    expected = [read_photo(path, 128) for path in sorted(photos.iterdir())]
    np.testing.assert_allclose(open_dataset(out).images[:], expected, atol=0.002)


def test_nothing_of_the_users_is_overwritten(tmp_path, photos, lopsided):
    (photos / "dataset.json").write_text('{"mine": 1}')
    before = {path: path.read_bytes() for path in photos.iterdir()}
    with pytest.raises(UserError, match="new or empty"):
        prepare(photos, images=photos)
    assert {path: path.read_bytes() for path in photos.iterdir()} == before

    out = tmp_path / "data"
    prepare(out, images=photos)
    lopsided.export(tmp_path / "a.obj")
    with pytest.raises(UserError, match="would lose its images"):
        prepare(out, shapes=tmp_path / "a.obj")
    with store.claim(out, "files"), pytest.raises(UserError, match="another process"):
        prepare(out, images=photos)


def test_no_copy_of_a_training_photo_is_held_out(tmp_path, photo):
    tree = tmp_path / "tree"
    for name, seed in {"train/a": 0, "train/b": 1, "test/copy": 0, "test/c": 2}.items():
        photo(seed)[0].save(made(tree / f"{name}.png"))
    photo(1)[0].resize((340, 320)).save(tree / "test" / "enlarged.jpg")
    outcome = prepare(tmp_path / "data", images=tree)
    assert outcome.photos.duplicates == {"test/copy.png": "train/a.png"}
    assert open_dataset(tmp_path / "data", "test").image_names == ["test/c.png"]
    assert "test/enlarged.jpg" in write_report(tmp_path / "data", outcome).read_text("utf-8")

    (tree / "test").rename(tree / "more")
    prepare(tmp_path / "data", test_fraction=0.5, images=tree)
    held_out = open_dataset(tmp_path / "data", "test").image_names
    assert len(held_out) == 2 and not {"train/b.png", "more/enlarged.jpg"} & set(held_out)


def test_the_report_shows_the_sides_it_names():
    volume = np.zeros((8, 8, 8))
    volume[6, 7, 5] = 1  # to the right, at the top, toward the front
    places = {name: np.argwhere(side < 1).tolist() for name, side in sides(volume).items()}
    assert places == {"front": [[0, 6]], "side": [[0, 2]], "top": [[5, 6]]}


def test_a_data_set_far_larger_than_memory_opens_and_reads(tmp_path):
    sizes, count = store.Sizes(128, 64), 200_000
    with store.claim(tmp_path, "files"):
        file = rows.RowFile(tmp_path / "shapes.bin", sizes.grid)
        empty = file.append(rows.pack(np.zeros(sizes.grid, np.uint8)))
        os.truncate(file.path, 2**38)
        full = file.append(rows.pack(np.full(sizes.grid, 255, np.uint8)))
        splits = {"train": store.empty_split() | {"shapes": [empty] * (count - 1) + [full]}}
        store.publish(tmp_path, store.describe("files", sizes, {"shapes": file}, splits, ""))
    batch = open_dataset(tmp_path).volumes[np.array([5, count - 1])]
    file.path.unlink()
    assert batch.mean((1, 2, 3, 4)).tolist() == [0, 1]


def test_missing_newer_and_damaged_data_sets_are_refused(tmp_path, photos):
    out = tmp_path / "data"
    with pytest.raises(UserError, match="not a data set"):
        open_dataset(out)
    prepare(out, images=photos)
    next(out.glob("images-*.bin")).write_bytes(b"")
    with pytest.raises(UserError, match="cut short"):
        open_dataset(out)
    assert prepare(out, images=photos).photos.converted == 6
    manifest = out / store.MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with pytest.raises(UserError, match=r"version 99.*upgrade"):
        open_dataset(out)


def test_a_later_run_keeps_the_views_and_settings_given_before(tmp_path, photos, photo, chairs):
    np.save(tmp_path / "shapes.npy", chairs.volumes[:3])
    (tmp_path / "first.csv").write_text("file,azimuth,elevation\n0.png,123,-7\n1.png,150,1\n")
    (tmp_path / "second.csv").write_text("file,azimuth,elevation\nnew.png,-170,2\n", "utf-16")
    out, folders = tmp_path / "data", {"images": photos, "shapes": tmp_path / "shapes.npy"}
    prepare(out, **folders, views=tmp_path / "first.csv", image_size=32, test_fraction=0.3)
    (tmp_path / "first.csv").unlink()
    (photos / "1.png").rename(photos / "renamed.png")
    photo(9)[0].save(photos / "new.png")
    prepare(out, **folders, views=tmp_path / "second.csv")
    prepare(out, **folders)
    splits = [open_dataset(out, split) for split in ("train", "test")]
    views = {n: v.tolist() for s in splits for n, v in zip(s.image_names, s.views, strict=True)}
    assert [views[f"{n}.png"] for n in ("0", "renamed", "new")] == [[123, -7], [150, 1], [-170, 2]]
    assert splits[1].images.shape == (2, 32, 32, 4)


def test_a_folder_of_masks_is_kept_until_it_is_cleared(tmp_path, photos, photo):
    photo(0)[1].save(made(tmp_path / "masks/0.png"))
    flags = f"--images={photos}", f"--out={tmp_path}/data"
    for more, count in (([f"--masks={tmp_path}/masks"], 1), ([], 1), (["--masks="], 6)):
        assert command(*flags, *more).returncode == 0
        assert len(open_dataset(tmp_path / "data").images) == count


def test_an_unexpected_error_names_its_file_and_stops_no_other(tmp_path, photos, monkeypatch):
    def odd(path, *rest):
        return 1 / 0 if path.name == "4.png" else load_photo(path, *rest)

    monkeypatch.setattr(pipeline, "load_photo", odd)
    outcome = prepare(tmp_path / "data", images=photos)
    assert len(outcome.photos.kept) == 5 and "ZeroDivisionError" in outcome.photos.unusable["4.png"]


@pytest.mark.parametrize("kind", ["chairs", "cars"])
def test_shapes_that_face_another_way_are_turned_and_listed(kind, tmp_path):
    build_builtin(kind, tmp_path / "true", 32, 32, count=20)
    true = open_dataset(tmp_path / "true").volumes[:][..., 0] > 0.5
    np.save(tmp_path / "a.npy", true)
    assert not prepare(tmp_path / "same", shapes=tmp_path / "a.npy").shapes.changed
    wanted, mixed = open_dataset(tmp_path / "same").volumes[:], true.copy()
    turns = {3: (1, (0, 2)), 8: (2, (0, 1)), 11: (1, (1, 2))}
    for index, turn in turns.items():
        mixed[index] = np.rot90(true[index], *turn)
    np.save(tmp_path / "a.npy", mixed)
    for _ in range(2):
        outcome = prepare(tmp_path / "data", shapes=tmp_path / "a.npy")
        assert list(outcome.shapes.changed) == [f"a.npy[{index}]" for index in turns]
    for found, shape in zip(open_dataset(tmp_path / "data").volumes, wanted, strict=True):
        assert chamfer_matrix([found[..., 0] > 0.5, shape[..., 0] > 0.5])[0, 1] < 0.02
    assert not prepare(tmp_path / "data", shapes=tmp_path / "a.npy", align=False).shapes.changed


def test_real_meshes_are_turned_only_where_they_disagree(real_data, tmp_path):
    changed = prepare(tmp_path / "chairs", shapes=real_data / "meshes/chair").shapes.changed
    stems = {Path(name).stem for name in changed}  # The five that their credits give a rotation.
    assert stems == {"ext_chair", "silla_teca", "armchair1", "chair", "kids_desk_chair"}
    prepare(tmp_path / "cars", shapes=real_data / "meshes/car")
    solids = open_dataset(tmp_path / "cars").volumes[:][..., 0] > 0.5
    assert all(np.ptp(np.argwhere(solid), axis=0).argmax() == 2 for solid in solids)

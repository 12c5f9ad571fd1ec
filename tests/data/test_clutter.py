"""Masks that networks find, in photos with real backgrounds."""

import re
import shutil

import numpy as np
import pytest
from PIL import Image
from skimage import data as photographs

from benchmarks.prepare.clutter import found_mask
from benchmarks.prepare.masks import iou
from von_tf import make_dataset
from von_tf.data.photos import read_photo
from von_tf.io.images import read_rgba
from von_tf.io.pretrained import DINOV2, SAM2, Weights


@pytest.fixture
def photos(photo, tmp_path):
    """Chairs before grass, a chair on white, and a wall with no object. Masks lie in true/."""
    for name in ("photos", "true"):
        (tmp_path / name).mkdir()
    image, mask = (picture.resize((408, 384), Image.Resampling.BICUBIC) for picture in photo())
    image.save(tmp_path / "photos/plain.png")
    lawn = Image.fromarray((photographs.grass()[..., None] * [0.6, 1, 0.4]).astype("u1"))
    for number in range(4):
        scene, outline = lawn.rotate(90 * number), Image.new("L", lawn.size)
        scene.paste(image, place := (25 * number, 30 * number), mask)
        outline.paste(mask, place)
        scene.save(tmp_path / f"photos/{number}.png")
        outline.save(tmp_path / f"true/{number}.png")
    Image.fromarray(photographs.brick()).save(tmp_path / "photos/wall.png")
    return tmp_path / "photos"


def test_prepare_cuts_objects_out_and_shows_the_doubtful_first(photos, tmp_path, capsys):
    data = make_dataset(tmp_path / "data", images=photos, image_size=64)
    assert data.image_names == ["0.png", "1.png", "2.png", "3.png", "plain.png"]
    assert re.search(r"wall.png: no one object .* --masks=DIR", capsys.readouterr().out)
    for found, name in zip(data.images[:4], data.image_names, strict=False):
        wanted = read_photo(photos / name, 64, tmp_path / "true" / name)
        assert iou(found[..., 3] > 0.5, wanted[..., 3] > 0.5) > 0.85
    np.testing.assert_allclose(read_photo(photos / "2.png", 64), data.images[2], atol=0.01)

    make_dataset(tmp_path / "data", images=photos)
    assert "0 newly converted" in capsys.readouterr().out
    captions = re.findall("<figcaption>(.*?)<", (tmp_path / "data/report.html").read_text())
    confidences = [float(caption.split()[-1]) for caption in captions[:4]]
    assert confidences == sorted(confidences) and captions[4] == "plain.png"


def test_offline_it_says_where_to_put_the_networks(photos, tmp_path, run_command, monkeypatch):
    copies = {source.repository: Weights(source)._path for source in (DINOV2, SAM2)}
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    flags = f"--images={photos}", f"--out={tmp_path / 'data'}", "--workers=1"
    for repository, copy in copies.items():
        said = run_command("prepare", *flags).stdout
        assert "0 shapes and 1 photos" in said
        [place] = re.findall(rf"download \S+/{repository}/\S+ to (\S+)\.\n", said)
        (tmp_path / place).parent.mkdir(parents=True)
        shutil.copy(copy, place)
    assert "0 shapes and 5 photos" in run_command("prepare", *flags).stdout


@pytest.mark.parametrize(("kind", "least"), [("cars", 0.93), ("horses", 0.85)])
def test_real_backgrounds(kind, least, real_data):
    """The mean, as in the manual. One of these horses is piebald, and scores only 0.54."""
    scores = []
    for path in sorted(real_data.glob(f"cluttered/{kind}/photos/*"))[:12]:
        rgba = read_rgba(path, 512)
        mask = Image.open(next(real_data.glob(f"cluttered/{kind}/masks/{path.stem}.*")))
        wanted = np.asarray(mask.convert("L").resize(rgba.shape[1::-1])) > 127
        scores.append(iou(found_mask(rgba), wanted))
    assert np.mean(scores) > least

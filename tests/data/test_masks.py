"""Masks as people make them, and photos whose mask is easy to get wrong."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

from benchmarks.prepare.masks import iou
from von_tf import make_dataset
from von_tf.data.ingest.backdrop import ClutterError
from von_tf.data.ingest.cutout import cut_out
from von_tf.data.photos import load_photo, read_photo


@pytest.fixture
def scene(photo, tmp_path):
    """A chair before clutter in a.png, its mask, and the framed alpha that this gives."""
    image, mask = (picture.resize((408, 384)) for picture in photo())
    mask = np.asarray(mask) > 127
    blocks = (
        np.random.default_rng(0).integers(150, 255, (8, 8, 3), "u1").repeat(48, 0).repeat(51, 1)
    )
    Image.fromarray(np.where(mask[..., None], image, blocks)).save(tmp_path / "a.png")
    Image.fromarray(mask).save(tmp_path / "true.png")
    return mask, read_photo(tmp_path / "a.png", 64, tmp_path / "true.png")[..., 3]


def parts(mask):
    return mask * (1 + (np.arange(len(mask)) // 100 % 3)[:, None])


def with_rim(mask, inside, outside, rim):
    band = ndimage.binary_dilation(mask, iterations=3) & ~ndimage.binary_erosion(mask)
    return np.select([band, mask], [rim, inside], outside).astype("u1")


def palette(labels, colours):
    image = Image.fromarray(labels.astype("u1")).convert("P")
    image.putpalette(np.ravel(colours).tolist())
    return image


VOC = [(0, 0, 0), (128, 0, 0), (0, 128, 0), (128, 128, 0), *[(224, 224, 192)] * 252]
ON_WHITE = np.uint8([(255, 255, 255), (255, 0, 0), (0, 0, 90), (0, 0, 0)])
MASKS = {
    "numbers.png": lambda m: Image.fromarray(parts(m).astype("u1")),
    "16 bits.png": lambda m: Image.fromarray(parts(m).astype("u2")),
    "32 bits.tif": lambda m: Image.fromarray(parts(m).astype("i4") * 1001),
    "greys.png": lambda m: Image.fromarray(parts(m).astype("u1") * 85),
    "greys.jpg": lambda m: Image.fromarray(parts(m).astype("u1") * 85),
    "palette.gif": lambda m: palette(parts(m), VOC),
    "on white.png": lambda m: Image.fromarray(ON_WHITE[parts(m)]),
    "palette and rim.png": lambda m: palette(with_rim(m, parts(m), 0, 255), VOC),
    "rim.png": lambda m: Image.fromarray(with_rim(m, 1, 0, 255)),
    "trimap.png": lambda m: Image.fromarray(with_rim(m, 1, 2, 3)),
    "grey trimap.png": lambda m: Image.fromarray(with_rim(m, 255, 0, 128)),
    "one and two.png": lambda m: Image.fromarray(np.where(m, 1, 2).astype("u1")),
    "specks.png": lambda m: Image.fromarray(m | (np.indices(m.shape) // 4 == 1).all(0)),
}


@pytest.mark.parametrize("name", MASKS)
def test_labels_give_an_opaque_object_in_the_same_frame(name, scene, tmp_path):
    mask, wanted = scene
    MASKS[name](mask).save(tmp_path / name, quality=95) if "jpg" in name else MASKS[name](
        mask
    ).save(tmp_path / name)
    found = read_photo(tmp_path / "a.png", 64, tmp_path / name)[..., 3]
    assert iou(found > 0.5, wanted > 0.5) > 0.93
    assert np.percentile(found[wanted > 0.99], 5) > 0.95 and np.median(found[wanted == 0]) == 0


def framed(pixels, folder):
    Image.fromarray(pixels).save(folder / "b.png")
    return read_photo(folder / "b.png", 64)[..., 3] > 0.5


@pytest.mark.parametrize("margin", [0, 4])
@pytest.mark.parametrize("front", ["plain", "handles", "door", "pattern"])
def test_a_boxy_cut_out_keeps_its_outline(front, margin, tmp_path):
    cabinet = np.full((300, 160, 4), (170, 120, 70, 255), "u1")
    if front == "handles":
        cabinet[130:170, 70:76, :3] = cabinet[130:170, 86:92, :3] = 20
    if front == "door":
        cabinet[30:270, 20:140, :3] = 40
    if front == "pattern":
        cabinet[..., :3] = np.random.default_rng(0).integers(0, 200, (300, 160, 3))
    wanted = framed(np.pad(cabinet, [(60, 60), (60, 60), (0, 0)]), tmp_path)
    tight = np.pad(cabinet, [(margin, margin), (70, 70), (0, 0)])
    assert iou(framed(tight, tmp_path), wanted) > 0.98
    if margin or front != "pattern":  # Between bars, a pattern may be a cluttered photo.
        on_white = np.where(tight[..., 3:], tight[..., :3], 255).astype("u1")
        assert iou(framed(on_white, tmp_path), wanted) > 0.95


def test_specks_in_transparency_do_not_set_the_crop(photo, tmp_path):
    clean = np.pad(np.dstack(photo()), [(99, 99), (99, 99), (0, 0)])
    dirty = clean.copy()
    dirty[2:5, 2:5] = dirty[-1, 200] = dirty[150:152, -40:-38] = 255
    np.testing.assert_array_equal(framed(dirty, tmp_path), framed(clean, tmp_path))


@pytest.mark.parametrize("scenery", ["lettering", "floor"])
def test_scenery_that_would_pass_for_the_object_is_left_to_the_networks(scenery):
    image = Image.new("RGB", (500, 340), (230, 230, 230))
    pen = ImageDraw.Draw(image)
    if scenery == "lettering":
        pen.text((250, 130), "AUTO SALES", (90, 90, 90), anchor="mm", font_size=70, stroke_width=2)
    else:
        pen.rectangle((0, 290, 500, 340), (110, 70, 40))
    pen.ellipse((180, 120, 320, 300), (20, 60, 160))
    with pytest.raises(ClutterError):
        cut_out(np.asarray(image.convert("RGBA"), "f4") / 255)


def test_real_product_photos_need_no_network(real_data):
    for path in sorted(real_data.glob("chairs/photos/*"))[::80]:
        assert 0.05 < load_photo(path, 64, None, False, "", "plain").rgba[..., 3].mean() < 0.8


@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        ("a.png", "a_mask.gif"),
        ("x/a.png", "x/Mask-A.png"),
        ("a.webp", "a.png"),
        ("images/a.png", "masks/a.png"),
        ("a.png", "segmentation/a_seg.jpg"),
    ],
)
def test_masks_among_the_photos_are_used_as_masks(picture, mask, scene, photo, tmp_path):
    root = tmp_path / "photos"
    for name, source in ((picture, "a.png"), (mask, "true.png")):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.open(tmp_path / source).convert("RGB").save(root / name, lossless=True)
    photo(1)[0].resize((408, 384)).save(root / "gas_mask.png")
    data = make_dataset(tmp_path / "data", images=root, image_size=64)
    assert sorted(data.image_names) == sorted([picture, "gas_mask.png"])
    assert iou(data.images[data.image_names.index(picture)][..., 3] > 0.5, scene[1] > 0.5) > 0.98


def test_heic_is_read_upright(photo, tmp_path):
    """The file holds this same chair, turned on its side and tagged so, as a phone saves it."""
    photo()[0].save(tmp_path / "a.png")
    found = read_photo(Path(__file__).with_name("sideways_chair.heic"), 64)
    assert np.abs(found - read_photo(tmp_path / "a.png", 64)).mean() < 0.012

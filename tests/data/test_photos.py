import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from benchmarks.prepare.masks import find_mask, iou
from benchmarks.prepare.scenes import KINDS, scene
from von_tf.data.photos import read_photo
from von_tf.errors import UserError
from von_tf.geometry.framing import FRAME_SCALE
from von_tf.io.images import read_rgba


def through(image, path, **options):
    image.save(path, **options)
    return read_photo(path, 64)


@pytest.mark.parametrize("kind", KINDS)
def test_masks_against_known_ones(kind):
    scores = [
        iou(find_mask(rgb), truth) for rgb, truth in (scene(kind, s) for s in range(100, 106))
    ]
    assert np.mean(scores) > (0.88 if "white chair" in kind else 0.97)


def test_gaps_between_slats_are_open_and_a_highlight_is_not():
    y, x = np.indices((200, 200))
    truth = (
        (abs(x - 100) < 60)
        & (abs(y - 100) < 80)
        & ~((x % 12 < 5) & (abs(x - 100) < 50) & (abs(y - 60) < 30))
    )
    grey = np.minimum(1, 0.5 + 0.6 * np.exp(-((x - 100) ** 2 + (y - 118) ** 2) / 400))
    picture = np.where(truth, grey, 1).astype(np.float32)
    assert iou(find_mask(np.dstack([picture] * 3)), truth) > 0.995


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("palette.png", "P", {}),
        ("opaque.png", "RGBA", {}),
        ("progressive.JPG", "RGB", {"progressive": True, "quality": 95}),
        ("cmyk.jpeg", "CMYK", {"quality": 95}),
        ("a.webp", "RGB", {"quality": 95}),
        ("a.tiff", "RGB", {"compression": "tiff_lzw"}),
        ("stühl 椅子.bmp", "RGB", {}),
    ],
)
def test_formats_agree(photo, tmp_path, name, mode, options):
    image, _ = photo()
    converted = image.quantize(256) if mode == "P" else image.convert(mode)
    result = through(converted, tmp_path / name, **options)
    assert np.abs(result - through(image, tmp_path / "clean.png")).mean() < 0.012


def test_sixteen_bit_grey_is_not_clipped(photo, tmp_path):
    grey = photo()[0].convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    np.testing.assert_allclose(
        through(deep, tmp_path / "16.png"), through(grey, tmp_path / "8.png")
    )


def test_exif_orientation_is_applied(photo, tmp_path):
    image, exif = photo()[0], Image.Exif()
    exif[0x0112] = 6
    sideways = through(image.rotate(90, expand=True), tmp_path / "a.png", exif=exif)
    np.testing.assert_allclose(sideways, through(image, tmp_path / "b.png"))


def test_every_source_of_a_mask_gives_the_same_framed_picture(photo, tmp_path):
    image, mask = photo()
    plain = through(image, tmp_path / "plain.png")
    spans = [np.flatnonzero(plain[..., 3].max(axis) > 0.4) for axis in (0, 1)]
    assert max(np.ptp(span) + 1 for span in spans) == pytest.approx(64 / FRAME_SCALE, abs=1.5)
    assert (plain[plain[..., 3] == 0, :3] == 1).all()

    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (128, 136, 3), np.uint8))
    busy = Image.composite(image, noise, mask.point(lambda level: 255 * (level > 0)))
    busy.save(tmp_path / "busy.png")
    mask.point(lambda level: level > 127).save(tmp_path / "zero_one.png")
    others = [
        read_photo(tmp_path / "busy.png", 64, tmp_path / "zero_one.png"),
        through(Image.merge("RGBA", [*busy.split(), mask]), tmp_path / "alpha.png"),
        through(ImageOps.expand(image, (0, 30), "black"), tmp_path / "bars.png"),
        through(ImageOps.expand(image.convert("RGBA"), (30, 0)), tmp_path / "padded.png"),
    ]
    for other in others:
        assert np.abs(other - plain).mean() < 0.015


def test_wrong_masks_are_named(photo, tmp_path):
    image, mask = photo()
    image.save(tmp_path / "a.png")
    for wrong, cause in [
        (ImageOps.invert(mask), "invert"),
        (mask.resize((50, 100)), "proportions"),
        (Image.new("L", mask.size), "blank"),
    ]:
        wrong.save(tmp_path / "mask.png")
        with pytest.raises(UserError, match=cause):
            read_photo(tmp_path / "a.png", 64, tmp_path / "mask.png")


def test_xrays_keep_their_intensity(tmp_path):
    Image.fromarray(np.pad(np.full((32, 32), 13107, np.uint16), 16)).save(tmp_path / "a.png")
    alpha = read_photo(tmp_path / "a.png", 64, xray=True)[..., 3]
    np.testing.assert_allclose(alpha, np.pad(np.full((32, 32), 0.2), 16), atol=1e-3)


def test_empty_cut_off_and_blank_pictures_are_named(photo, tmp_path):
    for suffix in ("png", "jpg", "webp", "tiff"):
        path = tmp_path / f"a.{suffix}"
        photo()[0].save(path)
        for length, cause in ((path.stat().st_size // 2, "damaged"), (0, "empty")):
            path.write_bytes(path.read_bytes()[:length])
            with pytest.raises(UserError, match=cause):
                read_photo(path, 64)
    for mode in ("RGB", "RGBA"):
        with pytest.raises(UserError, match="no object"):
            through(Image.new(mode, (50, 50)), tmp_path / "blank.png")


@pytest.mark.parametrize("side", [13_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    Image.new("L", (1, 1)).save(tmp_path / "a.png")
    png = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    (tmp_path / "a.png").write_bytes(
        png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    )
    with pytest.raises(UserError, match="limit"):
        read_rgba(tmp_path / "a.png", 512)


@pytest.mark.parametrize("seed", range(40))
def test_any_small_picture_gives_a_valid_result_or_a_cause(tmp_path, seed):
    rng = np.random.default_rng(seed)
    pixels = np.full((*rng.integers(1, 90, 2), 4), rng.integers(0, 256, 4), np.uint8)
    for _ in range(rng.integers(4)):
        top, bottom, left, right = np.sort(rng.integers(0, 80, (2, 2))).ravel()
        pixels[top:bottom, left:right] = rng.integers(0, 256, 4)
    try:
        result = through(Image.fromarray(pixels[..., : 3 + seed % 2]), tmp_path / "a.png")
    except UserError as error:
        assert "a.png: " in str(error)
    else:
        assert result.shape == (64, 64, 4) and result.dtype == np.float32
        assert result.min() >= 0 and result.max() <= 1 and result[..., 3].any()

"""The parts of the default recipe, each against what it must leave unchanged or make true."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

from benchmarks.prepare.masks import iou
from von_tf import open_dataset
from von_tf.data.builtin import random_object
from von_tf.data.builtin.parts import to_volume
from von_tf.geometry.shape_frames import into_frame, to_cells
from von_tf.methods.von_spliced import matching, splicing, transport
from von_tf.metrics import shapes
from von_tf.networks.spliced import SplicedShapeGenerator


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("kind", ["chairs", "cars", "airplanes"])
def test_a_shape_comes_back_out_of_its_frame(kind, symmetric):
    solid = to_volume(random_object(kind, np.random.default_rng(1)), 64) > 0.5
    frame, coverage = into_frame(solid, 64, symmetric)
    assert coverage.any((0, 2))[2:-2].all() and not coverage.any((0, 2))[[0, -1]].any()
    assert (np.diff(to_cells(np.linspace(-1, 1, 200), frame, 64, half=False)) > 0).all()
    logits = tf.constant(coverage[None, ..., None])
    generator = SplicedShapeGenerator(64, 2, symmetric, 6)
    back = generator._out_of_frame(logits, frame[None], 64, generator._interpolation)
    # A frame centres its shape, which may move it by half a voxel.
    shifts = [(0, y, z) for y in (-1, 0, 1) for z in (-1, 0, 1)]
    found = back.numpy()[0, ..., 0] > 0.5
    assert max(iou(np.roll(found, shift, (0, 1, 2)), solid) for shift in shifts) > 0.75
    assert found.sum() == pytest.approx(solid.sum(), rel=0.2)


def stools(count):
    """Each has one seat, a post under it and a post over it, in places of its own."""
    solids = np.zeros((count, 16, 16, 16), bool)
    solids[:, 2:14, 6:10, 2:14] = True
    for solid, (x, z, top_x, top_z) in zip(
        solids, np.random.default_rng(0).integers(1, 7, (count, 4)) * 2, strict=True
    ):
        solid[x : x + 2, :6, z : z + 2] = solid[top_x : top_x + 2, 10:, top_z : top_z + 2] = True
    return solids


def test_splices_are_whole_and_use_every_sound_part_alike():
    solids = stools(12)
    solids[0, :, 3] = False  # a broken leg
    coverage = solids.reshape(-1, 8, 2, 8, 2, 8, 2).mean((2, 4, 6), dtype="f4")
    frames = np.zeros((12, 3, 7))
    splices = splicing.choose_splices(coverage, frames, solids, 1200, np.random.default_rng(0))
    for base, top, cut in np.unique(splices, axis=0):
        joined = np.concatenate([solids[base, :, : 2 * cut], solids[top, :, 2 * cut :]], 1)
        assert ndimage.label(joined)[1] == 1
    bases, tops = (np.bincount(splices[:, column], minlength=12) for column in (0, 1))
    assert bases[0] == 0 and min(*bases[1:], *tops) > 70


def test_shapes_of_an_odd_build_are_spliced_with_each_other():
    coverage = stools(40).reshape(-1, 8, 2, 8, 2, 8, 2).mean((2, 4, 6), dtype="f4")
    frames = np.zeros((40, 3, 7))
    frames[:8, 1, 0] = np.log(0.4)
    splices = splicing.choose_splices(coverage, frames, None, 1200, np.random.default_rng(0))
    bases, tops = splices[splices[:, 0] < 8, :2].T
    assert np.mean(tops < 8) > 0.7 and np.mean(tops == bases) < 0.2


def test_noise_picks_every_row_about_equally_and_alike_rows_for_alike_noise():
    rng = np.random.default_rng(0)
    features = np.concatenate([rng.normal(0, 0.3, (180, 8)), rng.normal(3, 1, (20, 8))])
    keys = transport.keys_for(features, 5, rng)
    potentials = transport.potentials_for(keys, rng)
    noise = rng.normal(size=(40_000, 5))
    rows, near = (
        (z @ keys + potentials).argmax(1) for z in (noise, noise + rng.normal(0, 0.2, noise.shape))
    )
    shares = np.bincount(rows, minlength=200) / 200
    assert shares.min() > 0.5 and shares.max() < 1.6
    apart = [
        np.linalg.norm(features[rows] - features[other], axis=1).mean()
        for other in (near, rows[::-1])
    ]
    assert apart[0] < 0.4 * apart[1]


def test_rows_win_as_often_as_their_mass_asks():
    rng = np.random.default_rng(0)
    keys, mass = transport.keys_for(rng.normal(size=(200, 8)), 5, rng), np.repeat([1, 9], 100)
    rows = (rng.normal(size=(20_000, 5)) @ keys + transport.potentials_for(keys, rng, mass)).argmax(
        1
    )
    assert np.mean(rows >= 100) == pytest.approx(0.9, abs=0.02)


def test_photos_that_look_alike_agree_on_which_end_they_show():
    rng, is_front = np.random.default_rng(0), np.arange(200) < 100
    ends = rng.random((2, 64)) > 0.5
    ends[1, 8:] = ends[0, 8:]
    # A quarter of the outlines point to the wrong end.
    masks = ends[(is_front == (rng.random(200) < 0.25)).astype(int)].astype("f4")
    looks = rng.normal(size=(200, 6)) + 3 * is_front[:, None]
    candidates = np.arange(4), np.repeat(ends[:, None], 4, 1).astype("f4")
    views = np.float32([[30, 10], [150, 10]])
    found = matching.match(masks[:, None], lambda: looks, views, candidates, symmetric=False)
    assert np.mean((found.views[:, 0] == 30) == is_front) > 0.95
    np.testing.assert_allclose(found.odds.sum(1), 1)


def test_a_short_run_makes_varied_whole_shapes_like_the_data(tiny_fit, tiny_data, tmp_path):
    settings = {"stages": "shape", "shape_width": 8, "batch_size": 4}
    model = tiny_fit(tmp_path, 500, **settings)
    made = model(model.sample_codes(24))["volume"].numpy()[..., 0] > 0.5
    real = open_dataset(tiny_data).volumes[:][..., 0] > 0.5
    assert np.mean([shapes.is_whole(solid) for solid in made]) > 0.8
    overlaps = shapes.iou_matrix(made, real)
    assert np.median(overlaps.max(1)) > 0.5 and len(set(overlaps.argmax(1))) > 8

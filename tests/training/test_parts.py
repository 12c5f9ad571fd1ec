import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

from von_tf.config import Budget
from von_tf.geometry.view_range import NAMED_RANGES
from von_tf.methods.von_outline import survey
from von_tf.methods.von_outline.augment import coarsen, squeeze, stretch
from von_tf.networks.shape import fold, unfold
from von_tf.training import feed, schedule
from von_tf.training.noise import Noise
from von_tf.training.optimizer import Adam


def noise(step=0, first=0, count=4):
    return Noise(tf.constant([1, step], tf.int64), 4, first, count)


def test_noise_belongs_to_the_sample_not_to_the_replica():
    whole = noise()
    first = whole.normal(3)
    np.testing.assert_array_equal(noise(first=2, count=2).normal(3), first[2:])
    assert not np.allclose(whole.normal(3), first)
    assert not np.allclose(noise(step=1).normal(3), first)


@pytest.mark.parametrize("steps", [1, 2, 3, 4, 10, 997])
def test_the_stages_share_every_step(steps):
    allowed = schedule.allowances(Budget(steps, "steps"), {"a": 0.35, "b": 0.55, "c": 0.1})
    assert sum(allowed.values()) == steps
    assert steps < 3 or min(allowed.values()) >= 1


def test_each_epoch_shows_every_item_once_in_a_new_order():
    seen = np.concatenate([feed.indices(0, "images", 21, first, 6) for first in range(0, 42, 6)])
    assert sorted(seen[:21]) == sorted(seen[21:]) == list(range(21))
    assert list(seen[:21]) != list(seen[21:])
    assert list(feed.indices(0, "views", 21, 0, 21)) != list(seen[:21])


def test_adam_matches_keras():
    ours, theirs, average = (tf.Variable([1.0, -2.0, 3.0]) for _ in range(3))
    adam = Adam({"w": ours}, 0.1, (0.5, 0.9), {"w": average}, smooth=False)
    reference = keras.optimizers.Adam(lambda: 0.1 * min(1, (step + 1) / 30), 0.5, 0.9, 1e-8)
    for step in range(40):  # noqa: B007
        adam.apply([tf.sin(ours)], 1.0)
        reference.apply([tf.sin(theirs)], [theirs])
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    np.testing.assert_allclose(average, ours, atol=1e-6)


def test_stretching_a_half_is_stretching_the_whole():
    half = np.random.default_rng(0).random((4, 8, 16, 16, 1), "f4")
    whole = stretch(unfold(half), noise(), 1, half=False)
    np.testing.assert_allclose(stretch(half, noise(), 1, half=True), fold(whole), atol=1e-5)
    assert not np.allclose(fold(whole), half, atol=0.1)


def test_random_views_cover_the_sphere_evenly():
    views = NAMED_RANGES["sphere"].spread(np.random.default_rng(0).random((20000, 2)))
    # Half of a sphere lies within 30° of its equator.
    assert (abs(views[:, 1]) < 30).mean() == pytest.approx(0.5, abs=0.02)
    assert views[:, 0].min() < -179 and views[:, 0].max() > 179


@pytest.mark.parametrize("pixels_per_voxel", [1.0, 2.0, 4.0])
def test_a_coarsened_mask_holds_the_mask_and_stays_near_it(pixels_per_voxel):
    masks = np.zeros((4, 64, 64, 1), "f4")
    masks[:, 20:44, 31] = masks[:, 20:30, 24:40] = 1
    coarse = coarsen(tf.constant(masks), noise(), 1, pixels_per_voxel).numpy()
    assert (masks <= coarse).all() and coarse.max() <= 1
    assert (coarse.sum((1, 2, 3)) > masks.sum((1, 2, 3))).all()
    distance = ndimage.distance_transform_edt(masks[0, ..., 0] == 0)
    assert not coarse[:, distance > 4.5 * pixels_per_voxel].any()


def test_squeezing_keeps_a_photos_colour_and_its_white_background():
    photos = np.tile(np.float32([1, 1, 1, 0]), (4, 32, 32, 1))
    photos[:, 1:31, 8:24] = [1, 0.5, 0, 1]
    colour, mask = np.split(squeeze(tf.constant(photos), noise(), 1), [3], -1)
    np.testing.assert_allclose(colour, 1 + mask * [0, -0.5, -1], atol=1e-5)
    assert mask.sum((1, 2, 3)).std() > 5


def test_without_variety_shapes_and_photos_stay_as_they_are():
    fields = np.random.default_rng(0).random((4, 16, 16, 16, 1), "f4")
    np.testing.assert_allclose(stretch(fields, noise(), 0, half=False), fields, atol=1e-5)
    photos = np.random.default_rng(0).random((4, 32, 32, 4), "f4")
    np.testing.assert_allclose(squeeze(tf.constant(photos), noise(), 0), photos, atol=1e-5)


@pytest.mark.parametrize(
    ("lengths", "variety"),
    [([20, 20, 5, 5], 0), ([20, 16], 0.5), ([32, 16, 8], 1), ([20], 1), ([0, 0], 1)],
)
def test_variety_is_how_little_a_shape_overlaps_its_nearest_other(lengths, variety):
    bars = [np.broadcast_to(np.arange(32) < length, (32, 32, 32)) for length in lengths]
    assert survey.variety(bars) == variety

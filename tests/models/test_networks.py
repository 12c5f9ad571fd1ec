import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

from von_tf import UserError, load
from von_tf.io.archive import read_archive, write_archive
from von_tf.models import store
from von_tf.models.baselines import ImageGan, ShapeGan
from von_tf.models.configs import ImageConfig, PlatonicConfig, ShapeConfig, VonConfig
from von_tf.models.platonic import FastPlatonic
from von_tf.models.von_outline import OutlineVon
from von_tf.models.von_paper import PaperVon
from von_tf.networks.layers import double_size
from von_tf.networks.shape import VolumeDecoder, VolumeEncoder
from von_tf.networks.strided import (
    Doubling,
    Halving,
    ThinInputConv3D,
    ThinOutputConv3DTranspose,
    folding,
)
from von_tf.networks.weights import named_weights
from von_tf.settings import override

SMALL = {"voxel_size": 16, "image_size": 32, "shape_width": 2, "image_width": 8, "num_samples": 24}
MODELS = {
    "von": lambda: OutlineVon(VonConfig(**SMALL, symmetric=True)),
    "von paper df": lambda: PaperVon(VonConfig(**SMALL, representation="df")),
    "platonic": lambda: FastPlatonic(PlatonicConfig(**SMALL, azimuths=(-30.0, 60.0))),
    "image gan": lambda: ImageGan(override(ImageConfig(), SMALL)),
    "shape gan": lambda: ShapeGan(override(ShapeConfig(), SMALL)),
}
RNG = np.random.default_rng(0)


def test_thin_input_is_a_strided_convolution():
    volume, layer = RNG.normal(size=(2, 4, 8, 6, 3)).astype("f4"), ThinInputConv3D(5)
    folded = layer(volume)
    kernel = layer.conv.kernel.numpy().reshape(2, 2, 2, 2, 2, 2, 3, 5)
    kernel = kernel.transpose(0, 3, 1, 4, 2, 5, 6, 7).reshape(4, 4, 4, 3, 5)
    np.testing.assert_allclose(folded, tf.nn.convolution(volume, kernel, 2, "SAME"), atol=1e-5)


def test_thin_output_is_a_transposed_convolution():
    features = RNG.normal(size=(2, 2, 4, 3, 5)).astype("f4")
    layer = ThinOutputConv3DTranspose([1.0, -2.0], gain=1)
    folded = layer(features)
    kernel = layer.conv.kernel.numpy()[::-1, ::-1, ::-1].reshape(2, 2, 2, 5, 2, 2, 2, 2)
    kernel = kernel.transpose(0, 4, 1, 5, 2, 6, 7, 3).reshape(4, 4, 4, 2, 5)
    plain = tf.nn.conv3d_transpose(features, kernel, [2, 4, 8, 6, 2], 2) + np.array([1, -2])
    np.testing.assert_allclose(folded, plain, atol=1e-5)


@pytest.mark.parametrize("kernel", [2, 3, 4, "transposed"])
def test_a_folded_layer_computes_what_keras_does(kernel):
    volume, made = RNG.normal(size=(2, 4, 8, 6, 3)).astype("f4"), []
    for enabled in (False, True):
        keras.utils.set_random_seed(0)
        with folding(enabled):
            options = {"bias_initializer": "ones"}
            layer = (
                Doubling(5, **options) if kernel == "transposed" else Halving(5, kernel, **options)
            )
        made.append(layer(volume))
    np.testing.assert_allclose(*made, atol=1e-5)


def test_double_size_repeats_pixels():
    x = RNG.normal(size=(1, 3, 2, 5)).astype("f4")
    np.testing.assert_array_equal(double_size(x), x.repeat(2, 1).repeat(2, 2))


@pytest.mark.parametrize(
    ("make", "shape", "published"),
    [
        # The released generator also has 2,048 batch-norm weights, which the paper removes.
        (lambda: VolumeDecoder(128, 64, False, [0.0]), [200], 17_831_936 - 2048),
        (lambda: VolumeEncoder(128, 64, 1), [128, 128, 128, 1], 11_309_056),
    ],
)
def test_paper_size_kernels_match_the_published_count(make, shape, published):
    network = make()
    tf.function(network).get_concrete_function(tf.TensorSpec([1, *shape]))
    assert sum(np.prod(w.shape) for w in network.weights if w.name == "kernel") == published


@pytest.mark.parametrize("name", MODELS)
def test_a_model_survives_saving_and_ignores_its_batch_mates(name, tmp_path):
    keras.utils.set_random_seed(0)
    model = MODELS[name]()
    assert len(named_weights(model)) == len(model.weights)
    model.views.assign(RNG.uniform(0, 40, model.views.shape))
    store.save(model, tmp_path)
    loaded = load(tmp_path)
    assert loaded.config == model.config
    together, alone = model(model.sample_codes(3, seed=5)), loaded(loaded.sample_codes(1, seed=5))
    for key, rows in together.items():
        assert np.isfinite(rows).all()
        np.testing.assert_allclose(rows[:1], alone[key], atol=2e-4, err_msg=key)


@pytest.fixture(scope="module")
def von():
    return MODELS["von"]()


def test_a_seed_names_the_same_codes_at_any_count(von):
    few, many, other = von.sample_codes(3, 7), von.sample_codes(5000, 7), von.sample_codes(3, 8)
    for name in few:
        np.testing.assert_array_equal(few[name], many[name][:3])
    assert not np.allclose(few["z_shape"], other["z_shape"])
    assert abs(many["z_shape"].std() - 1) < 0.02


def test_an_empty_shape_is_a_white_picture(von):
    out = von.render(np.zeros((1, 16, 16, 16, 1)), [[10, 20]], np.ones((1, 8)))
    np.testing.assert_array_equal(out["image"], 1)


def test_a_picture_stays_in_its_silhouette_and_loses_only_the_rim(von):
    cube = np.pad(np.ones((3, 12, 12, 12, 1), "f4"), [(0, 0), *[(2, 2)] * 3, (0, 0)])
    out = von.render(cube, [[0, 0], [30, 20], [70, 40]], RNG.normal(0, 3, (3, 8)))
    silhouette, alpha, image = (out[name].numpy() for name in ("silhouette", "alpha", "image"))
    assert (alpha >= -1e-6).all() and (alpha <= silhouette).all() and (image >= 1 - alpha).all()
    core = ndimage.minimum_filter(silhouette, (1, 9, 9, 1)) > 0.9999
    assert core.any() and (alpha[core] > 0.99).all() and (alpha < silhouette - 0.2).any()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"view": np.zeros((2, 3))}, "view has shape"), ({"view": np.zeros((3, 2))}, "sizes differ")],
)
def test_wrong_codes_are_named(von, change, message):
    with pytest.raises(UserError, match=message):
        von(von.sample_codes(2) | change)


def test_damaged_newer_and_pickled_files_are_refused(von, tmp_path):
    store.save(von, tmp_path)
    path = tmp_path / store.MODEL_FILE
    header, arrays = read_archive(path)
    whole = path.read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 0xFF
    for broken in (whole[:-100], bytes(flipped), b""):
        path.write_bytes(broken)
        with pytest.raises(UserError, match="damaged"):
            load(tmp_path)
    write_archive(path, header | {"format_version": 99}, arrays)
    with pytest.raises(UserError, match=r"version 99.*upgrade"):
        load(tmp_path)
    np.savez(path, **{"header.json": np.array([print], object)})
    with pytest.raises(UserError, match="damaged"):
        load(tmp_path)

"""Which loss reaches which network, and which methods fit which data."""

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from von_tf import UserError, load, open_dataset
from von_tf.config import LoopConfig
from von_tf.data.builtin import build_builtin
from von_tf.methods import launch, recipes
from von_tf.networks.weights import named_weights
from von_tf.training import run_folder
from von_tf.training.noise import Noise


def reach(request, stage_name):
    """For each loss term of a stage, the networks that it gives a gradient."""
    data = open_dataset(request.data)
    loop = LoopConfig(precision="float32")
    method = launch.build(recipes.plan(request, data), loop, tf.distribute.get_strategy())
    method.settle()
    for name, variable in named_weights(method.model).items():
        if name.endswith("to_logits/bias"):  # Shapes start out empty: give the rays something.
            variable.assign(tf.zeros_like(variable))
    (stage,) = [stage for stage in method.stages if stage.name == stage_name]
    batch = {name: tf.constant(getattr(data, name)[:2]) for name in stage.streams}
    with tf.GradientTape(persistent=True) as tape:
        sides = stage.losses(batch, Noise(tf.constant([0, 0], tf.int64), 2, 0, 2), tf.constant(0.5))
    reached = {}
    for terms, optimizers in zip(sides, (stage.generators, stage.discriminators), strict=True):
        variables = {name: v for adam in optimizers for name, v in adam.variables.items()}
        for name, term in terms.items():
            assert term.shape == [2] and np.isfinite(term).all(), name
            gradients = tape.gradient(term, variables)
            reached[name] = {
                path.split("/")[0] for path, g in gradients.items() if g is not None and np.any(g)
            }
    return reached


def test_the_papers_joint_stage_has_every_equation(tiny_request, tmp_path):
    shape, texture, depth, code = (
        "shape_generator",
        "texture_generator",
        "depth_estimator",
        "texture_encoder",
    )
    assert reach(tiny_request(tmp_path, settings={"recipe": "paper"}), "joint") == {
        "shape_adversarial": {shape},
        "critic": {"critic"},
        "image_adversarial": {shape, texture},
        "sketch_adversarial": {depth},
        "image_cycle": {texture, depth, code},
        "sketch_cycle": {shape, texture, depth},
        "code_cycle": {shape, texture, code},
        "kl": {code},
        "mask": {depth},
        "image_discriminator": {"image_discriminator"},
        "sketch_discriminator": {"sketch_discriminator"},
    }


def test_the_fast_recipes_texture_generator_learns_from_photos_alone(tiny_request, tmp_path):
    both = {"texture_generator", "texture_encoder"}
    assert reach(tiny_request(tmp_path), "texture") == {
        "image_cycle": both,
        "trim": both,
        "kl": {"texture_encoder"},
    }


def test_the_fast_joint_stage_moves_the_prior_alone(von_run, tiny_request, tmp_path):
    launch.train(tiny_request(tmp_path, 2, init_from=von_run, stages=("joint",)))
    before, after = (run_folder.latest_checkpoint(run).arrays for run in (von_run, tmp_path))
    moved = {
        name.removeprefix("weights/shape_generator/").removeprefix("weights/").split("/")[0]
        for name in before
        if name.startswith("weights/") and not np.array_equal(before[name], after[name])
    }
    assert moved == {"prior", "image_discriminator"}


def test_cars_are_stretched_less_than_chairs_unless_told(tiny_request, tmp_path):
    build_builtin("cars", tmp_path / "cars", 16, 32, count=40)

    def variety(**fields):
        return launch.open_plan(tiny_request(tmp_path, **fields))[1].weights.variety

    assert variety(data=tmp_path / "cars") < 0.3 and variety() > 0.9
    assert variety(data=tmp_path / "cars", settings={"variety": 0.7}) == 0.7
    with pytest.raises(UserError, match="--variety must be from 0 to 1"):
        variety(settings={"variety": 1.5})
    with pytest.raises(UserError, match="--variety does nothing"):
        variety(settings={"variety": 1.0, "recipe": "paper"})


@pytest.mark.parametrize("representation", ["voxels", "df"])
def test_the_texture_loss_reaches_the_shape_generator(representation, tiny_request, tmp_path):
    build_builtin("chairs", tmp_path / "data", 16, 32, representation, count=4)
    assert (
        "shape_generator"
        in reach(tiny_request(tmp_path, data=tmp_path / "data"), "joint")["image_adversarial"]
    )


@pytest.mark.parametrize(
    ("settings", "terms"),
    [
        ({"supervision": "mixed"}, {"reconstruction", "adversarial_2d", "adversarial_3d"}),
        ({"supervision": "3d", "layer": "absorption"}, {"reconstruction", "adversarial_3d"}),
        ({"recipe": "paper", "layer": "visual_hull"}, {"reconstruction", "adversarial_2d"}),
        (
            {"recipe": "paper", "task": "generation", "supervision": "mixed"},
            {"adversarial_2d", "adversarial_3d"},
        ),
    ],
)
def test_each_platonic_loss_reaches_the_generator(settings, terms, tiny_request, tmp_path):
    reached = reach(tiny_request(tmp_path, settings=settings, method="platonic"), "volumes")
    assert terms == reached.keys() & {"reconstruction", "adversarial_2d", "adversarial_3d"}
    for term in terms:
        assert "decoder" in reached[term], term


@pytest.mark.parametrize("method", ["dcgan", "lsgan", "wgan_gp", "gan3d"])
def test_a_baseline_trains_and_keeps_its_norm_statistics(method, tiny_request, tmp_path):
    launch.train(tiny_request(tmp_path, 10, method=method))
    assert np.any(load(tmp_path).generator.norms[0].moving_mean.numpy())
    with np.load(next(tmp_path.glob("checkpoints/*.npz"))) as saved:
        updates = {key.split("/")[1]: saved[key] for key in saved if key.startswith("updates/")}
    assert updates == {"discriminator": 10, "generator": 2 if method == "wgan_gp" else 10}


def test_views_are_found_without_poses(tiny_request, tmp_path):
    build_builtin("chairs", tmp_path / "data", 16, 32, count=200)
    request = tiny_request(
        tmp_path / "run",
        150,
        {"batch_size": 8},
        method="platonic",
        data=tmp_path / "data",
        stages=("views",),
    )
    launch.train(request)
    unseen = open_dataset(request.data, "test")
    found = load(request.run_dir).matcher(unseen.images[:][..., 3:])[0]
    assert np.mean(abs(found - unseen.views)[:, 0] < 15) >= 0.8


def test_a_method_that_does_not_fit_is_refused(tiny_request, tiny_data, run_command, tmp_path):
    photos = tmp_path / "photos"
    photos.mkdir()
    for index, picture in enumerate(open_dataset(tiny_data).images[:3]):
        Image.fromarray((picture * 255).astype("u1")).save(photos / f"{index}.png")
    assert (
        run_command("prepare", f"--images={photos}", f"--out={tmp_path / 'data'}").returncode == 0
    )
    for method, settings, message in [
        ("von", {}, "VON.* needs shapes"),
        ("gan3d", {}, "needs shapes"),
        ("platonic", {"supervision": "3d"}, "--supervision=3d needs shapes"),
        ("platonic", {"image_cycle": 1.0}, "--image_cycle does nothing"),
        ("dcgan", {"accumulate": 2}, "leave out --accumulate"),
        ("platonic", {"image_size": 128}, "--image_size=128, but"),
        ("platonic", {"batch_size": 3, "accumulate": 2}, "multiple of 2"),
    ]:
        with pytest.raises(UserError, match=message):
            launch.train(
                tiny_request(tmp_path / "run", 1, settings, method=method, data=tmp_path / "data")
            )
    assert not list((tmp_path / "run").glob("checkpoints"))

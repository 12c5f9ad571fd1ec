"""VON in minutes: shape and texture each learn from pairs, and only the last stage is a game."""

import dataclasses

from von_tf.methods.recipe import Recipe, lazily
from von_tf.models.configs import VonConfig
from von_tf.settings import setting


@dataclasses.dataclass(frozen=True)
class TextureHyperparameters:
    image_rate: float = setting(
        1e-3, "Learning rate of the 2D networks.", stages=("texture", "joint")
    )
    image_cycle: float = setting(10.0, "VON: weight of restoring a photo.", stages=("texture",))
    kl: float = setting(0.01, "VON: weight that keeps texture codes Gaussian.", stages=("texture",))
    variety: float = setting(1.0, "VON: how far to vary shapes and outlines.", most=1)


@dataclasses.dataclass(frozen=True)
class Hyperparameters(TextureHyperparameters):
    shape_rate: float = setting(2e-3, "Learning rate of the 3D networks.", stages=("shape",))
    joint_shape: float = setting(
        1.0, "VON: weight of the shape loss in the joint stage.", stages=("joint",)
    )


RECIPE = Recipe(
    follows="Zhu et al., Visual Object Networks (2018): its factors and stages, with other losses",
    config=VonConfig(shape_code=16),
    hyperparameters=Hyperparameters(),
    needs=lambda _: ("shapes", "images"),
    build=lazily(f"{__name__}.training:OutlineVonMethod"),
    survey=lazily(f"{__name__}.survey:suggest"),
)

"""VON as published: WGAN-GP for shapes, two cycles for texture, and both together."""

import dataclasses

from von_tf.methods.recipe import Recipe, lazily
from von_tf.models.configs import VonConfig
from von_tf.settings import setting

_SHAPE, _TEXTURE = ("shape", "joint"), ("texture", "joint")


@dataclasses.dataclass(frozen=True)
class Hyperparameters:
    shape_rate: float = setting(2e-4, "Learning rate of the 3D networks.", stages=_SHAPE)
    image_rate: float = setting(1e-4, "Learning rate of the 2D networks.", stages=_TEXTURE)
    gradient_penalty: float = setting(10.0, "Weight of a critic's gradient penalty.", stages=_SHAPE)
    image_cycle: float = setting(10.0, "VON: weight of photo -> sketch -> photo.", stages=_TEXTURE)
    sketch_cycle: float = setting(
        25.0, "VON's paper recipe: weight of sketch -> image -> sketch.", stages=_TEXTURE
    )
    code_cycle: float = setting(
        1.0, "VON's paper recipe: weight of code -> image -> code.", stages=_TEXTURE
    )
    kl: float = setting(0.05, "VON: weight that keeps texture codes Gaussian.", stages=_TEXTURE)
    mask: float = setting(
        2.5, "VON's paper recipe: weight that ties depth to the photo's mask.", stages=_TEXTURE
    )
    joint_shape: float = setting(
        0.05, "VON: weight of the shape loss in the joint stage.", stages=("joint",)
    )


RECIPE = Recipe(
    follows="Zhu et al., Visual Object Networks (2018)",
    config=VonConfig(shape_code=200),
    hyperparameters=Hyperparameters(),
    needs=lambda _: ("shapes", "images"),
    build=lazily(f"{__name__}.training:PaperVonMethod"),
)

"""VON for fine grids: an auto-encoder and a refiner learn the shapes, and samples splice them."""

import dataclasses

from von_tf.methods.recipe import Recipe, lazily
from von_tf.methods.von_outline import TextureHyperparameters
from von_tf.models.configs import SplicedConfig
from von_tf.settings import setting


@dataclasses.dataclass(frozen=True)
class Hyperparameters(TextureHyperparameters):
    shape_rate: float = setting(2e-3, "Learning rate of the 3D networks.", stages=("shape",))


RECIPE = Recipe(
    follows="Zhu et al., Visual Object Networks (2018): its factors, with other networks",
    config=SplicedConfig(),
    hyperparameters=Hyperparameters(),
    needs=lambda _: ("shapes", "images"),
    build=lazily(f"{__name__}.training:SplicedVonMethod"),
    survey=lazily("von_tf.methods.von_outline.survey:suggest"),
)

"""The VON paper's baselines: three GANs of pictures on one architecture, and one of shapes."""

import dataclasses

from von_tf.methods.recipe import Recipe, lazily
from von_tf.models.configs import ImageConfig, ShapeConfig
from von_tf.settings import setting


@dataclasses.dataclass(frozen=True)
class ImageRate:
    image_rate: float = setting(2e-4, "Learning rate of the 2D networks.")


@dataclasses.dataclass(frozen=True)
class PenalisedImageRate(ImageRate):
    gradient_penalty: float = setting(10.0, "Weight of a critic's gradient penalty.")


@dataclasses.dataclass(frozen=True)
class ShapeRate:
    shape_rate: float = setting(2e-4, "Learning rate of the 3D networks.")


def _of_pictures(paper: str, method: str, hyperparameters: ImageRate) -> Recipe:
    return Recipe(
        follows=paper,
        config=ImageConfig(shape_code=100),
        hyperparameters=hyperparameters,
        needs=lambda _: ("images",),
        build=lazily(f"{__name__}.training:{method}"),
        accumulates=False,  # Batch norm needs the whole batch.
    )


DCGAN = _of_pictures("Radford, Metz and Chintala, DCGAN (2016)", "DcganMethod", ImageRate())
LSGAN = _of_pictures("Mao et al., Least Squares GANs (2017)", "LsganMethod", ImageRate())
WGAN_GP = _of_pictures(
    "Gulrajani et al., WGAN-GP (2017)", "WganGpMethod", PenalisedImageRate(image_rate=1e-4)
)
GAN_3D = Recipe(
    follows="Wu et al., 3D-GAN (2016)",
    config=ShapeConfig(shape_code=200),
    hyperparameters=ShapeRate(),
    needs=lambda _: ("shapes",),
    build=lazily(f"{__name__}.training:ShapeGanMethod"),
    accumulates=False,
)

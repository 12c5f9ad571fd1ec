"""The models of docs/results.md."""

from typing import NamedTuple

# The rows that compare real data with itself, and the data set of each.
FLOORS = {"real": "voxels", "real_cars": "cars"}


class Row(NamedTuple):
    """`data` is cars, or the chairs as voxels or df. `share` is of the time that others get."""

    title: str
    flags: tuple[str, ...]
    data: str = "voxels"
    share: float = 1.0


_VON = "--flagfile=von_small"
# The share of its run in which VON trains its shape network: the shape and joint stages.
_SHAPE_SHARE = 0.8
ROWS = {
    "dcgan": Row("DCGAN", ("--flagfile=dcgan",)),
    "lsgan": Row("LSGAN", ("--flagfile=lsgan",)),
    "wgan_gp": Row("WGAN-GP", ("--flagfile=wgan_gp",)),
    "gan3d": Row("3D-GAN, voxels", ("--flagfile=gan3d",), share=_SHAPE_SHARE),
    "gan3d_df": Row("3D-GAN, distances", ("--flagfile=gan3d",), "df", _SHAPE_SHARE),
    "von_paper": Row("VON, voxels, `--recipe=paper`", (_VON, "--recipe=paper")),
    "von": Row("VON, voxels", (_VON,)),
    "von_df": Row("VON, distances", (_VON,), "df"),
    "von_seed": Row("VON, voxels, `--seed=1`", (_VON, "--seed=1")),
    "von_quarter": Row("VON, voxels, a quarter of the time", (_VON,), share=0.25),
    "cars_dcgan": Row("DCGAN, cars", ("--flagfile=dcgan",), "cars"),
    "cars_von": Row("VON, cars", (_VON,), "cars"),
}

"""The camera: where its rays run, for a view and a window. See docs/conventions.md."""

import dataclasses
import math
import numbers
from typing import Any, Literal

import numpy as np

Projection = Literal["perspective", "orthographic"]

DISTANCE = 2.0
# The samples span the sphere around the unit cube.
NEAR = DISTANCE - math.sqrt(3) / 2
FAR = DISTANCE + math.sqrt(3) / 2
# Half the image's side: at unit depth in perspective (50 mm lens, 36 mm film), else in the world.
HALF_SPAN = {"perspective": 0.36, "orthographic": 0.5}
FULL_WINDOW = (0.0, 0.0, 1.0)
# Over the side of a grid. A ray is √3 sides long, so its samples are then under a voxel apart.
SAMPLES_PER_VOXEL = 2
_FEWEST_SAMPLES = 128


@dataclasses.dataclass(frozen=True)
class Camera:
    """Casts `image_size`² rays, with `num_samples` depths from NEAR to FAR along each.

    Left out, `num_samples` follows the volume that is rendered, so that no ray steps over a voxel.
    """

    image_size: int = 128
    num_samples: int | None = None
    projection: Projection = "perspective"

    def __post_init__(self) -> None:
        for name, least in (("image_size", 1), ("num_samples", 2)):
            value = getattr(self, name)
            if value is None and name == "num_samples":
                continue
            if not isinstance(value, numbers.Integral) or value < least:
                raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")
        if self.projection not in HALF_SPAN:
            raise ValueError(
                f"projection must be one of {list(HALF_SPAN)}, not {self.projection!r}."
            )

    @property
    def half_span(self) -> float:
        return HALF_SPAN[self.projection]

    @property
    def sample_count(self) -> int:
        """`num_samples`, or what stands for it with volumes of up to 64³."""
        return int(self.num_samples or _FEWEST_SAMPLES)

    def for_grid(self, side: int) -> "Camera":
        """This camera, with the samples that it takes in a volume whose longest side is `side`."""
        samples = self.num_samples or max(_FEWEST_SAMPLES, SAMPLES_PER_VOXEL * side)
        return dataclasses.replace(self, num_samples=samples)

    @property
    def step(self) -> float:
        """The difference in depth between neighbouring samples."""
        return (FAR - NEAR) / (self.sample_count - 1)

    def ray_frames(self, views: Any, window: Any = None, xp: Any = np) -> Any:
        """The rays of views [B, 2] through windows [B, 3], as affine frames [B, 2, 3, 3].

        The ray through (u, v) in [-1, 1]², u to the right and v down, is at depth DISTANCE + t at
        the world point `(1, u, v) @ (frame[0] + t * frame[1])`. `xp` is the arrays' library.
        """
        right, up, back = view_axes(views, xp)
        across, down = right * self.half_span, up * -self.half_span
        if window is None:
            centre = xp.zeros_like(back)
        else:
            centre = window[:, 0:1] * across + window[:, 1:2] * down
            across, down = window[:, 2:3] * across, window[:, 2:3] * down
        film = xp.stack([centre, across, down], 1)
        if self.projection == "perspective":
            return xp.stack([film * DISTANCE, xp.stack([centre - back, across, down], 1)], 1)
        parallel = xp.zeros_like(back)
        return xp.stack([film, xp.stack([-back, parallel, parallel], 1)], 1)


def view_axes(views: Any, xp: Any = np) -> tuple[Any, Any, Any]:
    """Unit vectors [B, 3] to the right, up and toward the camera, for views [B, 2] in degrees."""
    radians = views * (math.pi / 180)
    sines, cosines = xp.sin(radians), xp.cos(radians)
    sin_az, sin_el, cos_az, cos_el = sines[:, 0], sines[:, 1], cosines[:, 0], cosines[:, 1]
    right = xp.stack([cos_az, xp.zeros_like(cos_az), -sin_az], 1)
    up = xp.stack([-sin_az * sin_el, cos_el, -cos_az * sin_el], 1)
    back = xp.stack([sin_az * cos_el, sin_el, cos_az * cos_el], 1)
    return right, up, back

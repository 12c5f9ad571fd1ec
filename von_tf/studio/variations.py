"""“More like this”: the codes of shapes or textures that are like a design's."""

import dataclasses
import functools
from typing import Literal

import numpy as np
from scipy import ndimage

from von_tf.settings import setting
from von_tf.studio.design import Code, Design
from von_tf.studio.workshop import Workshop

WALL_SIZE = 12
_SHARES = {"shape": (0.1, 0.4), "texture": (0.25, 0.6)}
# A short step of a shape's code may give the same shape or quite another, so shapes are compared:
# those of some steps, and those of the first seeds.
_SHAPE_STEPS, _SEARCHED_SEEDS = 24, 200
_COMPARED_SIDE, _BLUR, _SAME_IOU = 16, 0.7, 0.88


@dataclasses.dataclass(frozen=True)
class Wall:
    part: Literal["shape", "texture"] = setting("shape", "What varies.")
    page: int = setting(0, "Each has other variations.", most=10**6)


def variations(workshop: Workshop, design: Design, wall: Wall) -> list[str]:
    """`WALL_SIZE` codes, the likest first."""
    if wall.part == "texture":
        return _steps(design.texture, wall.part, WALL_SIZE, wall.page)
    stepped = (
        [] if Code.parse(design.shape).is_mesh else _steps(design.shape, "shape", _SHAPE_STEPS)
    )
    found = _first_seeds(workshop) | {code: _outline(workshop, Design(code)) for code in stepped}
    own = _outline(workshop, design)
    shown, fresh, repeated = [own], [], []
    for code in sorted(found, key=lambda code: -_iou(own, found[code])):
        if max(_iou(found[code], one) for one in shown) < _SAME_IOU:
            shown.append(found[code])
            fresh.append(code)
        else:
            repeated.append(code)
    return np.roll(fresh + repeated, -wall.page * WALL_SIZE)[:WALL_SIZE].tolist()


def _steps(text: str, part: str, count: int, page: int = 0) -> list[str]:
    # With the same seeds at each round, variations of variations would all drift one way.
    seeds = np.random.default_rng([len(Code.parse(text).steps), page]).integers(10**6, size=count)
    shares = np.linspace(*_SHARES[part], count)
    return [f"{text.strip()}_{n}x{share:.2f}" for n, share in zip(seeds, shares, strict=True)]


@functools.lru_cache(1)
def _first_seeds(workshop: Workshop) -> dict[str, np.ndarray]:
    return {seed: _outline(workshop, Design(seed)) for seed in map(str, range(_SEARCHED_SEEDS))}


def _outline(workshop: Workshop, design: Design) -> np.ndarray:
    """The root of each coarse cell's filled share, so that thin parts count too."""
    solid = workshop.form(design).solid[..., 0]
    for axis in range(3):
        cells = (*solid.shape[:axis], _COMPARED_SIDE, -1, *solid.shape[axis + 1 :])
        solid = solid.reshape(cells).mean(axis + 1)
    return ndimage.gaussian_filter(np.sqrt(solid), _BLUR, mode="constant")


def _iou(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.minimum(first, second).sum() / (np.maximum(first, second).sum() + 1e-9))

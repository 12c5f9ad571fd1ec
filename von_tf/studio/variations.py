"""“More like this”: codes a short step from a design's shape or texture."""

import dataclasses
from typing import Literal

import numpy as np

from von_tf.settings import setting
from von_tf.studio.design import Code, Design
from von_tf.studio.workshop import Workshop

WALL_SIZE = 12
# A short step of a shape's code may give the same shape or a quite different one, so several are
# tried for each place on the wall.
_TRIES = {"shape": 6, "texture": 1}
_SHARES = {"shape": (0.15, 0.45), "texture": (0.25, 0.6)}
_COMPARED_SIDE, _SAME_IOU = 16, 0.88


@dataclasses.dataclass(frozen=True)
class Wall:
    part: Literal["shape", "texture"] = setting("shape", "What varies.")
    page: int = setting(0, "Each has other variations.", most=10**6)


def variations(workshop: Workshop, design: Design, wall: Wall) -> list[str]:
    """`WALL_SIZE` codes, the likest first."""
    text, count = getattr(design, wall.part).strip(), WALL_SIZE * _TRIES[wall.part]
    # With the same seeds at each round, variations of variations would all drift one way.
    rng = np.random.default_rng([len(Code.parse(text).steps), wall.page])
    steps = zip(
        rng.integers(10**6, size=count), np.linspace(*_SHARES[wall.part], count), strict=True
    )
    codes = [f"{text}_{seed}x{share:.2f}" for seed, share in steps]
    if wall.part == "texture":
        return codes
    own, *others = (
        _coarse(workshop.form(dataclasses.replace(design, shape=code)).solid)
        for code in [text, *codes]
    )
    shown, fresh, repeated = [own], [], []
    for index in np.argsort([-_iou(own, other) for other in others], kind="stable"):
        if max(_iou(others[index], one) for one in shown) < _SAME_IOU:
            shown.append(others[index])
            fresh.append(codes[index])
        else:
            repeated.append(codes[index])
    return (fresh + repeated[::-1])[:WALL_SIZE]


def _coarse(solid: np.ndarray) -> np.ndarray:
    """The root of each cell's filled share, so that thin parts count too."""
    for axis in range(3):
        cells = (*solid.shape[:axis], _COMPARED_SIDE, -1, *solid.shape[axis + 1 :])
        solid = solid.reshape(cells).mean(axis + 1)
    return np.sqrt(solid)


def _iou(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.minimum(first, second).sum() / (np.maximum(first, second).sum() + 1e-9))

"""The fast recipe's random changes. `draw()` gives the next of TensorFlow's random numbers."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

Draw = Callable[[], Tensor]


def _tent(distance: Tensor) -> Tensor:
    return (1 - distance.abs()).relu()


def _resample(pictures: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return rows[:, None] @ pictures @ columns[:, None].mT


@torch.autocast("cpu", enabled=False)
def stretch(fields: Tensor, draw: Draw, variety: float, half: bool) -> Tensor:
    for axis, (squeeze, slide) in enumerate([(0.2, 0.0), (0.06, 0.2), (0.2, 0.2)]):
        cells = fields.shape[2 + axis]
        cell = (1 if half and axis == 0 else 2) / cells
        centres = 1 - cell * (torch.arange(cells, 0, -1) - 0.5)
        shift = centres * squeeze * draw() + slide * (draw() - 0.5) * (1 - centres**2)
        source = centres + variety * shift
        linear, old = _tent((source[:, :, None] - centres) / cell), "xyz"[axis]
        fields = torch.einsum(f"bi{old},bcxyz->bc{'xyz'.replace(old, 'i')}", linear, fields)
    return fields


@torch.autocast("cpu", enabled=False)
def squeeze(photos: Tensor, draw: Draw, variety: float) -> Tensor:
    size, background = photos.shape[2], torch.tensor([1.0, 1, 1, 0])[:, None, None]
    pixels = torch.arange(size) - (size - 1) / 2
    rows = _tent(pixels[:, None] * (1 + variety * 0.08 * draw()) - pixels)
    columns = _tent(pixels[:, None] * (1 + variety * (0.3 * draw() - 0.05)) - pixels)
    return _resample(photos - background, rows, columns) + background


@torch.autocast("cpu", enabled=False)
def coarsen(masks: Tensor, draw: Draw, variety: float, pixels_per_voxel: float) -> Tensor:
    size = masks.shape[2]
    cells, cell = math.ceil(size / pixels_per_voxel) + 2, pixels_per_voxel * (1 + 0.5 * draw())
    places = (torch.arange(size) + 0.5) / cell - torch.arange(cells)[:, None]
    rows, columns = _tent(places + draw()), _tent(places + draw())
    wobble = functional.interpolate(draw().movedim(-1, 1), cells, mode="bilinear")
    swelling = (1.5 + 2.5 * draw()) * (wobble * 2 * variety * draw()).exp()
    occupancy = (_resample(masks, rows / cell, columns / cell) * swelling).clamp(max=1) ** 2
    clear = (1 - _resample(occupancy, rows.mT, columns.mT)).relu()
    return torch.maximum(1 - clear ** (1.5 + 2.5 * draw()), masks)

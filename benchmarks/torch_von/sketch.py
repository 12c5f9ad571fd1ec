"""Framed sketches and their light, with grid_sample for the projection."""

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.op.peer_torch import render
from von_tf.geometry.camera import FULL_WINDOW, Camera
from von_tf.geometry.framing import FRAME_SCALE
from von_tf.geometry.march import March, Mode


def framed_sketch(volume: Tensor, view: Tensor, camera: Camera) -> tuple[Tensor, Tensor, Tensor]:
    """Silhouette, depth and normalized_depth, in float32 under any autocast."""
    with torch.autocast("cpu", enabled=False):
        depth, mask = _sketch(volume, view, _window(volume.detach(), view, camera), camera)
        return mask, depth, _normalized_depth(mask, depth)


def _sketch(volume: Tensor, view: Tensor, window: Tensor, camera: Camera) -> tuple[Tensor, ...]:
    frames = camera.ray_frames(view, window, torch)
    return render(volume, frames, March.of(camera, Mode.SKETCH), compiled=False).split(1, 1)


def _window(volume: Tensor, view: Tensor, camera: Camera, wide: float = 1.35) -> Tensor:
    size = min(128, max(64, 2 * volume.shape[2]))
    window = torch.tensor([0, 0, wide]).expand(len(view), 3)
    mask = _sketch(volume, view, window, Camera(size, camera.num_samples))[1][:, 0]
    coverage = (torch.stack([mask.amax(1), mask.amax(2)], 1) * 2 - 0.5).clamp(0, 1)
    low, high = (
        sign * wide * ((1 - profile.cummax(2).values).sum(2) * (2 / size) - 1)
        for sign, profile in ((1, coverage), (-1, coverage.flip(2)))
    )
    side = (high - low).amax(1, keepdim=True)
    window = torch.cat([(low + high) / 2, side * (FRAME_SCALE / 2)], 1)
    return torch.where(side > 1e-3, window, torch.tensor(FULL_WINDOW))


def _normalized_depth(mask: Tensor, depth: Tensor) -> Tensor:
    area = mask.sum((2, 3), keepdim=True) + 1e-6
    nearness = depth.sum((2, 3), keepdim=True) / area * mask - depth
    spread = (nearness.square().sum((2, 3), keepdim=True) / area + 1e-4).sqrt()
    return (0.6 * mask + nearness * (0.16 / spread)).clamp(0, 1)


_BINOMIAL = torch.tensor([1.0, 4, 6, 4, 1]) / 16
_SMOOTH = torch.outer(_BINOMIAL, _BINOMIAL)[None, None]
_SLOPE = torch.outer(torch.tensor([-1.0, 0, 1]), torch.tensor([1.0, 2, 1])) / 8
_SLOPES = torch.stack([_SLOPE, _SLOPE.T])[:, None]


def lit(colour: Tensor, normalized_depth: Tensor, mask: Tensor) -> Tensor:
    height, weight = (functional.conv2d(x, _SMOOTH, padding=2) for x in (normalized_depth, mask))
    slopes = (
        functional.conv2d(height / (weight + 1e-2), _SLOPES, padding=1) * normalized_depth.shape[2]
    )
    light = (0.7 * slopes[:, :1] + 0.7) / (1 + slopes.square().sum(1, keepdim=True)).sqrt()
    return colour + (light - 0.7) * (0.2 + 0.7 * colour)


def on_white(colour: Tensor, alpha: Tensor) -> Tensor:
    return 1 + alpha * (colour - 1)

"""VON's generator in eager PyTorch, on the weights of a model.npz. Imports no TensorFlow.

It is the same arithmetic, layer for layer, including the fast form of the last 3D layer.
"""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.op.peer_torch import render
from von_tf.config import VonConfig
from von_tf.geometry.camera import Camera
from von_tf.geometry.framing import FRAME_SCALE
from von_tf.geometry.march import March, Mode
from von_tf.geometry.representation import field_to_occupancy
from von_tf.io.archive import read_archive

_FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}


class Weights:
    """The weights under one name, in PyTorch's layout, and the layers that use them."""

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self.own = {name: tensor for name, tensor in tensors.items() if "/" not in name}
        groups: dict[str, dict[str, Tensor]] = {}
        for name in tensors.keys() - self.own.keys():
            head, rest = name.split("/", 1)
            groups.setdefault(head, {})[rest] = tensors[name]
        self.children = {head: Weights(group) for head, group in groups.items()}
        self.layers = [self.children[str(i)] for i in range(sum(map(str.isdigit, groups)))]

    def __getitem__(self, name: str) -> "Weights":
        return self.children[name]

    def dense(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.own["kernel"], self.own["bias"])

    def conv(self, x: Tensor, stride: int = 1, reflect: bool = False) -> Tensor:
        margin = (self.own["kernel"].shape[-1] - stride) // 2
        if reflect:
            x, margin = functional.pad(x, [margin] * 4, "reflect"), 0
        return functional.conv2d(x, self.own["kernel"], self.own["bias"], stride, margin)


class TorchVon:
    def __init__(self, path: Path, channels_last: bool) -> None:
        header, arrays = read_archive(path)
        self.config = VonConfig(**header["config"])
        self.camera = Camera(self.config.image_size, self.config.num_samples)
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        for name, tensor in tensors.items():
            if name.endswith("kernel"):
                tensors[name] = kernel = tensor.movedim((-1, -2), (0, 1)).contiguous()
                if channels_last and kernel.ndim in _FORMATS:
                    tensors[name] = kernel.contiguous(memory_format=_FORMATS[kernel.ndim])
        self.weights = Weights(tensors)

    @torch.inference_mode()
    def __call__(self, codes: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        z_shape, view, z_texture = (
            torch.from_numpy(codes[name]) for name in ("z_shape", "view", "z_texture")
        )
        volume = _shape(self.weights["shape_generator"], z_shape, self.config)
        depth, mask = _sketch(volume, view, _window(volume, view, self.camera), self.camera)
        paint = _paint_paper if self.config.recipe == "paper" else _paint_fast
        colour = paint(self.weights["texture_generator"], _relief(mask, depth), mask, z_texture)
        maps = {"image": 1 + mask * (colour.clamp(0, 1) - 1), "silhouette": mask, "depth": depth}
        return {name: picture.movedim(1, -1).numpy() for name, picture in maps.items()}


def _shape(weights: Weights, code: Tensor, config: VonConfig) -> Tensor:
    fast, decoder = config.recipe == "fast", weights["decoder"]
    if fast:
        code = _flow(weights["prior"], code)
    x = decoder["project"].dense(code).relu_()
    x = x.view(len(x), 2 if config.symmetric else 4, 4, 4, -1).movedim(-1, 1)
    if decoder["grow"].layers[0].own["kernel"].is_contiguous():
        x = x.contiguous()
    for layer in decoder["grow"].layers:
        x = functional.conv_transpose3d(x, layer.own["kernel"], layer.own["bias"], 2, 1).relu_()
    last = decoder["to_logits"]
    blocks = functional.conv3d(x, last["conv"].own["kernel"], padding=1).unflatten(1, (2, 2, 2))
    sides = [2 * side for side in blocks.shape[4:]]
    logits = blocks.permute(0, 4, 1, 5, 2, 6, 3).reshape(-1, 1, *sides)[..., 1:-1, 1:-1, 1:-1]
    logits = logits + last.own["bias"]
    field = (4 * logits if fast and config.representation == "voxels" else logits).sigmoid_()
    volume = field_to_occupancy(field, config.representation, torch.clamp)
    return torch.cat([volume.flip(2), volume], 2) if config.symmetric else volume


def _flow(prior: Weights, code: Tensor, steps: int = 8) -> Tensor:
    clocks = torch.cos(
        torch.outer((torch.arange(steps) + 0.5) / steps, torch.arange(1, 9) * math.pi)
    )
    for clock in clocks:
        x = prior["enter"].dense(torch.cat([code, clock.expand(len(code), -1)], 1))
        for block in prior["blocks"].layers:
            x = x + block.dense(functional.silu(x))
        code = code + prior["leave"].dense(functional.silu(x)) / steps
    return code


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
    return torch.where(side > 1e-3, window, torch.tensor([0.0, 0.0, 1.0]))


def _relief(mask: Tensor, depth: Tensor) -> Tensor:
    area = mask.sum((2, 3), keepdim=True) + 1e-6
    nearness = depth.sum((2, 3), keepdim=True) / area * mask - depth
    spread = (nearness.square().sum((2, 3), keepdim=True) / area + 1e-4).sqrt()
    return (0.6 * mask + nearness * (0.16 / spread)).clamp(0, 1)


_SMOOTH = torch.outer(torch.tensor([1.0, 2, 1]), torch.tensor([1.0, 2, 1]))[None, None] / 16
_SLOPE = torch.outer(torch.tensor([-1.0, 0, 1]), torch.tensor([1.0, 2, 1])) / 8
_SLOPES = torch.stack([_SLOPE, _SLOPE.T])[:, None]


def _daylight(relief: Tensor, mask: Tensor) -> Tensor:
    height, weight = (functional.conv2d(x, _SMOOTH, padding=1) for x in (relief, mask))
    slopes = functional.conv2d(height / (weight + 1e-2), _SLOPES, padding=1) * relief.shape[2]
    return (0.7 * slopes[:, :1] + 0.7) / (1 + slopes.square().sum(1, keepdim=True)).sqrt()


def _leaky(x: Tensor) -> Tensor:
    return functional.leaky_relu_(x, 0.2)


def _paint_fast(net: Weights, relief: Tensor, mask: Tensor, code: Tensor) -> Tensor:
    def modulated(block: Weights, x: Tensor) -> Tensor:
        scale, shift = block["modulate"].dense(code)[..., None, None].chunk(2, 1)
        return _leaky(torch.addcmul(shift, block["conv"].conv(x), 1 + scale))

    for layer in net["to_style"].layers:
        code = _leaky(layer.dense(code))
    x, skips = torch.cat([relief, mask], 1) * 2 - 1, []
    for layer in net["down"].layers:
        skips.append(x := _leaky(layer.conv(x, 2)))
    for block in net["residual"].layers:
        x = x + modulated(block, x)
    for narrow, block, skip in zip(
        net["narrow"].layers, net["up"].layers, skips[-2::-1], strict=True
    ):
        x = modulated(block, functional.interpolate(narrow.conv(x), scale_factor=2) + skip)
    smooth, detail = net["to_pixels"].conv(modulated(net["refine"], x)).split([3, 12], 1)
    smooth = functional.interpolate(smooth, scale_factor=2, mode="bilinear")
    detail = functional.pixel_shuffle(detail.unflatten(1, (4, 3)).transpose(1, 2).flatten(1, 2), 2)
    colour = 0.5 + (smooth + 0.15 * detail) / 4
    return colour + (_daylight(relief, mask) - 0.7) * (0.2 + 0.7 * colour)


def _paint_paper(net: Weights, relief: Tensor, mask: Tensor, code: Tensor) -> Tensor:
    def with_code(x: Tensor) -> Tensor:
        tiled = code[:, None, None].expand(-1, *x.shape[2:], -1).movedim(-1, 1)
        return torch.cat([x, tiled], 1)

    def instance_normed(layer: Weights, x: Tensor) -> Tensor:
        x = layer["conv"].conv(x, reflect=True)
        return functional.group_norm(x, x.shape[1])

    def layer_normed(layer: Weights, x: Tensor, stride: int = 1) -> Tensor:
        x, norm = layer["conv"].conv(x, stride, reflect=True), layer["norm"].own
        return functional.group_norm(x, 1, norm["gamma"], norm["beta"])

    x = instance_normed(net["stem"], relief * 2 - 1).relu_()
    for layer in net["down"].layers:
        x = layer_normed(layer, with_code(x), 2).relu_()
    x = with_code(x)
    for block in net["residual"].layers:
        first, second = block["convs"].layers
        x = x + instance_normed(second, instance_normed(first, x).relu_())
    for layer in net["up"].layers:
        x = layer_normed(layer, functional.interpolate(x, scale_factor=2)).relu_()
    return net["to_pixels"]["conv"].conv(x, reflect=True).tanh() / 2 + 0.5

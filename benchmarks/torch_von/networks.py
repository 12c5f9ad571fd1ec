"""VON's networks, layer for layer, with the fast forms of the one-channel 3D layers too."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.torch_von.weights import Weights
from von_tf.geometry.representation import field_to_occupancy
from von_tf.models.configs import VonConfig


def _leaky(x: Tensor) -> Tensor:
    return functional.leaky_relu_(x, 0.2)


def _instance_norm(x: Tensor) -> Tensor:
    return functional.group_norm(x, x.shape[1])


def decode(decoder: Weights, code: Tensor, config: VonConfig) -> Tensor:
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
    return logits.float() + last.own["bias"]


def velocity(prior: Weights, code: Tensor, time: Tensor) -> Tensor:
    clock = torch.cos(time * torch.arange(1, 9) * math.pi)
    x = prior["enter"].dense(torch.cat([code, clock], -1))
    for block in prior["blocks"].layers:
        x = x + block.dense(functional.silu(x))
    return prior["leave"].dense(functional.silu(x)).float()


def generate_field(generator: Weights, code: Tensor, config: VonConfig, steps: int = 8) -> Tensor:
    fast = "prior" in generator.children
    for step in range(steps if fast else 0):
        time = torch.full((len(code), 1), (step + 0.5) / steps)
        code = code + velocity(generator["prior"], code, time) / steps
    logits = decode(generator["decoder"], code, config)
    return (4 * logits if fast and config.representation == "voxels" else logits).sigmoid_()


def occupancy(field: Tensor, config: VonConfig) -> Tensor:
    volume = field_to_occupancy(field, config.representation, torch.clamp)
    return torch.cat([volume.flip(2), volume], 2) if config.symmetric else volume


def encode_volume(net: Weights, volume: Tensor) -> Tensor:
    first, *rest = net["shrink"].layers
    x, y, z = (side // 2 + 1 for side in volume.shape[2:])
    blocks = functional.pad(volume, [1] * 6).reshape(-1, x, 2, y, 2, z, 2)
    blocks = blocks.permute(0, 1, 3, 5, 2, 4, 6).reshape(-1, x, y, z, 8).movedim(-1, 1)
    own = first["conv"].own
    if own["kernel"].is_contiguous():
        blocks = blocks.contiguous()
    features = _leaky(functional.conv3d(blocks, own["kernel"], own["bias"]))
    for layer in rest:
        features = _leaky(functional.conv3d(features, layer.own["kernel"], layer.own["bias"], 2, 1))
    return net["head"].dense(features.movedim(1, -1).flatten(1)).float()


def encode_image(net: Weights, picture: Tensor) -> Tensor:
    x = picture * 2 - 1
    for layer in net["down"].layers:
        x = _leaky(layer.conv(x, 2))
    return net["head"].dense(x.movedim(1, -1).flatten(1)).float()


def paint(net: Weights, outline: Tensor, code: Tensor) -> tuple[Tensor, Tensor]:
    def modulated(block: Weights, x: Tensor) -> Tensor:
        scale, shift = block["modulate"].dense(code)[..., None, None].chunk(2, 1)
        return _leaky(torch.addcmul(shift, block["conv"].conv(x), 1 + scale))

    for layer in net["to_style"].layers:
        code = _leaky(layer.dense(code))
    x, skips = outline * 2 - 1, []
    for layer in net["down"].layers:
        skips.append(x := _leaky(layer.conv(x, 2)))
    for block in net["residual"].layers:
        x = x + modulated(block, x)
    for narrow, block, skip in zip(
        net["narrow"].layers, net["up"].layers, skips[-2::-1], strict=True
    ):
        x = modulated(block, functional.interpolate(narrow.conv(x), scale_factor=2) + skip)
    pixels = net["to_pixels"].conv(modulated(net["refine"], x)).float()
    smooth, detail = pixels.split([4, 16], 1)
    smooth = functional.interpolate(smooth, scale_factor=2, mode="bilinear")
    detail = functional.pixel_shuffle(detail.unflatten(1, (4, 4)).transpose(1, 2).flatten(1, 2), 2)
    return 0.5 + (smooth[:, :3] + 0.15 * detail[:, :3]) / 4, 2 * (smooth[:, 3:] + detail[:, 3:])


def rim(outline: Tensor, config: VonConfig) -> Tensor:
    reach = round(2 * config.pixels_per_voxel)
    rows = functional.max_pool2d(-outline.detach(), (2 * reach + 1, 1), 1, (reach, 0))
    core = -functional.max_pool2d(rows, (1, 2 * reach + 1), 1, (0, reach))
    return outline - (10 * core - 9).relu()


def paint_flat(
    net: Weights, outline: Tensor, code: Tensor, config: VonConfig
) -> tuple[Tensor, Tensor]:
    colour, keep = paint(net, outline, code)
    return colour, outline - rim(outline, config) * (-2.5 * keep).sigmoid()


def paper_translate(net: Weights, picture: Tensor, code: Tensor | None = None) -> Tensor:
    def with_code(x: Tensor) -> Tensor:
        if code is None:
            return x
        tiled = code.to(x.dtype)[:, None, None].expand(-1, *x.shape[2:], -1).movedim(-1, 1)
        return torch.cat([x, tiled], 1)

    def instance_normed(layer: Weights, x: Tensor) -> Tensor:
        return _instance_norm(layer["conv"].conv(x, reflect=True))

    def layer_normed(layer: Weights, x: Tensor, stride: int = 1) -> Tensor:
        x, norm = layer["conv"].conv(x, stride, reflect=True), layer["norm"].own
        return functional.group_norm(x, 1, norm["gamma"], norm["beta"])

    x = instance_normed(net["stem"], picture * 2 - 1).relu_()
    for layer in net["down"].layers:
        x = layer_normed(layer, with_code(x), 2).relu_()
    x = with_code(x)
    for block in net["residual"].layers:
        first, second = block["convs"].layers
        x = x + instance_normed(second, instance_normed(first, x).relu_())
    for layer in net["up"].layers:
        x = layer_normed(layer, functional.interpolate(x, scale_factor=2)).relu_()
    return net["to_pixels"]["conv"].conv(x, reflect=True).float().tanh() / 2 + 0.5


def paper_encode_image(net: Weights, picture: Tensor) -> Tensor:
    x = picture * 2 - 1
    for layer, block in zip(net["down"].layers, net["residual"].layers, strict=True):
        first, second = (padded["conv"] for padded in block["convs"].layers)
        x = layer["conv"].conv(x, 2, reflect=True)
        x = (x + second.conv(first.conv(x, reflect=True).relu_(), reflect=True)).relu_()
    return net["head"].dense(x.mean((2, 3))).float()


def patch_scores(net: Weights, picture: Tensor) -> list[Tensor]:
    def score(scale: Weights, x: Tensor) -> Tensor:
        first, second, third = scale["convs"].layers
        x = _leaky(_instance_norm(second.conv(_leaky(first.conv(x, 2)), 2)))
        # An even kernel at stride 1 takes one more row and column on the far side.
        x = _leaky(_instance_norm(third.conv(functional.pad(x, [0, 1, 0, 1]))))
        return scale["score"].conv(functional.pad(x, [0, 1, 0, 1])).float()

    x = picture * 2 - 1
    return [score(net["fine"], x), score(net["coarse"], functional.avg_pool2d(x, 2))]

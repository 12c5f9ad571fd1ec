"""SAM 2.1's tiny model (Ravi et al., 2024), for one picture and boxes around an object in it.

It learned at 1024², and takes any side that is a multiple of 32.
"""

import numpy as np
import tensorflow as tf

from von_tf.io.pretrained import IMAGENET_DEVIATION, IMAGENET_MEAN, Weights
from von_tf.transformers.layers import Layers, affine, attend, resampled

# For each stage of the Hiera backbone: its blocks, heads and window.
_STAGES = ((1, 1, 8), (2, 2, 4), (7, 4, 14), (2, 8, 7))
_GLOBAL_BLOCKS = (5, 7, 9)
_DECODER_HEADS, _DECODER_LAYERS, _DECODER_EPSILON = 8, 2, 1e-5
_MASKS = 4


def encode(weights: Weights, picture: tf.Tensor) -> list[tf.Tensor]:
    """The maps that `decode` takes, at 1/4, 1/8 and 1/16 of a picture [S, S, 3] in [0, 1]."""
    net = Layers(weights)
    neck, stages = net / "vision_encoder.neck.convs", _backbone(net, picture)
    fine, middle, coarse, top = (neck.dense(x, str(3 - n)) for n, x in enumerate(stages))
    coarse += tf.nn.depth_to_space(tf.concat([top] * 4, -1), 2)
    coarse += net["no_memory_embedding"] + net["prompt_encoder.no_mask_embed.weight"]
    decoder = net / "mask_decoder"
    return [decoder.dense(fine, "conv_s0"), decoder.dense(middle, "conv_s1"), coarse]


def _backbone(net: Layers, picture: tf.Tensor) -> list[tf.Tensor]:
    net /= "vision_encoder.backbone"
    x = tf.pad((picture - IMAGENET_MEAN) / IMAGENET_DEVIATION, [[3, 3], [3, 3], [0, 0]])
    x = tf.image.extract_patches(x[None], [1, 7, 7, 1], [1, 4, 4, 1], [1] * 4, "VALID")
    kernel = net["patch_embed.projection.weight"].transpose(2, 3, 1, 0).reshape(x.shape[-1], -1)
    whole, tile = (net[name][0].transpose(1, 2, 0) for name in ("pos_embed", "pos_embed_window"))
    side = x.shape[1]
    places = resampled(whole, side) + np.tile(tile, (side // len(tile), side // len(tile), 1))
    x = affine(x, kernel, net["patch_embed.projection.bias"]) + places
    stages, number = [], 0
    for stage, (blocks, heads, window) in enumerate(_STAGES):
        for block in range(blocks):
            # A stage's first block halves the map, within the windows of the stage before.
            halves = stage > 0 and block == 0
            own = _STAGES[stage - 1][2] if halves else window
            own = x.shape[1] if number in _GLOBAL_BLOCKS else own
            x, number = _block(net / f"blocks.{number}", x, heads, own, halves), number + 1
        stages.append(x)
    return stages


def _block(net: Layers, x: tf.Tensor, heads: int, window: int, halves: bool) -> tf.Tensor:
    seen, count = net.norm(x, "layer_norm1"), -(-x.shape[1] // window)
    margin = [0, count * window - x.shape[1]]
    cells = tf.pad(seen, [[0, 0], margin, margin, [0, 0]])
    cells = tf.transpose(tf.reshape(cells, [count, window, count, -1]), [0, 2, 1, 3])
    cells = tf.reshape(cells, [count**2, window, window, -1])
    query, key, value = tf.split(net.dense(cells, "attn.qkv"), 3, -1)
    if halves:
        x, query = (tf.nn.max_pool2d(y, 2, 2, "VALID") for y in (net.dense(seen, "proj"), query))
    window, (side, channels) = query.shape[1], x.shape[2:]
    query, key, value = (tf.reshape(y, [count**2, -1, channels]) for y in (query, key, value))
    cells = tf.reshape(attend(query, key, value, heads)[0], [count, count, window, -1])
    attended = tf.reshape(tf.transpose(cells, [0, 2, 1, 3]), [1, *[count * window] * 2, channels])
    x += net.dense(attended[:, :side, :side], "attn.proj")
    hidden = tf.nn.gelu(net.dense(net.norm(x, "layer_norm2"), "mlp.proj_in"))
    return x + net.dense(hidden, "mlp.proj_out")


def decode(
    weights: Weights, maps: list[tf.Tensor], points: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The logits [4, S/4, S/4] of four masks, and the IoU [4] that the model expects of each.

    `points` [N, 2] are x and y as shares of the picture: a box's top left and bottom right corners,
    and then any points on the object.
    """
    net, (fine, middle, coarse) = Layers(weights), maps
    prompts, decoder = net / "prompt_encoder", net / "mask_decoder"

    def placed(points: tf.Tensor) -> tf.Tensor:
        angles = (2 * points - 1) @ (2 * np.pi * prompts["shared_embedding.positional_embedding"])
        return tf.concat([tf.sin(angles), tf.cos(angles)], -1)

    side = coarse.shape[1]
    centres = (np.indices((side, side), np.float32)[::-1].reshape(2, -1).T + 0.5) / side
    outputs = [
        decoder[f"{name}.weight"] for name in ("obj_score_token", "iou_token", "mask_tokens")
    ]
    kinds = prompts["point_embed.weight"][[2, 3] + [1] * (points.shape[0] - 2)]
    asked = tf.concat([*outputs, placed(points) + kinds, prompts["not_a_point_embed.weight"]], 0)[
        None
    ]
    image = tf.reshape(coarse, [1, side**2, -1])
    tokens, image = _exchange(decoder / "transformer", asked, image, placed(tf.constant(centres)))

    x = _doubled(decoder / "upscale_conv1", tf.reshape(image, coarse.shape)) + middle
    x = tf.nn.gelu(decoder.norm(x, "upscale_layer_norm"))
    x = tf.nn.gelu(_doubled(decoder / "upscale_conv2", x) + fine)
    heads = [decoder / f"output_hypernetworks_mlps.{n}" for n in range(_MASKS)]
    filters = tf.concat([_head(head, tokens[:, 2 + n]) for n, head in enumerate(heads)], 0)
    expected = tf.sigmoid(_head(decoder / "iou_prediction_head", tokens[:, 1]))
    return tf.einsum("mc,hwc->mhw", filters, x[0]), expected[0]


def _exchange(
    net: Layers, asked: tf.Tensor, image: tf.Tensor, places: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The two-way transformer: the tokens and the image read each other."""

    def read(net: Layers, *inputs: tf.Tensor) -> tf.Tensor:
        query, key, value = (net.dense(x, f"{p}_proj") for x, p in zip(inputs, "qkv", strict=True))
        return net.dense(attend(query, key, value, _DECODER_HEADS)[0], "o_proj")

    tokens = asked
    for number in range(_DECODER_LAYERS):
        layer = net / f"layers.{number}"
        keys = tokens + asked if number else tokens
        among = read(layer / "self_attn", keys, keys, tokens)
        tokens = layer.norm(tokens + among if number else among, "layer_norm1", _DECODER_EPSILON)
        tokens += read(layer / "cross_attn_token_to_image", tokens + asked, image + places, image)
        tokens = layer.norm(tokens, "layer_norm2", _DECODER_EPSILON)
        tokens += layer.dense(tf.nn.relu(layer.dense(tokens, "mlp.proj_in")), "mlp.proj_out")
        tokens = layer.norm(tokens, "layer_norm3", _DECODER_EPSILON)
        image += read(layer / "cross_attn_image_to_token", image + places, tokens + asked, tokens)
        image = layer.norm(image, "layer_norm4", _DECODER_EPSILON)
    tokens += read(net / "final_attn_token_to_image", tokens + asked, image + places, image)
    return net.norm(tokens, "layer_norm_final_attn", _DECODER_EPSILON), image


def _doubled(net: Layers, x: tf.Tensor) -> tf.Tensor:
    """A transposed convolution of 2² and stride 2."""
    kernel = net["weight"].transpose(0, 2, 3, 1).reshape(x.shape[-1], -1)
    return tf.nn.depth_to_space(affine(x, kernel, np.tile(net["bias"], 4)), 2)


def _head(net: Layers, x: tf.Tensor) -> tf.Tensor:
    for name in ("proj_in", "layers.0"):
        x = tf.nn.relu(net.dense(x, name))
    return net.dense(x, "proj_out")

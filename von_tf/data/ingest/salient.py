"""Cutting a photo's main object out of any background.

DINOv2's attention says roughly where the object is, and SAM 2.1 outlines what lies there.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from PIL import Image
from scipy import ndimage, special
from skimage.filters import threshold_otsu

from von_tf.data.ingest.morphology import border, box, pieces
from von_tf.io.pretrained import DINOV2, SAM2, Weights
from von_tf.transformers import dinov2, sam2

_LOOKING_SIDE, _OUTLINING_SIDE = 224, 448
# Attention spreads to patches whose features' cosine is within about this of the patch's own.
_LIKENESS = 0.15
# In deviations of the attention: how much less a patch on the picture's border counts.
_BORDER_COST = 0.5
# Shares of a box's sides: the margin that SAM sees around the rough mask, the margins of the boxes
# that it is asked about first, and that of the box around its own answer.
_CONTEXT, _FIRST_MARGINS, _LAST_MARGIN = 0.3, (0.0, 0.15), 0.02
# A mask that covers this share of the border of what SAM sees is scenery.
_MOST_BORDER = 0.5
# Pieces and holes under this share of the object's area are noise.
_LEAST_PIECE, _LEAST_HOLE = 0.01, 0.001


class Found(NamedTuple):
    """`confidence`, from 0 to 1, is how far SAM trusts the mask [H, W] and DINOv2 agrees."""

    mask: np.ndarray
    confidence: float


def _resized(values: np.ndarray, height: int, width: int) -> np.ndarray:
    """Of [H, W] or [H, W, C]."""
    if values.ndim == 3:
        return np.dstack([_resized(band, height, width) for band in np.moveaxis(values, -1, 0)])
    image = Image.fromarray(values.astype(np.float32))
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))


def _corners(mask: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """[[left, top], [right, bottom]] of a mask's box and a margin, as shares of the picture."""
    rows, columns = box(mask)
    corners = np.array([[columns.start, rows.start], [columns.stop, rows.stop]]) / mask.shape[::-1]
    return (corners + margin * (corners - corners[::-1])).clip(0, 1).astype(np.float32)


def _main_pieces(mask: np.ndarray, least_share: float) -> np.ndarray:
    labels, areas = pieces(mask)
    return mask & (areas >= least_share * areas.max())[labels]


def _traced(network: Callable[..., Any], weights: Weights, *specs: Any) -> Any:
    graph = tf.function(functools.partial(network, weights), autograph=False)
    return graph.get_concrete_function(*specs)


class Finder:
    def __init__(self) -> None:
        # Only `evaluate` has a flag for DINOv2.
        looker, outliner = Weights(DINOV2._replace(flag=None)), Weights(SAM2)
        self._look = _traced(dinov2.tokens, looker, tf.TensorSpec([1, *[_LOOKING_SIDE] * 2, 3]))
        self._encode = _traced(sam2.encode, outliner, tf.TensorSpec([*[_OUTLINING_SIDE] * 2, 3]))
        maps = [tf.TensorSpec(shape) for shape in self._encode.output_shapes]
        self._decode = _traced(sam2.decode, outliner, maps, tf.TensorSpec([3, 2]))

    def __call__(self, rgb: np.ndarray) -> Found:
        """Of a picture [H, W, 3]."""
        rough = self._salient(rgb)
        corners = np.rint(_corners(rough, _CONTEXT) * rgb.shape[1::-1])
        (left, top), (right, bottom) = corners.astype(int)
        crop = np.s_[top:bottom, left:right]
        logits, confidence = self._outline(rgb[crop], rough[crop])
        mask = np.zeros_like(rough)
        mask[crop] = _finished(logits, bottom - top, right - left)
        return Found(mask, confidence)

    def _salient(self, rgb: np.ndarray) -> np.ndarray:
        """A rough mask [H, W]."""
        picture = _resized(rgb, _LOOKING_SIDE, _LOOKING_SIDE)
        features, attention = (x.numpy()[0] for x in self._look(tf.constant(picture[None])))
        side = _LOOKING_SIDE // dinov2.PATCH
        features = features[1:] - features[1:].mean(0)
        features /= np.linalg.norm(features, axis=1, keepdims=True)
        likeness = features @ features.T / _LIKENESS
        np.fill_diagonal(likeness, -np.inf)
        notice = np.sqrt(attention).mean(0)
        notice = notice / notice.std() - _BORDER_COST * border((side, side)).ravel()
        salience = (special.softmax(likeness, 1) @ notice).reshape(side, side)
        salience = _resized(salience, *rgb.shape[:2])
        return _main_pieces(salience >= threshold_otsu(salience), 1)

    def _outline(self, rgb: np.ndarray, rough: np.ndarray) -> tuple[np.ndarray, float]:
        """The logits of the mask that SAM trusts most and that best fits the rough one."""
        maps = self._encode(tf.constant(_resized(rgb, _OUTLINING_SIDE, _OUTLINING_SIDE)))
        wanted = _resized(rough, *maps[0].shape[1:3]) > 0.5

        # Given a loose box alone, SAM often outlines the background in it.
        depths = ndimage.distance_transform_edt(np.pad(wanted, 1))[1:-1, 1:-1]
        inmost = (np.array(np.unravel_index(depths.argmax(), depths.shape)[::-1]) + 0.5) / len(
            depths
        )

        def answers(mask: np.ndarray, margin: float) -> list[tuple[float, np.ndarray]]:
            points = tf.constant(np.vstack([_corners(mask, margin), inmost]), tf.float32)
            logits, expected = (x.numpy() for x in self._decode(maps, points))
            overlaps = ((logits > 0) & wanted).sum((1, 2)) / ((logits > 0) | wanted).sum((1, 2))
            on_border = (logits > 0)[:, border(wanted.shape)].mean(1)
            merits = expected * np.sqrt(overlaps) * (1 - on_border / _MOST_BORDER).clip(0)
            return list(zip(merits, logits, strict=True))

        tried = [one for margin in _FIRST_MARGINS for one in answers(rough, margin)]
        confidence, logits = max(tried, key=lambda one: one[0])
        if confidence > 0:
            tried = answers(_main_pieces(logits > 0, _LEAST_PIECE), _LAST_MARGIN)
            confidence, logits = max(tried, key=lambda one: one[0])
        return logits, float(confidence)


@functools.cache
def finder() -> Finder:
    return Finder()


def _finished(logits: np.ndarray, height: int, width: int) -> np.ndarray:
    """A mask of that size, with no specks or pinholes."""
    if not (mask := _resized(logits, height, width) > 0).any():
        return mask
    mask = _main_pieces(mask, _LEAST_PIECE)
    labels, areas = pieces(~mask)
    return mask | (areas < _LEAST_HOLE * mask.sum())[labels] if len(areas) else mask

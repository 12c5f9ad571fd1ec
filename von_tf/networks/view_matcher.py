"""Finding a picture's view with no poses to learn from: by matching it to learned templates."""

import keras
import numpy as np
import tensorflow as tf

from von_tf import render
from von_tf.geometry.camera import Camera, Projection
from von_tf.geometry.view_range import ViewRange
from von_tf.networks.shape import unfold
from von_tf.networks.weights import Parts

# A family can settle inside out, as a wire cube seems to. Several start apart, and the best stays.
FAMILIES = 4
_TEMPLATES = 4
# A candidate that fits worse than the best by this share counts 1/e as much.
_BLEND = 0.3
_GRID = 16
_PIXELS = 32
_DENSITY = 24.0
_AZIMUTH_STEP, _ELEVATION_STEP = 15.0, 14.0
# Half sides of the window in which a typical object fills most of the cube.
_MEAN_WINDOW = {"perspective": 0.75, "orthographic": 1.0}
# The share of Adam's step that each kind of weight takes.
_VARIANT_PACE, _WINDOW_PACE = 0.5, 0.03


def _faint_balls(half: bool) -> np.ndarray:
    """Logits [FAMILIES, 1, X, Y, Z, 1] of balls, each leaning its own way."""
    centres = (np.arange(_GRID) + 0.5) / _GRID - 0.5
    x, y, z = np.meshgrid(centres[_GRID // 2 if half else 0 :], centres, centres, indexing="ij")
    ball = -2 - 8 * np.maximum(np.sqrt(x**2 + y**2 + z**2) - 0.35, 0)
    leanings = np.random.default_rng(0).normal(size=(FAMILIES // 2, 5))
    terms = np.stack([2 * z, 8 * y * z, 8 * z**2, 8 * x**2, 8 * y**2], -1)
    # Each leaning comes with its mirror image in depth.
    leanings = np.concatenate([leanings, leanings * [-1, -1, 1, 1, 1]])
    return (ball + np.moveaxis(terms @ leanings.T, -1, 0))[:, None, ..., None]


class ViewMatcher(keras.Model):
    """Families of coarse, upright shapes, and their silhouettes from a grid of views.

    A candidate is one template from one view, through a window learned for that pair.
    """

    def __init__(self, views: ViewRange, projection: Projection, symmetric: bool) -> None:
        super().__init__(dtype="float32")
        self._camera = Camera(_PIXELS, _GRID * 3 // 2, projection)
        self._symmetric = symmetric
        # The view from the other side is then the mirror image, and needs no rendering.
        self.mirrors = symmetric and sum(views.azimuths) == 0
        if self.mirrors:
            views = ViewRange((0, views.azimuths[1]), views.elevations)
        self._views = views.grid(_AZIMUTH_STEP, _ELEVATION_STEP)
        rendered = _TEMPLATES * len(self._views)
        self.candidates = rendered * (2 if self.mirrors else 1)

        balls = _faint_balls(half=symmetric)
        # What a family's templates share keeps them facing the same way.
        self.shared = self.add_weight(balls.shape, keras.initializers.Constant(balls))
        self.variants = self.add_weight(
            (FAMILIES, _TEMPLATES, *balls.shape[2:]), keras.initializers.RandomNormal(0, 0.1)
        )
        self.window_offsets = self.add_weight((FAMILIES, rendered, 3), "zeros")
        # The best family's candidates: once trained, matching needs no rendering.
        self.silhouettes = self.add_weight((self.candidates, _PIXELS**2), "zeros", trainable=False)
        self.cameras = self.add_weight((self.candidates, 5), "ones", trainable=False)
        self.built = True

    def parts(self) -> Parts:
        return {
            "shared": self.shared,
            "variants": self.variants,
            "window_offsets": self.window_offsets,
            "silhouettes": self.silhouettes,
            "cameras": self.cameras,
        }

    def render_candidates(self, variety: tf.Tensor | float = 1.0) -> tuple[tf.Tensor, tf.Tensor]:
        """Silhouettes [families, candidates, pixels], and their views and windows [..., 5]."""
        logits = self.shared + variety * _VARIANT_PACE * self.variants
        templates = tf.reshape(tf.sigmoid(logits), [-1, *logits.shape[2:]])
        volumes = tf.repeat(
            unfold(templates) if self._symmetric else templates, len(self._views), 0
        )
        views = np.tile(self._views, (FAMILIES * _TEMPLATES, 1))
        offsets = self.window_offsets - tf.reduce_mean(self.window_offsets, 1, keepdims=True)
        windows = tf.reshape(offsets, [-1, 3]) * _WINDOW_PACE
        windows += [0, 0, _MEAN_WINDOW[self._camera.projection]]
        pictures = render.absorption(volumes, views, self._camera, windows, _DENSITY)
        pictures = tf.reshape(pictures, [FAMILIES, -1, _PIXELS, _PIXELS])
        cameras = tf.reshape(tf.concat([views, windows], 1), [FAMILIES, -1, 5])
        if self.mirrors:
            pictures = tf.concat([pictures, tf.reverse(pictures, [3])], 1)
            cameras = tf.concat([cameras, cameras * [-1, 1, -1, 1, 1]], 1)
        return tf.reshape(pictures, [FAMILIES, self.candidates, -1]), cameras

    def mismatch(self, masks: tf.Tensor, silhouettes: tf.Tensor) -> tf.Tensor:
        """Mean squared differences [B, ...] of masks from silhouettes [..., pixels]."""
        shrink = masks.shape[1] // _PIXELS
        flat = tf.reshape(tf.nn.avg_pool2d(masks, shrink, shrink, "VALID"), [-1, _PIXELS**2])
        rows = tf.reshape(silhouettes, [-1, _PIXELS**2])
        squares = tf.reduce_sum(flat**2, 1, keepdims=True) + tf.reduce_sum(rows**2, 1)
        distances = squares - 2 * tf.matmul(flat, rows, transpose_b=True)
        return tf.reshape(distances / _PIXELS**2, [-1, *silhouettes.shape[:-1]])

    def keep_best_family(self, masks: tf.Tensor) -> None:
        silhouettes, cameras = self.render_candidates()
        best = tf.argmin(tf.reduce_mean(tf.reduce_min(self.mismatch(masks, silhouettes), 2), 0))
        self.silhouettes.assign(silhouettes[best])
        self.cameras.assign(cameras[best])

    def call(self, masks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each mask's view [B, 2] and window [B, 3], blended around its best candidate."""
        mismatch = self.mismatch(masks, self.silhouettes)
        best = tf.gather(self.cameras, tf.argmin(mismatch, 1))
        near = tf.abs(self.cameras[:, 0] - best[:, :1]) < 1.5 * _AZIMUTH_STEP
        excess = mismatch / (tf.reduce_min(mismatch, 1, keepdims=True) + 1e-3)
        weights = tf.nn.softmax(tf.where(near, -excess / _BLEND, -1e9))
        view, window = tf.split(tf.matmul(weights, self.cameras), [2, 3], 1)
        return view, window

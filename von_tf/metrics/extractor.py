"""What the networks that score pictures share: their input, and the cache of the photos' output."""

import numpy as np
import tensorflow as tf
from PIL import Image

from von_tf.data.dataset import Dataset, Rows
from von_tf.data.rows import to_bytes
from von_tf.io.atomic import atomic_path
from von_tf.io.cache import cache_file
from von_tf.io.pretrained import Weights

_BATCH = 10


class Extractor:
    """A subclass states the `size` of its pictures, and defines `network`."""

    size: int

    def __init__(self, weights: Weights) -> None:
        self.weights, self._digest = weights, weights.digest()
        self.name = f"{weights.source.repository}@sha256:{self._digest}"
        self._traced = tf.function(self.network, autograph=False).get_concrete_function(
            tf.TensorSpec([None, self.size, self.size, 3])
        )

    def network(self, pictures: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def features(self, pictures: np.ndarray | Rows) -> np.ndarray:
        """[N, F] of RGB or RGBA pictures in [0, 1], as 8 bits and resized bicubically."""
        batches = []
        for start in range(0, len(pictures), _BATCH):
            resized = [
                Image.fromarray(picture).resize((self.size,) * 2, Image.Resampling.BICUBIC)
                for picture in to_bytes(pictures[start : start + _BATCH][..., :3].clip(0, 1))
            ]
            batches.append(self._traced(tf.constant(np.array(resized), tf.float32) / 255).numpy())
        return np.concatenate(batches)

    def photo_features(self, data: Dataset) -> np.ndarray:
        cached = cache_file(f"{self.weights.source.flag}-{self._digest}-{data.fingerprint}.npy")
        if not cached.exists():
            features = self.features(data.images)
            with atomic_path(cached) as temporary:
                np.save(temporary, features)
        return np.load(cached)

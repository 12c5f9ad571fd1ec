"""The ray march that exports use, against the oracle and the dense reference implementation."""

import numpy as np
import pytest
import tensorflow as tf

from benchmarks.op import cases
from von_tf.geometry.camera import Camera
from von_tf.geometry.march import March, Mode
from von_tf.ops import reference, sparse


@pytest.mark.parametrize("case", cases.CASES, ids=str)
def test_images_match_the_oracle(case: cases.Case) -> None:
    images = sparse.ray_march(tf.constant(case.inputs()[0]), tf.constant(case.frames()), case.march)
    np.testing.assert_allclose(images, cases.expected(case, by_frames=True)[0], atol=1e-4)


@pytest.mark.parametrize("projection", ["perspective", "orthographic"])
@pytest.mark.parametrize("shape, num_samples", [((32,) * 3, 64), ((9, 40, 23), 20), ((8,) * 3, 30)])
def test_lone_voxels_are_never_skipped(projection: str, shape: tuple, num_samples: int) -> None:
    random = np.random.default_rng(0)
    volumes = np.float32(random.random((6, *shape, 1)) < 1e-3)
    volumes[:, :: shape[0] - 1, :: shape[1] - 1, :: shape[2] - 1] = 1
    camera = Camera(64, num_samples, projection)
    windows = np.tile([0, 0, 1.4], (6, 1))
    frames = np.float32(camera.ray_frames(random.uniform(-90, 90, (6, 2)), windows))
    scene = tf.constant(volumes), tf.constant(frames), March.of(camera, Mode.SKETCH)
    wanted = reference.ray_march(*scene).numpy()
    assert wanted.max() > 1
    np.testing.assert_allclose(sparse.ray_march(*scene), wanted, atol=1e-4)

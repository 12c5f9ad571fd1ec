import os
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from von_tf.data.builtin import build_builtin, random_object
from von_tf.data.builtin.picture import take_picture
from von_tf.data.dataset import open_dataset


@pytest.fixture(scope="session")
def real_data():
    if "VON_TF_DATA" not in os.environ:
        pytest.skip("VON_TF_DATA does not name a folder of real samples")
    return Path(os.environ["VON_TF_DATA"])


@pytest.fixture(scope="session")
def chairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builtin")
    build_builtin("chairs", folder, count=60)
    return open_dataset(folder)


@pytest.fixture
def lopsided():
    """A chair of boxes with thin legs and one arm, so that no turn or mirror maps it to itself."""
    boxes = [
        [(-0.3, 0.45, -0.26), (0.3, 0.53, 0.26)],
        [(-0.3, 0.5, -0.26), (0.3, 1, -0.2)],
        [(0.2, 0.5, -0.25), (0.3, 0.72, 0.2)],
        *([(x, 0, z), (x + 0.004, 0.5, z + 0.004)] for x in (-0.27, 0.27) for z in (-0.22, 0.22)),
    ]
    return trimesh.util.concatenate([trimesh.creation.box(bounds=box) for box in boxes])


@pytest.fixture(scope="session")
def photo():
    """Makes a chair on white with a margin: a Pillow image, and its mask as another."""

    def make(seed=0):
        parts = random_object("chairs", np.random.default_rng(seed))
        picture, _ = take_picture(parts, np.array([30.0, 20.0]), 96)
        rgb = np.pad(picture[..., :3], [(12, 20), (30, 10), (0, 0)], constant_values=1)
        alpha = np.pad(picture[..., 3], [(12, 20), (30, 10)])
        return tuple(Image.fromarray(np.rint(x * 255).astype(np.uint8)) for x in (rgb, alpha))

    return make

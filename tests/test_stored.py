"""What a release stored opens in every later one. Never replace these files: add to them."""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import TINY
from von_tf import UserError, load, open_dataset
from von_tf.config import RUN_LOCK, Budget, TrainRequest
from von_tf.methods import launch
from von_tf.metrics.shapes import is_whole
from von_tf.models import store
from von_tf.training import run_folder


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Large arrays were rounded before saving, so that they pack small."""
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(Path(__file__).with_name("stored") / "version1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_a_version_1_data_set_reads_the_same(stored):
    data = open_dataset(stored / "data")
    with np.load(stored / "data.npz") as expected:
        for name, rows in expected.items():
            np.testing.assert_array_equal(getattr(data, name)[:], rows, err_msg=name)


@pytest.mark.parametrize("kind", ["von", "von_paper", "platonic", "dcgan", "gan3d"])
def test_a_version_1_model_draws_the_same(kind, stored):
    model = load(stored / kind)
    out = model(model.sample_codes(2, seed=1))
    with np.load(stored / f"{kind}.npz") as expected:
        assert out.keys() == expected.keys()
        for name, rows in expected.items():
            np.testing.assert_allclose(out[name], rows, atol=2e-3, err_msg=name)


def test_a_version_1_checkpoint_resumes_with_all_its_state(stored):
    before = run_folder.latest_checkpoint(stored / "von")
    run = stored / "resumed"
    shutil.copytree(stored / "von", run)
    frozen = TINY | {"shape_rate": 0.0}
    launch.train(TrainRequest(run, Budget(4, "steps"), "von", stored / "data", settings=frozen))
    after = run_folder.latest_checkpoint(run)
    assert [clock.steps for clock in after.clocks.values()] == [2, 1, 1]
    assert after.arrays.keys() == before.arrays.keys()
    for name, array in before.arrays.items():
        if name.startswith("weights/") or "/texture_" in name:
            np.testing.assert_array_equal(after.arrays[name], array, err_msg=name)


def test_the_shipped_models_are_small_and_make_whole_chairs():
    assert sum(path.stat().st_size for path in store.SHIPPED.iterdir()) <= 15e6
    von, platonic = load("chairs"), load("platonic_chairs")
    out = von(von.sample_codes(20))
    assert sum(is_whole(volume[..., 0] > 0.5) for volume in out["volume"].numpy()) >= 18
    assert out["image"].numpy().mean((1, 2)).std(0).min() > 0.02
    assert 0.05 < platonic(platonic.sample_codes(8))["silhouette"].numpy().mean() < 0.5


def test_a_shipped_model_never_stands_in_for_a_run_of_its_name(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("chairs").mkdir()
    assert load("chairs").config.voxel_size == 32
    Path("chairs", RUN_LOCK).touch()
    with pytest.raises(UserError, match="no model at chairs"):
        load("chairs")
    shutil.copy(stored / "von/model.npz", "chairs")
    assert load("chairs").config.voxel_size == 16

"""Whole runs: stages, resuming, replicas and faults."""

import dataclasses
import errno
import shutil
import signal

import numpy as np
import pytest

from von_tf import UserError, load
from von_tf.methods import launch
from von_tf.training import run_folder
from von_tf.training.report import Report

STEPS = 9


def state(run_dir):
    return run_folder.latest_checkpoint(run_dir).arrays


@pytest.fixture(scope="module")
def unbroken(tiny_request, tmp_path_factory):
    request = tiny_request(tmp_path_factory.mktemp("unbroken"), STEPS)
    assert launch.train(request) == 0
    return request


@pytest.fixture
def copy(unbroken, tmp_path):
    return dataclasses.replace(
        unbroken, run_dir=shutil.copytree(unbroken.run_dir, tmp_path / "run")
    )


def test_a_run_describes_itself(unbroken):
    clocks = run_folder.latest_checkpoint(unbroken.run_dir).clocks
    assert {name: clock.steps for name, clock in clocks.items()} == {
        "shape": 3,
        "texture": 4,
        "joint": 2,
    }
    assert len(list(unbroken.run_dir.glob("samples/*.png"))) == 3
    assert len(list(unbroken.run_dir.glob("checkpoints/*"))) == 2
    assert next(unbroken.run_dir.glob("tensorboard/*")).stat().st_size > 1000
    assert load(unbroken.run_dir).config.symmetric


def test_resuming_is_bit_exact(unbroken, tmp_path, monkeypatch):
    request, show = dataclasses.replace(unbroken, run_dir=tmp_path), Report.step

    def interrupt(report, stage, number, *rest):  # At the end of one stage, and inside the next.
        show(report, stage, number, *rest)
        if number in (3, 5):
            signal.raise_signal(signal.SIGTERM if number == 3 else signal.SIGINT)

    monkeypatch.setattr(Report, "step", interrupt)
    assert [launch.train(request) for _ in range(3)] == [signal.SIGTERM, signal.SIGINT, 0]
    np.testing.assert_equal(state(tmp_path), state(unbroken.run_dir))


@pytest.mark.parametrize("flag", ["--replicas=2", "--accumulate=2"])
def test_splitting_the_batch_changes_no_update(flag, unbroken, tiny_flags, run_command, tmp_path):
    done = run_command("train", "--flagfile=configs/von_small.flags", *tiny_flags, flag,
                       f"--run_dir={tmp_path}/run", f"--steps={STEPS}", cwd=tmp_path)  # fmt: skip
    assert done.returncode == 0, done.stderr
    split, whole = state(tmp_path / "run"), state(unbroken.run_dir)
    for name in (name for name in whole if name.startswith("moment1/")):
        error = np.linalg.norm(split[name] - whole[name])
        assert error <= 0.02 * np.linalg.norm(whole[name]) + 1e-7, name


def test_a_stage_runs_alone_from_an_earlier_run(unbroken, tmp_path):
    alone = dataclasses.replace(unbroken, run_dir=tmp_path, stages=("texture",))
    with pytest.raises(UserError, match="--init_from"):
        launch.train(alone)
    launch.train(dataclasses.replace(alone, init_from=unbroken.run_dir))
    before, after = state(unbroken.run_dir), state(tmp_path)
    changed = {
        n.split("/")[1] for n in after if n.startswith("weights/") and (after[n] != before[n]).any()
    }
    assert "texture_generator" in changed and "shape_generator" not in changed


def test_a_damaged_checkpoint_gives_way_to_the_one_before(unbroken, copy, capsys):
    newest = run_folder.latest_checkpoint(copy.run_dir).path
    newest.write_bytes(newest.read_bytes()[:5000])
    launch.train(copy)
    assert "Trying an earlier checkpoint" in capsys.readouterr().err
    np.testing.assert_equal(state(copy.run_dir), state(unbroken.run_dir))


def test_a_full_disk_loses_nothing(unbroken, copy, monkeypatch):
    def fill(path, **_):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", fill)
    with pytest.raises(OSError, match="No space"):
        run_folder.save_checkpoint(
            copy.run_dir, {}, run_folder.latest_checkpoint(copy.run_dir).clocks, {}
        )
    np.testing.assert_equal(state(copy.run_dir), state(unbroken.run_dir))


def test_a_nan_stops_the_run_and_replaces_nothing(unbroken, copy):
    exploding = dataclasses.replace(
        copy,
        budget=dataclasses.replace(copy.budget, amount=60),
        settings={**copy.settings, "shape_rate": 1e30},
    )
    with pytest.raises(UserError, match=r"(reconstruction|shape_kl|prior) is not finite"):
        launch.train(exploding)
    np.testing.assert_equal(state(copy.run_dir), state(unbroken.run_dir))
    assert (copy.run_dir / "model.npz").read_bytes() == (
        unbroken.run_dir / "model.npz"
    ).read_bytes()


def test_a_run_folder_is_guarded(copy, tmp_path):
    with pytest.raises(UserError, match="shape_width was 2, is now 4"):
        launch.train(dataclasses.replace(copy, settings={**copy.settings, "shape_width": 4}))
    with run_folder.claim(copy.run_dir), pytest.raises(UserError, match="another process"):
        launch.train(copy)
    with pytest.raises(UserError, match="not a run"):
        launch.train(dataclasses.replace(copy, run_dir=tmp_path))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train"], "--run_dir is missing"),
        (["train", "--run_dir=r", "--steps=1", "--minutes=1"], "not both"),
        (["train", "--run_dir=r", "--minutes=nan"], "finite"),
        (["train", "--run_dir=r", "--stpes=1"], "stpes"),
        (["train", "--run_dir=r", "--data=nowhere"], "nowhere is not a data set"),
        (["train", "--flagfile=nowhere.flags"], "nowhere.flags"),
        (["generate", "paint"], "name one action"),
        (["generate", "samples", "--format=obj"], "--format does nothing"),
        (["generate", "samples", "--model=nowhere", "--out=o"], "no model at nowhere"),
        (["evaluate", "--metrics=is"], "--metrics has is"),
    ],
)
def test_a_mistake_ends_in_two_lines(arguments, message, run_command, tmp_path):
    done = run_command(*arguments, cwd=tmp_path)
    assert done.returncode == 1 and message in done.stderr
    assert len(done.stderr.splitlines()) <= 2, done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["train", "generate", "evaluate"])
def test_help_shows_its_own_flags_without_tensorflow(command, run_command, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = run_command(command, "--help")
    assert done.returncode == 0 and "--seed" in done.stdout and "--verbosity" not in done.stdout
    assert "tensorflow" not in done.stderr

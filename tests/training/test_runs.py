"""Whole runs: stages, resuming, replicas and faults."""

import dataclasses
import errno
import mmap
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from benchmarks import soak
from tests.training.updates import KINDS, assert_same_updates
from von_tf import UserError, load
from von_tf.config import EvaluationRequest
from von_tf.data.builtin import build_builtin
from von_tf.methods import augment, launch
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
        "shape": 5,
        "texture": 3,
        "joint": 1,
    }
    assert len(list(unbroken.run_dir.glob("samples/*.png"))) == 3
    assert len(list(unbroken.run_dir.glob("checkpoints/*"))) == 2
    assert next(unbroken.run_dir.glob("tensorboard/*")).stat().st_size > 1000
    assert load(unbroken.run_dir).config.symmetric


@pytest.mark.parametrize("kind", KINDS)
def test_resuming_is_bit_exact(kind, tiny_request, tmp_path, monkeypatch):
    method, settings = KINDS[kind]
    whole, broken = (tiny_request(tmp_path / n, STEPS, settings, method=method) for n in "ab")
    launch.train(whole)
    first_stage, *_ = run_folder.latest_checkpoint(whole.run_dir).clocks.values()
    # At the end of the first of several stages, and inside a stage.
    stops, show = {min(first_stage.steps, 6): signal.SIGTERM, 7: signal.SIGINT}, Report.step

    def interrupt(report, stage, number, *rest):
        show(report, stage, number, *rest)
        if number in stops:
            signal.raise_signal(stops[number])

    monkeypatch.setattr(Report, "step", interrupt)
    assert {launch.train(broken) for _ in range(3)} == {signal.SIGTERM, signal.SIGINT, 0}
    np.testing.assert_equal(state(broken.run_dir), state(whole.run_dir))


def test_a_run_resumes_on_more_replicas(unbroken, copy, tiny_flags, run_command):
    run_folder.latest_checkpoint(copy.run_dir).path.unlink()
    done = run_command("train", "--flagfile=von_small", *tiny_flags, "--replicas=2",
                       f"--run_dir={copy.run_dir}", f"--steps={STEPS}")  # fmt: skip
    assert done.returncode == 0 and "Resuming from step 8" in done.stderr, done.stderr
    assert_same_updates(state(copy.run_dir), state(unbroken.run_dir))


def test_a_killed_run_ends_as_an_unbroken_one(tiny_flags, tmp_path):
    assert soak.survives(tmp_path, [*tiny_flags, "--stages=shape", "--steps=40"], kills=3)


def test_memory_is_flat(tiny_request, tmp_path, monkeypatch):
    pages = []

    def note_memory(*_):
        pages.append(int(Path("/proc/self/statm").read_text().split()[1]))

    monkeypatch.setattr(Report, "step", note_memory)
    launch.train(tiny_request(tmp_path, 1500, {"save_minutes": 0.01}, stages=("shape",)))
    # Keeping only each step's batch would take 65 MB between these.
    assert (min(pages[-200:]) - max(pages[300:500])) * mmap.PAGESIZE < 20e6


def test_running_out_of_memory_names_the_flag(tiny_request, tmp_path, monkeypatch):
    def hoard(fields, noise, variety, half):
        return fields + tf.reduce_max(noise.uniform(2**15, 2**15, 2**15))

    monkeypatch.setattr(augment, "stretch", hoard)
    with pytest.raises(UserError, match="out of memory: lower --batch_size"):
        launch.train(tiny_request(tmp_path))


def test_metrics_go_to_tensorboard_and_an_empty_generator_is_named(tiny_request, tmp_path, capsys):
    asked = EvaluationRequest(("shapes",), count=4)
    request = tiny_request(tmp_path, 3, {"shape_rate": 0.0}, evaluation=asked)
    launch.train(request)
    events = EventAccumulator(str(tmp_path / "tensorboard"), {"tensors": 0}).Reload()
    assert [event.step for event in events.Tensors("metrics/coverage")] == [1, 2, 3]
    assert "warning: at step 1, most samples are empty" in capsys.readouterr().err
    with pytest.raises(UserError, match="no reconstruction"):
        launch.train(
            dataclasses.replace(request, evaluation=EvaluationRequest(("reconstruction",)))
        )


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
    build_builtin("cars", tmp_path / "cars", 16, 32, count=4)
    with pytest.raises(UserError, match=r"data was \w+, is now"):
        launch.train(dataclasses.replace(copy, data=tmp_path / "cars"))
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

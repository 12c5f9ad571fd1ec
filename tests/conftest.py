"""Tiny data and tiny trained runs, made once and shared."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from von_tf.config import Budget, TrainRequest
from von_tf.data.builtin import build_builtin

TINY = {
    "shape_width": 2,
    "image_width": 8,
    "num_samples": 24,
    "batch_size": 2,
    "precision": "float32",
}


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny") / "data"
    build_builtin("chairs", folder, voxel_size=16, image_size=32, count=40)
    return folder


@pytest.fixture(scope="session")
def tiny_request(tiny_data):
    def make(run_dir, steps=3, settings=(), **fields):
        fields.setdefault("data", tiny_data)
        return TrainRequest(
            Path(run_dir), Budget(steps, "steps"), settings=TINY | dict(settings), **fields
        )

    return make


@pytest.fixture(scope="session")
def tiny_flags(tiny_data):
    return [f"--data={tiny_data}", *(f"--{name}={value}" for name, value in TINY.items())]


@pytest.fixture(scope="session")
def von_run(tiny_request, tmp_path_factory):
    """Long enough for solid shapes."""
    from von_tf.methods.launch import train

    request = tiny_request(
        tmp_path_factory.mktemp("von"), 300, {"shape_rate": 0.01, "batch_size": 4}
    )
    train(request)
    return request.run_dir


@pytest.fixture(scope="session")
def platonic_run(tiny_request, tmp_path_factory):
    from von_tf.methods.launch import train

    settings = {"shape_rate": 0.005}
    request = tiny_request(tmp_path_factory.mktemp("platonic"), 250, settings, method="platonic")
    train(request)
    return request.run_dir


@pytest.fixture(scope="session")
def run_command():
    def run(module, *arguments, **options):
        command = [sys.executable, "-m", f"von_tf.{module}", *map(str, arguments)]
        options["env"] = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run

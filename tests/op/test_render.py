"""The public renderers, on both backends, against the oracle and against hand-worked scenes."""

import numpy as np
import pytest
import tensorflow as tf

from benchmarks.op import cases
from benchmarks.op.cases import CASES, Case
from von_tf import ops, render
from von_tf.geometry.march import Mode


def differentiate(case: Case, volumes: tf.Tensor, cameras: tf.Tensor) -> list[tf.Tensor]:
    with tf.GradientTape() as tape:
        tape.watch([volumes, cameras])
        arguments = volumes, cameras[:, :2], case.camera, cameras[:, 2:]
        if case.mode is Mode.SKETCH:
            images = tf.concat(render.sketch(*arguments)[::-1], -1)
        else:
            images = getattr(render, case.layer)(*arguments, density_scale=case.density_scale)
    return [images, *tape.gradient(images, [volumes, cameras], tf.constant(case.inputs()[2]))]


def tensors(case: Case) -> list[tf.Tensor]:
    return [tf.constant(array) for array in case.inputs()[:2]]


@pytest.mark.parametrize("backend", ["kernel", "twin"])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_values_and_gradients_match_the_oracle(case: Case, backend: str) -> None:
    with ops.use_backend(backend):
        cases.check(case, differentiate(case, *tensors(case)), by_frames=False)

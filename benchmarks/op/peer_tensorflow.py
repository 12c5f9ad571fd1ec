"""The renderers that run in TensorFlow: the op, our reference, and tensorflow-graphics'.

As a command, with a folder: writes the reference there as StableHLO, for a host without TensorFlow.
"""

import sys
from pathlib import Path
from typing import Any

import tensorflow as tf

from benchmarks.op.scenes import BATCHES, WORKLOADS, Renderer, Scene, make_scene
from von_tf.geometry.march import March
from von_tf.ops import kernel, reference


def _with_graphics(volumes: tf.Tensor, frames: tf.Tensor, march: March) -> tf.Tensor:
    """Its volumetric layers have no depth and weigh samples otherwise, so ours composites."""
    from tensorflow_graphics.math.interpolation import trilinear

    positions = tf.transpose(tf.stack(reference.sample_positions(frames, march), -1), [1, 0, 2, 3])
    batch, side = volumes.shape[:2]
    # It clamps at the border, so the border must be zeros.
    padded = tf.pad(volumes, [[0, 0], [1, 1], [1, 1], [1, 1], [0, 0]])
    points = tf.reshape(positions, [batch, -1, 3]) * side + (side + 1) / 2
    samples = tf.reshape(trilinear.interpolate(padded, points), [*positions.shape[:3], -1])
    return reference.form_images(tf.unstack(tf.transpose(samples, [3, 1, 0, 2])), march)


def _traced(scene: Scene, style: str) -> tuple[Any, Any]:
    """tf.functions of (volumes, frames) and of (volumes, frames, upstream)."""
    march = {"op": kernel.ray_march, "twin": reference.ray_march, "graphics": _with_graphics}[
        style.removesuffix("-xla")
    ]

    def forward(volumes: tf.Tensor, frames: tf.Tensor) -> tf.Tensor:
        return march(volumes, frames, scene.march)

    def both(volumes: tf.Tensor, frames: tf.Tensor, upstream: tf.Tensor) -> tuple[Any, Any]:
        with tf.GradientTape() as tape:
            tape.watch(volumes)
            images = forward(volumes, frames)
        return images, tape.gradient(images, volumes, upstream)

    compiled = style.endswith("-xla")
    return tf.function(forward, jit_compile=compiled), tf.function(both, jit_compile=compiled)


class TensorFlowRenderer(Renderer):
    def __init__(self, scene: Scene, threads: int, style: str) -> None:
        tf.config.set_visible_devices([], "GPU")
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(1)
        self._volumes, self._upstream = tf.constant(scene.volumes), tf.constant(scene.upstream)
        self._frames = [tf.constant(frames) for frames in scene.frames]
        self._forward, self._both = _traced(scene, style)

    def forward(self, view: int) -> tf.Tensor:
        return self._forward(self._volumes, self._frames[view])

    def both(self, view: int) -> tuple[tf.Tensor, tf.Tensor]:
        return self._both(self._volumes, self._frames[view], self._upstream)

    def peak_bytes(self) -> int:
        tf.config.experimental.reset_memory_stats("CPU:0")
        before = tf.config.experimental.get_memory_info("CPU:0")["current"]
        self.both(0)
        return tf.config.experimental.get_memory_info("CPU:0")["peak"] - before


def _lower_twin(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for workload in WORKLOADS:
        for batch in BATCHES:
            scene = make_scene(f"{workload}-fog-{batch}", None)
            arrays = scene.volumes, scene.frames[0], scene.upstream
            specs = [tf.TensorSpec(array.shape) for array in arrays]
            forward, both = _traced(scene, "twin-xla")
            for name, function, inputs in (("forward", forward, specs[:2]), ("both", both, specs)):
                text = function.experimental_get_compiler_ir(*inputs)(stage="stablehlo")
                (folder / f"{workload}-{batch}.{name}").write_text(text)


if __name__ == "__main__":
    _lower_twin(Path(sys.argv[1]))

"""The reference implementation on a host without TensorFlow: JAX runs its lowered text."""

from pathlib import Path
from typing import Any

import jax
from jax.extend import backend

from benchmarks.op.scenes import Renderer, Scene


class LoweredRenderer(Renderer):
    """`stem` names the files that `python -m benchmarks.op.peer_tensorflow` wrote for the scene."""

    def __init__(self, scene: Scene, stem: Path) -> None:
        # TensorFlow's text holds 64-bit integers.
        jax.config.update("jax_enable_x64", True)
        device, options = jax.devices()[0], backend.get_compile_options(1, 1)
        self._forward, self._both = (
            device.client.compile_and_load(Path(f"{stem}.{name}").read_text(), [device], options)
            for name in ("forward", "both")
        )
        self._volumes, self._upstream, *self._frames = jax.device_put(
            [scene.volumes, scene.upstream, *scene.frames]
        )
        self._latest = []

    def forward(self, view: int) -> Any:
        self._latest = self._forward.execute([self._volumes, self._frames[view]])
        return self._latest[0]

    def both(self, view: int) -> tuple[Any, Any]:
        self._latest = self._both.execute([self._volumes, self._frames[view], self._upstream])
        return tuple(self._latest)

    def wait(self) -> None:
        jax.block_until_ready(self._latest)

    def peak_bytes(self) -> int:
        sizes = self._both.get_compiled_memory_stats()
        return sizes.temp_size_in_bytes + sizes.output_size_in_bytes

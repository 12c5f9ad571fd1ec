"""What the benchmark renders, and what it asks of a renderer."""

import dataclasses
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from von_tf.geometry.camera import Camera
from von_tf.geometry.march import March, Mode

# Name: mode, voxels along each side, camera.
WORKLOADS = {
    "von": (Mode.SKETCH, 128, Camera(128, 128)),
    "platonic": (Mode.EMISSION_ABSORPTION, 64, Camera(64, 128, "orthographic")),
    "small": (Mode.SKETCH, 32, Camera(64, 64)),
}
BATCHES = (1, 8)
# Speed depends on the view, so every figure is a mean over this many random ones.
VIEWS = 16


@dataclasses.dataclass(frozen=True)
class Scene:
    """Volumes [B, X, Y, Z, C], several sets of frames [N, B, 2, 3, 3], and an upstream gradient."""

    march: March
    volumes: np.ndarray
    frames: np.ndarray
    upstream: np.ndarray


def make_scene(name: str, shapes: Path | None) -> Scene:
    """The scene `WORKLOAD-FILL-BATCH`. FILL is "fog", or "solid" for the .npy files in `shapes`."""
    workload, fill, count = name.split("-")
    mode, side, camera = WORKLOADS[workload]
    batch, march = int(count), March.of(camera, mode)
    random = np.random.default_rng(0)
    volumes = random.random((batch, side, side, side, mode.volume_channels), np.float32)
    if fill == "fog":
        # So faint that no ray can stop early.
        volumes[..., -1] *= 0.02 / march.opacity_scale
    else:
        files = sorted(shapes.glob("*.npy"))
        for volume, pick in zip(volumes, random.choice(len(files), batch), strict=True):
            shape = np.load(files[pick])
            volume[..., -1] = shape[np.ix_(*(np.arange(side) * n // side for n in shape.shape))]
    views = random.uniform([-180, -30], [180, 60], (VIEWS, 2))
    frames = camera.ray_frames(views).reshape(-1, batch, 2, 3, 3).astype(np.float32)
    size = camera.image_size
    upstream = random.normal(size=(batch, size, size, mode.image_channels)).astype(np.float32)
    return Scene(march, volumes, frames, upstream)


class Renderer(Protocol):
    """Holds a scene on its device, in the layout that suits it. Calls may return before done."""

    def forward(self, view: int) -> Any:
        """The images for one set of frames."""

    def both(self, view: int) -> tuple[Any, Any]:
        """The images, and the gradient of `sum(images * upstream)` for the volumes."""

    def wait(self) -> None:
        """Returns when the device is idle."""

    def to_numpy(self, images: Any, gradients: Any) -> tuple[np.ndarray, np.ndarray]:
        """The results of `both`, in the scene's layout."""
        return np.asarray(images), np.asarray(gradients)

    def release(self) -> None:
        """Hands cached host memory back, before the peak is measured."""

    def peak_bytes(self) -> int | None:
        """The most that `both` holds beyond its inputs, if the library can tell."""
        return None

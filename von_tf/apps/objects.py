"""One object of a model's, kept so that it can be seen from any side without being made again."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from von_tf.data.photos import read_photo
from von_tf.errors import UserError
from von_tf.geometry.levels import density_level
from von_tf.models.base import Generator, in_batches
from von_tf.models.platonic import Platonic
from von_tf.models.von import Von

_VIEW_TOLERANCE_DEGREES = 5.0
_HAZE_MARGIN = 1.1

Arrays = dict[str, np.ndarray]


def require_3d(model: Generator, action: str) -> Von | Platonic:
    if not isinstance(model, Von | Platonic):
        raise UserError(f"{action} needs a VON or a PlatonicGAN, and this model is a baseline.")
    return model


def require_von(model: Generator, action: str) -> Von:
    if not isinstance(model, Von):
        raise UserError(f"{action} needs a VON, and this model is a {model.kind}.")
    return model


def photo_for(model: Generator, path: Path) -> np.ndarray:
    """A photo, read as the model's own were."""
    xray = isinstance(model, Platonic) and model.config.xray
    return read_photo(path, model.config.image_size, xray=xray)


def trained_range(model: Generator) -> np.ndarray:
    """[[lowest azimuth, lowest elevation], [highest, highest]]. Training mirrors its views."""
    views = np.asarray(model.views)
    views = np.concatenate([views, views * [-1, 1]]) if isinstance(model, Von) else views
    return np.stack([views.min(0), views.max(0)])


def is_trained_view(model: Generator, views: np.ndarray) -> np.ndarray:
    low, high = trained_range(model) + np.array([[-1], [1]]) * _VIEW_TOLERANCE_DEGREES
    around = (views[:, 0] - low[0]) % 360 <= high[0] - low[0]
    return around & (low[1] <= views[:, 1]) & (views[:, 1] <= high[1])


@dataclasses.dataclass(frozen=True)
class Object3D:
    """A volume [X, Y, Z, C] and, for a VON, its texture code."""

    model: Von | Platonic
    volume: np.ndarray
    z_texture: np.ndarray | None = None

    @classmethod
    def from_codes(
        cls, model: Generator, codes: Mapping[str, np.ndarray], index: int = 0
    ) -> "Object3D":
        model = require_3d(model, "a 3D object")
        volume = np.asarray(model.shape(codes["z_shape"][index : index + 1]))[0]
        return cls(model, volume, codes["z_texture"][index] if isinstance(model, Von) else None)

    @property
    def level(self) -> float:
        """The value of the volume's last channel at the surface."""
        if isinstance(self.model, Von):
            return 0.5
        return density_level(self.volume[..., -1], self.model.density_scale)

    def pictures(self, views: np.ndarray, through: np.ndarray | None = None) -> Arrays:
        """Image, alpha and window for each of views [N, 2], each framed tightly.

        A PlatonicGAN can also look `through` one given window.
        """
        parts = []
        for batch in in_batches({"view": np.asarray(views, np.float32)}):
            volumes = np.repeat(self.volume[None], len(batch["view"]), 0)
            if isinstance(self.model, Von):
                codes = np.repeat(np.asarray(self.z_texture)[None], len(volumes), 0)
                parts.append(self.model.render(volumes, batch["view"], codes))
            else:
                if through is None:
                    window = self.model.frame(volumes, batch["view"])
                else:
                    window = np.tile(through, (len(volumes), 1))
                made = self.model.render(volumes, batch["view"], window)
                parts.append({**made, "alpha": made["silhouette"], "window": window})
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def orbit(self, views: np.ndarray, size: int) -> np.ndarray:
        """Images [N, size, size, 3] through one window, so that the object keeps size and place."""
        pictures = self.pictures(views)
        centres, reach = pictures["window"][:, :2], pictures["window"][:, 2:]
        low, high = (centres - reach).min(0), (centres + reach).max(0)
        common = np.array([*(low + high) / 2, (high - low).max() / 2])
        if isinstance(self.model, Platonic):  # A tight frame cuts off faint parts.
            common[2] *= _HAZE_MARGIN
            pictures = self.pictures(views, through=common)
        pairs = zip(pictures["image"], pictures["window"], strict=True)
        return np.stack([reframe(image, window, common, size) for image, window in pairs])


def reframe(image: np.ndarray, window: np.ndarray, target: np.ndarray, size: int) -> np.ndarray:
    """An image on white that fills `window`, as it is seen through `target`."""
    side = len(image)
    corner = (target[:2] - target[2] - window[:2] + window[2]) * side / (2 * window[2])
    box = (*corner.tolist(), *(corner + target[2] * side / window[2]).tolist())
    darkness = [
        Image.fromarray(1 - band).transform(
            (size, size), Image.Transform.EXTENT, box, Image.Resampling.BICUBIC
        )
        for band in np.moveaxis(image, -1, 0)
    ]
    return np.clip(1 - np.dstack([np.asarray(darkness) for darkness in darkness]), 0, 1)


def ring(frames: int, elevation: float, first_azimuth: float = 0.0) -> np.ndarray:
    """Views [frames, 2] once around."""
    azimuths = first_azimuth + np.arange(frames) * 360 / frames
    return np.stack([azimuths, np.full(frames, elevation)], 1)

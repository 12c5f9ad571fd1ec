"""One object of a model's, kept so that it can be seen from any side without being made again."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from von_tf.apps import enlarging
from von_tf.apps.overlay import Overlay, Shot, surface_map
from von_tf.data.photos import read_photo
from von_tf.data.rows import to_bytes
from von_tf.errors import UserError
from von_tf.geometry.camera import Camera
from von_tf.geometry.projection import look_up, project, unproject
from von_tf.io.gallery import with_alpha
from von_tf.models.base import Ability, Generator, in_batches

_VIEW_TOLERANCE_DEGREES = 5.0
_HAZE_MARGIN = 1.1

Arrays = dict[str, np.ndarray]


def photo_for(
    model: Generator, path: Path, mask: Path | None = None, side: int | None = None
) -> np.ndarray:
    """A photo, read as the model's own were, and at their size unless given a `side`."""
    if mask and model.xray:
        raise UserError("--mask does nothing for a model of x-rays, which are not masked.")
    return read_photo(path, side or model.config.image_size, mask, model.xray)


def trained_range(model: Generator) -> np.ndarray:
    """[[lowest azimuth, lowest elevation], [highest, highest]]."""
    views = np.asarray(model.views)
    views = np.concatenate([views, views * [-1, 1]]) if model.mirrors_views else views
    return np.stack([views.min(0), views.max(0)])


def is_trained_view(model: Generator, views: np.ndarray) -> np.ndarray:
    low, high = trained_range(model) + np.array([[-1], [1]]) * _VIEW_TOLERANCE_DEGREES
    around = (views[:, 0] - low[0]) % 360 <= high[0] - low[0]
    return around & (low[1] <= views[:, 1]) & (views[:, 1] <= high[1])


def is_recovered(codes: Mapping[str, np.ndarray]) -> bool:
    """Whether codes hold more than the model takes, as those of `invert` do."""
    return "volume" in codes


def shot_codes(shots: Sequence[Shot]) -> Arrays:
    """The `photos` [1, K, S, S, 4] and `cameras` [1, K, 7] by which codes hold shots."""
    cameras = [[*s.view, *s.window, s.camera.focal_length, s.camera.distance] for s in shots]
    photos = np.stack([to_bytes(shot.photo) for shot in shots])
    return {"photos": photos[None], "cameras": np.array([cameras], np.float32)}


def shots_of(photos: np.ndarray, cameras: np.ndarray) -> tuple[Shot, ...]:
    """The reverse of `shot_codes`, for one object. A blank photo only fills a place."""
    return tuple(
        Shot(
            photo / np.float32(255),
            row[:2],
            row[2:5],
            Camera(len(photo), None, "perspective", *row[5:].tolist()),
        )
        for photo, row in zip(photos, cameras, strict=True)
        if photo[..., 3].any()
    )


@dataclasses.dataclass(frozen=True)
class Object3D:
    """A volume [X, Y, Z, C] and, for a VON, its texture code.

    An object that was recovered from photos wears their `shots`, with this `shot_opacity`.
    """

    model: Generator
    volume: np.ndarray
    z_texture: np.ndarray | None = None
    shots: tuple[Shot, ...] = ()
    shot_opacity: float = 1.0

    @classmethod
    def from_codes(
        cls, model: Generator, codes: Mapping[str, np.ndarray], index: int = 0
    ) -> Object3D:
        model.require(Ability.VIEWS, "a 3D object")
        if not 0 <= index < len(codes["z_shape"]):
            raise UserError(f"there is no object {index} among {len(codes['z_shape'])} codes.")
        own = {name: np.asarray(rows[index]) for name, rows in codes.items()}
        if is_recovered(own) and own["volume"].any():  # A blank volume only fills a place.
            volume = own["volume"].astype(np.float32)
        else:
            volume = np.asarray(model.shape(own["z_shape"][None]))[0]
        shots = shots_of(own["photos"], own["cameras"]) if "photos" in own else ()
        z_texture = own["z_texture"] if model.can(Ability.TEXTURE) else None
        return cls(model, volume, z_texture, shots, float(own.get("photo_opacity", 1)))

    @property
    def level(self) -> float:
        """The value of the volume's last channel at the surface."""
        return self.model.surface_level(self.volume)

    @functools.cached_property
    def solid(self) -> np.ndarray:
        """Occupancy [X, Y, Z, 1]."""
        if not self.model.can(Ability.DENSITY):
            return self.volume
        # Rays find an outline at an occupancy of about a quarter.
        return (self.volume[..., -1:] / max(self.level, 1e-6) - 0.75).clip(0, 1)

    @property
    def bare(self) -> Object3D:
        """This object in the model's own colours."""
        return dataclasses.replace(self, shots=())

    @functools.cached_property
    def overlay(self) -> Overlay:
        def own_colours(points: np.ndarray, view: np.ndarray) -> np.ndarray:
            made = self.bare.picture(view)
            pixels = project(points, view, made["window"], self.model.camera)[0]
            image, alpha = (look_up(made[name], pixels) for name in ("image", "alpha"))
            return with_alpha(image, alpha)[:, :3].clip(0, 1)

        return Overlay(self.shots, self.solid, self.model.config.symmetric, own_colours)

    def _under_shots(self, made: Arrays, view: np.ndarray) -> Arrays:
        """One of the model's pictures of the object, with the photos laid over it."""
        if not (self.shots and self.shot_opacity):
            return made
        image, window = made["image"], made["window"]
        camera = dataclasses.replace(self.model.camera, image_size=len(image))
        silhouette, depth = surface_map(self.solid, view, window, camera)
        shown = silhouette[..., 0] > 1e-2
        points = unproject(depth, view, window, camera)[shown]
        own = with_alpha(image, made["alpha"])[shown, :3].clip(0, 1)
        worn = np.ones_like(image)
        worn[shown] = 1 + silhouette[shown] * (self.overlay.colours(points, own) - 1)
        pairs = {"image": worn, "alpha": silhouette}.items()
        return made | {k: made[k] + self.shot_opacity * (new - made[k]) for k, new in pairs}

    @property
    def _scene(self) -> Arrays:
        parts = {"volume": self.volume, "z_texture": self.z_texture}
        return {name: value for name, value in parts.items() if value is not None}

    def pictures(self, views: np.ndarray) -> Arrays:
        """Image, alpha and window for each of views [N, 2], each framed tightly."""
        made = []
        for batch in in_batches({"view": np.asarray(views, np.float32)}):
            rows = {k: np.repeat(v[None], len(batch["view"]), 0) for k, v in self._scene.items()}
            part = self.model.photograph(rows["volume"], batch["view"], rows)
            part = {name: np.asarray(values) for name, values in part.items()}
            for index, view in enumerate(batch["view"]):
                made.append(self._under_shots({k: v[index] for k, v in part.items()}, view))
        return {name: np.stack([one[name] for one in made]) for name in made[0]}

    def picture(self, view: np.ndarray, size: int | None = None) -> Arrays:
        """One of `pictures`. With ANY_WINDOW, it can have any `size`."""
        if size is None:
            return {name: rows[0] for name, rows in self.pictures(view[None]).items()}
        window = self.bare.picture(view)["window"]
        made = enlarging.photograph(self.model, self._scene | {"view": view}, window, size)
        return self._under_shots(made, view)

    def orbit(self, views: np.ndarray, size: int) -> np.ndarray:
        """Images [N, size, size, 3] through one window, so that the object keeps size and place."""
        model, views = self.model, np.asarray(views, np.float32)
        pictures = self.bare.pictures(views)
        centres, reach = pictures["window"][:, :2], pictures["window"][:, 2:]
        low, high = (centres - reach).min(0), (centres + reach).max(0)
        common = np.array([*(low + high) / 2, (high - low).max() / 2])
        if model.can(Ability.DENSITY):  # A tight frame cuts off faint parts.
            common[2] *= _HAZE_MARGIN

        def enlarged(index: int) -> Arrays:
            if model.can(Ability.ANY_WINDOW):
                return enlarging.photograph(
                    model, self._scene | {"view": views[index]}, common, size
                )
            layers = np.dstack([pictures["image"][index], 1 - pictures["alpha"][index]])
            layers = reframe(layers, pictures["window"][index], common, size)
            return {"image": layers[..., :3], "alpha": 1 - layers[..., 3:], "window": common}

        return np.stack(
            [self._under_shots(enlarged(n), view)["image"] for n, view in enumerate(views)]
        )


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

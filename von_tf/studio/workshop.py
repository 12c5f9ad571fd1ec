"""What one model makes of a design. Every result is a function of the design, and caches it."""

import dataclasses
import functools
import io
import math
import threading

import numpy as np

from von_tf.apps import editing, inversion, meshing
from von_tf.apps.objects import Arrays, Object3D, is_recovered, shot_codes
from von_tf.apps.options import TEXTURE_SIZE, TRIANGLES
from von_tf.data.ingest.shapes import ShapeReader
from von_tf.errors import UserError
from von_tf.geometry import atlas
from von_tf.geometry.surfaces import PlacedMesh, standing_mesh
from von_tf.io.archive import read_arrays
from von_tf.io.assets import glb_bytes
from von_tf.io.atomic import atomic_path
from von_tf.io.gallery import resized
from von_tf.models.base import Ability, Generator
from von_tf.models.store import fingerprint
from von_tf.render.clay import clay, depth_picture
from von_tf.render.framing import framed_sketch
from von_tf.studio.design import Budget, Code, Design, Look
from von_tf.studio.library import Library
from von_tf.studio.mesher import Mesher

# A volume of 128³ takes 8 MB.
_KEPT_VOLUMES, _KEPT_RESULTS = 24, 6
_TRIED_STARTS = 12


@dataclasses.dataclass(frozen=True)
class _Shape:
    """The part of a design that fixes its volume."""

    code: Code
    up: str
    front: str

    @classmethod
    def of(cls, design: Design) -> _Shape:
        return cls(Code.parse(design.shape), design.up, design.front)


def _remaining(code: Code) -> float:
    """How much of its origin is left after a code's steps."""
    return math.prod(1 - share for _, share in code.steps)


class Workshop:
    def __init__(self, model: Generator, library: Library, mesher: Mesher) -> None:
        model.require(Ability.OBJECTS, "the studio")
        self.model, self.version = model, fingerprint(model)[:8]
        self._library, self._mesher, self._fitting = library, mesher, threading.Lock()
        # For each photo that is being fitted, one of `inversion.PHASES`.
        self.phases: dict[str, str] = {}
        kept = functools.lru_cache(_KEPT_RESULTS)
        self._form = functools.lru_cache(_KEPT_VOLUMES)(self._make_form)
        self._origin = functools.lru_cache(1024)(self._find_origin)
        self._unwrapped, self.fit = kept(self._unwrap), kept(self._fit)
        self.thing, self.glb = kept(self._make_thing), kept(self._make_glb)
        self.first_seed = max(range(_TRIED_STARTS), key=self._vividness)

    def _vividness(self, seed: int) -> float:
        """Favours strong colours of middling lightness, which show a shape best."""
        made = self.thing(Design(str(seed), str(seed))).picture(_view(Look()))
        colours = made["image"][made["alpha"][..., 0] > 0.5]
        return (
            float(np.ptp(colours, axis=1).mean() - abs(colours.mean() - 0.5))
            if len(colours)
            else -1
        )

    def _fit(self, photo: str) -> Arrays:
        """The codes of a photo's object, which are kept beside the photo."""
        path = self._library.item(photo) / f"fit-{self.version}.npz"
        with self._fitting:
            if not path.exists():
                note = functools.partial(self.phases.__setitem__, photo)
                try:
                    codes = inversion.invert(self.model, self._library.framed_photo(photo), 0, note)
                finally:
                    self.phases.pop(photo, None)
                with atomic_path(path) as temporary:
                    temporary.write_bytes(_npz(codes))
        return read_arrays(path)

    def _find_origin(self, name: str, origin: str) -> np.ndarray:
        model = self.model
        if origin.isdigit():
            return model.sample_codes(1, int(origin))[name][0]
        if origin.startswith("mesh-"):
            raise UserError("a mesh of your own cannot be blended, and has no texture to take.")
        if name == "z_shape":
            return self.fit(origin)[name][0]
        photo = resized(self._library.framed_photo(origin), model.config.image_size).clip(0, 1)
        return np.asarray(model.encode_texture(photo[None, ..., :3]))[0]

    def _latent(self, name: str, code: Code) -> np.ndarray:
        latent = self._origin(name, code.origin)
        for seed, share in code.steps:
            latent = editing.blend(latent, self._origin(name, str(seed)), np.array([share]))[0]
        return latent

    def _reader(self, shape: _Shape) -> ShapeReader:
        return ShapeReader(self.model.config.voxel_size, "voxels", shape.up, shape.front)

    def _make_form(self, shape: _Shape) -> Object3D:
        """The object without a texture code."""
        model, code = self.model, shape.code
        if code.is_mesh and not code.steps:
            model.require(Ability.TEXTURE, "texturing a mesh")
            field = self._mesher(self._reader(shape).read, self._library.mesh_file(code.origin))
            return Object3D(model, field[..., None].astype(np.float32))
        if code.is_photo and not code.steps:
            return Object3D.from_codes(model, self.fit(code.origin))
        volume = np.asarray(model.shape(self._latent("z_shape", code)[None]))[0]
        if not (code.is_photo and model.can(Ability.DENSITY)):
            return Object3D(model, volume)
        # Densities can fade into each other, so the blend starts from the very object.
        start, share = Object3D.from_codes(model, self.fit(code.origin)), _remaining(code)
        volume = volume + share * (start.volume - volume)
        return dataclasses.replace(start, volume=volume, shot_opacity=share)

    def form(self, design: Design) -> Object3D:
        return self._form(_Shape.of(design))

    def _make_thing(self, design: Design) -> Object3D:
        shape = _Shape.of(design)
        thing = self._form(shape)
        if not self.model.can(Ability.TEXTURE):
            return thing
        texture = Code.parse(design.texture)
        return dataclasses.replace(
            thing if texture.origin == shape.code.origin else thing.bare,
            z_texture=self._latent("z_texture", texture),
            shot_opacity=_remaining(texture),
        )

    def picture(self, design: Design, look: Look) -> np.ndarray:
        """RGB, framed tightly."""
        thing, model = self.thing(design), self.model
        if look.show == "picture":
            size = look.size if model.can(Ability.ANY_WINDOW) else None
            return thing.picture(_view(look), size)["image"]
        camera = dataclasses.replace(model.camera, image_size=look.size or model.config.image_size)
        sketch = framed_sketch(thing.solid[None], _view(look)[None], camera)
        return clay(sketch)[0] if look.show == "shape" else depth_picture(sketch)[0].repeat(3, -1)

    def codes(self, design: Design, look: Look) -> bytes:
        """A codes.npz, from which `generate --codes` draws the same object."""
        thing, code = self.thing(design), Code.parse(design.shape)
        blank = np.zeros(self.model.config.shape_code)
        rows = {"z_shape": blank if code.is_mesh else self._latent("z_shape", code)}
        rows |= {"view": _view(look)} | (
            {} if thing.z_texture is None else {"z_texture": thing.z_texture}
        )
        codes = {name: np.array([row], np.float32) for name, row in rows.items()}
        if code.is_mesh or (code.is_photo and is_recovered(self.fit(code.origin))):
            codes["volume"] = thing.volume[None].astype(np.float16)
        if thing.shots:
            opacity = np.array([thing.shot_opacity], np.float32)
            codes |= shot_codes(thing.shots) | {"photo_opacity": opacity}
        return _npz(codes)

    def _unwrap(
        self, shape: _Shape, triangles: int, height: float | None
    ) -> tuple[PlacedMesh, np.ndarray]:
        form = self._form(shape)
        if shape.code.is_mesh:
            path = self._library.mesh_file(shape.code.origin)
            mesh = PlacedMesh(*self._mesher(self._reader(shape).placed_mesh, path) or ())
        else:
            mesh = self._mesher(standing_mesh, form.volume[..., -1], form.level, triangles, height)
        return mesh, self._mesher(atlas.unwrap, mesh.in_cube, mesh.faces)

    def _make_glb(self, design: Design, budget: Budget) -> bytes:
        mesh, uvs = self._unwrapped(_Shape.of(design), budget.triangles or TRIANGLES, budget.height)
        size = budget.texture_size or TEXTURE_SIZE
        return glb_bytes(meshing.textured(self.thing(design), mesh, size, uvs))


def _view(look: Look) -> np.ndarray:
    return np.array([look.azimuth, look.elevation], np.float32)


def _npz(arrays: Arrays) -> bytes:
    np.savez_compressed(file := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    return file.getvalue()

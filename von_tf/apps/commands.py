"""The subcommands of `generate`: which objects each takes, and which files it writes."""

import dataclasses
import functools
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from von_tf.apps import editing, inversion
from von_tf.apps.code_files import read_codes, with_company
from von_tf.apps.objects import Arrays, Object3D, is_trained_view, photo_for, ring, trained_range
from von_tf.apps.options import MOST_FRAMES, MOST_IN_A_GRID, TEXTURE_SIZE, TRIANGLES, Options
from von_tf.apps.sheets import sample_sheet
from von_tf.data.ingest.discovery import find_photos
from von_tf.data.ingest.mask_pairing import pair_masks
from von_tf.data.rows import to_bytes
from von_tf.data.store import digest
from von_tf.errors import UserError
from von_tf.geometry.camera import FULL_WINDOW, Camera
from von_tf.io import outputs
from von_tf.io.gallery import grid, resized, save_animation, save_picture, to_image, with_alpha
from von_tf.models import store
from von_tf.models.base import Ability, Generator
from von_tf.process import notice, progress

_NO_IMAGE = "--image is missing: give a photo of one object."
_SHEET_SAMPLES, _COMPARISON_SIDE = 16, 256
_TURNTABLE_ELEVATION, _TURNTABLE_COLUMNS, _TURNTABLE_STILLS = 20.0, 6, 8
# An animation is held in memory, at four bytes a pixel.
_MOST_ANIMATED_PIXELS = 2**29
# A grid is put together in floats, at some 40 bytes a pixel.
_MOST_GRID_PIXELS = 2**26


def perform(action: str, model: Generator, folder: Path, options: Options) -> None:
    """Writes the action's results to `folder`, in place of those that they outdate."""
    if options.size:
        model.require(Ability.ANY_WINDOW, "--size")
    inputs = options.inputs
    if action in ("invert", "reconstruct"):
        inputs = [path for pair in _photo_files(options) for path in pair if path]
    objects = [store.fingerprint(model), options.seed, options.shape_up, options.shape_front]
    subject = digest(objects + [_content(path) for path in inputs])
    with outputs.results(folder, "generate", action, subject, inputs) as out:
        _ACTIONS[action](Job(model, out, options))


def _photo_files(options: Options) -> list[tuple[Path, Path | None]]:
    """Each photo of --image, which may be a folder, with its mask."""
    if options.image is None:
        raise UserError(_NO_IMAGE)
    if not options.image.is_dir():
        return [(options.image, options.mask)]
    pairing = pair_masks(find_photos(options.image)[0], options.image, options.mask)
    if not 0 < len(pairing.photos) <= inversion.MOST_PHOTOS:
        raise UserError(
            f"{options.image} holds {len(pairing.photos)} photos: "
            f"give 1 to {inversion.MOST_PHOTOS} of one object."
        )
    if options.mask and (bare := [path for path in pairing.photos if path not in pairing.mask_of]):
        raise UserError(f"{bare[0]} has no mask of the same name in {options.mask}.")
    return [(path, pairing.mask_of.get(path)) for path in pairing.photos]


def _content(path: Path) -> str:
    if not path.is_file():
        raise UserError(f"there is no file {path}.")
    return outputs.file_digest(path)


@dataclasses.dataclass(frozen=True)
class Job:
    model: Generator
    out: outputs.Results
    options: Options

    def chosen_codes(self, usual_count: int, count: int | None = None) -> Arrays:
        """From --codes or --seed; then --view and the texture of --image replace their parts."""
        options, count = self.options, count or self.options.count
        if options.codes:
            codes = {k: v[:count] for k, v in read_codes(options.codes, self.model).items()}
        else:
            codes = self.model.sample_codes(count or usual_count, options.seed)
        if options.angles:
            self.model.require(Ability.VIEWS, "--view")
            codes["view"][:] = options.angles
            _note_untrained(self.model, codes["view"])
        return editing.transfer(self.model, self.photo(), codes) if options.image else codes

    def size_in_grid(self, count: int) -> int | None:
        """--size, for a grid of so many pictures."""
        size = self.options.size
        if size and count * size**2 > _MOST_GRID_PIXELS:
            raise UserError(
                f"a grid holds at most {_MOST_GRID_PIXELS // size**2} pictures of {size}², "
                f"not {count}: lower --size, or ask for fewer."
            )
        return size

    def save_codes(self, codes: Arrays) -> None:
        name = "new_codes.npz" if self.out.is_input("codes.npz") else "codes.npz"
        np.savez_compressed(self.out / name, **codes)  # type: ignore[arg-type]

    def save_mesh(self, name: str, thing: Object3D) -> None:
        # trimesh takes half a second to import, and most actions do without it.
        from von_tf.apps import meshing
        from von_tf.io.assets import save_asset

        options = self.options
        size = options.texture_size or TEXTURE_SIZE
        if own := self._own_mesh:
            asset = meshing.textured(thing, meshing.PlacedMesh(*own), size)
        else:
            asset = meshing.make_asset(thing, options.triangles or TRIANGLES, size, options.height)
        save_asset(self.out / f"{name}.{options.format or 'glb'}", asset)

    def photo(self) -> np.ndarray:
        if self.options.image is None:
            raise UserError(_NO_IMAGE)
        return photo_for(self.model, self.options.image, self.options.mask)

    @functools.cached_property
    def _own_volume(self) -> np.ndarray:
        return self._read_shape(lambda reader, path: reader.read(path))[..., None].astype(
            np.float32
        )

    @functools.cached_property
    def _own_mesh(self) -> tuple[np.ndarray, ...] | None:
        """With --shape, if it is a mesh: its vertices, its triangles, and its place in the cube."""
        if not self.options.shape:
            return None
        mesh = self._read_shape(lambda reader, path: reader.placed_mesh(path))
        for name in ("triangles", "height"):
            if mesh and getattr(self.options, name):
                raise UserError(f"a --shape keeps its own triangles and size: leave out --{name}.")
        return mesh

    def _read_shape(self, read: Callable[[Any, Any], Any]) -> Any:
        from von_tf.data.ingest.shapes import ShapeReader  # As in save_mesh.

        options, path = self.options, self.options.shape
        self.model.require(Ability.TEXTURE, "--shape")
        axes = options.shape_up, options.shape_front
        try:
            return read(ShapeReader(self.model.config.voxel_size, "voxels", *axes), path)
        except UserError as error:
            raise UserError(f"{path}: {error}.") from error

    def objects(self, codes: Arrays) -> Iterator[Object3D]:
        """The codes' objects; or, with --shape, that shape under each of their textures."""
        for index in progress(range(len(codes["view"]))):
            if self.options.shape:
                yield Object3D(self.model, self._own_volume, codes["z_texture"][index])
            else:
                yield Object3D.from_codes(self.model, codes, index)


def _note_untrained(model: Generator, views: np.ndarray) -> None:
    if not is_trained_view(model, views).all():
        (left, low), (right, high) = trained_range(model)
        notice(
            f"the photos showed azimuths {left:.0f} to {right:.0f} and elevations "
            f"{low:.0f} to {high:.0f}; colours in other views are a guess."
        )


def samples(job: Job) -> None:
    _write_samples(job, job.chosen_codes(12))


def _write_samples(job: Job, codes: Arrays) -> None:
    model, out, size = job.model, job.out, job.options.size
    job.save_codes(codes)
    sheet = sample_sheet(model, {name: rows[:_SHEET_SAMPLES] for name, rows in codes.items()})
    save_picture(out / "samples.png", sheet)
    samples = progress(editing.samples(model, codes, size), total=len(codes["view"]))
    with (out / "cameras.jsonl").open("w") as cameras:
        for number, (made, view) in enumerate(zip(samples, codes["view"], strict=True)):
            _write_sample(out, f"{number:05d}", made)
            if (outline := made.get("silhouette", made.get("alpha"))) is not None:
                window = made["window"].tolist() if "window" in made else FULL_WINDOW
                camera = {"sample": number, "view": view.tolist(), "window": window}
                lens = dataclasses.asdict(model.camera) | {"image_size": len(outline)}
                print(json.dumps(camera | lens), file=cameras)


def _write_sample(out: outputs.Results, name: str, made: Arrays) -> None:
    if "image" in made:
        alpha = made.get("alpha", made.get("silhouette"))
        picture = made["image"] if alpha is None else with_alpha(made["image"], alpha)
        # Not atomically: a sync per small file would take longer than making it.
        to_image(picture).save(out / f"images/{name}.png")
    if "depth" in made:
        np.save(out / f"depths/{name}.npy", made["depth"][..., 0])


def turntable(job: Job) -> None:
    job.model.require(Ability.OBJECTS, "turntable")
    codes = job.chosen_codes(6)
    job.save_codes(codes)
    view = job.options.angles or (-30.0, _TURNTABLE_ELEVATION)
    _write_turntable(job, job.objects(codes), len(codes["view"]), *view)


def _write_turntable(
    job: Job, things: Iterable[Object3D], count: int, azimuth: float, elevation: float
) -> None:
    views = ring(job.options.frames or 36, elevation, azimuth)
    size = job.options.size or 2 * job.model.config.image_size
    job.size_in_grid(count * min(len(views), _TURNTABLE_STILLS))
    if count * len(views) > (most := _MOST_ANIMATED_PIXELS // size**2):
        raise UserError(
            f"{count} objects times {len(views)} frames is over the limit of {most:,} "
            f"pictures of {size}² in a turntable: lower --count or --frames."
        )
    _note_untrained(job.model, views)
    path = job.out / f"turntable.{'mp4' if job.options.format == 'mp4' else 'gif'}"
    orbits = [to_bytes(thing.orbit(views, size)) for thing in things]
    rows = np.array_split(np.arange(count), -(-count // _TURNTABLE_COLUMNS))
    frames = range(len(views))
    save_animation(
        path, (grid([[orbits[n][at] / 255 for n in row] for row in rows]) for at in frames)
    )
    stride = -(-len(views) // _TURNTABLE_STILLS)
    save_picture(job.out / "turntable.png", grid([orbit[::stride] / 255 for orbit in orbits]))


def edit(job: Job) -> None:
    job.model.require(Ability.TEXTURE, "edit")
    codes = with_company(job.chosen_codes(6), job.model, job.options.count or 6)
    if len(codes["view"]) > MOST_IN_A_GRID:
        raise UserError(f"edit takes at most {MOST_IN_A_GRID} objects: give a lower --count.")
    codes["view"][:] = codes["view"][0]
    job.save_codes(codes)
    size = job.size_in_grid(len(codes["view"]) ** 2)
    pictures = editing.cross(job.model, codes, codes["z_texture"], size)
    save_picture(job.out / "edit.png", grid(pictures))


def interpolate(job: Job) -> None:
    model, options = job.model, job.options
    model.require(Ability.OBJECTS, "interpolate")
    # Here --count is of pictures: there are always two ends.
    frames = options.frames or int(np.clip(options.count or 8, 2, MOST_FRAMES))
    ends = with_company(job.chosen_codes(2, count=2), model, 2)
    changes = dict.fromkeys([*((name,) for name in model.code_names), model.code_names])
    job.save_codes(editing.interpolate(ends, model.code_names, frames))
    size = job.size_in_grid(len(changes) * frames)
    pictures = [editing.blend_images(model, ends, changing, frames, size) for changing in changes]
    save_picture(job.out / "interpolate.png", grid(pictures))


def transfer(job: Job) -> None:
    photo = job.photo()
    codes = job.chosen_codes(8)
    _write_samples(job, codes)
    painted = editing.images(job.model, {k: v[:_SHEET_SAMPLES] for k, v in codes.items()})
    save_picture(job.out / "transfer.png", grid([[photo[..., :3], *painted]]))


def mesh(job: Job) -> None:
    job.model.require(Ability.VIEWS, "mesh")
    codes = job.chosen_codes(1)
    job.save_codes(codes)
    for index, thing in enumerate(job.objects(codes)):
        job.save_mesh(f"{index:05d}", thing)


def reconstruct(job: Job) -> None:
    job.model.require(Ability.RECONSTRUCTION, "reconstruct")
    _recover(job)


def invert(job: Job) -> None:
    job.model.require(Ability.TEXTURE, "invert")
    _recover(job)


def _recover(job: Job) -> None:
    model, files = job.model, _photo_files(job.options)
    photos = np.stack([photo_for(model, *pair, inversion.PHOTO_SIDE) for pair in files])
    codes = inversion.invert(model, photos, job.options.seed)
    job.save_codes(codes)
    thing, view = Object3D.from_codes(model, codes), codes["view"][0]
    np.save(job.out / "volume.npy", thing.volume)

    def lens(camera: Camera) -> dict[str, float]:
        return {"focal_length": camera.focal_length, "distance": camera.distance}

    cameras = [
        {"view": shot.view.tolist(), **lens(shot.camera), "window": shot.window.tolist()}
        | {"outline_iou": round(inversion.outline_iou(thing, shot), 3), "photo": path.name}
        for shot, (path, _) in zip(thing.shots, files, strict=False)
    ]
    first = cameras[0] if cameras else {"view": view.tolist(), **lens(model.camera)}
    found: dict[str, Any] = first | ({"other_photos": cameras[1:]} if cameras[1:] else {})
    if "score" in codes:
        found["score"] = round(float(codes["score"][0]), 2)
    (job.out / "view.json").write_text(json.dumps(found) + "\n")
    if (score := found.get("score", 1)) < inversion.LEAST_SCORE:
        notice(
            f"the fit scores {score:.2f}, where the model's own kind of object scores "
            f"{inversion.LEAST_SCORE} to 1: is this another kind of object, or is its mask wrong?"
        )

    views = [shot.view for shot in thing.shots] or [view]
    size = _COMPARISON_SIDE if model.can(Ability.ANY_WINDOW) else None
    rows = [
        [resized(picture[..., :3], _COMPARISON_SIDE) for picture in (photo, made["image"])]
        for photo, made in zip(photos, (thing.picture(one, size) for one in views), strict=True)
    ]
    save_picture(job.out / "comparison.png", grid(rows))
    _write_turntable(job, [thing], 1, *view)
    job.save_mesh("mesh", thing)


_ACTIONS = {
    action.__name__: action
    for action in (samples, turntable, edit, interpolate, transfer, mesh, reconstruct, invert)
}

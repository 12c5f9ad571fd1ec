"""The subcommands of `generate`: which objects each takes, and which files it writes."""

import dataclasses
import json
import sys
import zipfile
from pathlib import Path

import numpy as np
from tqdm import tqdm

from von_tf.apps import editing, inversion
from von_tf.apps.objects import (
    Arrays,
    Object3D,
    is_trained_view,
    photo_for,
    require_3d,
    require_von,
    ring,
    trained_range,
)
from von_tf.apps.sheets import sample_sheet
from von_tf.errors import UserError
from von_tf.geometry.camera import FULL_WINDOW
from von_tf.io.gallery import grid, save_animation, save_picture, to_image, with_alpha
from von_tf.io.outputs import OutputFolder
from von_tf.models.base import Generator, in_batches
from von_tf.models.platonic import Platonic
from von_tf.models.von import Von

_SHEET_SAMPLES = 16
_TURNTABLE_ELEVATION = 20.0


@dataclasses.dataclass(frozen=True)
class Job:
    """A model, where to write, and the command's flags. None means not given."""

    model: Generator
    out: OutputFolder
    count: int | None = None
    seed: int = 0
    codes: Path | None = None
    image: Path | None = None
    shape: Path | None = None
    shape_up: str | None = None
    shape_front: str | None = None
    view: tuple[float, float] | None = None
    frames: int | None = None
    format: str | None = None

    def chosen_codes(self, usual_count: int) -> Arrays:
        """From --codes or --seed; then --view and the texture of --image replace their parts."""
        if self.codes:
            codes = {
                name: rows[: self.count]
                for name, rows in _read_codes(self.codes, self.model).items()
            }
        else:
            codes = self.model.sample_codes(self.count or usual_count, self.seed)
        if self.view:
            codes["view"][:] = self.view
            _note_untrained(self.model, codes["view"])
        return editing.transfer(self.model, self.photo(), codes) if self.image else codes

    def save_codes(self, codes: Arrays) -> None:
        np.savez(self.out / "codes.npz", allow_pickle=False, **codes)

    def save_mesh(self, name: str, thing: Object3D) -> None:
        # trimesh takes half a second to import, and most actions do without it.
        from von_tf.apps.meshing import coloured_mesh
        from von_tf.io.assets import save_mesh

        save_mesh(self.out / f"{name}.{self.format or 'glb'}", coloured_mesh(thing))

    def photo(self) -> np.ndarray:
        if self.image is None:
            raise UserError("--image is missing: give a photo of one object on a plain background.")
        return photo_for(self.model, self.image)

    def objects(self, codes: Arrays) -> list[Object3D]:
        """The codes' objects; or, with --shape, that shape under each of their textures."""
        if self.shape is None:
            return [Object3D.from_codes(self.model, codes, n) for n in range(len(codes["view"]))]
        from von_tf.data.ingest.shapes import ShapeReader  # As in save_mesh.

        model = require_von(self.model, "--shape")
        reader = ShapeReader(model.config.voxel_size, "voxels", self.shape_up, self.shape_front)
        try:
            volume = reader.read(self.shape)[..., None].astype(np.float32)
        except UserError as error:
            raise UserError(f"{self.shape}: {error}.") from error
        return [Object3D(model, volume, code) for code in codes["z_texture"]]


def _read_codes(path: Path, model: Generator) -> Arrays:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            codes = {name: stored[name].astype(np.float32) for name in (*model.code_names, "view")}
    except (KeyError, ValueError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is not a codes.npz of this model's ({error}).") from None
    for name, rows in codes.items():
        expected = (max(1, len(np.atleast_1d(codes["view"]))), *model.sample_shapes[name])
        if rows.shape != expected or not np.isfinite(rows).all():
            raise UserError(
                f"{path}: {name} must be finite and of shape {expected}, not {rows.shape}."
            )
    return codes


def _note_untrained(model: Generator, views: np.ndarray) -> None:
    if not is_trained_view(model, views).all():
        (left, low), (right, high) = trained_range(model)
        print(
            f"notice: the photos showed azimuths {left:.0f} to {right:.0f} and elevations "
            f"{low:.0f} to {high:.0f}; colours in other views are a guess.",
            file=sys.stderr,
        )


def samples(job: Job) -> None:
    _write_samples(job, job.chosen_codes(12))


def _write_samples(job: Job, codes: Arrays) -> None:
    model, out, number = job.model, job.out, 0
    job.save_codes(codes)
    sheet = sample_sheet(model, {name: rows[:_SHEET_SAMPLES] for name, rows in codes.items()})
    save_picture(out / "samples.png", sheet)
    progress = tqdm(total=len(codes["view"]), disable=None, leave=False)
    with (out / "cameras.jsonl").open("w") as cameras, progress:
        for batch in in_batches(codes):
            if isinstance(model, Von):
                made = model.render(
                    model.shape(batch["z_shape"]), batch["view"], batch["z_texture"]
                )
            else:
                made = model(batch)
            made = {name: np.asarray(rows) for name, rows in made.items()}
            for index, view in enumerate(batch["view"]):
                _write_sample(out, f"{number:05d}", {k: v[index] for k, v in made.items()})
                if "silhouette" in made:
                    window = made["window"][index].tolist() if "window" in made else FULL_WINDOW
                    camera = {"sample": number, "view": view.tolist(), "window": window}
                    print(json.dumps(camera | dataclasses.asdict(model.camera)), file=cameras)
                number += 1
                progress.update()


def _write_sample(out: OutputFolder, name: str, made: Arrays) -> None:
    if "image" in made:
        alpha = made.get("alpha", made.get("silhouette"))
        picture = made["image"] if alpha is None else with_alpha(made["image"], alpha)
        # Not atomically: a sync per small file would take longer than making it.
        to_image(picture).save(out / f"images/{name}.png")
    if "depth" in made:
        np.save(out / f"depths/{name}.npy", made["depth"][..., 0])


def turntable(job: Job) -> None:
    require_3d(job.model, "turntable")
    codes = job.chosen_codes(6)
    job.save_codes(codes)
    _write_turntable(job, job.objects(codes), *(job.view or (-30.0, _TURNTABLE_ELEVATION)))


def _write_turntable(job: Job, things: list[Object3D], azimuth: float, elevation: float) -> None:
    views = ring(job.frames or 36, elevation, azimuth)
    _note_untrained(job.model, views)
    orbits = np.stack([thing.orbit(views, 2 * job.model.config.image_size) for thing in things])
    frames = [grid(np.array_split(row, -(-len(row) // 6))) for row in orbits.swapaxes(0, 1)]
    save_animation(job.out / f"turntable.{'mp4' if job.format == 'mp4' else 'gif'}", frames)
    save_picture(job.out / "turntable.png", grid(orbits[:, :: -(-len(views) // 8)]))


def edit(job: Job) -> None:
    require_von(job.model, "edit")
    codes = job.chosen_codes(6)
    codes["view"][:] = codes["view"][0]
    job.save_codes(codes)
    save_picture(job.out / "edit.png", grid(editing.cross(job.model, codes, codes["z_texture"])))


def interpolate(job: Job) -> None:
    model = require_3d(job.model, "interpolate")
    ends = job.chosen_codes(2)
    changes = dict.fromkeys([*((name,) for name in model.code_names), model.code_names])
    rows = [editing.interpolate(ends, changing, job.frames or 8) for changing in changes]
    job.save_codes(rows[-1])
    save_picture(job.out / "interpolate.png", grid([editing.images(model, row) for row in rows]))


def transfer(job: Job) -> None:
    photo = job.photo()
    codes = job.chosen_codes(8)
    _write_samples(job, codes)
    painted = editing.images(job.model, {k: v[:_SHEET_SAMPLES] for k, v in codes.items()})
    save_picture(job.out / "transfer.png", grid([[photo[..., :3], *painted]]))


def mesh(job: Job) -> None:
    require_3d(job.model, "mesh")
    codes = job.chosen_codes(1)
    job.save_codes(codes)
    for index in tqdm(range(len(codes["view"])), disable=None, leave=False):
        (thing,) = job.objects({name: rows[index : index + 1] for name, rows in codes.items()})
        job.save_mesh(f"{index:05d}", thing)


def reconstruct(job: Job) -> None:
    if not isinstance(job.model, Platonic):
        raise UserError("reconstruct needs a PlatonicGAN; with a VON, use invert.")
    photo = job.photo()
    found = job.model.reconstruct(photo[None])
    thing = Object3D(job.model, np.asarray(found["volume"][0]))
    front = np.asarray(job.model.render(**found)["image"][0])
    _write_recovered(job, thing, np.asarray(found["view"][0]), photo, front)


def invert(job: Job) -> None:
    model, photo = require_von(job.model, "invert"), job.photo()
    codes = inversion.invert(model, photo, job.seed)
    job.save_codes(codes)
    front = editing.images(model, codes)[0]
    _write_recovered(job, Object3D.from_codes(model, codes), codes["view"][0], photo, front)


def _write_recovered(
    job: Job, thing: Object3D, view: np.ndarray, photo: np.ndarray, front: np.ndarray
) -> None:
    np.save(job.out / "volume.npy", thing.volume)
    (job.out / "view.json").write_text(json.dumps({"view": view.tolist()}) + "\n")
    save_picture(job.out / "comparison.png", grid([[photo[..., :3], front]]))
    _write_turntable(job, [thing], *view)
    job.save_mesh("mesh", thing)

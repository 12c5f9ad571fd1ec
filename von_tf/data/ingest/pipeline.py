"""From folders of shapes and photos to a data set."""

import dataclasses
import functools
from pathlib import Path

from von_tf.data import store
from von_tf.data.ingest import discovery, splits
from von_tf.data.ingest.conversion import Converter, Item, Job
from von_tf.data.ingest.outcome import Outcome, Tally
from von_tf.data.ingest.photo_views import ViewEstimator, stated_views
from von_tf.data.ingest.shapes import ShapeReader
from von_tf.data.photos import load_photo
from von_tf.errors import UserError
from von_tf.geometry.view_range import ViewRange
from von_tf.io.images import FOREIGN_SUFFIXES
from von_tf.io.pose_files import View

_ORIGIN = "files"


@dataclasses.dataclass(frozen=True)
class Sources:
    """Where the input is and how to read it. The fields are `prepare`'s flags."""

    shapes: Path | None = None
    images: Path | None = None
    masks: Path | None = None
    views: Path | None = None
    shape_up: str | None = None
    shape_front: str | None = None
    shape_key: str | None = None
    xray: bool = False
    view_range: ViewRange = dataclasses.field(default_factory=ViewRange)

    def __post_init__(self) -> None:
        if not self.shapes and not self.images:
            raise UserError("nothing to prepare: give --shapes, --images or --builtin.")
        for flag in ("masks", "views", "xray"):
            if getattr(self, flag) and not self.images:
                raise UserError(f"--{flag} is about photos: give --images too.")
        if self.xray and self.masks:
            raise UserError("--xray pictures are not masked: leave out --masks.")


class NothingUsable(UserError):
    """Carries the outcome, which names each file's fault."""

    def __init__(self, outcome: Outcome, kind: str) -> None:
        super().__init__(f"none of the {kind} is usable: {outcome.unusable} unusable, named above.")
        self.outcome = outcome


def prepare(
    sources: Sources, out: Path, sizes: store.Sizes, test_fraction: float = 0, workers: int = 1
) -> Outcome:
    """Writes the data set, or brings it up to date. The outcome accounts for every file."""
    reader = ShapeReader(
        sizes.voxel_size,
        sizes.representation,
        sources.shape_up,
        sources.shape_front,
        sources.shape_key,
    )
    outcome = Outcome()
    objects = discovery.find_shapes(sources.shapes) if sources.shapes else []
    if sources.shapes and not objects:
        raise UserError(f"there are no meshes or voxel files in --shapes={sources.shapes}.")
    photo_names, photo_jobs = _photo_jobs(sources, sizes.image_size, outcome.photos)
    views: dict[str, View] = {}
    if sources.views:
        views, outcome.remarks = stated_views(sources.views, photo_names)

    with store.claim(out, _ORIGIN) as manifest:
        for kind in ("shapes", "images"):
            if manifest.get("splits", {}).get("train", {}).get(kind) and not getattr(sources, kind):
                raise UserError(
                    f"{out} would lose its {kind}: give --{kind} again, or a new --out."
                )
        shapes = Converter(out, "shapes", sizes.grid, dataclasses.astuple(reader), workers)
        photos = Converter(out, "images", sizes.picture, sources.xray, workers)
        if sources.shapes:
            items = _convert_shapes(objects, sources.shapes, reader, shapes, outcome.shapes)
            _sort_out(items, shapes, splits.SHAPES, test_fraction, outcome.shapes)
            if not items:
                raise NothingUsable(outcome, "shapes")
        if sources.images:
            items, problems = photos.run(photo_jobs)
            outcome.photos.unusable |= problems
            _sort_out(items, photos, splits.PHOTOS, test_fraction, outcome.photos)
            if not items:
                raise NothingUsable(outcome, "photos")

        lacking = [photo for photo in outcome.photos.kept if photo.name not in views]
        caches: tuple[Path, ...] = ()
        if lacking and sources.shapes:
            estimator = ViewEstimator(
                outcome.shapes.splits["train"],
                shapes.rows,
                sizes.representation,
                sources.view_range,
            )
            views |= estimator.estimate(lacking, photos.rows)
            caches = (estimator.cache,)
            if sources.views:
                outcome.remarks.append(
                    f"{len(lacking)} photos have no stated view: it is estimated."
                )
        elif lacking and sources.views:
            raise UserError(
                f"{sources.views} has no view for {len(lacking)} of the photos, such as "
                f"{lacking[0].name}: add them, or give --shapes to estimate them."
            )
        files = {"shapes": shapes.rows, "images": photos.rows}
        store.publish(
            out, _ORIGIN, sizes, files, *_describe(outcome, views, sizes), caches, sources.xray
        )
    return outcome


def _convert_shapes(
    objects: list[list[Path]], root: Path, reader: ShapeReader, converter: Converter, tally: Tally
) -> list[Item]:
    """Converts each object's preferred file, then the next file of those that failed, and so on."""
    items: list[Item] = []
    while objects:
        jobs = {}
        for path, *_ in objects:
            name = discovery.name_of(path, root)
            try:
                count = reader.count(path)
            except UserError as error:
                tally.unusable[name], count = str(error), 0
            jobs[path] = [
                Job(
                    name if count == 1 else f"{name}[{number}]",
                    (path, path.with_name(f"{path.name}.info"), path.with_suffix(".bin")),
                    functools.partial(reader.read, path, number),
                )
                for number in range(count)
            ]
        converted, problems = converter.run([job for of_file in jobs.values() for job in of_file])
        items += converted
        tally.unusable |= problems
        failed = []
        for path, *others in objects:
            if any(job.name not in problems for job in jobs[path]):
                reason = f"another format of {discovery.name_of(path, root)}"
                tally.passed_over |= {discovery.name_of(other, root): reason for other in others}
            elif others:
                failed.append(others)
        objects = failed
    return items


def _photo_jobs(sources: Sources, image_size: int, tally: Tally) -> tuple[list[str], list[Job]]:
    """The name of every photo found, and a job for each that can be tried."""
    if not sources.images:
        return [], []
    masks = discovery.find_masks(sources.masks, sources.images) if sources.masks else {}
    paths, textures = discovery.find_photos(sources.images, masks.values())
    if not paths:
        only = ", only meshes' textures" if textures else ""
        raise UserError(f"there are no photos in --images={sources.images}{only}.")
    tally.passed_over |= {discovery.name_of(path, sources.images): "a texture" for path in textures}
    names = [discovery.name_of(path, sources.images) for path in paths]
    jobs = []
    for path, name in zip(paths, names, strict=True):
        mask = masks.get(discovery.match_key(name))
        if path.suffix.lower() in FOREIGN_SUFFIXES:
            tally.unusable[name] = f"{path.suffix} files are not read: export it as JPEG or PNG"
        elif masks and not mask:
            tally.unusable[name] = f"no mask of the same name in {sources.masks}"
        else:
            convert = functools.partial(load_photo, path, image_size, mask, sources.xray)
            jobs.append(Job(name, (path, mask) if mask else (path,), convert))
    return names, jobs


def _sort_out(
    items: list[Item],
    converter: Converter,
    likeness: splits.Likeness,
    fraction: float,
    tally: Tally,
) -> None:
    distinct, tally.duplicates = splits.drop_duplicates(items)
    tally.look_alikes = splits.find_look_alikes(distinct, converter.rows, likeness)
    tally.splits = splits.split(distinct, tally.look_alikes, fraction)
    tally.converted = converter.converted


def _describe(
    outcome: Outcome, views: dict[str, View], sizes: store.Sizes
) -> tuple[dict[str, store.Split], str]:
    """The manifest's splits, and a fingerprint of their content that ignores names and rows."""
    described, content = {}, []
    for name in ("train", "test"):
        shapes, photos = outcome.shapes.splits[name], outcome.photos.splits[name]
        described[name] = store.Split(
            shapes=[item.row for item in shapes],
            shape_names=[item.name for item in shapes],
            images=[item.row for item in photos],
            image_names=[item.name for item in photos],
            views=[list(views[item.name]) for item in photos] if views else [],
        )
        content.append([[item.digest for item in shapes + photos], described[name].views])
    return described, store.digest([dataclasses.astuple(sizes), content])

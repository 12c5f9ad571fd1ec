"""From folders of shapes and photos to a data set."""

import dataclasses
import functools
import sys
from pathlib import Path

import numpy as np

from von_tf.data import store
from von_tf.data.ingest import discovery, photo_views, splits
from von_tf.data.ingest.backdrop import ClutterError
from von_tf.data.ingest.conversion import Converted, Converter, Item, Job, cause_of, default_workers
from von_tf.data.ingest.mask_pairing import pair_masks
from von_tf.data.ingest.options import PrepareOptions
from von_tf.data.ingest.outcome import Outcome, Tally
from von_tf.data.ingest.shapes import ShapeReader
from von_tf.data.photos import load_networks, load_photo
from von_tf.errors import UserError
from von_tf.formats import schema
from von_tf.geometry import alignment
from von_tf.geometry.representation import field_to_occupancy
from von_tf.geometry.voxels import rotate_grid
from von_tf.io.images import FOREIGN_SUFFIXES
from von_tf.io.pose_files import View

_ORIGIN = "files"


def prepare(options: PrepareOptions, out: Path) -> Outcome:
    """Writes the data set, or brings it up to date. The outcome accounts for every file."""
    sizes = options.sizes
    axes = options.shape_up, options.shape_front
    reader = ShapeReader(sizes.voxel_size, sizes.representation, *axes, options.shape_key)
    outcome, workers = Outcome(), options.workers or default_workers(sizes)
    objects = discovery.find_shapes(options.shapes) if options.shapes else []
    if options.shapes and not objects:
        raise UserError(f"there are no meshes or voxel files in --shapes={options.shapes}.")
    photo_names, photo_jobs = _photo_jobs(options, outcome)
    _name_the_rest(options, out, outcome)
    given: dict[str, View] = {}
    if options.views:
        given, remarks = photo_views.given_views(options.views, photo_names)
        outcome.remarks += remarks

    with store.claim(out, _ORIGIN):
        earlier = store.earlier_manifest(out)
        _require_nothing_lost(earlier, options, out)
        shapes = Converter(out, "shapes", sizes.grid, dataclasses.astuple(reader), workers)
        photos = Converter(out, "images", sizes.picture, options.xray, workers)
        if options.shapes:
            items = _convert_shapes(objects, options.shapes, reader, shapes, outcome.shapes)
            _require_some(items, outcome, "shapes")
            items = _aligned(items, shapes, sizes) if options.align else items
            _sort_out(items, shapes, splits.SHAPES, options.test_fraction, outcome.shapes)
        if options.images:
            items = _convert_photos(photo_jobs, photos, outcome)
            _require_some(items, outcome, "photos")
            _sort_out(items, photos, splits.PHOTOS, options.test_fraction, outcome.photos)

        before = earlier["stated_views"] if earlier else []
        stated = photo_views.merge_stated(before, given, options.views, outcome.photos.kept)
        estimator = photo_views.ViewEstimator(
            outcome.shapes.splits["train"], shapes.rows, sizes.representation, options.view_range
        )
        views = photo_views.all_views(stated, outcome, estimator, photos.rows)
        files = {"shapes": shapes.rows, "images": photos.rows}
        manifest = store.describe(_ORIGIN, sizes, files, *_describe(outcome, views, sizes))
        manifest.update({"xray": options.xray, "options": options.kept(), "stated_views": stated})
        store.publish(out, manifest, also_keep=(estimator.cache,))
    return outcome


def _require_nothing_lost(
    earlier: schema.Manifest | None, options: PrepareOptions, out: Path
) -> None:
    train = earlier["splits"]["train"] if earlier else store.empty_split()
    for kind, rows in (("shapes", train["shapes"]), ("images", train["images"])):
        if rows and not getattr(options, kind):
            raise UserError(f"{out} would lose its {kind}: give --{kind} again, or a new --out.")


def _require_some(items: list[Item], outcome: Outcome, kind: str) -> None:
    if not items:
        print(*outcome.messages(), sep="\n", file=sys.stderr)
        raise UserError(f"none of the {kind} is usable: {outcome.unusable} unusable, named above.")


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
            except Exception as error:
                tally.unusable[name], count = cause_of(error), 0
            inputs = (path, *discovery.companions(path))
            jobs[path] = [
                Job(
                    name if count == 1 else f"{name}[{number}]",
                    inputs,
                    functools.partial(_shape, reader, path, number),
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


def _shape(reader: ShapeReader, path: Path, number: int) -> Converted:
    return Converted(*reader.read_with_note(path, number))


def _aligned(items: list[Item], converter: Converter, sizes: store.Sizes) -> list[Item]:
    """The items, with those turned that face another way than the rest."""
    levels = field_to_occupancy(np.arange(256) / 255, sizes.representation)
    least_solid = int((levels >= 0.5).argmax())
    rows = list(dict.fromkeys(item.row for item in items))
    descriptions = [alignment.describe(converter.rows[row] >= least_solid) for row in rows]
    pose_of = dict(zip(rows, alignment.find_poses(descriptions), strict=True))

    def turned(item: Item, pose: int) -> Item:
        turn = functools.partial(rotate_grid, rotation=alignment.ROTATIONS[pose])
        note = "turned to match the rest: its up was {} and its front {}"
        return converter.derive(item, turn, note.format(*alignment.POSES[pose]))

    return [turned(item, pose) if (pose := pose_of[item.row]) else item for item in items]


def _photo_jobs(options: PrepareOptions, outcome: Outcome) -> tuple[list[str], list[Job]]:
    """The name of every photo found, and a job for each that can be tried."""
    if not (root := options.images):
        return [], []
    tally = outcome.photos
    pictures, textures = discovery.find_photos(root)
    tally.passed_over |= {discovery.name_of(path, root): "a texture" for path in textures}
    pairing = pair_masks(pictures, root, options.masks)
    if not pairing.photos:
        only = ", only meshes' textures" if textures else ""
        raise UserError(f"there are no photos in --images={root}{only}.")
    used = set() if options.xray else set(pairing.mask_of.values())
    for spare in set(pairing.masks) - used:
        home = root if spare.is_relative_to(root) else options.masks or root
        tally.passed_over[discovery.name_of(spare, home)] = "a mask that no photo uses"
    if used and not options.masks:
        outcome.remarks.append(f"{len(used)} masks lie among the photos, and are used as masks.")

    names = [discovery.name_of(path, root) for path in pairing.photos]
    jobs = []
    for path, name in zip(pairing.photos, names, strict=True):
        mask = pairing.mask_of.get(path)
        if path.suffix.lower() in FOREIGN_SUFFIXES:
            tally.unusable[name] = f"{path.suffix} files are not read: export it as JPEG or PNG"
        elif options.masks and not mask:
            tally.unusable[name] = f"no mask of the same name in {options.masks}"
        else:
            convert = functools.partial(_photo, path, options.sizes.image_size, mask, options.xray)
            jobs.append(Job(name, (path, mask) if mask else (path,), convert))
    return names, jobs


def _photo(
    path: Path, image_size: int, mask: Path | None, xray: bool, is_cluttered: bool = False
) -> Converted:
    rgba, confidence = load_photo(
        path, image_size, mask, xray, "--masks=DIR", "cluttered" if is_cluttered else "plain"
    )
    return Converted(rgba, confidence=confidence)


def _convert_photos(jobs: list[Job], converter: Converter, outcome: Outcome) -> list[Item]:
    """Workers take the photos that need no network, and this process then takes the rest."""
    items, problems = converter.run(jobs)
    cluttered = [
        dataclasses.replace(job, convert=functools.partial(job.convert, is_cluttered=True))
        for job in jobs
        if problems.get(job.name) == ClutterError.MESSAGE
    ]
    try:
        if cluttered:
            load_networks()
    except UserError as error:
        outcome.remarks.append(
            f"Cluttered backgrounds need --masks=DIR, or networks that find masks: {error}"
        )
    else:
        found, failures = converter.run(cluttered, in_threads=True)
        item_of = {item.name: item for item in items + found}
        items = [item_of[job.name] for job in jobs if job.name in item_of]
        problems = {name: why for name, why in problems.items() if name not in item_of} | failures
    outcome.photos.unusable |= problems
    if count := sum(item.confidence is not None for item in items):
        outcome.remarks.append(
            f"Networks cut {count} photos out of cluttered backgrounds. "
            "The report shows the most doubtful masks first."
        )
    return items


def _name_the_rest(options: PrepareOptions, out: Path, outcome: Outcome) -> None:
    """Notes the files in the given folders that are neither shapes nor photos."""
    folders = [
        (options.shapes, discovery.is_shape, outcome.shapes, "not a mesh or a voxel file"),
        (options.images, discovery.is_picture, outcome.photos, "not a picture, by its suffix"),
    ]
    homes = [(root.resolve(), is_wanted) for root, is_wanted, *_ in folders if root]
    for root, _, tally, reason in folders:
        if root is None:
            continue
        hidden: list[Path] = []
        for path in discovery.walk(root, hidden):
            place = root.resolve() / path.relative_to(root)
            wanted = any(place.is_relative_to(home) and test(path) for home, test in homes)
            if not wanted and not place.is_relative_to(out.resolve()):
                tally.passed_over[discovery.name_of(path, root)] = reason
        tally.passed_over |= {discovery.name_of(path, root): "hidden" for path in hidden}


def _sort_out(
    items: list[Item],
    converter: Converter,
    likeness: splits.Likeness,
    fraction: float,
    tally: Tally,
) -> None:
    distinct, tally.duplicates = splits.drop_duplicates(items)
    tally.changed = {item.name: item.note for item in items if item.note}
    tally.look_alikes = splits.find_look_alikes(distinct, converter.rows, likeness)
    tally.splits = splits.split(distinct, tally.look_alikes, fraction)
    tally.converted = converter.converted


def _describe(
    outcome: Outcome, views: dict[str, View], sizes: store.Sizes
) -> tuple[dict[str, schema.SplitEntry], str]:
    """The manifest's splits, and a fingerprint of their content that ignores names and rows."""
    described, content = {}, []
    for name in ("train", "test"):
        shapes, photos = outcome.shapes.splits[name], outcome.photos.splits[name]
        described[name] = split = store.empty_split()
        split["shapes"], split["images"] = ([i.row for i in items] for items in (shapes, photos))
        split["shape_names"] = [item.name for item in shapes]
        split["image_names"] = [item.name for item in photos]
        split["views"] = [list(views[item.name]) for item in photos] if views else []
        content.append([[item.digest for item in shapes + photos], split["views"]])
    return described, store.digest([dataclasses.astuple(sizes), content])

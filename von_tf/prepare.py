"""Turns folders of shapes and photos into a data set to train on.

  python -m von_tf.prepare --shapes=DIR --images=DIR --out=DATA
  python -m von_tf.prepare --builtin=chairs --out=DATA

Running it again does only what is missing. Look at DATA/report.html before training.
"""

import sys
from pathlib import Path

from absl import flags

from von_tf import cli
from von_tf.errors import UserError

FLAGS = flags.FLAGS
_AXES = [sign + axis for axis in "xyz" for sign in ("+", "-", "")]

flags.DEFINE_string("out", None, "The data set's folder: new, empty, or made by this command.")
flags.DEFINE_enum("builtin", None, ["chairs", "cars", "airplanes"], "Procedural data, not files.")
flags.DEFINE_integer("voxel_size", 32, "Voxels along each side of a shape.")
flags.DEFINE_integer("image_size", 64, "Pixels along each side of a photo.")
flags.DEFINE_enum("representation", "voxels", ["voxels", "df"], "Occupancy or distance functions.")
_ABOUT_FILES = [
    flags.DEFINE_string("shapes", None, "A folder of meshes or voxel files, at any depth."),
    flags.DEFINE_string("images", None, "A folder of photos, at any depth."),
    flags.DEFINE_string("masks", None, "A folder of masks, white on black, named as the photos."),
    flags.DEFINE_string("views", None, "A CSV of file, azimuth, elevation; or VON's pose .npz."),
    flags.DEFINE_enum("shape_up", None, _AXES, "The files' up axis; +y unless stated."),
    flags.DEFINE_enum("shape_front", None, _AXES, "The axis faced; +z, or -y when up is z."),
    flags.DEFINE_string("shape_key", None, "The array to read from files that hold several."),
    flags.DEFINE_bool("xray", False, "Keep whole grey pictures, with their intensity as alpha."),
    flags.DEFINE_list("azimuths", "-90,90", "The range of estimated azimuths; 0 is the front."),
    flags.DEFINE_list("elevations", "0,40", "The range of estimated elevations; 0 is level."),
    flags.DEFINE_float(
        "test_fraction", 0, "The share held out, where no test/ folder says which.", 0, 0.9
    ),
    flags.DEFINE_integer("workers", None, "Processes; one per core unless stated.", 1),
]


def _range(name: str) -> tuple[float, float]:
    try:
        low, high = map(float, getattr(FLAGS, name))
    except ValueError:
        raise UserError(
            f"--{name} takes two numbers, such as {FLAGS[name].default_as_str}."
        ) from None
    return low, high


def _path(name: str) -> Path | None:
    value = getattr(FLAGS, name)
    return Path(value).expanduser() if value else None


def _from_builtin(out: Path) -> None:
    from von_tf.data.builtin import build_builtin
    from von_tf.data.report import write_report

    if given := [flag.name for flag in _ABOUT_FILES if flag.present]:
        raise UserError(f"--{given[0]} is for your own files: leave it out, or --builtin.")
    build_builtin(FLAGS.builtin, out, FLAGS.voxel_size, FLAGS.image_size, FLAGS.representation)
    print(f"Built-in {FLAGS.builtin} are ready. Report: {write_report(out)}")


def _from_files(out: Path) -> None:
    from von_tf.data import conversion, estimation, pipeline, report, store

    sources = pipeline.Sources(
        shapes=_path("shapes"),
        images=_path("images"),
        masks=_path("masks"),
        views=_path("views"),
        shape_up=FLAGS.shape_up,
        shape_front=FLAGS.shape_front,
        shape_key=FLAGS.shape_key,
        xray=FLAGS.xray,
        view_range=estimation.ViewRange(_range("azimuths"), _range("elevations")),
    )
    sizes = store.Sizes(FLAGS.voxel_size, FLAGS.image_size, FLAGS.representation)
    workers = FLAGS.workers or conversion.core_count()
    try:
        outcome = pipeline.prepare(sources, out, sizes, FLAGS.test_fraction, workers)
    except pipeline.NothingUsable as error:
        print(*error.outcome.messages(), sep="\n", file=sys.stderr)
        raise
    page = report.write_report(out, outcome)
    print(*outcome.messages(), f"Report: {page}", outcome.summary(), sep="\n")


def main() -> None:
    out = _path("out")
    if not out:
        raise UserError("--out is missing: name a folder for the data set.")
    _from_builtin(out) if FLAGS.builtin else _from_files(out)


if __name__ == "__main__":
    cli.run(main, __doc__)

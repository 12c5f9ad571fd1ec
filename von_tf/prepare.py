"""Turns folders of shapes and photos into a data set to train on.

  python -m von_tf.prepare --shapes=DIR --images=DIR --out=DATA
  python -m von_tf.prepare --builtin=chairs --out=DATA

Running it again does only what is missing. Look at DATA/report.html before training.
"""

import io
import sys
from pathlib import Path

from absl import flags

from von_tf import cli
from von_tf.errors import UserError

FLAGS = flags.FLAGS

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
    flags.DEFINE_enum("shape_up", None, cli.AXES, "The files' up axis; +y unless stated."),
    flags.DEFINE_enum("shape_front", None, cli.AXES, "The axis faced; +z, or -y when up is z."),
    flags.DEFINE_string("shape_key", None, "The array to read from files that hold several."),
    flags.DEFINE_bool("xray", False, "Keep whole grey pictures, with their intensity as alpha."),
    flags.DEFINE_list("azimuths", "-90,90", "The range of estimated azimuths; 0 is the front."),
    flags.DEFINE_list("elevations", "0,40", "The range of estimated elevations; 0 is level."),
    flags.DEFINE_float(
        "test_fraction", 0, "The share held out, where no test/ folder says which.", 0, 0.9
    ),
    flags.DEFINE_integer(
        "workers", None, "Processes; by default one per core, as memory allows.", 1
    ),
]


def _from_builtin(out: Path) -> None:
    from von_tf.data.builtin import build_builtin
    from von_tf.data.ingest.report import write_report

    if given := [flag.name for flag in _ABOUT_FILES if flag.present]:
        raise UserError(f"--{given[0]} is for your own files: leave it out, or --builtin.")
    build_builtin(FLAGS.builtin, out, FLAGS.voxel_size, FLAGS.image_size, FLAGS.representation)
    print(f"Built-in {FLAGS.builtin} are ready. Report: {write_report(out)}")


def _from_files(out: Path) -> None:
    from von_tf.data import store
    from von_tf.data.ingest import conversion, pipeline, report
    from von_tf.geometry.view_range import ViewRange

    sources = pipeline.Sources(
        shapes=cli.path("shapes"),
        images=cli.path("images"),
        masks=cli.path("masks"),
        views=cli.path("views"),
        shape_up=FLAGS.shape_up,
        shape_front=FLAGS.shape_front,
        shape_key=FLAGS.shape_key,
        xray=FLAGS.xray,
        view_range=ViewRange(cli.number_pair("azimuths"), cli.number_pair("elevations")),
    )
    sizes = store.Sizes(FLAGS.voxel_size, FLAGS.image_size, FLAGS.representation)
    workers = FLAGS.workers or conversion.default_workers(sizes)
    try:
        outcome = pipeline.prepare(sources, out, sizes, FLAGS.test_fraction, workers)
    except pipeline.NothingUsable as error:
        print(*error.outcome.messages(), sep="\n", file=sys.stderr)
        raise
    page = report.write_report(out, outcome)
    print(*outcome.messages(), f"Report: {page}", outcome.summary(), sep="\n")


def main() -> None:
    out = cli.required_path("out")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # file names, in any locale
    _from_builtin(out) if FLAGS.builtin else _from_files(out)


if __name__ == "__main__":
    cli.run(main, __doc__)

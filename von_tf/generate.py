"""Makes pictures and 3D objects with a trained model.

python -m von_tf.generate ACTION --model=RUN --out=DIR

samples      pictures with alpha, depths, cameras and codes
turntable    objects turning in place
edit         a grid of shapes against textures
interpolate  from one object to another: shape, texture, both
transfer     the texture of --image on new shapes
mesh         coloured meshes
reconstruct  PlatonicGAN: the object in --image
invert       VON: the codes and the view of --image
"""

import dataclasses
import math

from absl import flags

from von_tf import cli
from von_tf.errors import UserError

FLAGS = flags.FLAGS
_MESH_FORMATS = ("glb", "obj", "ply")
_NAMED_VIEWS = {
    "front": (0, 10), "three_quarter": (35, 20), "right": (90, 10), "left": (-90, 10),
    "back": (180, 10), "top": (0, 90),
}  # fmt: skip

flags.DEFINE_string("model", None, cli.MODEL_HELP)
flags.DEFINE_string("out", None, "The folder to write to.")
flags.DEFINE_integer("count", None, "How many objects.", 1, 1_000_000)
flags.DEFINE_integer("seed", 0, "Names the objects: the same whatever --count.", 0, 2**63 - 1)
flags.DEFINE_string("codes", None, "A codes.npz written earlier, in place of --seed.")
flags.DEFINE_string("image", None, "A photo to reconstruct, invert, or take the texture of.")
flags.DEFINE_string("shape", None, "A mesh or volume of your own, to texture.")
flags.DEFINE_enum("shape_up", None, cli.AXES, "The up axis of --shape; +y unless stated.")
flags.DEFINE_enum("shape_front", None, cli.AXES, "The axis that --shape faces; +z unless stated.")
flags.DEFINE_list("view", None, f"AZIMUTH,ELEVATION in degrees, or {', '.join(_NAMED_VIEWS)}.")
flags.DEFINE_integer("frames", None, "In a turntable (36) or an interpolation (8).", 2, 720)
flags.DEFINE_enum("format", None, [*_MESH_FORMATS, "gif", "mp4"], "Of meshes or turntables.")

_CHOOSING = {"count", "seed", "codes", "image"}
_OWN_SHAPE = {"shape", "shape_up", "shape_front"}
_FLAGS_OF = {
    "samples": _CHOOSING | {"view"},
    "turntable": _CHOOSING | _OWN_SHAPE | {"view", "frames", "format"},
    "edit": _CHOOSING - {"image"} | {"view"},
    "interpolate": {"seed", "codes", "view", "frames", "count"},
    "transfer": _CHOOSING | {"view"},
    "mesh": _CHOOSING | _OWN_SHAPE | {"format"},
    "reconstruct": {"image", "frames", "format", "seed"},
    "invert": {"image", "frames", "format", "seed"},
}
# These keep all their pictures in memory, to lay them out together.
_MOST_IN_A_GRID = {"turntable": 48, "edit": 48}


def _view() -> tuple[float, float] | None:
    if not FLAGS.view:
        return None
    view = _NAMED_VIEWS.get(",".join(FLAGS.view)) or cli.number_pair("view")
    if not (math.isfinite(view[0]) and abs(view[1]) <= 90):
        raise UserError("--view needs an azimuth, and an elevation from -90 to 90.")
    return view


def _check_flags(action: str) -> None:
    for name in sorted(set().union(*_FLAGS_OF.values()) - _FLAGS_OF[action]):
        if FLAGS[name].present:
            raise UserError(f"--{name} does nothing for {action}: leave it out.")
    if FLAGS.format and (FLAGS.format in _MESH_FORMATS) == (action == "turntable"):
        raise UserError(f"{action} cannot write --format={FLAGS.format}: see --help.")
    if (FLAGS.count or 0) > (most := _MOST_IN_A_GRID.get(action, math.inf)):
        raise UserError(f"{action} takes a --count of at most {most}.")


def main(words: list[str]) -> None:
    if len(words) != 1 or words[0] not in _FLAGS_OF:
        raise UserError(f"name one action: {', '.join(_FLAGS_OF)}.")
    (action,) = words
    _check_flags(action)
    model, out, view = cli.required_path("model"), cli.required_path("out"), _view()
    cli.import_tensorflow()
    from von_tf.apps import commands
    from von_tf.io.outputs import OutputFolder
    from von_tf.models.store import load

    plain = ("count", "shape_up", "shape_front", "frames", "format")
    job = commands.Job(
        load(model),
        OutputFolder(out),
        seed=FLAGS.seed,
        view=view,
        codes=cli.path("codes"),
        image=cli.path("image"),
        shape=cli.path("shape"),
        **{name: FLAGS[name].value for name in plain},
    )
    if action == "interpolate" and FLAGS.count:  # A count of pictures: there are always two ends.
        job = dataclasses.replace(job, count=2, frames=job.frames or max(2, min(FLAGS.count, 720)))
    getattr(commands, action)(job)
    print(f"Wrote {out}.")


if __name__ == "__main__":
    cli.run(main, __doc__, takes_words=True)

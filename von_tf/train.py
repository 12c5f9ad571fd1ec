"""Trains a model, or carries on with the run in --run_dir.

  python -m von_tf.train --flagfile=configs/von_small.flags [--data=DATA] --run_dir=RUN

A setting that shows no default takes it from the recipe or from the data: see docs/training.md.
"""

import dataclasses
import math
import sys
from pathlib import Path

from absl import flags

from von_tf import cli, config
from von_tf.errors import UserError

_DEFAULT_MINUTES = 20.0

flags.DEFINE_string("run_dir", None, "Folder for the model, checkpoints, samples and logs.")
flags.DEFINE_string("data", None, "Folder made by von_tf.prepare. Default: the built-in chairs.")
flags.DEFINE_integer("steps", None, "Length of the whole run, in steps.", lower_bound=1)
flags.DEFINE_float("minutes", None, "Length of the whole run, in minutes.", lower_bound=1e-3)
flags.DEFINE_enum("recipe", "fast", ["fast", "paper"], "Our losses and settings, or the paper's.")
flags.DEFINE_list("stages", [], "Which of shape,texture,joint to train. Default: all.")
flags.DEFINE_string("init_from", None, "An earlier run whose weights this one starts from.")
flags.DEFINE_integer("replicas", None, "Devices to train on. Default: all GPUs.", lower_bound=1)
flags.DEFINE_enum("precision", "auto", ["auto", "float32", "bfloat16"], "Of the convolutions.")
flags.DEFINE_enum("symmetry", "auto", ["auto", "on", "off"], "Make shapes mirror-symmetric in X.")

_SETTINGS = [
    flags.DEFINE_integer("voxel_size", None, "Of the built-in data; --data must match it."),
    flags.DEFINE_integer("image_size", None, "Of the built-in data; --data must match it."),
    flags.DEFINE_enum("representation", None, ["voxels", "df"], "Likewise."),
    *(
        {int: flags.DEFINE_integer, float: flags.DEFINE_float}[type(field.default)](
            field.name, None, field.metadata["help"], field.metadata["least"], module_name=sys.argv[0]
        )
        for group in (config.LoopConfig, config.VonConfig, config.VonLosses)
        for field in dataclasses.fields(group)
        if field.metadata
    ),
]


def _with_presets(argument: str) -> str:
    """Lets --flagfile name a preset of the package, where no such file is at hand."""
    prefix, _, value = argument.partition("=")
    if prefix != "--flagfile" or Path(value).exists():
        return argument
    package = Path(__file__).parent
    for folder in (package / "presets", package.parent / "configs"):
        preset = folder / f"{value.removeprefix('configs/').removesuffix('.flags')}.flags"
        if preset.is_file():
            return f"--flagfile={preset}"
    return argument


def _budget() -> config.Budget:
    """A length on the command line replaces the flagfile's, even one in the other unit."""
    given = [name for name in ("steps", "minutes") if flags.FLAGS[name].value is not None]
    typed = {argument.lstrip("-").partition("=")[0] for argument in sys.argv[1:]}
    chosen = [name for name in given if name in typed] or given
    if len(chosen) > 1:
        raise UserError("give --steps or --minutes, not both.")
    if chosen == ["steps"]:
        return config.Budget(flags.FLAGS.steps, "steps")
    return config.Budget(60 * (flags.FLAGS.minutes or _DEFAULT_MINUTES), "seconds")


def main() -> None:
    given = flags.FLAGS
    if not given.run_dir:
        raise UserError("--run_dir is missing: name a folder for this run.")
    settings = {flag.name: flag.value for flag in _SETTINGS if flag.value is not None}
    for name, value in {**settings, "minutes": given.minutes}.items():
        if isinstance(value, float) and not math.isfinite(value):
            raise UserError(f"--{name} must be a finite number, not {value}.")
    request = config.TrainRequest(
        run_dir=Path(given.run_dir),
        budget=_budget(),
        data=Path(given.data) if given.data else None,
        recipe=given.recipe,
        stages=tuple(given.stages),
        init_from=Path(given.init_from) if given.init_from else None,
        replicas=given.replicas,
        precision=given.precision,
        symmetry=given.symmetry,
        settings=settings,
    )
    from von_tf.methods.launch import train

    if stopped_by := train(request):
        print("Saved. The same command carries on from here.", file=sys.stderr)
        sys.exit(128 + stopped_by)
    print(f"Done. Next: python -m von_tf.generate samples --model={request.run_dir} --out=DIR")


if __name__ == "__main__":
    sys.argv = [_with_presets(argument) for argument in sys.argv]
    cli.run(main, __doc__)

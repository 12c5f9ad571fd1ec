"""Trains a model, or carries on with the run in --run_dir.

  python -m von_tf.train --flagfile=configs/von_small.flags [--data=DATA] --run_dir=RUN

A flag that shows no default takes it from the recipe or the data: see docs/training.md.
"""

import dataclasses
import math
import sys
import typing
from pathlib import Path
from typing import Any

from absl import flags

from von_tf import cli, config
from von_tf.errors import UserError

FLAGS = flags.FLAGS
_DEFAULT_MINUTES = 20.0

flags.DEFINE_string("run_dir", None, "Folder for the model, checkpoints, samples and logs.")
flags.DEFINE_string("data", None, "Folder made by von_tf.prepare. Default: the built-in chairs.")
flags.DEFINE_enum("method", "von", typing.get_args(config.MethodName), "What to train.")
flags.DEFINE_integer("steps", None, "Length of the whole run, in steps.", lower_bound=1)
flags.DEFINE_float("minutes", None, "Length of the whole run, in minutes.", lower_bound=1e-3)
flags.DEFINE_list("stages", [], "Which stages to train, such as texture,joint. Default: all.")
flags.DEFINE_string("init_from", None, "An earlier run whose weights this one starts from.")
flags.DEFINE_integer("replicas", None, "Devices on each machine. Default: all GPUs.", lower_bound=1)
cli.define_evaluation_flags("Taken at each save, for TensorBoard. Default: none.", count=250)


def _define(field: dataclasses.Field) -> flags.FlagHolder:
    described = (field.name, None, field.metadata["help"])
    if field.type is bool:
        return flags.DEFINE_bool(*described)
    if field.type is int:
        return flags.DEFINE_integer(*described, lower_bound=field.metadata["least"])
    if field.type is float:
        return flags.DEFINE_float(*described, lower_bound=field.metadata["least"])
    if typing.get_origin(field.type) is tuple:
        return flags.DEFINE_list(*described)
    return flags.DEFINE_enum(field.name, None, typing.get_args(field.type), field.metadata["help"])


_FIELDS = {
    f.name: f for group in config.SETTING_GROUPS for f in dataclasses.fields(group) if f.metadata
}
_SETTINGS = [_define(field) for field in _FIELDS.values()]


def _checked(flag: flags.FlagHolder | flags.Flag) -> Any:
    if isinstance(flag.value, list):
        return cli.number_pair(flag.name)
    if isinstance(flag.value, float) and not math.isfinite(flag.value):
        raise UserError(f"--{flag.name} must be a finite number, not {flag.value}.")
    return flag.value


def _with_presets(argument: str) -> str:
    """Lets --flagfile name a preset of the package, where no such file is at hand."""
    prefix, _, value = argument.partition("=")
    if prefix != "--flagfile" or Path(value).is_file():
        return argument
    package = Path(__file__).parent
    for folder in (package / "presets", package.parent / "configs"):
        preset = folder / f"{value.removeprefix('configs/').removesuffix('.flags')}.flags"
        if preset.is_file():
            return f"--flagfile={preset}"
    return argument


def _budget() -> config.Budget:
    """A length on the command line replaces the flagfile's, even one in the other unit."""
    given = [name for name in ("steps", "minutes") if _checked(FLAGS[name]) is not None]
    typed = {argument.lstrip("-").partition("=")[0] for argument in sys.argv[1:]}
    chosen = [name for name in given if name in typed] or given
    if len(chosen) > 1:
        raise UserError("give --steps or --minutes, not both.")
    if chosen == ["steps"]:
        return config.Budget(FLAGS.steps, "steps")
    return config.Budget(60 * (FLAGS.minutes or _DEFAULT_MINUTES), "seconds")


def read_request() -> config.TrainRequest:
    return config.TrainRequest(
        run_dir=cli.required_path("run_dir"),
        budget=_budget(),
        method=FLAGS.method,
        data=cli.path("data"),
        stages=tuple(FLAGS.stages),
        init_from=cli.path("init_from"),
        replicas=FLAGS.replicas,
        evaluation=cli.evaluation_request(seed=0),
        settings={flag.name: _checked(flag) for flag in _SETTINGS if flag.value is not None},
    )


def main() -> None:
    request = read_request()
    cli.import_tensorflow()
    from von_tf.methods.launch import train

    if stopped_by := train(request):
        print("Saved. The same command carries on from here.", file=sys.stderr)
        sys.exit(128 + stopped_by)
    print(f"Done. Next: python -m von_tf.generate samples --model={request.run_dir} --out=DIR")


if __name__ == "__main__":
    sys.argv = [_with_presets(argument) for argument in sys.argv]
    cli.run(main, __doc__)

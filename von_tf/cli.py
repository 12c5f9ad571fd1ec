"""What every command shares: flag parsing, a short `--help`, and errors without tracebacks."""

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from absl import flags

from von_tf.config import METRICS, EvaluationRequest
from von_tf.errors import UserError

AXES = [sign + axis for axis in "xyz" for sign in ("+", "-", "")]
MODEL_HELP = "The --run_dir of a training run, or a shipped model: chairs, platonic_chairs."


def run(main: Callable[..., None], usage: str | None, takes_words: bool = False) -> NoReturn:
    """Parses the flags, calls `main` and exits. With `takes_words`, it gets the positional ones."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    atexit.register(gc.freeze)  # Python would spend its last second looking for garbage.
    if {"--help", "-h"} & set(sys.argv):
        print(f"{usage}\n{flags.FLAGS.main_module_help()}")
        sys.exit(0)
    try:
        words = flags.FLAGS(sys.argv)[1:]
        if words and not takes_words:
            raise UserError(f"unexpected argument {words[0]!r}: flags are written --name=value.")
        main(words) if takes_words else main()
    except flags.Error as error:
        sys.exit(f"error: {error}\nSee --help.")
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)


def path(flag: str) -> Path | None:
    value = flags.FLAGS[flag].value
    return Path(value).expanduser() if value else None


def required_path(flag: str) -> Path:
    if (given := path(flag)) is None:
        raise UserError(f"--{flag} is missing. {flags.FLAGS[flag].help}")
    return given


def number_pair(flag: str) -> tuple[float, float]:
    try:
        low, high = map(float, flags.FLAGS[flag].value or ())
    except ValueError:
        raise UserError(f"--{flag} takes two numbers, such as -45,45.") from None
    return low, high


def import_tensorflow() -> None:
    """Imports it without the banner that its C++ prints before any log level is read."""
    with Path(os.devnull).open("wb") as nowhere, os.fdopen(os.dup(2), "wb") as terminal:
        os.dup2(nowhere.fileno(), 2)
        gc.disable()
        try:
            importlib.import_module("tensorflow")
        finally:
            # Its objects live for good, and each full collection would visit them all.
            gc.freeze()
            gc.enable()
            os.dup2(terminal.fileno(), 2)


def define_evaluation_flags(metrics_help: str, count: int) -> None:
    # --help lists the flags of the command's own module.
    command: dict[str, Any] = {"module_name": sys.argv[0]}
    flags.DEFINE_list("metrics", [], f"Among {','.join(METRICS)}. {metrics_help}", **command)
    flags.DEFINE_integer("count", count, "How many samples to measure.", 2, 20_000, **command)
    flags.DEFINE_string(
        "inception", None, "Inception's model.safetensors, in place of a download.", **command
    )
    flags.DEFINE_string(
        "classes", None, "For shape_fid: a folder with a folder of shapes per class.", **command
    )


def evaluation_request(seed: int) -> EvaluationRequest:
    metrics = tuple(flags.FLAGS.metrics)
    if unknown := [name for name in metrics if name not in METRICS]:
        raise UserError(f"--metrics has {unknown[0]}: choose among {','.join(METRICS)}.")
    return EvaluationRequest(metrics, flags.FLAGS.count, seed, path("inception"), path("classes"))

"""What every command shares: flags from settings, a short `--help`, errors without tracebacks."""

import atexit
import dataclasses
import gc
import io
import os
import re
import signal
import sys
import typing
from collections.abc import Callable, Mapping
from typing import Any, Literal, NoReturn

from absl import flags

from von_tf import settings
from von_tf.errors import Interrupted, UserError
from von_tf.io.flagfiles import read_flagfile

Fields = Mapping[str, dataclasses.Field]


@dataclasses.dataclass(frozen=True)
class Arguments:
    """The positional words, and the checked settings from flag files and from the line itself."""

    words: list[str]
    from_files: dict[str, Any]
    typed: dict[str, Any]

    @property
    def given(self) -> dict[str, Any]:
        return self.from_files | self.typed


def run(
    main: Callable[[Arguments], None], usage: str | None, fields: Fields, takes_words: bool = False
) -> NoReturn:
    """Makes a flag of each of the `fields`, parses them, calls `main` and exits."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    atexit.register(gc.freeze)  # Python would spend its last second looking for garbage.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # file names, in any locale
    if {"--help", "-h"} & set(sys.argv):
        print(f"{usage}\n{_define(fields).get_help(include_special_flags=False)}")
        sys.exit(0)
    try:
        arguments = parse(sys.argv[1:], fields)
        if arguments.words and not takes_words:
            word = arguments.words[0]
            raise UserError(f"unexpected argument {word!r}: flags are written --name=value.")
        main(arguments)
    except flags.Error as error:
        sys.exit(f"error: {error}\nSee --help.")
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except MemoryError:
        sys.exit("error: out of memory: ask for fewer or smaller results.")
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        sys.exit(128 + stop.signal_number)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    sys.exit(0)


def parse(line: list[str], fields: Fields) -> Arguments:
    """A later flag replaces an earlier one, whether either is typed or in a --flagfile."""
    words: list[str] = []
    from_files: dict[str, Any] = {}
    typed: dict[str, Any] = {}
    # Typed stretches alternate with the names of flag files. No argument can hold a NUL.
    for place, part in enumerate(re.split(r"\0--?flagfile[=\0]([^\0]*)", "\0".join(["", *line]))):
        if place % 2:
            read = read_flagfile(part, fields)
            from_files |= read
            typed = {name: value for name, value in typed.items() if name not in read}
        else:
            parser = _define(fields)
            words += parser(["von_tf", *part.split("\0")[1:]])[1:]
            present = {name: parser[name].value for name in fields if parser[name].present}
            typed |= settings.check_all(fields, present)
    return Arguments(words, from_files, typed)


def _define(fields: Fields) -> flags.FlagValues:
    parser = flags.FlagValues()
    for name, field in fields.items():
        kind, meaning = settings.value_type(field), field.metadata["help"]
        if typing.get_origin(kind) is Literal:
            meaning = f"<{'|'.join(map(str, typing.get_args(kind)))}>: {meaning}"
        define: Any = flags.DEFINE_bool if kind is bool else flags.DEFINE_string
        define(name, None, meaning, flag_values=parser, module_name="Flags")
    return parser


def required(given: dict[str, Any], name: str, fields: Fields) -> Any:
    """Takes a setting that the command cannot do without out of `given`."""
    if not (value := given.pop(name, None)):
        raise UserError(f"--{name} is missing. {fields[name].metadata['help']}")
    return value

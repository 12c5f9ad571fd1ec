"""What every command shares: flag parsing, a short `--help`, and errors without tracebacks."""

import os
import sys
from collections.abc import Callable
from typing import NoReturn

from absl import flags

from von_tf.errors import UserError


def run(main: Callable[..., None], usage: str | None, takes_words: bool = False) -> NoReturn:
    """Parses the flags, calls `main` and exits. With `takes_words`, it gets the positional ones."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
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

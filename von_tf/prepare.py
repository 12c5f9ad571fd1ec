"""Turns folders of shapes and photos into a data set to train on.

  python -m von_tf.prepare --shapes=DIR --images=DIR --out=DATA
  python -m von_tf.prepare --builtin=chairs --out=DATA

Running it again does only what is missing, and keeps the settings given before.
Look at DATA/report.html before training.
"""

import dataclasses
from pathlib import Path

import von_tf
from von_tf import cli
from von_tf.data.ingest.options import PrepareOptions
from von_tf.settings import fields_of, setting


@dataclasses.dataclass(frozen=True)
class _Destination:
    out: Path = setting(None, "The data set's folder: new, empty, or made by this command.")


FIELDS = fields_of(_Destination, PrepareOptions)


def main(arguments: cli.Arguments) -> None:
    given = arguments.given
    von_tf.make_dataset(cli.required(given, "out", FIELDS), **given)


if __name__ == "__main__":
    cli.run(main, __doc__, FIELDS)

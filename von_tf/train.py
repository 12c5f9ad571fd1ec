"""Trains a model, or carries on with the run in --run_dir.

  python -m von_tf.train --flagfile=configs/von_small.flags [--data=DATA] --run_dir=RUN

A flag that is left out takes its value from the run so far, the data or the recipe: see
docs/training.md.
"""

import von_tf
from von_tf import cli
from von_tf.runs.request import all_flags, over_flagfile

FIELDS = all_flags()


def main(arguments: cli.Arguments) -> None:
    given = over_flagfile(arguments.from_files, arguments.typed)
    run_dir = cli.required(given, "run_dir", FIELDS)
    von_tf.fit(given.pop("data", None), run_dir, **given)
    print(f"Done. Next: python -m von_tf.generate samples --model={run_dir} --out=DIR")


if __name__ == "__main__":
    cli.run(main, __doc__, FIELDS)

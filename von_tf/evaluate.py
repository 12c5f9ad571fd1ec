"""Scores a model against a data set, and prints one line of JSON per metric.

  python -m von_tf.evaluate --model=RUN --data=DATA [--metrics=fid,kid]

docs/evaluation.md defines the metrics.
"""

import json
import os
import sys
from pathlib import Path

from absl import flags

from von_tf import cli
from von_tf.errors import UserError

FLAGS = flags.FLAGS
METRICS = (
    "fid", "kid", "precision_recall", "shapes", "consistency", "disentanglement", "reconstruction",
)  # fmt: skip

flags.DEFINE_string("model", None, "The --run_dir of a training run.")
flags.DEFINE_string("data", None, "A folder made by von_tf.prepare.")
flags.DEFINE_list("metrics", [], f"Among {','.join(METRICS)}. Default: all that apply.")
flags.DEFINE_integer("count", 1000, "How many samples to draw.", 2, 20_000)
flags.DEFINE_integer("seed", 0, "Of the samples.", 0, 2**63 - 1)
flags.DEFINE_string("inception", None, "Inception's model.safetensors, in place of a download.")


def main() -> None:
    if unknown := [name for name in FLAGS.metrics if name not in METRICS]:
        raise UserError(f"--metrics has {unknown[0]}: choose among {','.join(METRICS)}.")
    model, data = cli.required_path("model"), cli.required_path("data")
    from von_tf.data.dataset import open_dataset

    splits = open_dataset(data), open_dataset(data, "test")
    cli.import_tensorflow()
    from von_tf.metrics.inception import WeightsUnavailableError
    from von_tf.metrics.suite import Evaluation
    from von_tf.models.store import load

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "von_tf"
    evaluation = Evaluation(
        load(model), *splits, FLAGS.count, FLAGS.seed, cache, cli.path("inception")
    )
    for name in FLAGS.metrics:
        if reason := evaluation.obstacle(name):
            raise UserError(f"no {name}: {reason}.")
    chosen = FLAGS.metrics or [name for name in METRICS if not evaluation.obstacle(name)]
    if not chosen:
        raise UserError(
            f"no metric compares this model with {data}: give the data it learned from."
        )
    offline = None
    for name in chosen:
        if offline and name in METRICS[:3]:
            continue
        try:
            print(json.dumps(evaluation.measure(name)), flush=True)
        except WeightsUnavailableError as error:
            offline = error
            print(f"notice: skipping the metrics that need Inception: {error}", file=sys.stderr)
    if offline and FLAGS.metrics:
        sys.exit(1)


if __name__ == "__main__":
    cli.run(main, __doc__)

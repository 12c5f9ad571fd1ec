"""Scores a model against a data set, and prints one line of JSON per metric.

  python -m von_tf.evaluate --model=RUN --data=DATA [--metrics=fid,kid]

docs/evaluation.md defines the metrics.
"""

import json
import sys

from absl import flags

from von_tf import cli
from von_tf.config import METRICS, PICTURE_METRICS
from von_tf.errors import UserError

flags.DEFINE_string("model", None, cli.MODEL_HELP)
flags.DEFINE_string("data", None, "A folder made by von_tf.prepare.")
flags.DEFINE_integer("seed", 0, "Of the samples.", 0, 2**63 - 1)
cli.define_evaluation_flags("Default: all that apply.", count=1000)


def main() -> None:
    request = cli.evaluation_request(flags.FLAGS.seed)
    model, data = cli.required_path("model"), cli.required_path("data")
    from von_tf.data.dataset import open_dataset

    splits = open_dataset(data), open_dataset(data, "test")
    cli.import_tensorflow()
    from von_tf.metrics.inception import WeightsUnavailableError
    from von_tf.metrics.suite import Evaluation
    from von_tf.models.store import load

    evaluation = Evaluation(load(model), *splits, request)
    chosen = request.metrics or [name for name in METRICS if not evaluation.obstacle(name)]
    if not chosen:
        raise UserError(
            f"no metric compares this model with {data}: give the data it learned from."
        )
    offline = None
    for name in chosen:
        if offline and name in PICTURE_METRICS:
            continue
        try:
            print(json.dumps(evaluation.measure(name)), flush=True)
        except WeightsUnavailableError as error:
            offline = error
            print(f"notice: skipping the metrics that need Inception: {error}", file=sys.stderr)
    if offline and request.metrics:
        sys.exit(1)


if __name__ == "__main__":
    cli.run(main, __doc__)

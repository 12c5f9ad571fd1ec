"""`evaluate_model`, which is also the `evaluate` command."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from von_tf.config import METRICS, PICTURE_METRICS, EvaluationRequest
from von_tf.data.dataset import Dataset, open_dataset
from von_tf.errors import UserError
from von_tf.process import import_tensorflow, notice
from von_tf.settings import check_all, fields_of

if TYPE_CHECKING:
    from von_tf.models.store import Source


def evaluate_model(
    model: "Source",
    data: Dataset | str | os.PathLike[str],
    *,
    on_result: Callable[[dict[str, Any]], None] | None = None,
    **settings: Any,
) -> dict[str, dict[str, Any]]:
    """Scores a model, or anything that `load` takes, against a data set: a line for each metric.

    The `settings` are the flags of `python -m von_tf.evaluate`. `on_result` gets each line as soon
    as it is known.

    >>> evaluate_model("RUN", "DATA", metrics=["fid"])["fid"]["fid"]
    """
    request = EvaluationRequest(**check_all(fields_of(EvaluationRequest), settings))
    folder = data.folder if isinstance(data, Dataset) else data
    splits = open_dataset(folder), open_dataset(folder, "test")
    import_tensorflow()
    from von_tf.metrics.inception import WeightsUnavailableError
    from von_tf.metrics.suite import Evaluation
    from von_tf.models.store import as_model

    evaluation = Evaluation(as_model(model), *splits, request)
    chosen = request.metrics or [name for name in METRICS if not evaluation.obstacle(name)]
    if not chosen:
        raise UserError(
            f"no metric compares this model with {folder}: give the data it learned from."
        )
    results, offline = {}, None
    for name in chosen:
        if offline and name in PICTURE_METRICS:
            continue
        try:
            results[name] = evaluation.measure(name)
        except WeightsUnavailableError as error:
            offline = error
            continue
        if on_result:
            on_result(results[name])
    if offline and request.metrics:
        raise offline
    if offline:
        notice(f"skipped the metrics that need Inception: {offline}")
    return results

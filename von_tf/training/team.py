"""The processes of one run: one alone, or those that TF_CONFIG lists."""

import contextlib
import json
import os
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from von_tf.errors import UserError
from von_tf.training import hardware

_LOST = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError)


class Team:
    """Every process takes the same steps. The chief alone keeps the time and writes files."""

    def __init__(self, replicas: int | None) -> None:
        self._several = _listed_processes() > 1
        self.strategy = hardware.make_strategy(replicas, self._several)
        self.is_chief = self.strategy.extended.should_checkpoint
        self._gather = tf.function(
            lambda row: self.strategy.gather(self.strategy.run(tf.identity, [row]), 0),
            autograph=False,
        )

    def exchange(self, *numbers: float) -> np.ndarray:
        """Waits for all, and gives each replica's numbers as a row. The chief's is the first."""
        row = np.array([numbers], np.float64)
        return self._gather(row).numpy() if self._several else row

    def wait_for_all(self) -> None:
        self.exchange(0)

    def require_same(self, value: Any, complaint: str) -> None:
        digest = zlib.crc32(json.dumps(value, sort_keys=True).encode())
        if (self.exchange(digest) != digest).any():
            raise UserError(complaint)

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """No process leaves before all are done, which the others would take for a crash."""
        try:
            yield
            self.wait_for_all()
        except _LOST:
            if not self._several:
                raise
            raise UserError(
                "another process of this run has stopped. Start them all again to resume."
            ) from None


def _listed_processes() -> int:
    if not os.environ.get("TF_CONFIG"):
        return 1
    try:
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        cluster = resolver.cluster_spec()
        if not cluster:
            return 1
        cluster.task_address(resolver.task_type, resolver.task_id)
    except (ValueError, TypeError, AttributeError) as error:
        raise UserError(f"TF_CONFIG is not a cluster and a task in it ({error}).") from None
    if others := set(cluster.jobs) - {"chief", "worker"}:
        raise UserError(f"TF_CONFIG lists {others.pop()}: list only a chief and workers.")
    return sum(map(cluster.num_tasks, cluster.jobs))

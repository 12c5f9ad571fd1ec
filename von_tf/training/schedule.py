"""How far a run has come, and how its budget is shared between stages."""

import dataclasses
import itertools
from collections.abc import Mapping

from von_tf.config import Budget


@dataclasses.dataclass
class Clock:
    """What one stage has used, over all restarts."""

    steps: int = 0
    seconds: float = 0.0

    def used(self, budget: Budget) -> float:
        return self.steps if budget.unit == "steps" else self.seconds


def allowances(budget: Budget, shares: Mapping[str, float]) -> dict[str, float]:
    """Each stage's part of the budget. Steps are whole, add up, and skip no stage needlessly."""
    total = sum(shares.values())
    if budget.unit == "seconds":
        return {name: budget.amount * share / total for name, share in shares.items()}
    reserved = 1 if budget.amount >= len(shares) else 0
    rest = budget.amount - reserved * len(shares)
    ends = [round(rest * end / total) for end in itertools.accumulate(shares.values(), initial=0)]
    return {name: ends[n + 1] - ends[n] + reserved for n, name in enumerate(shares)}

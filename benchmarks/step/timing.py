"""How both sides of the step benchmark are timed."""

import statistics
import time
from collections.abc import Callable


def median_seconds(step: Callable[[], object], seconds: float) -> float:
    """Over `seconds` and at least one call, after a first call that is not counted."""
    step()
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)

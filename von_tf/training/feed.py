"""Batches as a function of the step number, read ahead on a thread."""

import collections
import functools
import zlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

_READ_AHEAD = 3


@functools.lru_cache(maxsize=16)
def _epoch_order(seed: int, stream: str, epoch: int, length: int) -> np.ndarray:
    return np.random.default_rng([seed, zlib.crc32(stream.encode()), epoch]).permutation(length)


def indices(seed: int, stream: str, length: int, first: int, count: int) -> np.ndarray:
    """Items `first` to `first + count` of an endless run of shuffled epochs.

    Each stream has its own order, so shapes, photos and views meet in ever new combinations.
    """
    places = (divmod(place, length) for place in range(first, first + count))
    return np.array([_epoch_order(seed, stream, epoch, length)[at] for epoch, at in places])


def batches(
    streams: Mapping[str, Any], seed: int, batch_size: int, rows: Sequence[range], step: int
) -> Iterator[list[dict[str, np.ndarray]]]:
    """From `step` on, for each step, the `rows` of its global batch: one dict per range."""

    def read(number: int) -> list[dict[str, np.ndarray]]:
        start = number * batch_size
        return [
            {
                name: items[indices(seed, name, len(items), start + part.start, len(part))]
                for name, items in streams.items()
            }
            for part in rows
        ]

    with ThreadPoolExecutor(1) as reader:
        waiting = collections.deque(reader.submit(read, step + n) for n in range(_READ_AHEAD))
        while True:
            waiting.append(reader.submit(read, step + _READ_AHEAD))
            step += 1
            yield waiting.popleft().result()

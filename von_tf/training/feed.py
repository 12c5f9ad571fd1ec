"""Batches as a function of the step number, read ahead on a thread."""

import collections
import functools
import zlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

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


def specs(streams: Mapping[str, Any], count: int) -> dict[str, tf.TensorSpec]:
    return {name: tf.TensorSpec([count, *items.shape[1:]]) for name, items in streams.items()}


def bytes_ahead(streams: Mapping[str, Any], count: int) -> int:
    """The memory that batches of `count` rows take while they wait."""
    values = sum(spec.shape.num_elements() for spec in specs(streams, count).values())
    return (_READ_AHEAD + 1) * values * tf.float32.size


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

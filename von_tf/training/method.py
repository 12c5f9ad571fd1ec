"""What a method hands to the loop."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from von_tf.training.noise import Noise
from von_tf.training.optimizer import Adam

Batch = Mapping[str, tf.Tensor]
Terms = dict[str, tf.Tensor]


class Losses(NamedTuple):
    """Named, weighted terms of shape [B]. Each side descends the sum of its own."""

    generator: Terms
    discriminator: Terms


@dataclasses.dataclass(frozen=True)
class Stage:
    """One part of a run. Both sides learn from one forward pass.

    share:            of the run's budget.
    streams:          the data set's attributes that a batch holds.
    losses:           of a batch, its noise, and the stage's progress from 0 to 1.
    generator_period: the generators learn at one step in this many.
    preparatory:      the samples are not expected to be any good yet.
    """

    name: str
    share: float
    streams: tuple[str, ...]
    losses: Callable[[Batch, Noise, tf.Tensor], Losses]
    generators: Sequence[Adam]
    discriminators: Sequence[Adam] = ()
    rate_scale: float = 1.0
    batch_scale: int = 1
    generator_period: int = 1
    preparatory: bool = False


class Method(Protocol):
    stages: list[Stage]

    def state(self) -> dict[str, tf.Variable]:
        """Every variable that a checkpoint must hold, by a stable name."""

    def settle(self) -> None:
        """Brings what is derived from the weights up to date. Called before each save."""

    def preview(self) -> np.ndarray:
        """A picture of samples from fixed codes."""

    def symptom(self) -> str | None:
        """What is plainly wrong with the samples, if anything."""

    def save_model(self, run_dir: Path) -> None:
        """Writes what `von_tf.load` reads."""

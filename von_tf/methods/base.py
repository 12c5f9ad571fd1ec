"""What the methods share: a model in training, its average, and optimisers by network name."""

from collections.abc import Callable, Mapping
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from von_tf.apps.sheets import sample_sheet
from von_tf.metrics import health
from von_tf.models import store
from von_tf.models.base import VIEW_POOL, Generator
from von_tf.networks.layers import precision
from von_tf.networks.weights import named_weights
from von_tf.training.method import Stage
from von_tf.training.optimizer import Adam

_PREVIEW_COUNT = 12


def built(network: keras.Model, *input_shape: int) -> keras.Model:
    """The network, with its weights made for inputs of [B, *input_shape]."""
    tf.function(network, autograph=False).get_concrete_function(tf.TensorSpec([1, *input_shape]))
    return network


class AveragedMethod:
    """Holds `model`, which learns, and `average`, its float32 running mean, which users get."""

    stages: list[Stage]

    def __init__(
        self, make_model: Callable[[], Generator], views: np.ndarray, smooth: bool
    ) -> None:
        self.model = make_model()
        self.model.views.assign(
            views[np.linspace(0, len(views) - 1, VIEW_POOL).round().astype(int)]
        )
        with precision("float32"):
            self.average = make_model()
        self._variables = named_weights(self.model)
        self._averages = named_weights(self.average)
        for name, variable in self._variables.items():
            self._averages[name].assign(variable)
        self._smooth = smooth
        self._moments: dict[str, tf.Variable] = {}

    def adam(
        self,
        networks: Mapping[str, keras.Layer | tf.Variable | None],
        rate: float,
        betas: tuple[float, float],
        role: str = "",
    ) -> Adam:
        """An optimiser for networks that are named by their path in the model, or anew.

        A second optimiser of the same network needs a `role`, to keep its state apart.
        """
        variables = named_weights(networks)
        self._variables |= variables
        trained = {name: variable for name, variable in variables.items() if variable.trainable}
        optimizer = Adam(trained, rate, betas, self._averages, self._smooth)
        self._moments |= {role + name: variable for name, variable in optimizer.state().items()}
        return optimizer

    def state(self) -> dict[str, tf.Variable]:
        state = {f"weights/{name}": variable for name, variable in self._variables.items()}
        state |= {f"average/{name}": variable for name, variable in self._averages.items()}
        return state | self._moments

    def settle(self) -> None:
        for name, average in self._averages.items():
            if not average.trainable:
                average.assign(self._variables[name])

    def preview(self) -> np.ndarray:
        return sample_sheet(self.average, self.average.sample_codes(_PREVIEW_COUNT, seed=0))

    def symptom(self) -> str | None:
        return health.symptom(self.average)

    def save_model(self, run_dir: Path) -> None:
        store.save(self.average, run_dir)

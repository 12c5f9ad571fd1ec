"""Adam (Kingma and Ba, 2015) on TensorFlow's fused kernel, and an average of the weights."""

from collections.abc import Mapping, Sequence

import tensorflow as tf

_EPSILON = 1e-8
_WARM_UP_STEPS = 30
_LONGEST_AVERAGE = 0.998


class Adam:
    """Trains some named variables. Those that `averages` also names are averaged into it.

    Keras's Adam is a dozen ops per variable, which on a CPU is much of a small model's step.
    """

    def __init__(
        self,
        variables: Mapping[str, tf.Variable],
        rate: float,
        betas: tuple[float, float],
        averages: Mapping[str, tf.Variable],
        smooth: bool,
    ) -> None:
        self.variables = dict(variables)
        self._rate, self._betas, self._smooth = rate, betas, smooth
        self._averages = {name: averages.get(name) for name in variables}
        self._updates = tf.Variable(0, dtype=tf.int64, trainable=False)
        self._moments = {
            name: [tf.Variable(tf.zeros(variable.shape), trainable=False) for _ in betas]
            for name, variable in variables.items()
        }

    def state(self) -> dict[str, tf.Variable]:
        state = {f"updates/{next(iter(self.variables))}": self._updates}
        for name, (first, second) in self._moments.items():
            state |= {f"moment1/{name}": first, f"moment2/{name}": second}
        return state

    def apply(self, gradients: Sequence[tf.Tensor], rate_scale: tf.Tensor) -> None:
        """Call in cross-replica context, with gradients already summed over the replicas."""
        extended = tf.distribute.get_strategy().extended
        count = tf.cast(self._updates.assign_add(1), tf.float32)
        beta1, beta2 = self._betas
        scalars = {
            "beta1_power": beta1**count,
            "beta2_power": beta2**count,
            "lr": self._rate * rate_scale * tf.minimum(count / _WARM_UP_STEPS, 1.0),
        }
        # The average looks back over the last ninth or so of the updates, up to a limit.
        pull = 1 - tf.minimum(count / (count + 9), _LONGEST_AVERAGE if self._smooth else 0.0)

        def update(weight, first, second, average, gradient):  # type: ignore[no-untyped-def]
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle, m=first.handle, v=second.handle, grad=gradient,
                beta1=beta1, beta2=beta2, epsilon=_EPSILON, **scalars,
            )  # fmt: skip
            if average is not None:
                tf.raw_ops.ResourceApplyGradientDescent(
                    var=average.handle, alpha=pull, delta=average - weight
                )

        for (name, variable), gradient in zip(self.variables.items(), gradients, strict=True):
            extended.update(
                variable, update, args=(*self._moments[name], self._averages[name], gradient)
            )

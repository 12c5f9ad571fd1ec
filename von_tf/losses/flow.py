"""Flow matching (Lipman et al., 2023), which teaches a FlowPrior where the codes lie."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from von_tf.losses.distances import l2

# The prior is tiny next to the 3D networks, so each code teaches it many times over.
_DRAWS = 16


def flow_matching(
    prior: Any,
    mean: tf.Tensor,
    spread: tf.Tensor,
    normal: Callable[..., tf.Tensor],
    uniform: Callable[..., tf.Tensor],
) -> tf.Tensor:
    """[B]: on the straight line from noise to a code, the prior's velocity should follow it.

    The codes are N(mean, spread²), each [B, n], and get no gradient from this loss.
    """
    size = mean.shape[1]
    start, time = normal(_DRAWS, size), uniform(_DRAWS, 1)
    end = tf.stop_gradient(mean[:, None] + spread[:, None] * normal(_DRAWS, size))
    between = tf.reshape(start + time * (end - start), [-1, size])
    velocity = prior.velocity(between, tf.reshape(time, [-1, 1]))
    return l2(tf.reshape(velocity, start.shape), end - start)

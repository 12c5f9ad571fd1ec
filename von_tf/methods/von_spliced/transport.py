"""Mapping Gaussian noise onto the rows of a table, by semi-discrete optimal transport.

AE-OT (An et al., 2020) samples an auto-encoder's codes in the same way.

The row is the one with the largest `noise @ keys + potentials`.
"""

import numpy as np

_ROUNDS, _DRAWS_PER_ROW, _FIRST_STEP = 60, 4, 0.15
# Keeps the keys of equal rows apart.
_KEY_JITTER = 0.15
# About how far a potential must rise for its row to win e times as often.
_POTENTIAL_PER_FOLD = 0.2


def keys_for(features: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Unit keys [size, N], under which rows with like features [N, F] win for like noise."""
    count = len(features)
    principal = np.linalg.svd(features - features.mean(0), full_matrices=False)[0][:, :size]
    keys = rng.normal(0, _KEY_JITTER, (count, size))
    keys[:, : principal.shape[1]] += principal * count**0.5
    return (keys / np.linalg.norm(keys, axis=1, keepdims=True)).T.astype(np.float32)


def potentials_for(
    keys: np.ndarray, rng: np.random.Generator, mass: np.ndarray | None = None
) -> np.ndarray:
    """Potentials [N] under which rows win in proportion to their `mass`; by default, equally."""
    size, count = keys.shape
    wanted = np.ones(count) if mass is None else mass / mass.mean()
    potentials = (_POTENTIAL_PER_FOLD * np.log(wanted)).astype(np.float32)
    for done in range(_ROUNDS):
        noise = rng.standard_normal((_DRAWS_PER_ROW, count, size), np.float32)
        winners = [(part @ keys + potentials).argmax(1) for part in noise]
        excess = np.bincount(np.ravel(winners), minlength=count) / _DRAWS_PER_ROW / wanted - 1
        potentials -= _FIRST_STEP * (1 - done / _ROUNDS) ** 2 * np.minimum(excess, 2)
    return potentials

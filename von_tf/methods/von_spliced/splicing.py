"""Choosing which base goes under which top."""

import numpy as np
from scipy import ndimage
from scipy.spatial import distance

# The heights at which shapes may meet, as shares of the frame.
_LOWEST_CUT, _HIGHEST_CUT = 0.25, 0.75
# Coverage below this is the decoder's haze.
_HAZE = 0.02
# Parts that overlap by more than this would splice to a copy, at this cost for each unit over.
_ALIKE, _COPY_COST = 0.7, 2.0
# The cost of a difference in the logarithms of the proportions and the bulk. If unlike shapes were
# spliced freely, the samples of every odd build would drift toward the usual one.
_UNLIKE_COST = 0.3
# How much worse a seam may be and still be e times less likely.
_TEMPERATURE = 0.03
_TRIES_PER_ROW = 2
_WHOLE_SHARE = 0.998
# The most that the whole splices of one part may be favoured, to make up for its broken ones.
_MOST_FAVOUR = 4.0
_BALANCING_ROUNDS = 50


def choose_splices(
    coverage: np.ndarray,
    frames: np.ndarray,
    solids: np.ndarray | None,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """[count, 3]: a base, a top and the first layer of the top, among shapes [N, X, Y, Z].

    Every shape serves equally as a base and as a top, so no kind is dropped, and most often with
    one whose `frames` are alike. Given the shapes' `solids`, at twice the resolution, splices that
    would fall apart are left out.
    """
    fit, cuts = _seams(coverage)
    shapes = len(coverage)
    builds = np.column_stack([frames[..., 0], np.log(coverage.mean((1, 2, 3)) + 1e-6) / 2])
    unlike = distance.cdist(builds, builds)
    # A copy gains nothing by being like itself: it costs as much as the likest other shape.
    np.fill_diagonal(unlike, np.sort(unlike)[:, min(1, shapes - 1)])
    fit -= _UNLIKE_COST * unlike
    odds = np.exp((fit - fit.max(1, keepdims=True)).astype(float) / _TEMPERATURE) + 1e-30
    for axis in (0, 1) * _BALANCING_ROUNDS:
        odds /= odds.sum(axis, keepdims=True)
    drawn, times = np.unique(_draw(odds.ravel(), _TRIES_PER_ROW * count, rng), return_counts=True)
    bases, tops = np.divmod(drawn, shapes)
    splices, mass = np.stack([bases, tops, cuts[bases, tops]], 1), times.astype(float)
    if solids is not None and any(whole := [_is_whole(solids, *splice) for splice in splices]):
        splices, mass, times = splices[whole], mass[whole], times[whole]
        for column in (0, 1) * _BALANCING_ROUNDS:
            totals = np.bincount(splices[:, column], mass)[splices[:, column]]
            mass = np.minimum(mass * times.sum() / shapes / totals, _MOST_FAVOUR * times)
    return splices[_draw(mass, count, rng)]


def _draw(mass: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Indices in proportion to `mass`, one from each equal stretch of it."""
    total = np.cumsum(mass)
    return np.searchsorted(total, (np.arange(count) + rng.random(count)) / count * total[-1])


def _seams(coverage: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of shapes [N, N], how well they fit at their best height, and that height."""
    count, _, height, _ = coverage.shape
    layers = np.sqrt((coverage - _HAZE).clip(0)).transpose(2, 0, 1, 3).reshape(height, count, -1)
    products = layers @ layers.swapaxes(1, 2)
    total = products.sum(0)

    def likeness(product: np.ndarray) -> np.ndarray:
        squares = np.diag(product)
        return product / (squares[:, None] + squares - product + 1e-6)

    best, cuts = np.full((count, count), -np.inf, np.float32), np.zeros((count, count), int)
    for cut in range(round(_LOWEST_CUT * height), round(_HIGHEST_CUT * height) + 1):
        below = products[:cut].sum(0)
        copying = (np.maximum(likeness(below), likeness(total - below)) - _ALIKE).clip(0)
        fit = likeness(products[cut - 1] + products[cut]) - _COPY_COST * copying
        cuts[fit > best] = cut
        best = np.maximum(best, fit)
    return best, cuts


def _is_whole(solids: np.ndarray, base: int, top: int, cut: int) -> bool:
    solid = np.concatenate([solids[base, :, : 2 * cut], solids[top, :, 2 * cut :]], 1)
    # Cells that share only a corner may come apart when the grid is interpolated.
    labels, pieces = ndimage.label(solid, ndimage.generate_binary_structure(3, 2))
    return pieces > 0 and np.bincount(labels[solid]).max() >= _WHOLE_SHARE * solid.sum()

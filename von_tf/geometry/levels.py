"""Where the surface of a fog lies."""

import numpy as np


def density_level(density: np.ndarray, density_scale: float) -> float:
    """The level whose solid has the outlines that the fog [X, Y, Z] shows along the three axes.

    No fixed level will do: a thick part is opaque at a density at which a thin one is unseen.
    """
    depths = np.stack([density.mean(axis) * density_scale for axis in range(3)])
    peaks = np.stack([density.max(axis) for axis in range(3)])
    # A faint x-ray is measured against its own darkest part.
    seen = depths > min(np.log(2), depths.max() / 4)
    levels = np.linspace(0.02, 0.9, 45) * density.max()
    overlaps = np.array(
        [((peaks > t) & seen).sum() / max(1, ((peaks > t) | seen).sum()) for t in levels]
    )
    # Of levels about as good, the lowest leaves the fewest holes where outlines cannot show them.
    return float(levels[np.argmax(overlaps >= 0.95 * overlaps.max())])

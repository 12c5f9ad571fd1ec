"""Bringing a grid of any size and orientation into the world's cube."""

import numpy as np
from scipy import ndimage

from von_tf.errors import UserError
from von_tf.geometry.representation import Representation, distance_to_field

# Fainter voxels do not count toward where a shape is.
_FAINTEST = 0.05


def rotation_to_world(up: str, front: str) -> np.ndarray:
    """The rotation that takes a file's axes, such as "+z" and "-y", to +Y up and +Z front."""
    up_vector, front_vector = (
        np.eye(3)["xyz".index(axis[-1])] * (-1 if axis[0] == "-" else 1) for axis in (up, front)
    )
    if up_vector @ front_vector:
        raise UserError(
            f"--shape_up={up} and --shape_front={front} lie on one axis: state both, "
            "for example --shape_up=+z --shape_front=-y."
        )
    return np.stack([np.cross(up_vector, front_vector), up_vector, front_vector])


def rotate_grid(grid: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    turned = grid.transpose(np.abs(rotation).argmax(1))
    return np.flip(turned, tuple(np.flatnonzero(rotation.sum(1) < 0)))


def fit_grid(grid: np.ndarray, size: int) -> np.ndarray:
    """Scales a grid's longest side to `size` and centres what it holds. Thin parts survive."""
    scale = size / max(grid.shape)
    content = grid[ndimage.find_objects((grid > _FAINTEST).view(np.uint8))[0]]
    for axis, length in enumerate(content.shape):
        cells = max(1, round(length * scale))
        if axis == 0 and (size - cells) % 2:
            # Equal margins left and right, so that mirroring maps a symmetric shape onto itself.
            cells += 1 if cells <= length * scale or cells == 1 else -1
        content = _resample_axis(content, axis, cells)
    margins = [((size - side) // 2, (size - side + 1) // 2) for side in content.shape]
    return np.pad(content, margins)


def _resample_axis(grid: np.ndarray, axis: int, cells: int) -> np.ndarray:
    """A new cell is the fullest of the old ones that hold its centre or whose centre it holds."""
    length = grid.shape[axis]
    if cells == length:
        return grid
    # Centres in whole units of 1 / (2 * length * cells), so that ties fall alike on both sides.
    old, new = (2 * np.arange(length) + 1) * cells, (2 * np.arange(cells) + 1) * length
    sources = np.abs(new[:, None] - old) <= max(length, cells)
    slices = np.ascontiguousarray(np.moveaxis(grid, axis, 0))
    return np.stack([slices[chosen].max(0) for chosen in sources], axis)


def bounding_box(solid: np.ndarray) -> tuple[slice, ...]:
    """The slices that hold a solid; the whole grid, if it is empty."""
    front, side = np.asarray(solid.any(2)), np.asarray(solid.any(0))
    shadows = map(np.asarray, (front.any(1), front.any(0), side.any(0)))
    return tuple(slice(int(on.argmax()), len(on) - int(on[::-1].argmax())) for on in shadows)


def fill_cavities(solid: np.ndarray) -> np.ndarray:
    """Fills the space that cannot be reached from outside."""
    box, filled = bounding_box(solid), np.zeros_like(solid)
    regions, _ = ndimage.label(np.pad(~solid[box], 1, constant_values=True))
    filled[box] = (regions != regions[0, 0, 0])[1:-1, 1:-1, 1:-1]
    return filled


def occupancy_to_field(occupancy: np.ndarray, representation: Representation) -> np.ndarray:
    if representation == "voxels":
        return occupancy
    return distance_to_field(ndimage.distance_transform_edt(occupancy < 0.5))

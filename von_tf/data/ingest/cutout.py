"""The mask of a photo that comes without one: its transparency, or all but its backdrop."""

import numpy as np
from scipy import ndimage

from von_tf.data.ingest.backdrop import ClutterError, NoObjectError, remove_backdrop
from von_tf.data.ingest.morphology import border, box, dilate, length, pieces
from von_tf.geometry.strays import belonging

# With less, transparency may be rounded corners or a ragged edge, and no mask.
_LEAST_TRANSPARENT = 0.01
# A photo inside bars or a frame fills this share of its box, and a frame leaves it this share of
# each side. Sizes are in pixels.
_INSET_FILL, _FRAMED_SHARE = 0.995, 0.88
_SMALLEST_INSET, _INSET_SEAM = 32, 2
# Inside such a photo, an object spans this share of the shorter side and covers this much of the
# area, with an outline of its own. Anything less is a detail of a boxy object: a handle, a door.
_LEAST_SPAN, _LEAST_AREA, _MOST_FILL = 0.4, 0.03, 0.9
_SPECK_FRINGE = 2


def cut_out(rgba: np.ndarray) -> np.ndarray:
    """The picture [H, W, 4] with its object's mask as alpha. Padding around it may be cropped."""
    transparent = rgba[..., 3] < 0.5
    has_alpha = bool(transparent[border(transparent.shape)].any())
    if transparent.mean() < _LEAST_TRANSPARENT:
        if has_alpha:
            return _object_within(rgba, np.s_[:, :], trusted=False)
        rgba = remove_backdrop(rgba[..., :3])
    inset = _inset(rgba[..., 3] >= 0.5)
    return _object_within(rgba, inset, trusted=has_alpha) if inset else rgba


def _inset(mask: np.ndarray) -> tuple[slice, slice] | None:
    """The inside of a rectangular mask that may be a photo between bars or in a frame."""
    if not mask.any():
        return None
    rows, columns = box(mask)
    inside = mask[rows, columns]
    shares = np.divide(inside.shape, mask.shape)
    if min(inside.shape) < _SMALLEST_INSET or (shares.max() < 1 and shares.min() < _FRAMED_SHARE):
        return None
    rows, columns = (slice(s.start + _INSET_SEAM, s.stop - _INSET_SEAM) for s in (rows, columns))
    return (rows, columns) if mask[rows, columns].mean() >= _INSET_FILL else None


def _object_within(boxy: np.ndarray, inside: tuple[slice, ...], trusted: bool) -> np.ndarray:
    """The object before a backdrop `inside` a boxy cut-out; if there is none, the cut-out itself.

    Clutter inside may be the object's own pattern, which only a `trusted` outline can vouch for.
    """
    try:
        found = remove_backdrop(boxy[inside][..., :3])
    except NoObjectError:
        return boxy
    except ClutterError:
        if trusted:
            return boxy
        raise
    mask = found[..., 3] >= 0.5
    rows, columns = box(mask)
    spans = max(length(rows), length(columns)) >= _LEAST_SPAN * min(mask.shape)
    is_object = spans and mask.mean() >= _LEAST_AREA and mask[rows, columns].mean() <= _MOST_FILL
    return found if is_object else boxy


def without_specks(alpha: np.ndarray) -> np.ndarray:
    """Clears the small, far pieces that an eraser missed, which would set the crop."""
    labels, areas = pieces(alpha >= 0.5)
    if len(areas) <= 2:
        return alpha
    spans = np.array([[(s.start, s.stop) for s in spans] for spans in ndimage.find_objects(labels)])
    specks = np.insert(~belonging(spans[..., 0], spans[..., 1], areas[1:]), 0, False)
    return alpha * ~dilate(specks[labels], _SPECK_FRINGE)

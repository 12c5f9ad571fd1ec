"""Separating an object from a plain backdrop of any colour.

No threshold can tell a white chair from a grey shadow. Their edges can: an object's are sharp and
a shadow's are soft. So pixels that are surely one or the other become seeds, and the seeds grow
until they meet on the sharpest edge between them (a watershed).

Colour differences run from 0 to 1, which is from black to white. Radii are in pixels.
"""

import contextlib

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from von_tf.data.ingest.backdrop_fit import DEEPEST_SHADOW, Backdrop
from von_tf.data.ingest.morphology import border, box, dilate, erode, length, lowest_part, pieces
from von_tf.errors import UserError

# Radii: of an edge, of its surroundings, of JPEG's ripples, and of a shadow's penumbra.
_EDGE, _BESIDE, _NEAR, _RIPPLE, _PENUMBRA, _BEHIND = 2, 3, 4, 6, 8, 10
_SMALLEST_PICTURE, _BORDER_DIVISOR, _FEWEST_BEHIND = 8, 40, 100
# The lowest shares of an object's height: where its shadow lies, may reach, and is fenced in.
_FLOOR, _SHADOW_REACH, _UNDERNEATH = 0.3, 0.55, 0.18

# Contrasts: the least of a dark part, the most of a pale one, of a doubtful one, of a shadow.
_DARK, _PALE, _DOUBTFUL, _DARKEST_SHADOW = 0.1, 0.3, 0.06, 0.4
# Tints: the most that a shadow has, and the most that counts as grey.
_MOST_TINTED_SHADOW, _GREY = 0.14, 0.02
# A pastel's tint, over its contrast and over the strongest tint around.
_PASTEL_PURITY, _PASTEL_STRENGTH = 0.33, 0.3
# The change in contrast across a face that is even, a shadow that is, and the faintest crease.
_EVEN_FACE, _EVEN_SHADOW, _FAINTEST_CREASE = 0.02, 0.03, 0.007
# An edge's least height over the object's usual contrast: on the floor, and above it.
_FLOOR_EDGE, _UPPER_EDGE = 0.14, 0.03
# A sharp step is within this share of its top, and makes this share of the whole slope.
_STEP_SHORTFALL, _STEP_SHARE = 0.25, 0.75
# JPEG's ripples over the strongest contrast around: as steps, and as noise.
_RIPPLE_STEP, _RIPPLE_NOISE = 0.12, 0.03
# How much bolder than the object a shadow may be and still be even; how far a leg outshines it.
_BOLD_SHADOW, _LEG_OVER_SHADOW = 1.5, 0.9
# Shares: of bold pixels in legs that can fence a shadow, and of a gap's shore that is sharp.
_BOLD_LEGS, _SHARP_SHORE = 0.7, 0.6
# A gap in a pale object has this share of its pixels within this share of the noise.
_CLEAN_SHARE, _CLEAN_NOISE = 0.4, 0.45
# A piece stays for its area, over the largest one's; or for its height and its gaps up and across,
# over the object's height.
_MAJOR_PIECE, _TALL_PIECE, _GAP_UP, _GAP_ACROSS = 0.25, 0.08, 0.05, 0.01
# Below this alpha, a pixel says nothing of the object's colour.
_FAINTEST_ALPHA = 0.05

# Shares of the border that the backdrop explains: the least at all, and in an even one.
_LEAST_PLAIN_BORDER, _EVEN_BORDER = 0.55, 0.97
_EVEN_NOISE = 0.02
# Marks beside the object, over its area, that make a backdrop busy: an even one, an uneven one.
_MARKS_IF_EVEN, _MARKS_IF_UNEVEN, _MARK_CONTRAST = 0.15, 0.05, 0.12
_LEAST_MARK = 30  # pixels
# A mask that covers this share of the picture is the whole scene inside a frame.
_WHOLE_SCENE = 0.65
_BACKGROUND, _OBJECT = 1, 2


class NoObjectError(UserError):
    def __init__(self) -> None:
        super().__init__("no object stands out from the background")


class ClutterError(UserError):
    """The background is not plain."""

    MESSAGE = "cluttered background"

    def __init__(self) -> None:
        super().__init__(self.MESSAGE)


def remove_backdrop(rgb: np.ndarray) -> np.ndarray:
    """RGBA [H, W, 4] of a picture [H, W, 3], with the object's mask as alpha."""
    shortest = min(rgb.shape[:2])
    if shortest < _SMALLEST_PICTURE:
        raise UserError(f"the picture is under {_SMALLEST_PICTURE} pixels across")
    colours = np.ascontiguousarray(rgb.transpose(2, 0, 1))
    backdrop = Backdrop(colours, border(rgb.shape[:2], max(1, shortest // _BORDER_DIVISOR)))
    if backdrop.plain_share < _LEAST_PLAIN_BORDER:
        raise ClutterError
    mask = _segment(backdrop)
    if _holds_scenery(mask, backdrop):
        raise ClutterError
    # Gaps show the backdrop behind the object, which the light may set apart from the border.
    behind = dilate(mask, _BEHIND) & ~dilate(mask, _NEAR) & ~lowest_part(mask, _FLOOR)
    if behind.sum() > _FEWEST_BEHIND and np.median(backdrop.contrast[behind]) > backdrop.noise:
        with contextlib.suppress(NoObjectError):
            closer = Backdrop(colours, behind)
            mask, backdrop = _segment(closer, within=mask), closer

    # Pixels on the outline are part backdrop: find how much, and take its colour out.
    share = backdrop.contrast / np.maximum(dilate(backdrop.contrast * mask, 1), 1e-3)
    outline = dilate(mask, 1) & dilate(~mask, 1)
    alpha = np.where(outline, np.where(mask, share.clip(0.5, 1), share.clip(0, 0.49)), mask)
    unmixed = backdrop.colours + (colours - backdrop.colours) / np.maximum(alpha, _FAINTEST_ALPHA)
    return np.dstack([*unmixed.clip(0, 1), alpha]).astype(np.float32)


def _holds_scenery(mask: np.ndarray, backdrop: Backdrop) -> bool:
    """Whether the mask may have taken in a wall, a floor or lettering behind the object."""
    labels, areas = pieces(mask)
    main = labels == areas.argmax()
    rows, columns = box(main)
    beside = ~lowest_part(main, _FLOOR) & (backdrop.contrast > _MARK_CONTRAST)
    beside[: rows.start] = beside[:, columns] = False
    marks = beside.sum() / mask.sum()
    reach = dilate(mask, _EDGE)
    top, bottom, left, right = reach[0], reach[-1], reach[:, 0], reach[:, -1]
    # A tight crop touches all four sides. A floor or a wall fills one, and misses its opposite.
    fills_a_side = (bottom.all() and not top.any()) or (top.all() and not bottom.any())
    # One or two may be the object's own, as the other of a pair of shoes is.
    is_lettering = marks > _MARKS_IF_EVEN and (pieces(beside)[1] > _LEAST_MARK).sum() > 2
    if is_lettering or (fills_a_side and left.any() and right.any()):
        return True
    uneven = backdrop.noise > _EVEN_NOISE and backdrop.plain_share < _EVEN_BORDER
    touches = any(side.any() for side in (top, bottom, left, right))
    return uneven and (touches or marks > _MARKS_IF_UNEVEN or mask.mean() > _WHOLE_SCENE)


def _segment(backdrop: Backdrop, within: np.ndarray | bool = True) -> np.ndarray:
    contrast, tint, noise = backdrop.contrast, backdrop.tint, backdrop.noise
    peak, foot = dilate(contrast, _EDGE), erode(contrast, _EDGE)
    dark = (backdrop.dimming < DEEPEST_SHADOW) & (contrast > _DARK)
    past_halfway = contrast > (peak + foot) / 2 - _EVEN_SHADOW
    bold = (dark | (tint > _MOST_TINTED_SHADOW)) & past_halfway & within
    steps = _step_heights(contrast, peak, foot) * within - noise
    if not (sure := bold | (steps > 0)).any():
        raise NoObjectError
    extent = _without_strays(dilate(sure, _EDGE))
    floor = lowest_part(extent, _FLOOR)

    # The bolder the object, the less likely it is that a faint edge is one of its own.
    boldness = float(np.median(contrast[sure]))
    edges = steps > boldness * np.where(floor, _FLOOR_EDGE, _UPPER_EDGE)
    # Cream is pale, but has less grey in it than even a tinted shadow.
    pastel = (tint > _GREY + noise) & (tint > _PASTEL_PURITY * contrast)
    pastel &= tint > _PASTEL_STRENGTH * dilate(tint, _PENUMBRA)
    bold |= erode(pastel, _EDGE) & ~floor & within

    clear = _clear_patches(backdrop, bold | edges, floor, pale=boldness < _PALE)
    rim = dilate(edges & (foot <= noise), _EDGE)
    shadow = _soft_shadow(contrast, erode(clear, _NEAR), ~bold & ~rim)
    # A broad pale face may have no step of its own, only a dark outline.
    doubtful = (contrast < _DOUBTFUL + noise) | lowest_part(extent, _SHADOW_REACH)
    edges |= ~dilate(doubtful | dilate(shadow, _PENUMBRA), _BESIDE) & within
    shadow &= floor
    # Where a pale leg crosses a shadow, the top of the step is the shadow's side.
    edges &= rim | (dilate(contrast * shadow, _NEAR) < _LEG_OVER_SHADOW * contrast)
    # A face as grey as the shadow beside it is reached too, but unlike the shadow it is even.
    shadow &= (peak - foot > _EVEN_FACE) | (contrast > _BOLD_SHADOW * boldness)
    # Legs and stretchers can fence a shadow in, away from any clear background.
    if (bold & floor).sum() > _BOLD_LEGS * ((bold | edges) & floor).sum():
        grey = (peak - foot < _EVEN_SHADOW) & (tint < _GREY) & (contrast < _DARKEST_SHADOW)
        shadow |= grey & lowest_part(extent, _UNDERNEATH) & ~dilate(bold | edges, _EDGE)

    seeds = np.where(bold | edges, _OBJECT, (clear | shadow | ~np.asarray(within)) * _BACKGROUND)
    if not (seeds == _OBJECT).any():
        raise NoObjectError
    contested = dilate(seeds == 0, 1)
    grown = watershed(np.hypot(*np.gradient(contrast)), seeds, mask=contested)
    return _without_strays(np.where(contested, grown, seeds) == _OBJECT)


def _step_heights(contrast: np.ndarray, peak: np.ndarray, foot: np.ndarray) -> np.ndarray:
    """At the top of each sharp rise in contrast, its height; zero or less elsewhere."""
    rise = contrast - foot
    sharp = peak - contrast < _STEP_SHORTFALL * rise
    sharp &= rise > _STEP_SHARE * (contrast - erode(foot, _NEAR))
    return rise * sharp - _RIPPLE_STEP * dilate(peak, _RIPPLE)


def _clear_patches(
    backdrop: Backdrop, sure: np.ndarray, floor: np.ndarray, pale: bool
) -> np.ndarray:
    """The patches of the backdrop's colour that are backdrop or gaps, and not highlights."""
    contrast = backdrop.contrast
    plain = (contrast <= backdrop.noise + _RIPPLE_NOISE * dilate(contrast, _RIPPLE)) & ~sure
    patches, count = ndimage.label(plain)

    def area(where: np.ndarray) -> np.ndarray:
        return np.bincount(patches[where], minlength=count + 1)

    # A gap ends at sharp edges; a highlight fades.
    shore = plain & dilate(~dilate(plain, _EDGE), _BESIDE)  # not counting specks of JPEG noise
    sharp = dilate(sure, _NEAR) | dilate(contrast > _PALE, _RIPPLE)
    gaps = area(shore & sharp) >= _SHARP_SHORE * area(shore)
    if pale:  # a white seat differs from the backdrop by less than the noise, but on average
        gaps &= area(contrast < _CLEAN_NOISE * backdrop.noise) > _CLEAN_SHARE * area(plain)
    return plain & (gaps | (area(border(plain.shape) | floor) > 0))[patches]


def _soft_shadow(contrast: np.ndarray, clear: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """What can be reached from clear backdrop without crossing any edge, however faint."""
    creased = np.abs(contrast - ndimage.uniform_filter(contrast, 3)) > _FAINTEST_CREASE
    smooth = allowed & ~dilate(creased, _EDGE)
    patches, count = ndimage.label(smooth)
    return smooth & (np.bincount(patches[clear], minlength=count + 1) > 0)[patches]


def _without_strays(mask: np.ndarray) -> np.ndarray:
    """Drops captions, logos and dust: pieces that are small, and flat or far from the object."""
    labels, areas = pieces(mask)
    keep = areas >= _MAJOR_PIECE * areas.max()
    boxes = ndimage.find_objects(labels)
    for _ in range(2):  # highlights can cut a column from its seat, and a base from the column
        rows, columns = box(keep[labels])
        for label, (own_rows, own_columns) in enumerate(boxes, 1):
            gap = max(_gap(rows, own_rows) / _GAP_UP, _gap(columns, own_columns) / _GAP_ACROSS)
            keep[label] |= gap < length(rows) and length(own_rows) > _TALL_PIECE * length(rows)
    return keep[labels]


def _gap(first: slice, second: slice) -> int:
    return max(first.start - second.stop, second.start - first.stop)

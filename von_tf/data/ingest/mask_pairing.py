"""Which pictures are masks, and of which photos: in --masks, or lying among the photos."""

import collections
import dataclasses
import re
from pathlib import Path, PurePosixPath

from von_tf.data.ingest.discovery import is_picture, match_key, name_of, walk
from von_tf.data.ingest.mask_files import looks_like_mask
from von_tf.errors import UserError

_WORD = (
    r"(?:masks?|mattes?|alphas?|segs?|segmentations?|trimaps?|labels?|annotations?|gt|silhouettes?)"
)
_AFFIX = re.compile(rf"^{_WORD}[-_. ]|[-_. ]{_WORD}$|(?<=\d)mask$")
_FOLDER = re.compile(rf"(?:.*[-_. ])?{_WORD}(?:[-_. ].*|class|object)?")


@dataclasses.dataclass
class Pairing:
    """The photos, each one's mask if it has one, and every picture that is a mask."""

    photos: list[Path]
    mask_of: dict[Path, Path]
    masks: list[Path]


def _key(path: Path, root: Path) -> PurePosixPath:
    return PurePosixPath(match_key(name_of(path, root)))


def _unmarked(key: PurePosixPath) -> PurePosixPath:
    """The name of a mask's photo: `a/b_mask` is the mask of `a/b`."""
    return key.parent / match_key(_AFFIX.sub("", key.name))


def pair_masks(pictures: list[Path], root: Path, folder: Path | None) -> Pairing:
    """Sorts the `pictures` under `root`. `folder` is that of --masks."""
    apart = folder is not None and folder.resolve() != root.resolve()
    listed = list(filter(is_picture, walk(folder))) if folder and apart else []
    taken = {path.resolve() for path in listed}
    keys = {path: _key(path, root) for path in pictures if path.resolve() not in taken}
    among = _masks_among(keys, trust_names=folder is not None and not apart)
    photos = [path for path in keys if path not in among]
    if folder and not (listed or among):
        raise UserError(f"there are no masks in --masks={folder}.")

    by_name = {name: mask for mask in among for name in _names_for(keys[mask])}
    if folder:
        by_name |= {_unmarked(_key(mask, folder)): mask for mask in listed}
        by_name |= {_key(mask, folder): mask for mask in listed}
    mask_of = {}
    for photo in photos:
        key = keys[photo]
        # photos/a and masks/a differ in one folder, which may be any.
        names = (key, *(_in_any_folder(key, place) for place in range(len(key.parts) - 1)))
        if found := [by_name[name] for name in names if name in by_name]:
            mask_of[photo] = found[0]
    return Pairing(photos, mask_of, [*among, *listed])


def _in_any_folder(key: PurePosixPath, place: int) -> PurePosixPath:
    return PurePosixPath(*key.parts[:place], "\0", *key.parts[place + 1 :])


def _names_for(mask: PurePosixPath) -> list[PurePosixPath]:
    """The names that its photo may have."""
    key = _unmarked(mask)
    names = [key]
    for place, part in enumerate(key.parts[:-1]):
        if _FOLDER.fullmatch(part):
            above = PurePosixPath(*key.parts[:place], *key.parts[place + 1 :])
            names += [above, _in_any_folder(key, place)]
    return names


def _masks_among(keys: dict[Path, PurePosixPath], trust_names: bool) -> dict[Path, None]:
    """The pictures that are named as masks, or as another picture is, and that look like masks."""
    namesakes = collections.Counter(key.name for key in keys.values())
    same_path = collections.Counter(keys.values())
    masks: dict[Path, None] = {}
    for path, key in keys.items():
        marked = _unmarked(key) != key
        has_photo = namesakes[_unmarked(key).name] > (0 if marked else 1)
        named = marked or (has_photo and any(map(_FOLDER.fullmatch, key.parts[:-1])))
        if (marked and trust_names) or (
            (named or same_path[key] > 1) and looks_like_mask(path, named and has_photo)
        ):
            masks[path] = None
    # With no photo at all, they are silhouettes to learn from.
    return masks if len(masks) < len(keys) else {}

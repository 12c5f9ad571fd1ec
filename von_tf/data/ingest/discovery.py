"""Finding the objects and photos in a folder tree, and passing over everything else."""

import collections
import os
import re
import unicodedata
import urllib.parse
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from von_tf.errors import UserError
from von_tf.io import images, meshes, volumes

# Of one object's files, the first format in this order that can be read is used.
_SHAPE_SUFFIXES = (*meshes.SUFFIXES, *volumes.SUFFIXES, *meshes.FOREIGN_SUFFIXES)
_SHAPENET_STEM = "model_normalized"
_MASK_ENDING = re.compile(r"[-_.]mask$")


def walk(root: Path) -> list[Path]:
    """Every visible file under `root`, in order. Links are followed once."""
    if not root.exists():
        raise UserError(f"there is no folder {root}.")
    if root.is_file():
        return [root]

    def stop(error: OSError) -> None:
        raise error

    def visible(name: str) -> bool:
        return not name.startswith(".") and name not in ("__MACOSX", "@eaDir")

    found, seen = [], set()
    for folder, subfolders, names in os.walk(root, onerror=stop, followlinks=True):
        real = Path(folder).resolve()
        subfolders[:] = [] if real in seen else sorted(filter(visible, subfolders))
        found += [] if real in seen else [Path(folder, name) for name in names if visible(name)]
        seen.add(real)
    return sorted(found)


def name_of(path: Path, root: Path) -> str:
    """What a file is called in messages and in the data set."""
    name = path.name if path == root else path.relative_to(root).as_posix()
    return os.fsencode(name).decode(errors="backslashreplace")


def match_key(name: str) -> str:
    """A photo's name as another file may spell it: any letter case, slashes and suffix."""
    path = PurePosixPath(unicodedata.normalize("NFKC", name).casefold().replace("\\", "/"))
    while path.suffix in images.SUFFIXES:
        path = path.with_suffix("")
    return path.as_posix()


def find_shapes(root: Path) -> list[list[Path]]:
    """For each object, its files, the preferred one first."""
    objects = collections.defaultdict(list)
    for path in walk(root):
        if path.suffix.lower() in _SHAPE_SUFFIXES:
            stem = re.sub(r"\.(solid|surface)$", "", path.stem)
            objects[
                path.parent, _SHAPENET_STEM if stem.startswith(_SHAPENET_STEM) else stem
            ].append(path)
    return [
        sorted(paths, key=lambda path: _SHAPE_SUFFIXES.index(path.suffix.lower()))
        for paths in objects.values()
    ]


def find_photos(root: Path, masks: Iterable[Path] = ()) -> tuple[list[Path], list[Path]]:
    """The photos, and the pictures that are meshes' textures."""
    files = walk(root)
    named = {name.casefold() for path in files for name in _texture_paths(path)}
    shapenet = {p.parent.parent / "images" for p in files if p.name == f"{_SHAPENET_STEM}.obj"}
    mask_files = {path.resolve() for path in masks}
    photos: list[Path] = []
    textures: list[Path] = []
    for path in files:
        if path.suffix.lower() not in images.SUFFIXES | images.FOREIGN_SUFFIXES:
            continue
        if path.parent in shapenet or os.path.normpath(path).casefold() in named:
            textures.append(path)
        elif not mask_files or path.resolve() not in mask_files:
            photos.append(path)
    return photos, textures


def _texture_paths(path: Path) -> Iterator[str]:
    suffix = path.suffix.lower()
    if suffix not in (".mtl", ".gltf", ".ply") or not path.is_file():
        return
    with path.open(encoding="utf-8", errors="replace") as file:
        text = file.read(2**12 if suffix == ".ply" else -1)
    if suffix == ".gltf":
        uris = re.findall(r'"uri"\s*:\s*"((?!data:)[^"]*)"', text)
        names = [urllib.parse.unquote(uri) for uri in uris]
    else:
        lines = re.findall(
            r"(?im)^\s*(?:map_\w+|bump|disp|norm|refl|comment TextureFile)\s+(.+)", text
        )
        # Options may come before the name, and the name may hold spaces.
        names = [line.split(None, skip)[-1].strip() for line in lines for skip in range(12)]
    for name in names:
        relative = PurePosixPath(name.replace("\\", "/"))
        yield os.path.normpath(path.parent / relative)
        yield os.path.normpath(path.parent / relative.name)


def find_masks(root: Path, photos: Path) -> dict[str, Path]:
    """Mask files by the `match_key` of their photos. A name may end in "_mask", and must
    where masks and photos share a folder."""
    files = [path for path in walk(root) if path.suffix.lower() in images.SUFFIXES]
    if root.resolve() == photos.resolve():
        files = [path for path in files if _MASK_ENDING.search(match_key(path.name))]
    if not files:
        raise UserError(f"there are no masks in --masks={root}.")
    return {match_key(_MASK_ENDING.sub("", match_key(name_of(path, root)))): path for path in files}

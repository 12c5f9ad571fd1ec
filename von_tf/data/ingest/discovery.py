"""Finding the objects and photos in a folder tree, and accounting for everything else."""

import collections
import os
import re
import unicodedata
import urllib.parse
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from von_tf.errors import UserError
from von_tf.io import images, meshes, volumes
from von_tf.io.text import read_text

# Of one object's files, the first format in this order that can be read is used.
_SHAPE_SUFFIXES = (*meshes.SUFFIXES, *volumes.SUFFIXES, *meshes.FOREIGN_SUFFIXES)
_SHAPENET_STEM = "model_normalized"
_PLY_HEADER_BYTES = 2**12


def walk(root: Path, hidden: list[Path] | None = None) -> list[Path]:
    """Every visible file under `root`, in order. Links are followed once.

    The hidden files and folders that it passes are added to `hidden`.
    """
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
        if (real := Path(folder).resolve()) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        if hidden is not None:
            hidden += [Path(folder, name) for name in names + subfolders if not visible(name)]
        subfolders[:] = sorted(filter(visible, subfolders))
        found += [Path(folder, name) for name in names if visible(name)]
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


def is_shape(path: Path) -> bool:
    return path.suffix.lower() in _SHAPE_SUFFIXES


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in images.SUFFIXES | images.FOREIGN_SUFFIXES


def find_shapes(root: Path) -> list[list[Path]]:
    """For each object, its files, the preferred one first."""
    objects = collections.defaultdict(list)
    for path in filter(is_shape, walk(root)):
        stem = re.sub(r"\.(solid|surface)$", "", path.stem)
        shared_stem = _SHAPENET_STEM if stem.startswith(_SHAPENET_STEM) else stem
        objects[path.parent, shared_stem].append(path)
    return [
        sorted(paths, key=lambda path: _SHAPE_SUFFIXES.index(path.suffix.lower()))
        for paths in objects.values()
    ]


def companions(path: Path) -> list[Path]:
    """The other files that a shape's geometry may be read from."""
    if path.suffix.lower() == ".gltf":
        return [Path(name) for name in _named_files(path) if not is_picture(Path(name))]
    return [path.with_name(f"{path.name}.info")]


def find_photos(root: Path) -> tuple[list[Path], list[Path]]:
    """The pictures that may be photos, and those that are meshes' textures."""
    files = walk(root)
    named = {name.casefold() for path in files for name in _named_files(path)}
    shapenet = {p.parent.parent / "images" for p in files if p.name == f"{_SHAPENET_STEM}.obj"}
    photos: list[Path] = []
    textures: list[Path] = []
    for path in filter(is_picture, files):
        is_texture = path.parent in shapenet or os.path.normpath(path).casefold() in named
        (textures if is_texture else photos).append(path)
    return photos, textures


def _named_files(path: Path) -> Iterator[str]:
    """Where the textures and buffers that a material or a mesh names may lie."""
    suffix = path.suffix.lower()
    if suffix not in (".mtl", ".gltf", ".ply") or not path.is_file():
        return
    try:
        text = read_text(path, most_bytes=_PLY_HEADER_BYTES if suffix == ".ply" else -1)
    except PermissionError:  # If it is wanted as a shape, it is named as unusable then.
        return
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

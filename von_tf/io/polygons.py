"""The formats whose faces are polygons: OBJ, OFF and PLY.

trimesh 5.2 misplaces OBJ's relative indices, takes a cut-off OFF or PLY for a whole one, refuses a
binary PLY that mixes triangles and quads, and fills the notches of concave faces.
"""

import array
import functools
import itertools
import operator
import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import mapbox_earcut
import numpy as np

from von_tf.errors import UserError

MAX_TRIANGLES = 5_000_000
_PLY_TYPES = {
    name: code
    for names in (
        "char uchar short ushort int uint float double",
        "int8 uint8 int16 uint16 int32 uint32 float32 float64",
    )
    for name, code in zip(names.split(), "bBhHiIfd", strict=True)
}

Mesh = tuple[np.ndarray, np.ndarray]


def check_triangle_count(triangles: int) -> None:
    if triangles > MAX_TRIANGLES:
        raise UserError(f"more than the limit of {MAX_TRIANGLES:,} triangles: simplify the mesh")


def _records(path: Path) -> Iterator[list[str]]:
    """The words of each line that has any, without comments."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        words: list[str] = []
        for line in file:
            words += line.partition("#")[0].split()
            if words[-1:] == ["\\"]:
                words.pop()
            elif words:
                yield words
                words = []


def _read_obj(path: Path) -> Mesh:
    with path.open("rb") as file:
        check_triangle_count(
            sum(block.count(b"\nf ") for block in iter(lambda: file.read(2**24), b""))
        )
        file.seek(-1, 2)
        ends_mid_line = file.read() not in b"\r\n"
    coordinates, corners, sides = array.array("d"), array.array("q"), array.array("q")
    for kind, *words in _records(path):
        if kind == "v":
            x, y, z = words[:3]
            coordinates.extend((float(x), float(y), float(z)))
        elif kind == "f":
            indices = [int(word.partition("/")[0]) for word in words]
            corners.extend([i - 1 if i >= 0 else i + len(coordinates) // 3 for i in indices])
            sides.append(len(indices))
    vertex_count = len(coordinates) // 3
    # OBJ states no counts. A cut shows as an unfinished line, after vertices that no face uses.
    if ends_mid_line and sides and (sides[-1] < 3 or len(np.unique(corners)) < 0.9 * vertex_count):
        raise ValueError("it ends in the middle of its faces")
    return _triangulate(coordinates, corners, sides)


def _read_off(path: Path) -> Mesh:
    records = _records(path)
    header = re.fullmatch(r"[STCN]*OFF(.*)", " ".join(next(records)))
    if not header:
        raise ValueError("no OFF header")
    vertex_count, face_count = map(int, (header[1].split() or next(records))[:2])
    check_triangle_count(face_count)
    coordinates, corners, sides = array.array("d"), array.array("q"), array.array("q")
    for _, (x, y, z, *_) in zip(range(vertex_count), records, strict=False):
        coordinates.extend((float(x), float(y), float(z)))
    for _, (side, *words) in zip(range(face_count), records, strict=False):
        sides.append(int(side))
        corners.extend(map(int, words[: sides[-1]]))
    if len(sides) < face_count or len(corners) < sum(sides):
        raise ValueError(f"it ends before the last of its {face_count} faces")
    return _triangulate(coordinates, corners, sides)


def _ply_header(file: BinaryIO) -> tuple[str, list[tuple[str, int, list[list[str]]]]]:
    """The encoding, and each element's name, count and properties (their types, then name)."""
    if file.readline(80).strip() != b"ply":
        raise ValueError("no PLY header")
    encoding = "ascii"
    elements: list[tuple[str, int, list[list[str]]]] = []
    for line in file:
        match line.decode("latin-1").split():
            case ["format", encoding, _]:
                pass
            case ["element", name, count]:
                elements.append((name, int(count), []))
            case ["property", "list", *words] | ["property", *words]:
                elements[-1][2].append([*(_PLY_TYPES[kind] for kind in words[:-1]), words[-1]])
            case ["end_header"]:
                return encoding, elements
    raise ValueError("it ends within its header")


def _ply_records(file: BinaryIO, encoding: str) -> Iterator[Callable[[str], Sequence[float]]]:
    """For each record, a function that reads its next numbers, given a `struct` code for each."""

    def from_text(words: Iterator[bytes], codes: str) -> Sequence[float]:
        numbers = list(map(float, itertools.islice(words, len(codes))))
        if len(numbers) < len(codes):
            raise ValueError("it ends before the last of its faces")
        return numbers

    def from_bytes(codes: str) -> Sequence[float]:
        layout = (">" if encoding == "binary_big_endian" else "<") + codes
        return struct.unpack(layout, file.read(struct.calcsize(layout)))

    if encoding != "ascii":
        return itertools.repeat(from_bytes)
    # A line is a record: some writers put more on it than they declare.
    lines = itertools.chain(filter(None, map(bytes.split, file)), [[]])
    return (functools.partial(from_text, iter(words)) for words in lines)


def _read_ply(path: Path) -> Mesh:
    coordinates, corners, sides = array.array("d"), array.array("q"), array.array("q")
    with path.open("rb") as file:
        encoding, elements = _ply_header(file)
        check_triangle_count(sum(count for name, count, _ in elements if name == "face"))
        records = _ply_records(file, encoding)
        for name, count, properties in elements:
            if name == "vertex":
                names, codes = [p[-1] for p in properties], "".join(code for code, _ in properties)
                position = operator.itemgetter(*map(names.index, "xyz"))
                for take in itertools.islice(records, count):
                    coordinates.extend(position(take(codes)))
                continue
            for take in itertools.islice(records, count if properties else 0):
                for code, *listed, field in properties:
                    (number,) = take(code)
                    if listed and not 0 <= number <= MAX_TRIANGLES:
                        raise ValueError(f"a list of {number} values")
                    values = take(listed[0] * int(number)) if listed else ()
                    if name == "face" and field in ("vertex_indices", "vertex_index"):
                        corners.extend(map(int, values))
                        sides.append(len(values))
    return _triangulate(coordinates, corners, sides)


def _triangulate(
    coordinates: Iterable[float], corners: Iterable[int], sides: Iterable[int]
) -> Mesh:
    """Triangles of faces given as one run of vertex indices and each face's number of them."""
    vertices = np.asarray(coordinates).reshape(-1, 3)
    indices, counts = np.asarray(corners), np.asarray(sides)
    check_triangle_count(np.maximum(counts - 2, 0).sum())
    starts = np.cumsum(counts) - counts
    pieces = [np.empty((0, 3), np.int64)]
    for count in np.unique(counts[counts >= 3]):
        faces = indices[starts[counts == count, None] + np.arange(count)]
        if count == 3:
            pieces.append(faces)
            continue
        spokes = vertices[faces[:, 1:]] - vertices[faces[:, :1]]
        fan_normals = np.cross(spokes[:, :-1], spokes[:, 1:])
        normals = fan_normals.sum(1)
        # A fan serves unless it folds back over a notch.
        folded = (np.einsum("fti,fi->ft", fan_normals, normals) < 0).any(1)
        pieces += [faces[~folded][:, [0, i, i + 1]] for i in range(1, count - 1)]
        for face, normal in zip(faces[folded], normals[folded], strict=True):
            flat = np.delete(vertices[face], np.abs(normal).argmax(), 1)
            ears = mapbox_earcut.triangulate_float64(flat.copy("C"), np.array([count], np.uint32))
            # Corners in the face's own order keep its orientation.
            pieces.append(face[np.sort(ears.reshape(-1, 3), 1)])
    return vertices, np.concatenate(pieces)


READERS = {".obj": _read_obj, ".off": _read_off, ".ply": _read_ply}

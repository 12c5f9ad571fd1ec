"""Reading OBJ and OFF.

trimesh 5.2 misplaces OBJ's relative indices, takes a cut-off OFF for a whole one, and fills the
notches of concave faces.
"""

import array
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from von_tf.errors import UserError
from von_tf.io.polygons import Mesh, check_triangle_count, triangulate
from von_tf.io.text import read_text

# OBJ states no counts. With fewer of its vertices in use, one may have lost its last faces.
_LEAST_USED = 0.9


def _records(text: str) -> Iterator[list[str]]:
    """The words of each line that has any, without comments or the padding after the last."""
    words: list[str] = []
    for line in re.finditer(r"[^\n\0\x1a]+", text):
        words += line[0].partition("#")[0].split()
        if words and words[-1].endswith("\\"):
            words += words.pop()[:-1].split()
        elif words:
            yield words
            words = []


def read_obj(path: Path) -> Mesh:
    text = read_text(path)
    check_triangle_count(text.count("\nf "))
    coordinates, corners, sides = array.array("d"), array.array("q"), array.array("q")
    on_lines = array.array("q")
    for kind, *words in _records(text):
        if kind == "v":
            x, y, z = words[:3]
            coordinates.extend((float(x), float(y), float(z)))
        elif kind in ("f", "l", "p"):
            numbers = [int(word.partition("/")[0]) for word in words]
            indices = [i - 1 if i >= 0 else i + len(coordinates) // 3 for i in numbers]
            (corners if kind == "f" else on_lines).extend(indices)
            if kind == "f":
                sides.append(len(indices))
    unfinished = text[text.rfind("\n") + 1 :].split()[:1]
    if unfinished in (["v"], ["vn"], ["vt"]) and not sides:
        raise ValueError("it ends among its vertices")
    if unfinished == ["f"] and sides[-1] < 3:
        raise ValueError("it ends within a face")
    vertices, triangles = triangulate(coordinates, corners, sides)
    if unfinished == ["f"]:
        used = len(np.unique(corners + on_lines)) / len(vertices)
        if used < _LEAST_USED and _is_open(vertices, triangles):
            raise UserError(
                f"it may be cut short: its last line has no end, and {1 - used:.0%} of its "
                "vertices are in no face. If it is whole, add a line break at the end"
            )
    return vertices, triangles


def _is_open(vertices: np.ndarray, triangles: np.ndarray) -> bool:
    """Whether some edge has a triangle on one side only."""
    welded = np.unique(vertices, axis=0, return_inverse=True)[1].ravel()[triangles]
    edges = np.sort(np.stack([welded, np.roll(welded, 1, 1)], -1).reshape(-1, 2), 1)
    return bool((np.unique(edges, axis=0, return_counts=True)[1] == 1).any())


def read_off(path: Path) -> Mesh:
    records = _records(read_text(path))
    # The keyword is optional, and ModelNet glues the counts to it.
    header = re.sub(r"^[STCN]*OFF", "", " ".join(next(records))).split()
    if header == ["BINARY"]:
        raise UserError("binary OFF is not read: export it as PLY or as text")
    vertex_count, face_count = map(int, (header or next(records))[:2])
    check_triangle_count(face_count)
    coordinates, corners, sides = array.array("d"), array.array("q"), array.array("q")
    for _, (x, y, z, *_) in zip(range(vertex_count), records, strict=False):
        coordinates.extend((float(x), float(y), float(z)))
    for _, (side, *words) in zip(range(face_count), records, strict=False):
        sides.append(int(side))
        corners.extend(map(int, words[: sides[-1]]))
    if len(sides) < face_count or len(corners) < sum(sides):
        raise ValueError(f"it ends before the last of its {face_count} faces")
    return triangulate(coordinates, corners, sides)

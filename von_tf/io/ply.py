"""Reading PLY.

trimesh 5.2 takes a cut-off file for a whole one, and refuses a binary one that mixes triangles
and quads.
"""

import array
import dataclasses
import functools
import io
import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from von_tf.io.polygons import (
    MAX_TRIANGLES,
    Mesh,
    check_triangle_count,
    strip_triangles,
    triangulate,
)
from von_tf.io.text import read_text

_STRUCT_CODES = {
    name: code
    for names in (
        "char uchar short ushort int uint float double",
        "int8 uint8 int16 uint16 int32 uint32 float32 float64 int64 uint64",
    )
    for name, code in zip(names.split(), "bBhHiIfdqQ", strict=False)
}
_BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": ""}
_SURFACES = ("face", "tristrips")
_LONGEST_LIST = 4 * MAX_TRIANGLES

# Reads a record's next numbers, given a `struct` code for each.
Take = Callable[[str], Sequence[Any]]


@dataclasses.dataclass(frozen=True)
class _Element:
    """Each property has one `struct` code; a list has that of its length, then its items'."""

    name: str
    count: int
    properties: dict[str, str] = dataclasses.field(default_factory=dict)

    def values(self, take: Take) -> dict[str, Any]:
        """One record, by property."""
        record = {}
        for name, codes in self.properties.items():
            code, item = codes[0], codes[1:]
            (number,) = take(code)
            if item and not 0 <= number <= _LONGEST_LIST:
                raise ValueError(f"a list of {number} values")
            record[name] = take(item * int(number)) if item else number
        return record

    @property
    def index_property(self) -> str:
        lists = [name for name, codes in self.properties.items() if len(codes) == 2]
        return next((name for name in lists if name.startswith("vertex_ind")), lists[0])


def read_ply(path: Path) -> Mesh:
    vertices, triangles = np.empty((0, 3)), [np.empty((0, 3), np.int64)]
    corners, sides = array.array("q"), array.array("q")
    with path.open("rb") as raw:
        plain = raw.peek(5).startswith((b"ply\n", b"ply\r\n"))
        file: BinaryIO = raw if plain else io.BytesIO(read_text(path).encode())
        byte_order, elements = _header(file)
        check_triangle_count(sum(element.count for element in elements if element.name == "face"))
        while elements and elements[-1].name not in ("vertex", *_SURFACES):
            elements.pop()
        takes = _records(file, byte_order)
        for element in filter(lambda element: element.count and element.properties, elements):
            table = _table(file, byte_order, element)
            records = itertools.islice(takes, element.count if table is None else 0)
            if element.name == "vertex":
                rows = table if table is not None else map(element.values, records)
                vertices = _positions(rows)
                continue
            if table is not None and element.name == "face":
                triangles.append(table[element.index_property]["items"].astype(np.int64))
            indices = element.index_property if element.name in _SURFACES else ""
            for record in map(element.values, records):
                if element.name == "face":
                    corners.extend(map(int, record[indices]))
                    sides.append(len(record[indices]))
                elif element.name == "tristrips":
                    triangles.append(strip_triangles(np.array(record[indices], np.int64)))
    triangles.append(triangulate(vertices.ravel(), corners, sides)[1])
    check_triangle_count(sum(map(len, triangles)))
    return vertices, np.concatenate(triangles)


def _table(file: BinaryIO, byte_order: str, element: _Element) -> np.ndarray | None:
    """All of a binary element at once, if it has no lists or they all hold three items."""
    if not byte_order or element.name not in ("vertex", "face"):
        return None
    lists = [name for name, codes in element.properties.items() if codes[1:]]
    layout = np.dtype(
        [
            (name, [("length", codes[0]), ("items", codes[1], 3)] if codes[1:] else codes)
            for name, codes in element.properties.items()
        ]
    ).newbyteorder(byte_order)  # type: ignore[arg-type]
    start, wanted = file.tell(), layout.itemsize * element.count
    present = file.seek(0, io.SEEK_END) - file.seek(start)
    if wanted <= present:
        table = np.frombuffer(file.read(wanted), layout)
        if all((table[name]["length"] == 3).all() for name in lists):
            return table
    file.seek(start)
    return None


def _positions(rows: np.ndarray | Iterator[dict[str, Any]]) -> np.ndarray:
    if isinstance(rows, np.ndarray):
        return np.stack([rows[axis] for axis in "xyz"], 1).astype(float)
    numbers = array.array("d", (row[axis] for row in rows for axis in "xyz"))
    return np.reshape(numbers, (-1, 3))


def _header(file: BinaryIO) -> tuple[str, list[_Element]]:
    """The byte order, which is empty for text, and the elements."""
    if file.readline(80).strip().lower() != b"ply":
        raise ValueError("no PLY header")
    byte_order, elements = "", []
    for line in file:
        match line.decode("latin-1").split():
            case ["format", encoding, _]:
                byte_order = _BYTE_ORDERS[encoding]
            case ["element", name, count]:
                elements.append(_Element(name, int(count)))
            case ["property", "list", *types, name] | ["property", *types, name]:
                elements[-1].properties[name] = "".join(_STRUCT_CODES[kind] for kind in types)
            case ["end_header"]:
                return byte_order, elements
    raise ValueError("it ends within its header")


def _records(file: BinaryIO, byte_order: str) -> Iterator[Take]:
    def from_text(words: Iterator[bytes], codes: str) -> Sequence[float]:
        numbers = list(map(float, itertools.islice(words, len(codes))))
        if len(numbers) < len(codes):
            raise ValueError("it ends before the last of its faces")
        return numbers

    def from_bytes(codes: str) -> Sequence[float]:
        layout = byte_order + codes
        return struct.unpack(layout, file.read(struct.calcsize(layout)))

    if byte_order:
        return itertools.repeat(from_bytes)
    # A line is a record: some writers put more on it than they declare.
    lines = itertools.chain(filter(None, map(bytes.split, file)), [[]])
    return (functools.partial(from_text, iter(words)) for words in lines)

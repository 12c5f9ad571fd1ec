"""Reading STL. A binary file may be padded, or state no count or a wrong one."""

import re
from pathlib import Path

import numpy as np

from von_tf.io.polygons import MAX_TRIANGLES, Mesh, check_triangle_count
from von_tf.io.text import read_text

_HEADER_BYTES = 84
_PADDING = b"\0\r\n \x1a\xff"
_RECORD = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
# A binary header may begin with "solid" too, so text is known by its first facet.
_TEXT_START = re.compile(rb"(?is)solid.{0,500}?\sfacet\s.{0,200}?outer\s+loop\s+vertex")


def read_stl(path: Path) -> Mesh:
    with path.open("rb") as file:
        head = file.read(2**12)
    is_text = _TEXT_START.search(head.replace(b"\0", b""))
    corners = _text_corners(read_text(path)) if is_text else _binary_corners(path, head)
    return corners.astype(float), np.arange(len(corners)).reshape(-1, 3)


def _text_corners(text: str) -> np.ndarray:
    text = text.lower()
    check_triangle_count(text.count("endfacet"))
    if text.rfind("endsolid") < text.rfind("endloop") or "endsolid" not in text:
        raise ValueError("it ends without endsolid")
    found = re.findall(r"(?:loop|(?<=[\d.]))\s+vertex\s+(\S+)\s+(\S+)\s+(\S+)", text)
    # Some writers follow their locale, and write decimal commas.
    return np.array([[float(word.replace(",", ".")) for word in corner] for corner in found])


def _binary_corners(path: Path, head: bytes) -> np.ndarray:
    present = (path.stat().st_size - _HEADER_BYTES) // _RECORD.itemsize
    stated = int.from_bytes(head[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")
    if stated > max(present, MAX_TRIANGLES):  # A placeholder that was never filled in.
        stated = 0
    if stated > present:
        raise ValueError(f"it ends before the last of its {stated:,} triangles")
    check_triangle_count(stated or present)
    body = path.read_bytes()[_HEADER_BYTES:]
    begun = -(-len(body.rstrip(_PADDING)) // _RECORD.itemsize)
    if not stated and begun > present:
        raise ValueError("it states no count, and ends within a triangle")
    records = np.frombuffer(body, _RECORD, present)
    # Past the stated count, records are triangles if their normals are of length 1, or left blank.
    lengths = np.linalg.norm(records["normal"][stated:begun], axis=1)
    goes_on = not stated or (
        begun <= present and ((abs(lengths - 1) < 0.01) | (lengths == 0)).all()
    )
    count = max(stated, begun) if goes_on else stated
    check_triangle_count(count)
    return records["corners"][:count].reshape(-1, 3)

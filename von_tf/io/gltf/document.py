"""A glTF file's JSON tree, and the arrays that its accessors stand for."""

import base64
import functools
import json
import struct
import urllib.parse
from pathlib import Path
from typing import Any

import DracoPy
import meshopt
import numpy as np

from von_tf.errors import UserError
from von_tf.io.polygons import MAX_TRIANGLES

Entry = dict[str, Any]

DRACO = "KHR_draco_mesh_compression"
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_GLB_HEADER_BYTES, _CHUNK_HEADER_BYTES = 12, 8


def extension(entry: Entry, *names: str) -> Entry | None:
    """The data of the first of these extensions that an entry has."""
    extensions = entry.get("extensions", {})
    return next((extensions[name] for name in names if name in extensions), None)


class Document:
    def __init__(self, path: Path) -> None:
        self._folder, content = path.parent, path.read_bytes()
        chunks = _glb_chunks(content) if content.startswith(b"glTF") else {b"JSON": content}
        self.tree: Entry = json.loads(chunks[b"JSON"])
        self._embedded = chunks.get(b"BIN\0", b"")
        self._buffer = functools.cache(self._read_buffer)
        self._view = functools.cache(self._read_view)

    @property
    def is_self_contained(self) -> bool:
        """Whether it names no buffer in another file."""
        uris = [buffer.get("uri", "data:") for buffer in self.tree.get("buffers", [])]
        return all(uri is None or uri.startswith("data:") for uri in uris)

    def accessor(self, index: int) -> np.ndarray:
        """[count, components], with sparse values in place and normalised integers as floats."""
        entry = self.tree["accessors"][index]
        shape = _checked_count(entry), _WIDTHS[entry["type"]]
        component = entry["componentType"]
        if "bufferView" in entry:
            values = self._array(entry, shape, component)
        else:
            values = np.zeros(shape, _COMPONENTS[component])
        if sparse := entry.get("sparse"):
            count, where = sparse["count"], sparse["indices"]
            rows = self._array(where, (count, 1), where["componentType"])[:, 0]
            values = values.copy()
            values[rows] = self._array(sparse["values"], (count, shape[1]), component)
        return _dequantised(values, entry)

    def vertex_data(self, primitive: Entry, names: list[str]) -> tuple[Entry, np.ndarray | None]:
        """The named attributes of a primitive, and its indices if it has any."""
        accessors = primitive["attributes"]
        compressed = extension(primitive, DRACO)
        attributes = {name: self.accessor(accessors[name]) for name in names}
        if compressed is None:
            indexed = "indices" in primitive
            return attributes, self.accessor(primitive["indices"])[:, 0] if indexed else None
        mesh = DracoPy.decode(bytes(self._view(compressed["bufferView"])))
        for name in attributes.keys() & compressed["attributes"].keys():
            values = mesh.get_attribute_by_unique_id(compressed["attributes"][name])["data"]
            attributes[name] = _dequantised(values, self.tree["accessors"][accessors[name]])
        return attributes, np.ravel(mesh.faces)

    def _array(self, source: Entry, shape: tuple[int, int], component: int) -> np.ndarray:
        dtype, view = np.dtype(_COMPONENTS[component]), source["bufferView"]
        stride = self.tree["bufferViews"][view].get("byteStride") or shape[1] * dtype.itemsize
        offset = source.get("byteOffset", 0)
        return np.ndarray(shape, dtype, self._view(view), offset, (stride, dtype.itemsize))

    def _read_view(self, index: int) -> memoryview:
        entry = self.tree["bufferViews"][index]
        packed = extension(entry, *MESHOPT)
        if packed is None:
            return self._span(entry)
        unpacked = meshopt.decode_gltf_buffer(
            bytes(self._span(packed)),
            _checked_count(packed),
            packed["byteStride"],
            packed["mode"],
            packed.get("filter"),
        )
        return memoryview(unpacked.tobytes())

    def _span(self, entry: Entry) -> memoryview:
        start, length = entry.get("byteOffset", 0), entry["byteLength"]
        span = memoryview(self._buffer(entry["buffer"]))[start : start + length]
        if len(span) < length:
            raise ValueError("a buffer ends before its data does")
        return span

    def _read_buffer(self, index: int) -> bytes:
        entry = self.tree["buffers"][index]
        uri = entry.get("uri")
        if uri is None:
            return self._embedded
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        if urllib.parse.urlsplit(uri).scheme or uri.startswith("/"):
            raise UserError(f"its buffer {uri[:80]} is not a relative path: export it as GLB")
        path = self._folder / urllib.parse.unquote(uri).replace("\\", "/")
        with path.open("rb") as file:
            return file.read(min(entry["byteLength"], path.stat().st_size))


def _glb_chunks(content: bytes) -> dict[bytes, bytes]:
    version, length = struct.unpack_from("<II", content, 4)
    if version != 2:
        raise UserError(f"glTF {version} is not read: export it as glTF 2.0")
    chunks: dict[bytes, bytes] = {}
    at = _GLB_HEADER_BYTES
    while at + _CHUNK_HEADER_BYTES <= min(length, len(content)):
        size, kind = struct.unpack_from("<I4s", content, at)
        at += _CHUNK_HEADER_BYTES + size
        if at > len(content):
            raise ValueError("it ends within a chunk")
        chunks.setdefault(kind, content[at - size : at])
    chunks[b"JSON"] = chunks[b"JSON"].rstrip(b"\0")  # Some writers pad it with zeros, not spaces.
    return chunks


def _checked_count(entry: Entry) -> int:
    """A count that takes no room in the file must not decide how much memory is taken."""
    if entry["count"] > 3 * MAX_TRIANGLES:
        raise UserError(f"more than the limit of {MAX_TRIANGLES:,} triangles: simplify the mesh")
    return entry["count"]


def _dequantised(values: np.ndarray, accessor: Entry) -> np.ndarray:
    if not accessor.get("normalized") or values.dtype.kind == "f":
        return values
    return np.maximum(values / np.iinfo(_COMPONENTS[accessor["componentType"]]).max, -1)

"""From polygons and strips to triangles, within the limit that all mesh formats share."""

from collections.abc import Iterable

import mapbox_earcut
import numpy as np

from von_tf.errors import UserError

MAX_TRIANGLES = 5_000_000

Mesh = tuple[np.ndarray, np.ndarray]


def check_triangle_count(triangles: int) -> None:
    if triangles > MAX_TRIANGLES:
        raise UserError(f"more than the limit of {MAX_TRIANGLES:,} triangles: simplify the mesh")


def strip_triangles(run: np.ndarray) -> np.ndarray:
    """Triangles [T, 3] of a strip's vertex indices. A negative index starts a new strip."""
    places = np.arange(len(run))
    starts = np.maximum.accumulate(np.where(run < 0, places + 1, 0))
    triangles = np.stack([run[:-2], run[1:-1], run[2:]], 1)
    odd = (places - starts)[:-2] % 2 == 1
    triangles[odd] = triangles[odd][:, [1, 0, 2]]
    # Strips are also joined by repeating a vertex.
    return triangles[((triangles >= 0) & (triangles != np.roll(triangles, 1, 1))).all(1)]


def triangulate(coordinates: Iterable[float], corners: Iterable[int], sides: Iterable[int]) -> Mesh:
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

"""Writing a textured mesh as GLB, OBJ, PLY or STL."""

import dataclasses
import io
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image
from scipy import ndimage
from trimesh.exchange.gltf import export_glb
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from von_tf.io.atomic import atomic_path

_ROUGHNESS = 0.9


@dataclasses.dataclass(frozen=True)
class Asset:
    """A mesh, with `normals` [F, 3, 3] and `uvs` [F, 3, 2] at its corners, and an sRGB texture."""

    vertices: np.ndarray
    faces: np.ndarray
    normals: np.ndarray
    uvs: np.ndarray
    texture: Image.Image

    def vertex_colours(self) -> np.ndarray:
        """uint8 [V, 3]: the texture at one corner of each vertex."""
        uvs = np.zeros((len(self.vertices), 2))
        uvs[self.faces] = self.uvs
        pixels = np.stack([1 - uvs[:, 1], uvs[:, 0]]) * self.texture.width - 0.5
        bands = map(np.asarray, self.texture.split())
        return np.stack(
            [ndimage.map_coordinates(b, pixels, order=1, mode="nearest") for b in bands], 1
        )


def save_asset(path: Path, asset: Asset) -> None:
    """In the format that the suffix names. An OBJ has its MTL and PNG beside it."""
    if path.suffix == ".obj":
        files = _obj_files(asset, path.stem)
    elif path.suffix == ".glb":
        files = {".glb": glb_bytes(asset)}
    else:
        colours = asset.vertex_colours() if path.suffix == ".ply" else None
        mesh = trimesh.Trimesh(asset.vertices, asset.faces, vertex_colors=colours, process=False)
        mesh.export(content := io.BytesIO(), path.suffix[1:])
        files = {path.suffix: content.getvalue()}
    for suffix, written in files.items():
        with atomic_path(path.with_suffix(suffix)) as temporary:
            temporary.write_bytes(written)


def _distinct(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of [F, 3, C], and the index [F, 3] of each corner's."""
    rows, index = np.unique(corners.reshape(-1, corners.shape[2]), axis=0, return_inverse=True)
    return rows, index.reshape(-1, 3)


def glb_bytes(asset: Asset) -> bytes:
    # In glTF, corners share a vertex only if they share its normal and its UV too.
    corners = np.concatenate([asset.vertices[asset.faces], asset.normals, asset.uvs], 2)
    rows, faces = _distinct(corners)
    vertices, normals, uvs = np.split(rows, [3, 6], 1)
    material = PBRMaterial(
        baseColorTexture=asset.texture, metallicFactor=0.0, roughnessFactor=_ROUGHNESS
    )
    visual = TextureVisuals(uvs, material)
    mesh = trimesh.Trimesh(vertices, faces, vertex_normals=normals, visual=visual, process=False)
    return export_glb(trimesh.Scene(mesh), include_normals=True)


def _obj_files(asset: Asset, name: str) -> dict[str, bytes]:
    """Positions have indices of their own, so the mesh stays closed along the atlas's seams."""
    (uvs, of_uv), (normals, of_normal) = _distinct(asset.uvs), _distinct(asset.normals)
    text = io.BytesIO()
    text.write(f"mtllib {name}.mtl\nusemtl surface\n".encode())
    np.savetxt(text, asset.vertices, "v %.10g %.10g %.10g")
    np.savetxt(text, uvs, "vt %.6f %.6f")
    np.savetxt(text, normals, "vn %.5f %.5f %.5f")
    corners = np.stack([asset.faces, of_uv, of_normal], 2).reshape(-1, 9) + 1
    np.savetxt(text, corners, "f" + " %d/%d/%d" * 3)
    material = f"newmtl surface\nKd 1 1 1\nKs 0 0 0\nNs 10\nillum 1\nmap_Kd {name}.png\n"
    png = io.BytesIO()
    asset.texture.save(png, "PNG")
    return {".obj": text.getvalue(), ".mtl": material.encode(), ".png": png.getvalue()}

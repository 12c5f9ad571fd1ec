"""Writing a mesh with vertex colours as GLB, OBJ or PLY."""

from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from trimesh.exchange.gltf import export_glb

from von_tf.io.atomic import atomic_path


def save_mesh(path: Path, mesh: trimesh.Trimesh) -> None:
    with atomic_path(path) as temporary:
        if path.suffix == ".glb":
            temporary.write_bytes(_glb(mesh))
        else:
            mesh.export(temporary)


def _glb(mesh: Any) -> bytes:
    # glTF's vertex colours are linear light, and pictures are sRGB.
    srgb = mesh.visual.vertex_colors[:, :3] / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    colours = np.rint(linear * 255).astype(np.uint8)
    lit = trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=colours, process=False)
    return export_glb(trimesh.Scene(lit), include_normals=True, tree_postprocessor=_make_matte)


def _make_matte(tree: dict[str, Any]) -> None:
    """Without a material, glTF makes a surface bare metal."""
    tree["materials"] = [{"pbrMetallicRoughness": {"metallicFactor": 0.0, "roughnessFactor": 0.9}}]
    tree["meshes"][0]["primitives"][0]["material"] = 0

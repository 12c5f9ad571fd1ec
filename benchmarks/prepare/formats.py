"""The lowest IoU, over a folder of meshes, between a mesh's volume and that of its exported copy.

python -m benchmarks.prepare.formats FOLDER_OF_MESHES
"""

import sys
import tempfile
from pathlib import Path

import trimesh

from benchmarks.prepare.masks import iou
from von_tf.data.ingest.discovery import find_shapes
from von_tf.data.ingest.shapes import ShapeReader
from von_tf.io.meshes import SUFFIXES, read_mesh

if __name__ == "__main__":
    worst = dict.fromkeys(SUFFIXES, 1.0)
    for path, *_ in find_shapes(Path(sys.argv[1])):
        mesh, original = trimesh.Trimesh(*read_mesh(path)), ShapeReader().read(path) > 0.5
        for suffix in SUFFIXES:
            with tempfile.TemporaryDirectory() as folder:
                copy = Path(folder, f"copy{suffix}")
                mesh.export(copy)
                worst[suffix] = min(worst[suffix], iou(ShapeReader().read(copy) > 0.5, original))
    print(*(f"{suffix} {score:.3f}" for suffix, score in worst.items()), sep="\n")

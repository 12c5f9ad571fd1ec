"""Makes a data set of x-rays of built-in objects, whose true volumes are known.

python -m benchmarks.xrays BUILTIN_DATA OUT
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np

import von_tf
from von_tf.data import store

# A ray through a fifth of the cube is 80% absorbed.
_DENSITY_SCALE = 8.0


def main(source: str, out: str) -> None:
    folder = Path(shutil.copytree(source, out))
    manifest = store.read_manifest(folder)
    size = manifest["image_size"]
    images = np.memmap(folder / manifest["files"]["images"], np.uint8).reshape(-1, size, size, 4)
    for split, members in manifest["splits"].items():
        data = von_tf.open_dataset(source, split)
        scene = data.pictured[:], data.views, von_tf.Camera(size, 128), data.windows
        absorbed = von_tf.render.absorption(*scene, _DENSITY_SCALE).numpy()
        images[members["images"]] = store.to_bytes(
            np.concatenate([1 - absorbed] * 3 + [absorbed], -1)
        )
    images.flush()
    manifest |= {"xray": True, "origin": "x-rays", "fingerprint": store.digest(np.asarray(images))}
    (folder / store.MANIFEST).write_text(json.dumps(manifest))


if __name__ == "__main__":
    main(*sys.argv[1:])

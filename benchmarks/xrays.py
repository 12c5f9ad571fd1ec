"""Makes a data set of x-rays of built-in objects, whose true volumes are known.

python -m benchmarks.xrays BUILTIN_DATA OUT
"""

import shutil
import sys
from pathlib import Path

import numpy as np

import von_tf
from von_tf.data import rows, store

# A ray through a fifth of the cube is 80% absorbed.
_DENSITY_SCALE = 8.0


def main(source: str, out: str) -> None:
    folder = Path(shutil.copytree(source, out))
    manifest = store.read_manifest(folder)
    size, digests = manifest["image_size"], []
    images = rows.RowFile(folder / manifest["files"]["images"]["name"], (size, size, 4))
    for split, members in manifest["splits"].items():
        data = von_tf.open_dataset(source, split)
        scene = data.pictured[:], data.views, von_tf.Camera(size, 128), data.windows
        absorbed = von_tf.render.absorption(*scene, _DENSITY_SCALE).numpy()
        pictures = rows.to_bytes(np.concatenate([1 - absorbed] * 3 + [absorbed], -1))
        members["images"] = [images.append(rows.pack(picture)) for picture in pictures]
        digests.append(store.digest(pictures))
    manifest |= {"xray": True, "origin": "x-rays", "fingerprint": store.digest(digests)}
    store.publish(folder, manifest)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Mask IoU on photos with real backgrounds, and the time that `prepare` takes over them.

  python -m benchmarks.prepare.clutter FOLDER SHEET.png

FOLDER has photos/ and masks/. Its first half by name served to develop the method, so only the
second is scored. The sheet shows the worst masks of that half.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import von_tf
from benchmarks.prepare.masks import iou
from von_tf.data.ingest.backdrop import ClutterError
from von_tf.data.ingest.cutout import cut_out
from von_tf.data.photos import load_networks
from von_tf.io.gallery import grid, resized, save_picture
from von_tf.io.images import read_rgba


def found_mask(rgba: np.ndarray) -> np.ndarray:
    try:
        found = cut_out(rgba)[..., 3] >= 0.5
    except ClutterError:
        return load_networks()(rgba[..., :3]).mask
    # A frame that was cropped away leaves no way to line the two up: it counts as a miss.
    return found if found.shape == rgba.shape[:2] else np.zeros(rgba.shape[:2], bool)


def main(folder: Path, sheet: Path) -> None:
    paths = sorted((folder / "photos").iterdir())
    with tempfile.TemporaryDirectory() as out:
        load_networks()
        start = time.perf_counter()
        kept = von_tf.make_dataset(out, images=folder / "photos").image_names
        seconds = (time.perf_counter() - start) / len(paths)
    scored, results = paths[len(paths) // 2 :], []
    for path in (path for path in scored if path.name in kept):
        rgba = read_rgba(path, 512)
        with Image.open(next((folder / "masks").glob(f"{path.stem}.*"))) as image:
            truth = np.asarray(image.convert("L").resize(rgba.shape[1::-1])) > 127
        mask = found_mask(rgba)
        shown = np.where(mask[..., None], rgba[..., :3], rgba[..., :3] / 4 + [0.75, 0.3, 0.6])
        results.append((iou(mask, truth), resized(shown, 256)))
    scores, pictures = zip(*sorted(results, key=lambda one: one[0]), strict=True)
    save_picture(sheet, grid([pictures[:6], pictures[6:12]]))
    print(
        f"kept {len(scores)} of {len(scored)}, mean IoU {np.mean(scores):.3f}, "
        f"{np.sum(np.less(scores, 0.6))} under 0.6, {seconds:.2f} s a photo"
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

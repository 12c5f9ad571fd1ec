"""Time and memory of `prepare`, and how fast a large data set reads from a cold disk (Linux).

python -m benchmarks.prepare.speed meshes  FOLDER_OF_MESHES
python -m benchmarks.prepare.speed photos  FOLDER_OF_JPEGS FOLDER_OF_SHAPES [PREPARE_FLAGS]
python -m benchmarks.prepare.speed scaling FOLDER_OF_JPEGS
python -m benchmarks.prepare.speed reading
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from von_tf.data import rows, store
from von_tf.data.builtin import random_object
from von_tf.data.builtin.parts import to_volume
from von_tf.data.dataset import open_dataset
from von_tf.data.ingest import discovery
from von_tf.data.ingest.shapes import ShapeReader
from von_tf.training import feed

_STEP_SECONDS = 0.05


def timed_prepare(*flags: str) -> None:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "von_tf.prepare", *flags])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("prepare failed")
    print(f"{time.perf_counter() - start:.1f} s, largest process {usage.ru_maxrss / 1024:.0f} MiB")


def distinct_photos(source: str, folder: Path, count: int) -> Path:
    """The photos, then as many mirrored and recoloured ones as it takes to reach `count`."""
    paths, _ = discovery.find_photos(Path(source))
    folder.mkdir()
    for number in range(count):
        variant, index = divmod(number, len(paths))
        image = Image.open(paths[index]).convert("RGB")
        bands = (ImageOps.mirror(image) if variant % 2 else image).split()
        turn = variant // 2 % 3
        Image.merge("RGB", bands[turn:] + bands[:turn]).save(folder / f"{number}.jpg", quality=92)
    return folder


def meshes(_scratch: Path, folder: str) -> None:
    os.environ["IGL_NUM_THREADS"] = "1"
    seconds = []
    for path, *_ in discovery.find_shapes(Path(folder)):
        start = time.process_time()
        ShapeReader(128, "df").read(path)
        seconds.append(time.process_time() - start)
    print(
        f"{len(seconds)} meshes, CPU seconds: mean {np.mean(seconds):.2f}, most {max(seconds):.2f}"
    )


def photos(scratch: Path, folder: str, shapes: str, *flags: str) -> None:
    images = distinct_photos(folder, scratch / "photos", 1000)
    for _ in ("first run", "nothing missing"):
        timed_prepare(f"--images={images}", f"--shapes={shapes}", f"--out={scratch}/data", *flags)


def scaling(scratch: Path, folder: str) -> None:
    for count in (400, 4000):
        images = distinct_photos(folder, scratch / f"photos{count}", count)
        timed_prepare(f"--images={images}", f"--out={scratch}/data{count}")


def reading(scratch: Path, count: str = "6777") -> None:
    sizes, rng = store.Sizes(128, 64), np.random.default_rng(0)
    file = rows.RowFile(scratch / "shapes.bin", sizes.grid)
    row = rows.pack(rows.to_bytes(to_volume(random_object("chairs", rng), 128)))
    split = store.empty_split() | {"shapes": [file.append(row) for _ in range(int(count))]}
    store.publish(scratch, store.describe("files", sizes, {"shapes": file}, {"train": split}, ""))
    with file.path.open("rb") as written:
        os.posix_fadvise(written.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    fields = open_dataset(scratch).fields
    batches = rng.permutation(len(fields))[:400].reshape(-1, 8)
    start = time.perf_counter()
    for batch in batches:
        fields[batch]
    print(f"{(time.perf_counter() - start) / len(batches) * 1000:.0f} ms for a batch of 8")

    # The trainer's own feed, with a sleep in place of a step far shorter than any at this size.
    fed, waits = feed.batches({"fields": fields}, 0, 8, [range(8)], 0), []
    for _ in range(100):
        start = time.perf_counter()
        next(fed)
        waits.append(time.perf_counter() - start)
        time.sleep(_STEP_SECONDS)
    print(f"waits for {np.mean(waits) / _STEP_SECONDS:.1%} of a {_STEP_SECONDS} s step")


if __name__ == "__main__":
    benchmarks = {function.__name__: function for function in (meshes, photos, scaling, reading)}
    if len(sys.argv) < 2 or sys.argv[1] not in benchmarks:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        benchmarks[sys.argv[1]](Path(folder), *sys.argv[2:])

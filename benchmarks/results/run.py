"""Trains and scores VON and its baselines at equal wall time, and writes docs/results.md.

  python -m benchmarks.results.run SAMPLES WORK

SAMPLES has chairs/shapes, chairs/photos, and meshes/CLASS for the shape classifier. All else is
kept in WORK, so running it again does only what is missing.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.results import page
from benchmarks.results.rows import FLOORS, ROWS, Row
from von_tf import process
from von_tf.io.atomic import atomic_path


def von_tf(command: str, *arguments: object) -> str:
    line = [sys.executable, "-m", f"von_tf.{command}", *map(str, arguments)]
    return subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True).stdout


def prepared(options: argparse.Namespace, name: str) -> Path:
    data, chairs = options.work / "data" / name, options.samples / "chairs"
    source = ["--builtin=cars"] if name == "cars" else [
        f"--shapes={chairs / 'shapes'}", f"--images={chairs / 'photos'}",
        "--shape_up=+z", "--shape_front=-y", f"--representation={name}",
    ]  # fmt: skip
    sizes = f"--voxel_size={options.voxel_size}", f"--image_size={options.image_size}"
    von_tf("prepare", *source, *sizes, f"--out={data}")
    return data


def score(options: argparse.Namespace, name: str, row: Row) -> dict:
    run = options.work / "runs" / name
    data = f"--data={prepared(options, row.data)}"
    minutes = f"--minutes={options.minutes * row.share}"
    von_tf("train", *row.flags, minutes, data, f"--run_dir={run}")
    classes = f"--classes={options.samples / 'meshes'}"
    lines = von_tf("evaluate", f"--model={run}", data, classes, f"--count={options.count}")
    return {key: value for line in lines.splitlines() for key, value in json.loads(line).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=float, default=20, help="of training, for each model")
    parser.add_argument("--count", type=int, default=1000, help="of samples to score")
    parser.add_argument("--voxel_size", type=int, default=32)
    parser.add_argument("--image_size", type=int, default=64)
    parser.add_argument("--only", nargs="+", choices=[*ROWS, *FLOORS], help="leave other rows")
    parser.add_argument("--docs", type=Path, default=Path(__file__).parents[2] / "docs")
    options = parser.parse_args()
    terms = {key: getattr(options, key) for key in ("minutes", "count", "voxel_size", "image_size")}
    terms["cores"] = len(os.sched_getaffinity(0))

    files = {name: options.work / "scores" / f"{name}.json" for name in [*ROWS, *FLOORS]}
    (options.work / "scores").mkdir(parents=True, exist_ok=True)
    for file in files.values():
        if file.exists() and (earlier := json.loads(file.read_text())["terms"]) != terms:
            sys.exit(f"error: {file} was made with {earlier}: repeat those, or give a new WORK.")
    for name in options.only or files:
        if not files[name].exists():
            print(f"{name}:", file=sys.stderr)
            if name in FLOORS:
                process.import_tensorflow()
                from benchmarks.results.floor import real_against_real

                data = prepared(options, FLOORS[name])
                found = real_against_real(data, options.samples / "meshes")
            else:
                found = score(options, name, ROWS[name])
            with atomic_path(files[name]) as temporary:
                temporary.write_text(json.dumps(found | {"terms": terms}))
    if all(file.exists() for file in files.values()):
        scores = {name: json.loads(file.read_text()) for name, file in files.items()}
        page.write(options.docs, options.work, scores, terms)


if __name__ == "__main__":
    main()

"""Times every command and Python entry point as a user meets it, on small and ten times the input.

  python -m benchmarks.commands MESHES PHOTOS

The folders need 40 meshes and 50 photos. Each figure is one run of a new process.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from von_tf.data.ingest.discovery import find_photos, find_shapes

_PYTHON = """
import sys, time, von_tf
def timed(name, call):
    start = time.perf_counter()
    result = call()
    print(f"{name}: {time.perf_counter() - start:.3f}")
    return result
count = int(sys.argv[1])
data = timed("open_dataset", lambda: von_tf.open_dataset("builtin"))
volumes = timed("data.volumes[:N]", lambda: data.volumes[:count])
model = timed("load, with the import", lambda: von_tf.load("chairs"))
codes = timed("sample_codes(N)", lambda: model.sample_codes(count))
for call in ("first", "later"):
    timed(f"model(codes), {call} call", lambda: model(codes))
    timed(f"render.sketch, {call} call",
          lambda: von_tf.render.sketch(volumes, codes["view"], model.camera))
"""


def _seconds(line: str, work: Path) -> float:
    """Until it ends; for the studio, until it gives its address."""
    command, start = [sys.executable, "-u", "-m", *f"von_tf.{line}".split()], time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=work, **pipes) as process:
        for output in process.stdout:
            if "http://127.0.0.1" in output:
                process.terminate()
                return time.perf_counter() - start
    if process.returncode:
        sys.exit(f"{line} failed: {output}")
    return time.perf_counter() - start


def _cases() -> Iterator[tuple[str, str, list[int]]]:
    """A title, a command with N in braces, and the values of N."""
    yield "prepare, N meshes", "prepare --shapes=meshes{0} --out=shapes{0}", [4, 40]
    yield "prepare, N photos", "prepare --images=photos{0} --out=images{0}", [5, 50]
    yield "prepare --builtin", "prepare --builtin=airplanes --out=builtin", [1]
    for preset in ("von_small", "platonic_small"):
        line = f"train --flagfile={preset} --data=builtin --run_dir={preset}{{0}} --steps={{0}}"
        yield f"train, {preset}, N steps", line, [20, 200]
    generate = "generate {} --model=chairs --out=out {}"
    for action, small in {"samples": 100, "turntable": 2, "edit": 4, "mesh": 3}.items():
        line = generate.format(action, "--count={0}")
        yield f"generate {action}, N objects", line, [small, 10 * small]
    yield "generate interpolate, N frames", generate.format("interpolate", "--frames={0}"), [8, 80]
    for action in ("transfer", "invert", "reconstruct"):
        line = generate.format(action, "--image={0}.png")
        line = line.replace("chairs", "platonic_chairs") if action == "reconstruct" else line
        yield f"generate {action}, a photo of N megapixels", line, [1, 10]
    line = "evaluate --model=chairs --data=builtin --count={0}"
    yield "evaluate, N samples; the first also reads 600 photos", line, [50, 500]
    yield "export, both formats", "export --model=chairs --out=serving", [1]
    yield "studio, to its address", "studio --model=chairs", [1]
    yield "doctor", "doctor", [1]
    yield "train --help", "train --help", [1]


def main(meshes: Path, photos: Path, work: Path) -> None:
    shapes, pictures = [files[0] for files in find_shapes(meshes)], find_photos(photos)[0]
    for kind, files, counts in [("meshes", shapes, (4, 40)), ("photos", pictures, (5, 50))]:
        for count in counts:
            (work / f"{kind}{count}").mkdir()
            for number, file in enumerate(files[:count]):
                shutil.copy(file, work / f"{kind}{count}" / f"{number}{file.suffix}")
    for megapixels in (1, 10):
        side = round(1000 * megapixels**0.5)
        Image.open(pictures[0]).convert("RGBA").resize((side, side)).save(
            work / f"{megapixels}.png"
        )
    # The features of these photos must not be at hand, but Inception's weights should.
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(work / "cache")

    print("| Command | N | Seconds |\n|---|---|---|")
    for title, line, sizes in _cases():
        times = " / ".join(f"{_seconds(line.format(size), work):.1f}" for size in sizes)
        print(f"| {title} | {' / '.join(map(str, sizes)) if sizes[1:] else ''} | {times} |")
    command = [sys.executable, "-c", _PYTHON]
    runs = [subprocess.check_output([*command, n], cwd=work, text=True) for n in ("8", "80")]
    for small, large in zip(*map(str.splitlines, runs), strict=True):
        print(f"| `{small.replace(': ', '` | 8 / 80 | ')} / {large.split()[-1]} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(*map(Path, [*sys.argv[1:], folder]))

"""Times the ray march beside its peers, once they agree with it. See docs/op.md."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.op.scenes import BATCHES, WORKLOADS
from custom_ops import toolchain

# The first of each is ours: "op" through TensorFlow, "kernel" through the C entry points.
RENDERERS = {
    "cpu": [
        "op",
        "drjit",
        "drjit-replay",
        "torch-compiled",
        "torch-eager",
        "twin-xla",
        "graphics-xla",
    ],
    "cuda": ["kernel", "drjit", "drjit-replay", "torch-graph", "torch-compiled", "torch-eager"],
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=list(RENDERERS), default="cpu")
    parser.add_argument("--threads", type=int, default=1, help="CPU threads for each renderer")
    parser.add_argument("--shapes", type=Path, help="a folder of .npy shapes, for solid scenes")
    parser.add_argument("--scenes", nargs="+", help="such as von-fog-1 or platonic-solid-8")
    parser.add_argument("--renderers", nargs="+", help="the first is the one compared with")
    parser.add_argument(
        "--lowered", type=Path, help="the reference implementation as StableHLO, to run through JAX"
    )
    parser.add_argument("--seconds", type=float, default=0.5, help="spent on each figure")
    parser.add_argument("--jobs", type=int, default=1, help="renderers that compile side by side")


def compare(options: argparse.Namespace, library: Path) -> bool:
    """Prints the table. True if every renderer ran and agreed with the kernel."""
    fills = ["fog", "solid"] if options.shapes else ["fog"]
    scenes = options.scenes or [f"{w}-{f}-{b}" for w in WORKLOADS for b in BATCHES for f in fills]
    if not options.shapes and any("solid" in scene for scene in scenes):
        sys.exit("error: solid scenes need --shapes.")
    renderers = options.renderers or RENDERERS[options.device] + ["twin-lowered"] * bool(
        options.lowered
    )
    settings = vars(options) | {"library": library, "lock": library.with_suffix(".lock")}
    # Scenes of one size share compiled code, so they share a worker.
    jobs = [
        settings | {"renderer": renderer, "scenes": group}
        for renderer in renderers
        for group in _by_size([s for s in scenes if "fog" in s or renderer != "drjit-replay"])
    ]
    with ThreadPoolExecutor(options.jobs) as pool:
        rows = [row for rows in pool.map(_measure, jobs) for row in rows]
    print("| Scene | Renderer | Error | Forward, ms | Ratio | Both, ms | Ratio | Peak, MB |")
    print("|---|---|---|---|---|---|---|---|")
    for scene in scenes:
        found = [row for row in rows if row["scene"] == scene]
        for row in found:
            print(f"| {scene} | {row['renderer']} | {row['error']:.0e} | {_cells(row, found[0])} |")
    return sum("both" in row for row in rows) == sum(len(job["scenes"]) for job in jobs)


def _by_size(scenes: list[str]) -> list[list[str]]:
    groups: dict[tuple[str, ...], list[str]] = {}
    for scene in scenes:
        groups.setdefault(tuple(scene.split("-")[::2]), []).append(scene)
    return list(groups.values())


def _measure(job: dict) -> list[dict]:
    command = [sys.executable, "-m", "benchmarks.op.measure", json.dumps(job, default=str)]
    # XLA's CPU backend sizes its pool by the cores it may use, whatever TensorFlow is told.
    if job["device"] == "cpu":
        cores = sorted(os.sched_getaffinity(0))[-job["threads"] :]
        command = ["taskset", "-c", ",".join(map(str, cores)), *command]
    # Side by side, JAX must not claim the whole GPU.
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        print(f"{job['renderer']} failed: {done.stderr[-600:]}", file=sys.stderr)
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


def _cells(row: dict, ours: dict) -> str:
    if "both" not in row:
        return "disagrees | | | |"
    times = [
        f"{row[name]:.4g} | {row[name] / ours.get(name, float('nan')):.1f}"
        for name in ("forward", "both")
    ]
    return " | ".join([*times, "" if row["peak"] is None else f"{row['peak'] / 1e6:.1f}"])


def build_for(device: str, folder: str) -> Path:
    """The kernels without TensorFlow's binding."""
    nvcc = toolchain.find_nvcc() if device == "cuda" else None
    if device == "cuda" and not nvcc:
        sys.exit("error: --device=cuda needs nvcc, on PATH or named by NVCC.")
    library = Path(folder) / "kernels.so"
    toolchain.build(library, tensorflow=False, nvcc=nvcc)
    return library


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not compare(options, build_for(options.device, folder)))


if __name__ == "__main__":
    main()

"""Times VON's `generate` in each runtime, beside eager PyTorch. See docs/deployment.md."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.export.measure import OUTPUTS
from von_tf.io.archive import read_archive

RUNTIMES = ["python", "savedmodel", "onnx", "torch", "torch-channels-last"]
AGREEMENT = 1e-3


def write_codes(model: Path, path: Path, count: int) -> None:
    header, weights = read_archive(model / "model.npz")
    random = np.random.default_rng(0)
    codes = {
        f"z_{kind}": random.standard_normal((count, header["config"][f"{kind}_code"]), np.float32)
        for kind in ("shape", "texture")
    }
    np.savez(path, view=random.choice(weights["views"], count), **codes)


def print_rows(batch: int, results: dict[str, dict]) -> bool:
    """True if all agree with the Python API. Speed is relative to the faster PyTorch layout."""
    peer = min(found["seconds"] for name, found in results.items() if name.startswith("torch"))
    errors = []
    for name, found in results.items():
        errors.append(
            np.max([np.abs(found[key] - results["python"][key]).max() for key in OUTPUTS])
        )
        seconds = found["seconds"]
        cells = f"{seconds * 1e3:.1f} | {batch / seconds:.1f} | {peer / seconds:.2f}"
        print(f"| {batch} | {name} | {errors[-1]:.0e} | {cells} |")
    return bool(np.max(errors) < AGREEMENT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True, help="a VON's run folder")
    parser.add_argument("--export", type=Path, required=True, help="the --out of its export")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 16])
    parser.add_argument("--seconds", type=float, default=1.5, help="spent on each figure")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_codes(options.model, folder / "codes.npz", 4 * max(options.batches))
        for runtime in RUNTIMES:
            job = json.dumps(vars(options) | {"runtime": runtime, "folder": folder}, default=str)
            subprocess.run([sys.executable, "-m", "benchmarks.export.measure", job], check=True)
        print("| Batch | Runtime | Error | Latency, ms | Pictures/s | Times PyTorch |")
        print("|---|---|---|---|---|---|")
        agreements = [
            print_rows(batch, {r: dict(np.load(folder / f"{r}-{batch}.npz")) for r in RUNTIMES})
            for batch in options.batches
        ]
    if not all(agreements):
        sys.exit("error: the runtimes do not compute the same, so their times do not compare.")


if __name__ == "__main__":
    main()

"""Times one runtime, in a process of its own. run.py starts it and reads its files."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

Arrays = dict[str, np.ndarray]
INPUTS = ("z_shape", "view", "z_texture")
OUTPUTS = ("image", "silhouette", "depth")


def load(runtime: str, model: Path, export: Path) -> Callable[[Arrays], Arrays]:
    """`generate` from arrays to arrays, with the runtime's default threads."""
    if runtime.startswith("torch"):
        from benchmarks.torch_von.generator import TorchVon

        return TorchVon(model / "model.npz", channels_last=runtime == "torch-channels-last")
    if runtime == "onnx":
        import onnxruntime

        session = onnxruntime.InferenceSession(export / "onnx/generate.onnx")
        return lambda codes: dict(zip(OUTPUTS, session.run(OUTPUTS, codes), strict=True))
    if runtime == "savedmodel":
        import tensorflow as tf

        newest = max((export / "savedmodel").iterdir(), key=lambda path: int(path.name))
        loaded = tf.saved_model.load(str(newest))
        return lambda codes: _arrays(loaded.signatures["generate"](**codes))
    import von_tf

    live = von_tf.load(model)
    return lambda codes: _arrays(live(codes))


def _arrays(tensors: dict) -> Arrays:
    return {name: tensors[name].numpy() for name in OUTPUTS}


def measure(
    generate: Callable[[Arrays], Arrays], codes: Arrays, batch: int, seconds: float
) -> dict:
    """The median time of a call, over the codes in turn, and the results of a warm-up call."""
    batches = [
        {name: codes[name][start : start + batch] for name in INPUTS}
        for start in range(0, len(codes["view"]) - batch + 1, batch)
    ]
    # Twice: ONNX Runtime plans its memory in one call, and allocates it in the next.
    generate(batches[-1])
    results, times = generate(batches[0]), []
    while sum(times) < seconds or len(times) < 2:
        start = time.perf_counter()
        generate(batches[len(times) % len(batches)])
        times.append(time.perf_counter() - start)
    return {"seconds": statistics.median(times), **results}


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    folder = Path(job["folder"])
    function = load(job["runtime"], Path(job["model"]), Path(job["export"]))
    with np.load(folder / "codes.npz") as stored:
        inputs = dict(stored)
    for size in job["batches"]:
        found = measure(function, inputs, size, job["seconds"])
        np.savez(folder / f"{job['runtime']}-{size}.npz", **found)

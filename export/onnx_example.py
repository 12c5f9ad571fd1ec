"""Draws random objects from an exported generate.onnx. Needs onnxruntime, numpy and pillow."""

import argparse
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="OUT/onnx/generate.onnx")
    parser.add_argument("out", type=Path, help="a new PNG file")
    options = parser.parse_args()
    if not options.model.is_file() or options.out.exists():
        sys.exit(f"error: {options.model} must be a file, and {options.out} must not exist yet.")

    session = onnxruntime.InferenceSession(options.model, providers=["CPUExecutionProvider"])
    views = np.float32([[azimuth, 20] for azimuth in (-60, -20, 20, 60)])
    random = np.random.default_rng(0)
    codes = {
        code.name: random.standard_normal((len(views), code.shape[1]), np.float32)
        for code in session.get_inputs()
        if code.name.startswith("z_")
    }
    (images,) = session.run(["image"], {**codes, "view": views})
    Image.fromarray(np.uint8(np.round(np.hstack(images) * 255))).save(options.out, "PNG")


if __name__ == "__main__":
    main()

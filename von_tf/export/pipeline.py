"""An export from start to end: write to one side, check, and only then put in place."""

import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from von_tf.errors import UserError
from von_tf.export import FORMATS, check, onnx_model, saved_model
from von_tf.export.card import CARD_FILE, write_card
from von_tf.export.signatures import NAMES, signatures
from von_tf.io.outputs import OutputFolder
from von_tf.models.base import Generator
from von_tf.ops import kernel


def export(model: Generator, out: Path, formats: Collection[str]) -> dict[Path, float]:
    """Returns each folder written, with its largest difference from the live model."""
    if "savedmodel_op" in formats and (problem := kernel.problem()):
        raise UserError(f"--format=savedmodel_op needs the kernel, which {problem}. {kernel.CURE}")
    onnx_targets = _claim_onnx_files(out) if "onnx" in formats else {}
    out.mkdir(parents=True, exist_ok=True)
    offered = signatures(model)
    examples = check.examples(model, offered)
    # Beside the folders that a server watches, and on their file system: a rename is atomic.
    with tempfile.TemporaryDirectory(dir=out, prefix=".partial-") as staging:
        differences = {}
        for name in sorted(set(formats), key=FORMATS.index):
            folder, covered = Path(staging) / name, examples
            if name == "onnx":
                covered = {key: example for key, example in examples.items() if key in NAMES}
                difference = onnx_model.write(folder, {k: offered[k] for k in covered}, covered)
            else:
                compiled = name == "savedmodel_op"
                difference = saved_model.write(
                    folder, offered, examples, "kernel" if compiled else "sparse"
                )
            write_card(folder, model, covered, difference)
            differences[folder] = difference
        written = {}
        for folder, difference in differences.items():
            if folder.name == "onnx":
                _replace_files(folder, onnx_targets)
                written[out / "onnx"] = difference
            else:
                written[folder.rename(_next_version(out / folder.name))] = difference
    return written


def _claim_onnx_files(out: Path) -> dict[str, Path]:
    """Refuses, before any work, to replace a file that no export wrote."""
    outputs = OutputFolder(out)
    files = [CARD_FILE, *(f"{name}.onnx" for name in NAMES)]
    return {file: outputs / f"onnx/{file}" for file in files}


def _replace_files(staged: Path, targets: Mapping[str, Path]) -> None:
    for file, target in targets.items():
        if (staged / file).exists():
            (staged / file).replace(target)
        else:  # It would be of an earlier model, of another kind.
            target.unlink(missing_ok=True)


def _next_version(base: Path) -> Path:
    base.mkdir(exist_ok=True)
    taken = [int(path.name) for path in base.iterdir() if path.name.isdecimal()]
    return base / str(max(taken, default=0) + 1)

"""An export from start to end: write to one side, check, and only then put in place."""

import os
from collections.abc import Collection
from pathlib import Path

from von_tf.errors import UserError
from von_tf.export import DEFAULT_FORMATS, check, checked_formats, onnx_model, saved_model
from von_tf.export.card import CARD_FILE, write_card
from von_tf.export.signatures import PNG, signatures
from von_tf.io import outputs
from von_tf.models import store
from von_tf.ops import kernel
from von_tf.process import progress


def export_model(
    model: store.Source,
    out: str | os.PathLike[str],
    format: str | Collection[str] = DEFAULT_FORMATS,
) -> dict[Path, float]:
    """Exports a model, or anything that `load` takes, into the folder `out`.

    `format` names any of savedmodel, onnx and savedmodel_op. Returns each folder written, with its
    largest difference from the live model.
    """
    formats, out = checked_formats(format), Path(out).expanduser()
    if "savedmodel_op" in formats and (problem := kernel.problem()):
        raise UserError(f"--format=savedmodel_op needs the kernel, which {problem}. {kernel.CURE}")
    live = store.as_model(model)
    offered, written = signatures(live), {}
    action = "onnx" if "onnx" in formats else "savedmodel"
    with outputs.results(out, "export", action, store.fingerprint(live)) as results:
        # Asked for first, so that a user's file in the way stops the export before any work.
        onnx_names = [name for name in offered if name != PNG and "onnx" in formats]
        onnx_paths = {name: results / f"onnx/{name}.onnx" for name in onnx_names}
        onnx_card = results / f"onnx/{CARD_FILE}" if onnx_paths else None
        examples = check.examples(live, offered)
        for name in progress(formats, "export"):
            if name == "onnx" and onnx_card:
                covered = {key: examples[key] for key in onnx_paths}
                card, place = onnx_card, out / name
                difference = onnx_model.write(onnx_paths, offered, examples)
            else:
                staged, place = results.next_version(name)
                covered, card = examples, staged / CARD_FILE
                compiled = name == "savedmodel_op"
                difference = saved_model.write(
                    staged, offered, examples, "kernel" if compiled else "sparse"
                )
            write_card(card, live, covered, difference)
            written[place] = difference
    return written

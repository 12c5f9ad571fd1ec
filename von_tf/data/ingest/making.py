"""`make_dataset`, which is also the `prepare` command."""

import os
from pathlib import Path
from typing import Any

from von_tf.data import store
from von_tf.data.builtin import build_builtin
from von_tf.data.dataset import Dataset, open_dataset
from von_tf.data.ingest import pipeline
from von_tf.data.ingest.options import read_options
from von_tf.data.ingest.report import write_report


def make_dataset(out: str | os.PathLike[str], **settings: Any) -> Dataset:
    """Turns shapes and photos into a data set in the folder `out`, or brings it up to date.

    The `settings` are the flags of `python -m von_tf.prepare`. It prints what became of the
    files, and returns the training split.

    >>> data = make_dataset("DATA", shapes="meshes", images="photos", voxel_size=64)
    """
    folder = Path(out).expanduser()
    earlier = store.earlier_manifest(folder)
    options = read_options(settings, earlier["options"] if earlier else {})
    if name := options.builtin:
        build_builtin(name, folder, options.voxel_size, options.image_size, options.representation)
        print(f"Built-in {name} are ready. Report: {write_report(folder)}")
    else:
        outcome = pipeline.prepare(options, folder)
        page = write_report(folder, outcome)
        print(*outcome.messages(), f"Report: {page}", outcome.summary(), sep="\n")
    return open_dataset(folder)

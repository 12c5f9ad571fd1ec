"""Saves an untrained VON of a preset's size: python -m benchmarks.export.untrained FLAGFILE RUN"""

import sys
from pathlib import Path

import keras
import numpy as np

from von_tf import registry
from von_tf.geometry.view_range import ViewRange
from von_tf.io.flagfiles import read_flagfile
from von_tf.models import store
from von_tf.runs.request import all_flags
from von_tf.settings import override


def main(flagfile: Path, run: Path) -> None:
    settings = read_flagfile(flagfile, all_flags())
    key = registry.choose("von", settings.get("recipe"))
    keras.utils.set_random_seed(0)
    model = registry.model_class(key)(override(registry.recipe(key).config, settings))
    model.views.assign(ViewRange().spread(np.random.default_rng(0).random(model.views.shape)))
    run.mkdir(parents=True)
    store.save(model, run)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

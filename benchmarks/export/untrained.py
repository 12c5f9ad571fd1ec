"""Saves an untrained VON of a preset's size: python -m benchmarks.export.untrained FLAGFILE RUN"""

import sys
from pathlib import Path

import keras
import numpy as np

from von_tf.config import VonConfig, override
from von_tf.geometry.view_range import ViewRange
from von_tf.models import store
from von_tf.models.von import Von


def main(flagfile: Path, run: Path) -> None:
    flags = (line[2:].split("=") for line in flagfile.read_text().splitlines() if line[:2] == "--")
    settings = {name: int(value) if value.isdecimal() else value for name, value in flags}
    keras.utils.set_random_seed(0)
    model = Von(override(VonConfig(), settings))
    model.views.assign(ViewRange().spread(np.random.default_rng(0).random(model.views.shape)))
    run.mkdir(parents=True)
    store.save(model, run)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

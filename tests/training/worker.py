"""One process of a run, which notes what it read and ended with. Its arguments: NOTES FLAGS..."""

import runpy
import sys

import numpy as np

from von_tf.data.dataset import Rows
from von_tf.training.loop import Trainer

notes, run, read = sys.argv.pop(1), Trainer.run, Rows.__getitem__


def run_and_tell(trainer, *arguments):
    reads = []
    Rows.__getitem__ = lambda rows, index: reads.append(index) or read(rows, index)
    stopped_by = run(trainer, *arguments)
    state = {name: variable.numpy() for name, variable in trainer.method.state().items()}
    np.savez(notes, first_read=reads[0], **state)
    return stopped_by


Trainer.run = run_and_tell
runpy.run_module("von_tf.train", run_name="__main__")

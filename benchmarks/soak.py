"""Kills a run over and over, and checks that it ends on the same bits as an unbroken one.

  python -m benchmarks.soak WORK KILLS TRAIN_FLAGS...

The flags must give --steps. Every step is saved, and a third of the kills aim at a save.
"""

import itertools
import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from von_tf.io.archive import read_archive

_MOMENTS = ("during a save", "in training", "at start-up")


def _newest(run: Path) -> Path | None:
    return max(run.glob("checkpoints/step-*.npz"), default=None)


def _wait(process: subprocess.Popen, happened: Callable[[], object]) -> None:
    while process.poll() is None and not happened():
        time.sleep(0.0005)


def _kill(command: list[str], run: Path, moment: str, rng: random.Random) -> None:
    before = _newest(run)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        if moment == "at start-up":
            time.sleep(rng.uniform(0, 4))
        else:
            _wait(process, lambda: _newest(run) != before)
            time.sleep(rng.uniform(0, 0.3))
            if moment == "during a save":
                _wait(process, lambda: any(run.glob("checkpoints/.partial-*")))
        if process.poll() is not None:
            raise RuntimeError(f"the run ended before its kill: {process.communicate()[0]!r}")
        process.kill()
    left = [path.name for path in run.rglob(".partial-*")]
    print(f"killed {moment}: the newest checkpoint is {_newest(run)}; half written: {left}")


def survives(work: Path, flags: list[str], kills: int) -> bool:
    train = [sys.executable, "-m", "von_tf.train", *flags]
    command = [*train, f"--run_dir={work / 'killed'}"]
    rng = random.Random(0)
    for moment in itertools.islice(itertools.cycle(_MOMENTS), kills):
        _kill([*command, "--save_minutes=0"], work / "killed", moment, rng)
    subprocess.run(command, check=True)
    subprocess.run([*train, f"--run_dir={work / 'unbroken'}"], check=True)
    found, wanted = (read_archive(_newest(work / name))[1] for name in ("killed", "unbroken"))
    return all(np.array_equal(found[name], wanted[name]) for name in wanted)


if __name__ == "__main__":
    if not survives(Path(sys.argv[1]), sys.argv[3:], int(sys.argv[2])):
        sys.exit("error: the killed run ended on other weights.")
    print("The killed run ended on the same bits.")

"""Times each training step of VON's published recipe beside the same in eager PyTorch, on the CPU.

  python -m benchmarks.step.run --flagfile=configs/von_paper.flags --data=DATA --run_dir=SCRATCH

It takes the flags of von_tf.train. Both sides get the same precision, weights, batch and random
numbers, and it fails unless their losses agree.
"""

import dataclasses
import json
import subprocess
import sys

import numpy as np

from benchmarks.step.planning import planned
from benchmarks.step.timing import median_seconds
from von_tf import cli, train
from von_tf.io.archive import write_archive
from von_tf.settings import fields_of, setting


@dataclasses.dataclass(frozen=True)
class _Timing:
    seconds: float = setting(2.0, "Spent on each figure.")


# bfloat16 keeps about three digits.
_AGREEMENT = {"rtol": 0.05, "atol": 0.01}


def _with_its_noise(stage, batch: dict, size: int) -> dict[str, np.ndarray]:
    """The batch, and the random numbers of step 0 in the order in which they are drawn."""
    import tensorflow as tf

    from von_tf.training.noise import Noise

    drawn = []

    class Recorded(Noise):
        def _draw(self, *request):
            drawn.append(super()._draw(*request))
            return drawn[-1]

    @tf.function(autograph=False)
    def draw() -> list:
        stage.losses(batch, Recorded(tf.zeros([2], tf.int64), size, 0, size), 0.0)
        return drawn

    noise = {f"noise/{index}": numbers.numpy() for index, numbers in enumerate(draw())}
    return noise | {f"batch/{name}": rows.numpy() for name, rows in batch.items()}


def main(arguments: cli.Arguments) -> None:
    request, plan = planned(arguments, seed=0)
    if plan.key != "von_paper":
        sys.exit("error: only --recipe=paper has a PyTorch port to compare with.")
    import tensorflow as tf

    from von_tf.training import hardware
    from von_tf.training.step import make_step, repeatable_sums

    data, loop, seconds = plan.data, plan.loop, arguments.given.get("seconds", _Timing.seconds)
    strategy = hardware.make_strategy(1, several_processes=False)
    method = plan.build(strategy)
    state = method.state()
    start = {name: v.numpy() for name, v in state.items() if name.startswith("weights/")}

    def compare(stage) -> str:
        for name, array in start.items():
            state[name].assign(array)
        size = loop.batch_size * stage.batch_scale
        batch = {name: tf.constant(getattr(data, name)[:size]) for name in stage.streams}
        sides = [
            [name for adam in side for name in adam.variables]
            for side in (stage.generators, stage.discriminators)
        ]
        header = {
            "stage": stage.name,
            "recipe": plan.key,
            "config": dataclasses.asdict(plan.config),
            "weights": dataclasses.asdict(plan.hyperparameters),
            "sides": sides,
            "averaged": [name for name in sides[0] if f"average/{name}" in state],
            "seconds": seconds,
            "bfloat16": method.model.texture_generator.compute_dtype == "bfloat16",
        }
        case = request.run.run_dir / "case.npz"
        write_archive(case, header, start | _with_its_noise(stage, batch, size))

        step, history = tf.function(make_step(stage, loop, strategy), autograph=False), []
        inputs = [batch], tf.constant(0, tf.int64), tf.constant(0.0)
        with repeatable_sums():
            ours = median_seconds(lambda: history.append(step(*inputs)), seconds)
        megabytes = sum(start[f"weights/{name}"].nbytes for side in sides for name in side) / 1e6
        cells = [stage.name, str(size), f"{megabytes:.0f}", f"{1e3 * ours:.0f}"]
        theirs = json.loads(
            subprocess.check_output([sys.executable, "-m", "benchmarks.step.on_torch", case])
        )
        for name, value in history[0].items():
            np.testing.assert_allclose(theirs["losses"][name], value, err_msg=name, **_AGREEMENT)
        cells.append(f"{1e3 * theirs['seconds']:.0f} ({theirs['seconds'] / ours:.1f}x)")
        return f"| {' | '.join(cells)} |"

    print("| Stage | Batch | Gradients, MB | von_tf, ms | PyTorch, ms |")
    print("|---|---|---|---|---|")
    for stage in method.stages:
        if not request.run.stages or stage.name in request.run.stages:
            print(compare(stage), flush=True)


if __name__ == "__main__":
    cli.run(main, __doc__, train.FIELDS | fields_of(_Timing))

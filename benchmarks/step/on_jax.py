"""Runs a bundle from benchmarks.step.lower on JAX's devices: checks it, times it, trains it."""

import argparse
import json
import time
from pathlib import Path

import jax
import jax.extend
import numpy as np

from von_tf.config import Budget
from von_tf.data.dataset import open_dataset
from von_tf.training import feed, schedule


def first_state(bundle: Path, plan: dict) -> dict[str, jax.Array]:
    rng = np.random.default_rng(plan["seed"])
    with np.load(bundle / "state.npz") as kept:
        arrays = dict(kept)
    for name, (shape, mean, deviation) in plan["drawn"].items():
        noise = rng.standard_normal(shape, np.float32) if deviation else np.zeros(shape, np.float32)
        arrays[name] = mean + deviation * noise
    return {name: jax.numpy.array(array) for name, array in arrays.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--data", required=True)
    parser.add_argument("--out", type=Path, help="where to leave the averaged weights")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--seconds", type=float, default=10, help="of training, over all stages")
    length.add_argument("--steps", type=int)
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    plan = json.loads((options.bundle / "plan.json").read_text())
    data, state = open_dataset(options.data), first_state(options.bundle, plan)
    backend = jax.extend.backend.get_backend()

    def compile_stage(stage: dict):
        module = (options.bundle / f"{stage['name']}.mlir").read_text()
        settings = jax.extend.backend.get_compile_options(num_replicas=1, num_partitions=1)
        return backend.compile_and_load(module, backend.devices()[:1], settings)

    budget = Budget(options.steps, "steps") if options.steps else Budget(options.seconds, "seconds")
    allowed = schedule.allowances(budget, {s["name"]: s["share"] for s in plan["stages"]})
    number = 0
    for stage in plan["stages"]:
        program = compile_stage(stage)
        size, expected, clock = stage["batch_size"], stage["expected"], schedule.Clock()
        streams = {name: getattr(data, name) for name in stage["streams"]}
        durations, waits, started = [], [], time.perf_counter()
        for (batch,) in feed.batches(streams, plan["seed"], size, [range(size)], number):
            waits.append(time.perf_counter() - started - clock.seconds)
            progress = 0 if expected else clock.used(budget) / allowed[stage["name"]]
            fed = [*batch.values(), np.int64(number), np.float32(progress)]
            inputs = jax.block_until_ready(jax.device_put(fed))
            tick = time.perf_counter()
            outputs = program.execute(inputs + [state[name] for name in stage["inputs"]])
            outputs[0].block_until_ready()
            durations.append(time.perf_counter() - tick)
            losses = dict(zip(stage["losses"], outputs, strict=False))
            state.update(zip(stage["outputs"], outputs[len(losses) :], strict=True))
            for name, value in expected[clock.steps].items() if expected else ():
                np.testing.assert_allclose(losses[name], value, rtol=2e-3, atol=1e-4, err_msg=name)
            number += 1
            clock = schedule.Clock(clock.steps + 1, time.perf_counter() - started)
            if clock.steps == len(expected) or (
                not expected and clock.used(budget) >= allowed[stage["name"]]
            ):
                break
        result = {
            "bundle": options.bundle.name,
            "stage": stage["name"],
            "device": backend.devices()[0].device_kind,
            "batch_size": size,
            "steps": clock.steps,
            "median_step_ms": round(1e3 * float(np.median(durations)), 2),
            "median_input_wait_ms": round(1e3 * float(np.median(waits)), 2),
            "matches_tensorflow": True if expected else None,
            "losses": {name: round(float(value), 3) for name, value in losses.items()},
        }
        print(json.dumps(result), flush=True)
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
        average = {
            n: np.asarray(a, np.float16) for n, a in state.items() if n.startswith("average/")
        }
        np.savez(options.out / "average.npz", **average)


if __name__ == "__main__":
    main()

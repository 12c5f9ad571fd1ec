"""PyTorch's side of run.py, in a process of its own: one stage, with channels last."""

import dataclasses
import json
import sys
from pathlib import Path

import numpy as np
import torch

from benchmarks.step.timing import median_seconds
from benchmarks.torch_von.losses import PaperStep
from benchmarks.torch_von.weights import Weights, to_tensors
from von_tf import registry
from von_tf.io.archive import read_archive
from von_tf.models.configs import VonConfig


def _under(arrays: dict[str, np.ndarray], group: str) -> dict[str, np.ndarray]:
    return {n.partition("/")[2]: a for n, a in arrays.items() if n.startswith(f"{group}/")}


def main(case: Path) -> None:
    header, arrays = read_archive(case)
    config = VonConfig(**header["config"])
    weights = dataclasses.replace(
        registry.recipe(header["recipe"]).hyperparameters, **header["weights"]
    )
    tensors = to_tensors(_under(arrays, "weights"), channels_last=True)
    nets = Weights(tensors)
    batch = {n: torch.tensor(a).movedim(-1, 1) for n, a in _under(arrays, "batch").items()}
    draws = [torch.tensor(array) for array in _under(arrays, "noise").values()]
    sides = [[tensors[name].requires_grad_() for name in side] for side in header["sides"] if side]
    optimizer = torch.optim.Adam([x for side in sides for x in side], 1e-5, fused=True)
    smoothed = [tensors[name] for name in header["averaged"]]
    averages = [tensor.detach().clone() for tensor in smoothed]
    history = []

    def step() -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=header["bfloat16"]):
            losses = getattr(
                PaperStep(nets, config, weights, batch, iter(draws).__next__), header["stage"]
            )()
        optimizer.zero_grad()
        for terms, side in zip(losses, sides, strict=False):
            torch.autograd.backward(
                sum(terms.values()), inputs=side, retain_graph=side is not sides[-1]
            )
        optimizer.step()
        with torch.no_grad():
            torch._foreach_lerp_(averages, smoothed, 0.002)
        history.append({name: term.item() for name, term in (losses[0] | losses[1]).items()})

    print(json.dumps({"seconds": median_seconds(step, header["seconds"]), "losses": history[0]}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

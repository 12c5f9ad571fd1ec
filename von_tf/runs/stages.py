"""The stages that a run trains, with any loss terms of the user's own."""

import dataclasses

import tensorflow as tf

from von_tf.errors import UserError
from von_tf.methods.base import Method
from von_tf.runs.origin import Origin
from von_tf.runs.plan import Plan
from von_tf.runs.request import ExtraLoss, Request
from von_tf.settings import fields_of
from von_tf.training.noise import Noise
from von_tf.training.stage import Batch, Losses, Stage


def choose(method: Method, plan: Plan, request: Request, start: Origin | None) -> list[Stage]:
    known = [stage.name for stage in method.stages]
    names = request.run.stages or tuple(known)
    if unknown := sorted(set(names) - set(known)):
        raise UserError(f"--stages has {', '.join(unknown)}: choose among {','.join(known)}.")
    if unknown := sorted(set(request.losses) - set(names)):
        raise UserError(f"losses has {unknown[0]!r}: choose among the stages {', '.join(names)}.")
    if known[0] not in names and start is None:
        raise UserError(
            f"--stages={','.join(names)} builds on the {known[0]} stage: "
            "add that stage, or give --init_from=an earlier run."
        )
    earlier = start.settings if start else {}
    for name, field in fields_of(plan.hyperparameters).items():
        # Repeating an earlier run's flags is no mistake.
        is_new = name in request.settings and request.settings[name] != earlier.get(name)
        if is_new and (users := field.metadata["stages"]) and set(users).isdisjoint(names):
            raise UserError(
                f"--{name} does nothing with --stages={','.join(names)}: "
                f"it belongs to {' and '.join(users)}."
            )
    return [
        _with_loss(stage, method, request.losses[stage.name])
        if stage.name in request.losses
        else stage
        for stage in method.stages
        if stage.name in names
    ]


def _with_loss(stage: Stage, method: Method, extra: ExtraLoss) -> Stage:
    trained = [variable for adam in stage.generators for variable in adam.variables.values()]

    def losses(batch: Batch, noise: Noise, progress: tf.Tensor) -> Losses:
        own = stage.losses(batch, noise, progress)
        count = next(iter(batch.values())).shape[0]
        for name, term in extra(method.model, batch, noise).items():
            if name in own.generator or name in own.discriminator:
                raise UserError(
                    f"the {stage.name} stage has a term {name!r}: give yours another name."
                )
            if term.shape != [count]:
                raise UserError(f"the loss term {name!r} must have shape [B], not {term.shape}.")
            if all(gradient is None for gradient in tf.gradients(term, trained)):
                raise UserError(f"the loss term {name!r} reaches nothing that {stage.name} trains.")
            own.generator[name] = tf.cast(term, tf.float32)
        return own

    return dataclasses.replace(stage, losses=losses)

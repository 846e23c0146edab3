"""Train the members of a tabular ensemble. Each is a `GatedEncoder` that holds out its own fold.

A step of Adam takes a random batch of the member's n training rows, and lowers

    the mean soft-neighbour loss + (l1 sum |gates| + l2 sum W^2) / sqrt(n).

For numbers, the first term is half the log of that mean, so that the penalty weighs less where the
targets have less noise. The rate is constant. The noise of the batches is removed by a running
average of the parameters, over about the last eighth of the steps (Shamir and Zhang, 2013). After
each iteration that average is scored on the held-out fold, and the best one is kept.
"""

import math

import numpy as np

from ... import kernels
from ..._training.adam import adam
from ..._training.run import Run
from ..._training.validation import EarlyStopping, Validation
from ..._utils.arrays import Array, are_classes
from ...losses._soft_neighbors import query_loss, soft_neighbors_unchecked
from .encoder import GatedEncoder
from .settings import MOST_HELD_OUT, TabularSettings

_STEPS = 20  # in an iteration
_RATE = 0.035  # at twice this, some members collapse
_L1, _L2 = 0.15, 0.006
_PATIENCE = 5  # iterations without a lower loss, or a third of all so far if that is more
_TOLERANCE = 0.01  # of losses this close the later wins, since a mean of members overfits less


def train_members(
    run: Run,
    members: list[GatedEncoder],
    features: Array,
    validation: Validation,
    settings: TabularSettings,
) -> None:
    """In place, from random starts, side by side on the threads.

    `features` is on the device. The targets are class numbers, or floats of variance 1. The loss
    that it reports is the mean of the members' least losses on their folds.
    """
    _, targets, weights, groups, folds = validation
    device, trains, stoppings = kernels.active(), [], []
    # For each member: Adam's parameters and its two means, their running average, and the best.
    state = device.xp.zeros((len(members), 5, len(members[0].parameters)), np.float32)
    adam_states, averages, bests = state[:, :3], state[:, 3], state[:, 4]
    for m, member in enumerate(members):
        member.start_at_random(rng := run.rng("start", m))
        trains.append(rng.permutation(np.delete(np.arange(len(targets)), folds[m])))
        adam_states[m, 0] = bests[m] = member.parameters
        member.parameters = bests[m]
        losses = run.notes.setdefault(f"member {m}", [])
        stoppings.append(EarlyStopping(losses, bests[m], _TOLERANCE))

    def iterate(m: int) -> None:
        member, train, held, done = members[m], trains[m], folds[m], len(stoppings[m].losses)
        rng = run.rng(f"member {m}", done)

        def gradient_at(step: int, parameters: Array) -> tuple[float, Array]:
            member.parameters = parameters
            batch = rng.choice(train, min(settings.batch_size, len(train)), replace=False)
            codes = member.forward(features[batch], _dropout(len(batch), settings, rng))
            known = targets[batch], weights[batch], None if groups is None else groups[batch]
            return _loss_and_gradient(member, codes, *known, len(train))

        steps = range(done * _STEPS, (done + 1) * _STEPS)
        for t, _ in enumerate(adam(adam_states[m], gradient_at, steps, _rate), steps.start + 1):
            averages[m] += 8 / (t + 7) * (adam_states[m, 0] - averages[m])

        member.parameters, references = averages[m], train[:MOST_HELD_OUT]
        queries, codes = member.forward(features[held]), member.forward(features[references])
        loss = query_loss(queries, targets[held], codes, targets[references], weights[held])
        stoppings[m].record(loss, averages[m])
        member.parameters = bests[m]  # what a callback's codes show, and what the fit ends with

    def is_done(m: int) -> bool:
        patience = max(_PATIENCE, (len(stoppings[m].losses) + 1) // 3)
        return stoppings[m].is_out_of_patience(patience)

    for _ in run.steps("fit", settings.max_iter, state):
        if not (training := [m for m in range(len(members)) if not is_done(m)]):
            break
        list(device.in_order(iterate, training))
        run.report("fit", float(np.mean([min(stopping.losses) for stopping in stoppings])))


def _rate(step: int) -> float:
    return _RATE * min((step + 1) / 10, 1)


def _dropout(n_rows: int, settings: TabularSettings, rng: np.random.Generator) -> Array | float:
    if not settings.dropout:
        return 1
    shape = n_rows, settings.n_hidden
    # Random bytes are quicker to draw than floats.
    draws = np.frombuffer(rng.bytes(math.prod(shape)), np.uint8).reshape(shape)
    kept = (draws >= 256 * settings.dropout) * np.float32(1 / (1 - settings.dropout))
    return kernels.active().to_device(kept)


def _loss_and_gradient(
    member: GatedEncoder,
    codes: Array,
    targets: Array,
    weights: Array,
    groups: Array | None,
    n_rows: int,
) -> tuple[float, Array]:
    """The summed loss of a batch, and the gradient of the objective at the top of this file."""
    value, slopes = soft_neighbors_unchecked(codes, targets, weights, groups)
    slopes /= len(targets) if are_classes(targets) else 2 * value + 1e-6 * len(targets)
    gradient = member.backward(slopes)
    member.add_penalty(gradient, _L1 / math.sqrt(n_rows), _L2 / math.sqrt(n_rows))
    return value, gradient

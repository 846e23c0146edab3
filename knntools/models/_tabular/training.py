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
from ...losses._soft_neighbors import query_losses, soft_neighbors_unchecked
from .encoder import GatedEncoder
from .settings import MOST_HELD_OUT, TabularSettings

_STEPS = 20  # in an iteration
_RATE = 0.035  # at twice this, some members collapse
_BETA2 = 0.95  # as in RealMLP (Holzmüller, Grinsztajn and Steinwart, 2024)
_L1, _L2 = 0.15, 0.006
_AVERAGE_EVERY = 4  # steps
_PATIENCE = 4  # iterations without a lower loss, or a third of all so far if that is more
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
        rng, size = run.rng(f"member {m}", done), min(settings.batch_size, len(train))
        # A batch runs on from the last, in one random order. So one table of dropouts serves all.
        order = rng.choice(train, min(_STEPS * size, len(train)), replace=False)
        batches = np.resize(order, (_STEPS, size))
        dropouts = _dropouts((size + _STEPS, settings.n_hidden), settings.dropout, rng)

        def gradient_at(step: int, parameters: Array) -> tuple[float, Array]:
            member.parameters, batch = parameters, batches[step % _STEPS]
            codes = member.forward(features[batch], dropouts[step % _STEPS :][:size])
            known = targets[batch], weights[batch], None if groups is None else groups[batch]
            return _loss_and_gradient(member, codes, *known, len(train))

        steps = range(done * _STEPS, (done + 1) * _STEPS)
        descent = adam(adam_states[m], gradient_at, steps, _rate, beta2=_BETA2)
        for t, _ in enumerate(descent, steps.start + 1):
            if t % _AVERAGE_EVERY == 0:
                averages[m] += 8 / (t / _AVERAGE_EVERY + 7) * (adam_states[m, 0] - averages[m])

        member.parameters, references = averages[m], train[:MOST_HELD_OUT]
        queries, codes = member.forward(features[held]), member.forward(features[references])
        losses = query_losses(queries, targets[held], codes, targets[references])
        stoppings[m].record(float(np.average(losses, 0, weights[held])), averages[m])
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


def _dropouts(shape: tuple[int, int], share: float, rng: np.random.Generator) -> Array:
    kept = rng.random(shape, np.float32) >= share
    return kernels.active().to_device(kept / np.float32(1 - share))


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
    return value, member.backward(slopes, _L1 / math.sqrt(n_rows), _L2 / math.sqrt(n_rows))

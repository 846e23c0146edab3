"""Train the encoders of a tabular ensemble. Each is a `GatedEncoder` that holds out its own fold.

A step of Adam takes a random batch of the encoder's n training rows, and lowers

    the mean soft-neighbour loss + (l1 sum |gates| + l2 sum W^2) / sqrt(n).

For numbers, the first term is half the log of that mean, so that the penalty weighs less where the
targets have less noise. The rate is constant. The noise of the batches is removed by a running
average of the parameters, over about the last eighth of the steps (Shamir and Zhang, 2013). After
each iteration those averages are scored on the folds. One fold is too small to say when to stop,
so the encoders stop together, and keep the iteration whose mean loss was least.
"""

import math
from copy import copy

import numpy as np

from ... import kernels
from ..._training.adam import adam
from ..._training.run import Run
from ..._training.validation import EarlyStopping, Validation
from ..._utils.arrays import Array, are_classes, blocks, ceil_div
from ...losses._soft_neighbors import query_losses, soft_neighbors_unchecked
from .encoder import GatedEncoder
from .settings import MOST_HELD_OUT, Schedule

_WARM_UP = 10  # steps, over which the rate rises
_FULL_RATE_FEATURES = 128
_BETA2 = 0.95  # as in RealMLP (Holzmüller, Grinsztajn and Steinwart, 2024)
_L1 = 0.05
_STACK_CELLS = 2**19  # of features, in the batches of a stack
_AVERAGE_EVERY = 4  # steps
_PATIENCE = 3  # iterations without a lower loss, or a third of all so far if that is more
_SLACK = 0.002  # a loss that is lower by less than this share is no reason to go on
_TOLERANCE = 0.01  # of losses this close the later wins, since a mean of encoders overfits less


def train_encoders(
    run: Run,
    encoders: list[GatedEncoder],
    features: Array,
    validation: Validation,
    schedule: Schedule,
) -> None:
    """In place, from random starts, side by side on the threads.

    `features` is on the device. The targets are class numbers, or floats of variance 1. The loss
    that it reports is the least so far on the folds.
    """
    _, targets, weights, groups, folds = validation
    device, trains, length = kernels.active(), [], schedule.steps_per_iter
    # For each encoder: Adam's parameters and its two means, their running average, and the best.
    state = device.xp.zeros((len(encoders), 5, len(encoders[0].parameters)), np.float32)
    adam_states, averages, bests = state[:, :3], state[:, 3], state[:, 4]
    stopping = EarlyStopping(run.notes.setdefault("losses", []), bests, _TOLERANCE)
    for m, encoder in enumerate(encoders):
        encoder.start_at_random(rng := run.rng("start", m))
        trains.append(rng.permutation(validation.training_rows(m)))
        adam_states[m, 0] = bests[m] = encoder.parameters
        encoder.parameters = bests[m]  # what a callback's codes show, and what the fit ends with

    def rate_at(step: int) -> float:
        # Adam moves every weight about as far, so more features move a code further.
        damping = min(math.sqrt(_FULL_RATE_FEATURES / features.shape[1]), 1)
        return schedule.rate * damping * min((step + 1) / _WARM_UP, 1)

    def iterate(stack: slice) -> list[float]:
        """Take an iteration's steps with some of the encoders. Returns their folds' losses."""
        done, encoder, count = len(stopping.losses), copy(encoders[0]), len(trains[stack])
        rng, size = run.rng(f"member {stack.start}", done), min(schedule.batch_size, n_rows)
        batches = np.stack([_batches(train, length, size, rng) for train in trains[stack]], axis=1)
        # Every batch has other rows, so one table of dropouts serves all.
        dropouts = _dropouts((count * size + length, encoder.n_hidden), schedule.dropout, rng)

        def gradient_at(step: int, parameters: Array) -> tuple[float, Array]:
            encoder.parameters, batch = parameters.reshape(count, -1), batches[step % length]
            kept = dropouts[step % length :][: count * size]
            codes = encoder.forward(features.take(device.to_device(batch), 0), kept)
            known = targets[batch], weights[batch], None if groups is None else groups[batch]
            return _loss_and_gradient(encoder, codes, *known, schedule.l2, n_rows)

        steps, average = range(done * length, (done + 1) * length), averages[stack]
        own = device.to_device(adam_states[stack].swapaxes(0, 1))  # to Adam, the stack is one model
        descent = adam(own.reshape(3, -1), gradient_at, steps, rate_at, beta2=_BETA2)
        for t, _ in enumerate(descent, steps.start + 1):
            if t % _AVERAGE_EVERY == 0:
                average += 8 / (t / _AVERAGE_EVERY + 7) * (own[0] - average)
        adam_states[stack] = own.swapaxes(0, 1)
        return [held_out_loss(encoder, m) for m in range(stack.start, stack.stop)]

    def held_out_loss(encoder: GatedEncoder, m: int) -> float:
        encoder.parameters, held, references = averages[m], folds[m], trains[m][:MOST_HELD_OUT]
        queries, codes = encoder.forward(features[held]), encoder.forward(features[references])
        losses = query_losses(queries, targets[held], codes, targets[references])
        return float(np.average(losses, 0, weights[held]))

    # Small encoders step in stacks, or Python's own work would take longer than the arithmetic.
    n_rows, cells = min(map(len, trains)), schedule.batch_size * features.shape[1]
    stacks = list(blocks(len(encoders), min(ceil_div(len(encoders), 2), _STACK_CELLS // cells)))
    for _ in run.steps("fit", schedule.max_iter, state):
        patience = max(_PATIENCE, (len(stopping.losses) + 1) // 3)
        if stopping.is_out_of_patience(patience, slack=_SLACK):
            break
        losses = np.concatenate(list(device.in_order(iterate, stacks)))
        stopping.record(float(np.mean(losses)), averages)
        run.report("fit", min(stopping.losses))


def _batches(rows: Array, count: int, size: int, rng: np.random.Generator) -> Array:
    """Each runs on from the last, in one random order."""
    return np.resize(rng.choice(rows, min(count * size, len(rows)), replace=False), (count, size))


def _dropouts(shape: tuple[int, int], share: float, rng: np.random.Generator) -> Array:
    kept = rng.random(shape, np.float32) >= share
    return kernels.active().to_device(kept / np.float32(1 - share))


def _loss_and_gradient(
    encoder: GatedEncoder,
    codes: Array,
    targets: Array,
    weights: Array,
    groups: Array | None,
    l2: float,
    n_rows: int,
) -> tuple[float, Array]:
    """The summed loss of a stack's batches, and the gradient of the objective at the top."""
    values, slopes = soft_neighbors_unchecked(codes, targets, weights, groups)
    size, root = targets.shape[1], math.sqrt(n_rows)
    slopes /= (
        size if are_classes(targets) else (2 * values + 1e-6 * size)[:, None, None].astype("f")
    )
    return float(values.sum()), encoder.backward(slopes, _L1 / root, l2 / root).ravel()

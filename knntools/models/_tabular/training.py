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

import numpy as np

from ... import kernels
from ..._training.adam import adam
from ..._training.run import Run
from ..._training.validation import EarlyStopping, Validation
from ..._utils.arrays import Array, are_classes
from ...losses._soft_neighbors import query_losses, soft_neighbors_unchecked
from .encoder import GatedEncoder
from .settings import MOST_HELD_OUT, Schedule

_RATE, _WARM_UP = 0.055, 10  # the rate rises over so many steps
_FULL_RATE_FEATURES = 128
_BETA2 = 0.95  # as in RealMLP (Holzmüller, Grinsztajn and Steinwart, 2024)
_L1, _L2 = 0.05, 0.012
_AVERAGE_EVERY = 4  # steps
_PATIENCE = 3  # iterations without a lower loss, or a third of all so far if that is more
_SLACK = 0.005  # a loss that is lower by less than this share is no reason to go on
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
        encoder.parameters = bests[m]

    def rate_at(step: int) -> float:
        # Adam moves every weight about as far, so more features move a code further.
        damping = min(math.sqrt(_FULL_RATE_FEATURES / features.shape[1]), 1)
        return _RATE * damping * min((step + 1) / _WARM_UP, 1)

    def iterate(m: int) -> float:
        """Take an iteration's steps. Returns the loss on the fold."""
        encoder, train, held, done = encoders[m], trains[m], folds[m], len(stopping.losses)
        rng, size = run.rng(f"member {m}", done), min(schedule.batch_size, len(train))
        # A batch runs on from the last, in one random order. So one table of dropouts serves all.
        order = rng.choice(train, min(length * size, len(train)), replace=False)
        batches = np.resize(order, (length, size))
        dropouts = _dropouts((size + length, encoder.n_hidden), schedule.dropout, rng)

        def gradient_at(step: int, parameters: Array) -> tuple[float, Array]:
            encoder.parameters, batch = parameters, batches[step % length]
            codes = encoder.forward(features[batch], dropouts[step % length :][:size])
            known = targets[batch], weights[batch], None if groups is None else groups[batch]
            return _loss_and_gradient(encoder, codes, *known, len(train))

        steps = range(done * length, (done + 1) * length)
        descent = adam(adam_states[m], gradient_at, steps, rate_at, beta2=_BETA2)
        for t, _ in enumerate(descent, steps.start + 1):
            if t % _AVERAGE_EVERY == 0:
                averages[m] += 8 / (t / _AVERAGE_EVERY + 7) * (adam_states[m, 0] - averages[m])

        encoder.parameters, references = averages[m], train[:MOST_HELD_OUT]
        queries, codes = encoder.forward(features[held]), encoder.forward(features[references])
        encoder.parameters = bests[m]  # what a callback's codes show, and what the fit ends with
        losses = query_losses(queries, targets[held], codes, targets[references])
        return float(np.average(losses, 0, weights[held]))

    for _ in run.steps("fit", schedule.max_iter, state):
        patience = max(_PATIENCE, (len(stopping.losses) + 1) // 3)
        if stopping.is_out_of_patience(patience, slack=_SLACK):
            break
        losses = list(device.in_order(iterate, range(len(encoders))))
        stopping.record(float(np.mean(losses)), averages)
        run.report("fit", min(stopping.losses))


def _dropouts(shape: tuple[int, int], share: float, rng: np.random.Generator) -> Array:
    kept = rng.random(shape, np.float32) >= share
    return kernels.active().to_device(kept / np.float32(1 - share))


def _loss_and_gradient(
    encoder: GatedEncoder,
    codes: Array,
    targets: Array,
    weights: Array,
    groups: Array | None,
    n_rows: int,
) -> tuple[float, Array]:
    """The summed loss of a batch, and the gradient of the objective at the top of this file."""
    value, slopes = soft_neighbors_unchecked(codes, targets, weights, groups)
    slopes /= len(targets) if are_classes(targets) else 2 * value + 1e-6 * len(targets)
    return value, encoder.backward(slopes, _L1 / math.sqrt(n_rows), _L2 / math.sqrt(n_rows))

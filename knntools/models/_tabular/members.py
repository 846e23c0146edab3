"""Train the members of a tabular ensemble. Each is a `GatedEncoder` that holds out its own fold.

A step of Adam takes a random batch of the member's n training rows, and lowers

    the mean soft-neighbour loss + (l1 sum |gates| + l2 sum W^2) / sqrt(n).

For numbers, the first term is half the log of that mean, so that the penalty weighs less where the
targets have less noise. The rate is constant. The noise of the batches is removed by a running
average of the parameters, over about the last eighth of the steps (Shamir and Zhang, 2013). After
each iteration that average is scored on the held-out fold, and the best one is kept.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ... import kernels
from ..._training.run import Run
from ..._utils.arrays import Array, group_by_class
from ...losses._soft_neighbors import are_classes, query_loss, soft_neighbors_unchecked
from .encoder import GatedEncoder

_STEPS = 20  # in an iteration
_RATE = 0.035  # at twice this, some members collapse
_L1, _L2 = 0.15, 0.006
_PATIENCE = 5  # iterations without a better score, or half of those before it if that is more
_TOLERANCE = 0.01  # of scores this close the later wins, since a mean of members overfits less
_MOST_HELD_OUT = 1500  # about the most rows in a fold, and the most that they are scored against


@dataclass(frozen=True)
class Settings:
    n_components: int
    n_estimators: int
    max_iter: int  # for each member
    n_hidden: int
    batch_size: int
    dropout: float  # the share of the hidden units


def choose_settings(n_rows: int, classes: bool, **given: int | str) -> Settings:
    """The settings for that many rows, but for any that are `given` and are not "auto"."""
    large = n_rows >= 8000
    auto = Settings(
        n_components=32 if classes else 16,  # numbers gain nothing from more, and tilt more slowly
        n_estimators=min(max(75_000 // n_rows, 3), 8),  # each one costs a search of all the rows
        max_iter=min(max(n_rows // 100, 25), 200),
        n_hidden=256 if large else 128,
        batch_size=512 if large else 256,
        dropout=0.125 if classes else 0,
    )
    return replace(auto, **{name: int(value) for name, value in given.items() if value != "auto"})


def held_out_folds(targets: Array, count: int, rng: np.random.Generator) -> list[Array]:
    """`count` folds, each with its share of every class or range of the targets, in random order.

    A fold has a fifth of the rows at most, and at least one row.
    """
    rows = group_by_class(rng.permutation(len(targets)), targets)
    stride = min(max(count, 5, len(rows) // _MOST_HELD_OUT), len(rows))
    return [rng.permutation(rows[fold % stride :: stride]) for fold in range(count)]


def train_members(
    run: Run,
    encoders: list[GatedEncoder],
    features: Array,
    targets: Array,
    folds: list[Array],
    settings: Settings,
) -> None:
    """In place, from random starts, side by side on the threads.

    `features` is on the device. `targets` are class numbers, or floats of variance 1. The loss
    that it reports is the mean of the members' least losses on their folds.
    """
    device, count = kernels.active(), len(encoders)
    # For each member: Adam's parameters and its two means, their running average, and the best.
    state = device.xp.zeros((count, 5, len(encoders[0].parameters)), np.float32)
    scores, trains = run.keep("scores", device.xp.full((count, settings.max_iter), np.inf)), []
    for m, (encoder, held) in enumerate(zip(encoders, folds, strict=True)):
        encoder.start_at_random(rng := run.rng("start", m))
        trains.append(rng.permutation(np.setdiff1d(np.arange(len(targets)), held)))
        state[m, 0] = state[m, 4] = encoder.parameters
        encoder.parameters = state[m, 4]

    def iterate(job: tuple[int, int]) -> None:
        m, iteration = job
        encoder, train, adam, average = encoders[m], trains[m], state[m, :3], state[m, 3]
        encoder.parameters, rng = adam[0], run.rng(f"member {m}", iteration)
        for t in range(iteration * _STEPS + 1, (iteration + 1) * _STEPS + 1):
            batch = rng.choice(train, min(settings.batch_size, len(train)), replace=False)
            codes = encoder.forward(features[batch], _dropout(len(batch), settings, rng))
            gradient = _gradient(encoder, codes, targets[batch], len(train))
            # Adam's two means start at zero, so at first they are too small by these factors.
            correction = math.sqrt(1 - 0.999**t) / (1 - 0.9**t)
            device.adam_update(adam, gradient, _RATE * min(t / 10, 1) * correction, 0)
            average += 8 / (t + 7) * (adam[0] - average)

        encoder.parameters, held, references = average, folds[m], train[:_MOST_HELD_OUT]
        queries, codes = encoder.forward(features[held]), encoder.forward(features[references])
        scores[m, iteration] = score = query_loss(
            queries, targets[held], codes, targets[references]
        )
        if score - _TOLERANCE * abs(score) <= float(scores[m].min()):  # a perfect score is below 0
            state[m, 4] = average
        encoder.parameters = state[m, 4]  # what a callback's codes show, and what stopping keeps

    for iteration in run.steps("fit", settings.max_iter, state):
        so_far = device.to_host(scores)[:, :iteration].tolist()
        jobs = [(m, iteration) for m in range(count) if not _out_of_patience(so_far[m])]
        if not jobs:
            break
        list(device.in_order(iterate, jobs))
        run.report("fit", float(scores.min(axis=1).mean()))


def _dropout(n_rows: int, settings: Settings, rng: np.random.Generator) -> Array | float:
    if not settings.dropout:
        return 1
    shape = n_rows, settings.n_hidden
    # Random bytes are quicker to draw than floats.
    draws = np.frombuffer(rng.bytes(math.prod(shape)), np.uint8).reshape(shape)
    kept = (draws >= 256 * settings.dropout) * np.float32(1 / (1 - settings.dropout))
    return kernels.active().to_device(kept)


def _gradient(encoder: GatedEncoder, codes: Array, targets: Array, n_rows: int) -> Array:
    value, slopes = soft_neighbors_unchecked(codes, targets)
    slopes /= len(targets) if are_classes(targets) else 2 * value + 1e-6 * len(targets)
    gradient = encoder.backward(slopes)
    encoder.add_penalty(gradient, _L1 / math.sqrt(n_rows), _L2 / math.sqrt(n_rows))
    return gradient


def _out_of_patience(scores: list[float]) -> bool:
    best = scores.index(min(scores)) + 1 if scores else 0
    return len(scores) >= best + max(_PATIENCE, best // 2)

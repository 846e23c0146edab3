"""Fit a distance to lists, under a penalty on leaving the start whose strength is validated.

    the sum of the lists' losses + strength (|sqrt(w) - sqrt(w0)|^2 + |A - A0|^2)

Pairs say nothing of what else makes rows near, and a weak penalty throws that away. So the chosen
strength is the greatest whose held-out loss is close to the least. It may be infinite.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._training.folds import held_out_folds
from ..._training.line_search import train_by_lbfgs
from ..._training.run import Run
from ..._utils.arrays import Array
from ...losses._pair_nca import code_gradient, picking_losses
from ...optimize import Objective, lbfgs
from .distance import Distance
from .lists import Lists

_STRENGTHS = math.inf, 100, 30, 10, 3, 1, 0.3, 0.1
_TEXT_STRENGTHS = math.inf, 3  # which suited every list and number of pairs that was tried
_SEARCHES = 12  # for each of those
_SHARE_OF_GAIN, _SHARE_OF_LOSS = 0.25, 0.08  # a loss within both of the least is close to it
_FACTORS = np.geomspace(0.1, 100, 22)


def packed(distance: Distance) -> Array:
    """The parameters have the roots of the weights, which are free to change sign."""
    return np.append(np.sqrt(distance.weights), distance.A)


def unpacked(parameters: Array, like: Distance) -> Distance:
    roots, A = np.split(parameters, [len(like.weights)])
    return Distance(roots**2, A.reshape(like.A.shape))


def objective(lists: Lists, start: Distance, strength: float) -> Objective:
    origin = packed(start)

    def value_and_gradient(parameters: Array) -> tuple[float, Array]:
        distance, moved = unpacked(parameters, start), parameters - origin
        losses, slopes = picking_losses(lists.squared(distance))
        of_weights = np.tensordot(slopes.astype(lists.blocks.dtype), lists.blocks, 2)
        of_A = lists.numbers.T @ code_gradient(distance.codes(lists.numbers), lists.rows, slopes)
        gradient = np.append(2 * parameters[: len(of_weights)] * of_weights, of_A)
        return float(losses.sum() + strength * moved @ moved), gradient + 2 * strength * moved

    return value_and_gradient


class Fitted(NamedTuple):
    distance: Distance
    strength: float
    held_out: list[tuple[Array, Distance]]  # each fold's examples, and a fit that never saw them


def train(
    run: Run, parameters: Array, lists: Lists, examples: Array, start: Distance, max_iter: int
) -> Fitted:
    """From `parameters` at the start, in place. `examples` has the one that each list came from."""
    count = int(examples.max()) + 1
    n_folds = 4 if len(start.weights) else min(max(400 // count, 1), 4)
    folds = held_out_folds(np.zeros(count), n_folds, 4, run.rng("folds")) if count >= 4 else []
    if not folds:
        return Fitted(start, math.inf, [(np.arange(count), start)])
    splits = [(lists.take(~np.isin(examples, f)), lists.take(np.isin(examples, f))) for f in folds]

    strengths = _TEXT_STRENGTHS if len(start.weights) else _STRENGTHS
    path = np.tile(parameters, (len(strengths), len(folds), 1)).astype(np.float32)
    losses = run.notes.setdefault("losses", [])
    for step in run.steps("validation", len(strengths), path):
        for fold, (seen, _) in enumerate(splits if step else []):
            f, latest = objective(seen, start, strengths[step]), path[step - 1, fold]
            path[step, fold] = lbfgs(f, latest.astype(np.float64), _SEARCHES, tol=1e-4).x
        found = [
            held.squared(unpacked(x, start))
            for (_, held), x in zip(splits, path[step], strict=True)
        ]
        losses.append(_least_loss(np.vstack(found)))
        parameters[...] = path[step, 0]
        run.report("validation", losses[-1])
        if np.argmin(losses) <= step - 2 and step > 2:
            run.finish_stage()

    least = min(losses)
    close = min(_SHARE_OF_GAIN * (losses[0] - least), _SHARE_OF_LOSS * least)
    best = int(np.argmax(np.less_equal(losses, least + close)))
    parameters[...] = path[best].mean(axis=0) if best else packed(start)
    if best:
        train_by_lbfgs(run, parameters, objective(lists, start, strengths[best]), max_iter, 1e-5)
    held_out = [(fold, unpacked(x, start)) for fold, x in zip(folds, path[best], strict=True)]
    return Fitted(unpacked(parameters, start), strengths[best], held_out)


def _least_loss(squared: Array) -> float:
    """At the best temperature, since a common factor on all distances changes no neighbour."""
    unit = squared[np.isfinite(squared)].std() or 1
    return min(float(picking_losses(factor / unit * squared)[0].mean()) for factor in _FACTORS)

"""Fit a distance to lists, under a penalty on leaving the start whose strength is validated.

    the sum of the lists' losses + strength (|sqrt(w) - sqrt(w0)|^2 + |B - B0|^2)

B is the linear encoder, as it acts on the whitened main axes of the numbers. So a quiet direction
is as free to move as a loud one. The lesser axes stay as they start.

Pairs say nothing of what else makes rows near, and a weak penalty throws that away. So the chosen
strength is the greatest whose held-out loss is close to the least. It is infinite, which keeps the
start, unless that loss is clearly below the start's.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._training.folds import held_out_folds
from ..._training.line_search import train_by_lbfgs
from ..._training.run import Run
from ..._utils.arrays import Array
from ...losses._pair_nca import code_gradient, picking_losses, squared_distances
from ...optimize import Objective, lbfgs
from .distance import Distance
from .lists import RivalLists

MOST_AXES = 100
_STRENGTHS = math.inf, 300, 100, 30, 10, 3, 1, 0.3
_TEXT_STRENGTHS = math.inf, 3, 0.3  # there are so few weights that a finer choice is only noise
_SEARCHES = 12  # for each of those
_SHARE_OF_GAIN, _SHARE_OF_LOSS = 0.25, 0.08  # a loss within both of the least is close to it
_FACTORS = np.geomspace(0.1, 100, 22)


class Parameters:
    """What is fitted, as one vector: the roots of the weights, which may change sign, and B.

    The start's encoder must be a multiple of the first `axes`, which have those `variances`.
    """

    def __init__(self, start: Distance, axes: Array, variances: Array, n_examples: int) -> None:
        self.start = start
        # With few examples for each weight, whitening would only magnify their noise.
        floor = (axes.shape[1] ** 2 / max(n_examples, 1)) ** 2 / 20 + 0.01
        relative = variances / (variances.mean() or 1)
        self._whitening = axes * np.sqrt((1 + floor) / (relative + floor))
        self._width = min(axes.shape[1], start.A.shape[1])
        B = np.linalg.pinv(self._whitening) @ start.A[:, : self._width]
        self.origin = np.append(np.sqrt(start.weights), B)

    def distance(self, x: Array) -> Distance:
        roots, B = self._split(x)
        return Distance(roots**2, np.hstack([self._whitening @ B, self.start.A[:, self._width :]]))

    def objective(self, lists: RivalLists, strength: float) -> Objective:
        whitened, origin = lists.numbers @ self._whitening, self.origin
        fixed = lists.squared(Distance(0 * self.start.weights, self.start.A[:, self._width :]))

        def value_and_gradient(x: Array) -> tuple[float, Array]:
            (roots, B), moved, dtype = self._split(x), x - origin, lists.blocks.dtype
            codes = (whitened @ B).astype(dtype)
            squared = squared_distances(codes, lists.rows) + lists.blocks @ (roots**2).astype(dtype)
            losses, slopes = picking_losses(fixed + squared)
            of_roots = 2 * roots * np.tensordot(slopes.astype(dtype), lists.blocks, 2)
            gradient = np.append(of_roots, whitened.T @ code_gradient(codes, lists.rows, slopes))
            return float(losses.sum() + strength * moved @ moved), gradient + 2 * strength * moved

        return value_and_gradient

    def _split(self, x: Array) -> tuple[Array, Array]:
        roots, B = np.split(x, [len(self.start.weights)])
        return roots, B.reshape(-1, self._width)


class Fitted(NamedTuple):
    distance: Distance
    strength: float
    held_out: list[tuple[Array, Distance]]  # each fold's examples, and a fit that never saw them


def train(
    run: Run,
    parameters: Parameters,
    lists: RivalLists,
    examples: Array,
    max_iter: int,
    codes: Callable[[Distance], Any],
) -> Fitted:
    """`examples` has the one that each list came from. `codes` is for a callback."""
    start, x, count = parameters.start, parameters.origin.copy(), int(examples.max()) + 1
    if count < 4:
        return Fitted(start, math.inf, [(np.arange(count), start)])
    run.codes = lambda: codes(parameters.distance(x))
    strengths = _TEXT_STRENGTHS if len(start.weights) else _STRENGTHS
    n_folds = 4 if len(x) < 2000 else min(max(400 // count, 1), 4)
    folds = held_out_folds(np.zeros(count), n_folds, 4, run.rng("folds"))
    are_held = [np.isin(examples, fold) for fold in folds]
    path, losses = np.tile(x, (len(strengths), len(folds), 1)), run.notes.setdefault("losses", [])

    def held_out_losses(step: int) -> Array:
        fits = zip(are_held, map(parameters.distance, path[step]), strict=True)
        return _least_losses(np.vstack([lists.take(held).squared(fit) for held, fit in fits]))

    for step in run.steps("validation", len(strengths), path):
        for fold, is_held in enumerate(are_held if step else []):
            f = parameters.objective(lists.take(~is_held), strengths[step])
            path[step, fold] = lbfgs(f, path[step - 1, fold], _SEARCHES, tol=3e-4).x
        losses.append(float(held_out_losses(step).mean()))
        x[...] = path[step, 0]
        run.report("validation", losses[-1])
        if np.argmin(losses) <= step - 2 and step > 3:
            run.finish_stage()

    least = min(losses)
    close = min(_SHARE_OF_GAIN * (losses[0] - least), _SHARE_OF_LOSS * least)
    best = int(np.argmax(np.less_equal(losses, least + close)))
    gains = held_out_losses(0) - held_out_losses(int(np.argmin(losses)))
    # The more strengths are tried, the likelier one is to gain by luck.
    if gains.mean() <= math.log(len(strengths) - 1) * gains.std() / math.sqrt(len(gains)):
        best = 0
    x[...] = path[best].mean(axis=0)
    if best:
        train_by_lbfgs(run, x, parameters.objective(lists, strengths[best]), max_iter, 1e-4)
    held_out = list(zip(folds, map(parameters.distance, path[best]), strict=True))
    return Fitted(parameters.distance(x), strengths[best], held_out)


def _least_losses(squared: Array) -> Array:
    """At the best temperature, since a common factor on all distances changes no neighbour."""
    unit = squared[np.isfinite(squared)].std() or 1
    return min((picking_losses(factor / unit * squared)[0] for factor in _FACTORS), key=np.sum)

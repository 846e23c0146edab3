"""The scorer of gradient-boosted trees (Friedman, 2001), which follows sharp rules.

The trees are oblivious, as CatBoost's are (Prokhorenkova et al., 2018). Each is grown on a random
part of the rows, and each level chooses among a random part of the columns. For classes, one
random class chooses a tree's cuts, and each leaf then moves the scores of all.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from ... import kernels
from ..._utils.arrays import Array, blocks, ceil_div
from .scoring import N_FOLDS, Rows, Sources, Task

_DEPTH, _BINS = 6, 256
_ROUND, _MOST_ROUNDS, _PATIENCE = 16, 30, 3  # trees in a round, and rounds
_LOWEST = np.finfo(np.float64).min  # the cut between gaps and values
_RATE, _PENALTY = 0.15, 2.0
_ROW_SHARE, _MOST_ROWS = 0.7, 2**15  # for one tree


class Trees(NamedTuple):
    columns: Array  # (fits, trees, levels)
    cuts: Array  # the same. A gap is below every cut.
    leaves: Array  # (fits, trees, leaves, outputs)
    start: Array  # (outputs,)

    @classmethod
    def fit(cls, rows: Rows, task: Task, rng: np.random.Generator) -> Self | None:
        """None if no trees do better on the folds than a constant."""
        host, scores = kernels.host(), task.first_scores()
        edges, bins = binned(rows.X[task.rows])
        n_bins, n_outputs = bins.max(axis=1).astype(np.intp) + 1, task.Y.shape[1]
        if not len(varying := np.flatnonzero(bins.min(axis=1) + 1 < n_bins)):
            return None
        rate, penalty = _RATE, _PENALTY
        if n_outputs > 1:  # the classes' scores move apart, and the curvature is a quarter at most
            rate, penalty = rate * (1 - 1 / n_outputs), penalty / 4
        shape = N_FOLDS, _ROUND * _MOST_ROUNDS, _DEPTH
        columns, cuts = np.zeros(shape, np.intp), np.zeros(shape, np.uint8)
        leaves = np.empty((*shape[:2], 2**_DEPTH, n_outputs), np.float32)
        trains = [np.flatnonzero(task.fold_of != fit).astype(np.uint32) for fit in range(N_FOLDS)]
        rngs = rng.spawn(N_FOLDS)

        def rounds() -> Iterator[None]:
            for trees in blocks(shape[1], _ROUND):

                def grow(fit: int, trees: slice = trees) -> None:
                    draws = _draws(trains[fit], varying, n_outputs, rngs[fit])
                    grown = columns[fit, trees], cuts[fit, trees], leaves[fit, trees]
                    data = bins, n_bins, task.Y, task.weights
                    host.grow_trees(data, draws, rate, penalty, grown, scores[fit])

                list(host.in_order(grow, range(N_FOLDS)))
                yield

        if not (count := _ROUND * task.best_length(scores, rounds(), _PATIENCE)):
            return None
        kept = columns[:, :count].copy()
        return cls(kept, edges[kept, cuts[:, :count]], leaves[:, :count].copy(), task.start)

    def scores(self, rows: Rows, fits: slice = slice(None)) -> Array:
        X, trees = rows.X, [part[fits].reshape(-1, *part.shape[2:]) for part in self[:3]]
        sums = np.zeros((len(X), len(self.start)), np.float32)
        for part in blocks(len(X), 2**20 // X.shape[1]):
            kernels.host().add_trees(np.array(X[part].T, np.float64, order="C"), *trees, sums[part])
        return sums.astype(np.float64) / len(self.leaves[fits]) + self.start

    def changes(self, fit: int, rows: Rows, others: Rows, sources: Sources) -> Array:
        X, swapped = (np.array(rows.X.T, np.float64, order="C") for _ in range(2))
        changes = np.zeros((sources.n_inputs, len(rows.X), len(self.start)), np.float32)
        used, add_trees = sources.of_columns[self.columns[fit]], kernels.host().add_trees
        for source in np.unique(used):
            trees = [part[fit][(used == source).any(axis=1)] for part in self[:3]]
            own = sources.of_columns == source
            swapped[own] = others.X[:, own].T
            add_trees(X, *trees, changes[source])
            changes[source] *= -1
            add_trees(swapped, *trees, changes[source])
            swapped[own] = X[own]
        return changes

    def check(self, n_columns: int) -> None:
        """The kernel trusts its indices."""
        columns, cuts, leaves, start = self
        if (
            (columns.ndim, columns.dtype.kind, cuts.shape) != (3, "i", columns.shape)
            or leaves.shape != (*columns.shape[:2], 2**_DEPTH, *start.shape)
            or columns.shape[2] != _DEPTH
            or not 0 <= columns.min() <= columns.max() < n_columns
        ):
            raise ValueError("the trees do not match the columns")


def binned(X: Array) -> tuple[Array, Array]:
    """For each column: edges between its values, and how many of them each value is above.

    The bins hold about equal numbers of rows. Gaps have the first to themselves.
    """
    edges, bins = np.full((X.shape[1], _BINS - 1), np.inf), np.empty(X.T.shape, np.uint8)
    for j in range(X.shape[1]):
        x = X[:, j].astype(np.float64)
        ranked = np.sort(x[~(gaps := np.isnan(x))])
        places = np.flatnonzero(ranked[1:] > ranked[:-1])
        if len(places) > _BINS - 2:
            even = np.linspace(places[0], places[-1], _BINS - 2)
            places = np.unique(places[np.searchsorted(places, even)])
        own = np.append([_LOWEST] * bool(gaps.any()), (ranked[places] + ranked[places + 1]) / 2)
        edges[j, : len(own)], bins[j] = own, np.where(gaps, 0, np.searchsorted(own, x))
    return edges, bins


def _draws(
    train: Array, columns: Array, n_outputs: int, rng: np.random.Generator
) -> tuple[Array, Array, Array, Array]:
    """Those that `grow_trees` takes, for one round."""
    size = min(int(_ROW_SHARE * len(train)) + 1, _MOST_ROWS)
    cycle = np.append(train, train[:size])  # the rows are in random order, so any run is a sample
    rows = np.array(
        [cycle[start : start + size] for start in rng.integers(len(train), size=_ROUND)]
    )
    count = min(ceil_div(len(columns), 2), math.isqrt(9 * len(columns)))
    offered = columns[rng.random((_ROUND, _DEPTH, len(columns))).argsort()[..., :count]]
    outputs, offsets = rng.integers(n_outputs, size=_ROUND), rng.integers(8, size=(_ROUND, _DEPTH))
    return rows, outputs, np.ascontiguousarray(offered), offsets

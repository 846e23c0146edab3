"""Learn how rows vary within their classes, and vary the training rows in the same ways.

A tangent is a direction in which a row can move and keep its class (Simard et al., 1992): a signal
can come a little later, or a digit can lean. That direction differs from row to row, so each
tangent t_k is an affine function of the row. As in Rao and Ruderman (1999), they are learned from
pairs of similar rows. For a row x and its nearest neighbour x' in its class, we ask that

    x' - x  =  sum over k of  c_k t_k((x + x') / 2),

where each pair has its own amounts c. That is linear in c and linear in the tangents, so least
squares solves for each in turn. Training then draws new amounts for every row of every batch.

Each column of a tangent reads only the few columns that correlate most with it, so that a few
thousand pairs are enough. The order of the columns plays no part.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ... import kernels
from ..._training.projections import main_subspace
from ..._training.rows import Rows
from ..._utils.arrays import Array, blocks, class_members, sample_rows
from ...neighbors._targets import find_targets

_SAMPLE_ROWS = 8000
_TANGENTS, _SOURCES = 8, 12
_ROUNDS, _TRIAL_ROUNDS = 30, 3  # the trial is short, because most data fail it
_LEAST_PAIRS, _LEAST_COLUMNS = 400, 50
_LEAST_GAIN = 0.1  # the share that tangents must explain of what fixed directions cannot
_RIDGE = 300.0
_BLOCK_CELLS = 2**20


class Tangents(NamedTuple):
    """Column j of tangent k at the row x is weights[j, k] @ [*x, 1][sources[j]]."""

    sources: Array
    weights: Array

    def at(self, X: Array) -> Iterator[tuple[slice, Array]]:
        """For each block of the rows, its tangents, of shape (columns, tangents, rows)."""
        cells = _BLOCK_CELLS * kernels.active().BLOCK_FACTOR
        for rows in blocks(len(X), cells // self.sources.size):
            yield rows, self.weights @ _columns_and_ones(X[rows])[self.sources]

    def vary(self, X: Array, rng: np.random.Generator) -> Array:
        """Each row, moved along its tangents by about as much as neighbours differ."""
        device, varied = kernels.active(), X.copy()
        amounts = device.to_device(rng.standard_normal((len(X), _TANGENTS), np.float32).T.copy())
        for rows, tangents in self.at(X):
            varied[rows] += device.xp.einsum("jki,ki->ij", tangents, amounts[:, rows])
        return varied


def learn_tangents(
    rows: Rows, labels: Array, train: Array, rng: np.random.Generator, groups: Array | None = None
) -> Tangents | None:
    """The tangents of the scaled rows whose numbers are in `train`, or None if they have none.

    They must explain held-out pairs clearly better than fixed directions do. Smooth images and
    signals pass that test. Tables, embeddings and coarse images do not: there, moves are noise.
    """
    if rows[:1].shape[1] < _LEAST_COLUMNS:
        return None
    device, sample = kernels.active(), train[sample_rows(len(train), _SAMPLE_ROWS)]
    X = device.to_host(rows[sample])
    # A column of two values is a flag or a category, which cannot change by a little.
    graded = ((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0)
    if graded.sum() < _LEAST_COLUMNS:
        return None
    with kernels.on_host():
        groups = None if groups is None else groups[sample]
        pairs, X = _neighbor_pairs(X, labels[sample], groups, rng), X * graded
        if len(pairs) < _LEAST_PAIRS:
            return None
        unit = X.std()  # so that the ridge means the same at any scale
        found = _fit(X / unit, *np.split(pairs, [3 * len(pairs) // 4]))
    if found is None:
        return None
    found.weights[:, :, -1] *= unit
    return Tangents(*map(device.to_device, found))


def _neighbor_pairs(
    X: Array, labels: Array, groups: Array | None, rng: np.random.Generator
) -> Array:
    """Each row with its nearest neighbour in its class, in random order. No pair comes twice."""
    nearest = find_targets(X, class_members(labels, rng.permutation(len(labels))), 1, groups)[:, 0]
    pairs = np.column_stack([np.arange(len(labels)), nearest])[nearest >= 0]
    pairs = pairs[(X[pairs[:, 0]] != X[pairs[:, 1]]).any(axis=1)]
    return rng.permutation(np.unique(np.sort(pairs, axis=1), axis=0))


def _fit(X: Array, pairs: Array, held_pairs: Array) -> Tangents | None:
    """Alternating least squares, from the best fixed directions."""
    (middles, changes), (held_middles, held_changes) = (
        (X[each].mean(axis=1), X[each[:, 1]] - X[each[:, 0]]) for each in (pairs, held_pairs)
    )
    fixed = main_subspace(changes, changes[:_TANGENTS].T, 10, centre=False)
    by_fixed, total = np.square(held_changes @ fixed).sum(), np.square(held_changes).sum()
    needed = by_fixed + _LEAST_GAIN * (total - by_fixed)
    sources, amounts = _most_correlated(X), changes @ fixed
    for done in range(1, _ROUNDS + 1):
        tangents = _best_tangents(sources, middles, changes, _whitened(amounts))
        amounts = _best_amounts(tangents, middles, changes)[0]
        if (
            done == _TRIAL_ROUNDS
            and _best_amounts(tangents, held_middles, held_changes)[1] < needed
        ):
            return None
    return tangents


def _best_tangents(sources: Array, middles: Array, changes: Array, amounts: Array) -> Tangents:
    """A ridge regression for each column, on the products of its sources with the amounts."""
    columns, size = _columns_and_ones(middles), _TANGENTS * sources.shape[1]
    weights = np.empty((len(sources), size), middles.dtype)
    by_tangent = amounts.T[:, None].copy()
    for j, change in enumerate(changes.T.copy()):
        products = (by_tangent * columns[sources[j]]).reshape(size, -1)
        gram = products @ products.T + _RIDGE * np.eye(size)
        weights[j] = np.linalg.solve(gram, products @ change)
    return Tangents(sources, weights.reshape(len(sources), _TANGENTS, -1))


def _best_amounts(tangents: Tangents, middles: Array, changes: Array) -> tuple[Array, float]:
    """Each pair's amounts, and how much of the squared changes they explain."""
    amounts, explained = np.empty((len(changes), _TANGENTS), changes.dtype), 0.0
    for rows, block in tangents.at(middles):
        T = block.T.copy()
        overlaps = T @ changes[rows, :, None]
        gram = T @ T.transpose(0, 2, 1) + 0.1 * np.eye(_TANGENTS)
        amounts[rows] = np.linalg.solve(gram, overlaps)[:, :, 0]
        explained += np.vdot(amounts[rows], overlaps)
    return amounts, explained


def _whitened(amounts: Array) -> Array:
    """Uncorrelated and of variance 1, as the amounts that `vary` draws are."""
    return np.linalg.svd(amounts, full_matrices=False)[0] * len(amounts) ** 0.5


def _most_correlated(X: Array) -> Array:
    """For each column, the columns that it reads. The last is the column of ones."""
    n_columns, Z = X.shape[1], X - X.mean(axis=0)
    Z /= np.maximum(np.linalg.norm(Z, axis=0), 1e-6)
    sources = np.full((n_columns, _SOURCES + 1), n_columns)
    for some in blocks(n_columns, _BLOCK_CELLS // n_columns):
        sources[some, :-1] = np.argpartition(-Z[:, some].T @ Z, _SOURCES)[:, :_SOURCES]
    return sources


def _columns_and_ones(X: Array) -> Array:
    columns = kernels.active().xp.ones((X.shape[1] + 1, len(X)), X.dtype)
    columns[:-1] = X.T
    return columns

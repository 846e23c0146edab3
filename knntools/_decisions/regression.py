"""From neighbours to a number: the weighted mean of their targets, and their quantiles."""

from collections.abc import Iterable, Iterator

import numpy as np

from .._utils.arrays import Array, strips
from ..neighbors._index import FixedIndex
from .vote import Voters
from .weights import ROUNDING, Weights


class Examples(Voters):
    """Reference rows with numeric targets. Each distinct target counts as a class."""

    def __init__(self, index: FixedIndex, copies: Array, targets: Array) -> None:
        self.values, labels = np.unique(targets, return_inverse=True)
        super().__init__(index, copies, labels)
        self.targets, self.point_sums = targets, np.bincount(index.point_of, copies * targets)

    def sums_at(self, points: Array, left_out: Array) -> Array:
        """As `copies_at`, but the sum of their targets."""
        if left_out.max() < 0:  # the usual case, and a quicker one
            return self.point_sums[points]
        taken = self.left_out_copies(left_out) * self.targets[left_out]
        return self.point_sums[points] - (points == self.index.point_of[left_out]) * taken


def weighted_means(examples: Examples, blocks: Iterable[Weights], left_out: Array) -> Array:
    means = np.empty(len(left_out))
    for rows, query, point, _, weight in blocks:
        means[rows] = np.bincount(query, weight * examples.sums_at(point, left_out[rows][query]))
    return means.clip(examples.values[0], examples.values[-1])  # against rounding


def weighted_quantiles(
    examples: Examples, blocks: Iterable[Weights], left_out: Array, levels: Array
) -> Array:
    """For each level, the least target at or below which the neighbours have that much weight."""
    quantiles = np.empty((len(left_out), len(levels)))
    for weights in _in_small_parts(examples, blocks):
        query, label, _, weight = examples.ballots(weights, left_out[weights.rows])
        order = np.flatnonzero(weight)
        order = order[np.argsort((query * examples.n_classes + label)[order])]
        query, label, weight = query[order], label[order], weight[order]

        # One running sum serves all the queries. Each one's weights add 1 to it.
        first = np.flatnonzero(np.diff(query, prepend=-1))
        last, running = np.append(first[1:], len(query)) - 1, np.cumsum(weight)
        wanted = (running - weight)[first, None] + levels - 1000 * ROUNDING
        found = np.searchsorted(running, wanted).clip(first[:, None], last[:, None])
        quantiles[weights.rows] = examples.values[label[found]]
    return quantiles


def _in_small_parts(examples: Examples, blocks: Iterable[Weights]) -> Iterator[Weights]:
    """Equal rows may have many different targets, and each of those takes memory."""
    for weights in blocks:
        ballots = np.bincount(weights.query, examples.ballots_at[weights.point])
        size = max(2**18 // int(ballots.max()), 1)
        yield from map(weights.part, strips(0, len(ballots), size))

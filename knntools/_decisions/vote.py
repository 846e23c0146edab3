"""The vote: each neighbour gives its weight to its class. Labels are class numbers from 0.

A tied vote goes to the class of the nearer neighbour. If that is a tie too, it goes to the larger
class. No rule here depends on the names of the classes or on the order of the rows.
"""

import copy
from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np

from .._utils.arrays import Array, ragged_range
from ..neighbors._duplicates import row_keys
from ..neighbors._index import FixedIndex
from .weights import ROUNDING, Reference, Weights, least_by_query, neighbor_weights

_NUDGE = 1e-9  # added to the winner of a tie, so that the prediction is always the argmax


class Voters(Reference):
    """Reference rows with labels. The rows of one class at one point cast one ballot together."""

    def __init__(self, index: FixedIndex, copies: Array, labels: Array) -> None:
        super().__init__(index, copies)
        self.labels, self.n_classes = labels, int(labels.max()) + 1
        self.prior = np.bincount(labels, copies) / copies.sum()
        keys = index.point_of * self.n_classes + labels
        ballots, self._ballot_of = np.unique(keys, return_inverse=True)
        self._ballot_keys, self._ballot_labels = ballots, ballots % self.n_classes
        self._ballot_copies = np.bincount(self._ballot_of, copies)
        self.ballots_at = np.bincount(ballots // self.n_classes)  # how many, at each point
        self._most_ballots = int(self.ballots_at.max())
        self._starts = self.ballots_at.cumsum() - self.ballots_at

    def leaving_out_repeats(self) -> Self:
        """The same voters, but to leave out a row is to leave out its needless repeats too.

        Those are as many copies as the smallest ballot at its point has.
        """
        twin = copy.copy(self)
        if len(self._ballot_copies) > 1:
            smallest = np.minimum.reduceat(self._ballot_copies, self._starts)
            twin.one_copy = smallest[self.index.point_of]
        return twin

    def votes_at(self, points: Array, labels: Array, left_out: Array) -> Array:
        """As `copies_at`, but only of the class beside each point."""
        keys = np.where(labels < self.n_classes, points * self.n_classes + labels, -1)
        ballot = self._ballot_keys.searchsorted(keys).clip(max=len(self._ballot_keys) - 1)
        own = (ballot == self._ballot_of[left_out]) * self.left_out_copies(left_out)
        return (self._ballot_keys[ballot] == keys) * (self._ballot_copies[ballot] - own)

    def ballots(self, weights: Weights, left_out: Array) -> tuple[Array, Array, Array, Array]:
        """The query, class, distance and weight of each ballot at the neighbouring points."""
        if self._most_ballots == 1 and left_out.max() < 0:  # the usual case, and a quicker one
            cast = weights.weight * self._ballot_copies[weights.point]
            return weights.query, self._ballot_labels[weights.point], weights.distance, cast
        pair, number = ragged_range(self.ballots_at[weights.point])
        ballot, query = self._starts[weights.point[pair]] + number, weights.query[pair]
        is_own = ballot == self._ballot_of[left_out][query]
        copies = self._ballot_copies[ballot] - is_own * self.left_out_copies(left_out)[query]
        cast = copies * weights.weight[pair]
        found = query, self._ballot_labels[ballot], weights.distance[pair], cast
        query, label, distance, cast = (column[cast > 0] for column in found)
        return query, label, distance, cast

    @cached_property
    def precedence(self) -> Array:
        """Each class's rank when all else is equal: by its size, and then by a sum of its codes."""
        keys = row_keys(self.index.X)
        order = np.lexsort((self.copies, keys))  # so that the sums round alike in any order of rows
        labels, copies = self.labels[order], self.copies[order]
        sizes, sums = np.bincount(labels, copies), np.bincount(labels, copies * keys[order])
        first_rows = np.unique(self.labels, return_index=True)[1]  # for classes that are identical
        return np.lexsort((first_rows, sums, -sizes)).argsort()


def vote(
    voters: Voters, blocks: Iterable[Weights], left_out: Array, shares: Array | None = None
) -> Array:
    """Each query's class. If a table of zeros is given as `shares`, it gets each class's share."""
    winners = np.empty(len(left_out), np.intp)
    for weights in blocks:
        rows = weights.rows
        query, label, distance, weight = voters.ballots(weights, left_out[rows])
        # Only the classes that get a vote are tallied, since there may be thousands of others.
        tallies, tally_of = np.unique(query * voters.n_classes + label, return_inverse=True)
        totals = np.bincount(tally_of, weight)
        share = totals[tally_of] / np.bincount(tallies // voters.n_classes, totals)[query]

        leads = share >= -least_by_query(query, -share)[query] - ROUNDING
        closest = least_by_query(query, np.where(leads, distance, np.inf))
        leads &= distance <= closest[query] * (1 + ROUNDING)
        winners[rows] = least_by_query(query, np.where(leads, label, voters.n_classes))
        if (leads & (label != winners[rows][query])).any():
            ranks = np.where(leads, voters.precedence[label], voters.n_classes)
            winners[rows] = voters.precedence.argsort()[least_by_query(query, ranks)]
        if shares is not None:
            shares[rows][query, label] = share
            put_ahead(shares[rows], winners[rows])
    return winners


def put_ahead(shares: Array, winners: Array) -> None:
    """In place: where several classes have the top share, put the winner just ahead."""
    top = shares.max(axis=1)
    tied = np.flatnonzero((shares >= top[:, None] - ROUNDING).sum(axis=1) > 1)
    shares[tied, winners[tied]] = top[tied] + _NUDGE
    shares[tied] /= shares[tied].sum(axis=1, keepdims=True)


def vote_accuracy(codes: Array, labels: Array, k: int, held: Array | None = None) -> float:
    """Of the rows numbered in `held`, by a vote of the rest; or else of each, by the others."""
    labels = np.unique(labels, return_inverse=True)[1]  # a sample of rows may lack some classes
    if held is None:
        queries, truth, left_out = codes, labels, np.arange(len(labels))
    else:
        queries, truth, left_out = codes[held], labels[held], np.full(len(held), -1)
        rest = np.delete(np.arange(len(labels)), held)
        codes, labels = codes[rest], labels[rest]
    voters = Voters(FixedIndex(codes), np.ones(len(labels)), labels)
    weights = neighbor_weights(voters, queries, left_out, k)
    return float(np.mean(vote(voters, weights, left_out) == truth))

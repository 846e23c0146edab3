"""The vote: each neighbour gives its weight to its class. Labels are class numbers from 0.

A tied vote goes to the class of the nearer neighbour. If that is a tie too, it goes to the larger
class. No rule here depends on the names of the classes or on the order of the rows.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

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
        self._ballot_labels = ballots % self.n_classes
        self._ballot_copies = np.bincount(self._ballot_of, copies)
        self._counts = np.bincount(ballots // self.n_classes)  # of ballots, at each point
        self.most_ballots = int(self._counts.max())
        self._starts = self._counts.cumsum() - self._counts

    def ballots(self, weights: Weights, left_out: Array) -> tuple[Array, Array, Array, Array]:
        """The query, class, distance and weight of each ballot at the neighbouring points."""
        if self.most_ballots == 1 and left_out.max() < 0:  # the usual case, and a quicker one
            cast = weights.weight * self._ballot_copies[weights.point]
            return weights.query, self._ballot_labels[weights.point], weights.distance, cast
        pair, number = ragged_range(self._counts[weights.point])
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
    voters: Voters,
    blocks: Iterable[Weights],
    left_out: Array,
    class_weights: Array | None = None,
    shares: Array | None = None,
) -> Array:
    """Each query's class. If a table of zeros is given as `shares`, it gets each class's share."""
    winners = np.empty(len(left_out), np.intp)
    for weights in blocks:
        rows = weights.rows
        query, label, distance, weight = voters.ballots(weights, left_out[rows])
        weight *= 1 if class_weights is None else class_weights[label]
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


class Quiz(NamedTuple):
    """Queries whose classes are known, and the rows that are to vote on them."""

    voters: Voters
    queries: Array
    left_out: Array
    truth: Array


def split_voters(codes: Array, labels: Array, held: Array | None = None) -> Quiz:
    """The rows numbered in `held` are voted on by the rest; or without it, each by the others."""
    if held is None:
        voters = Voters(FixedIndex(codes), np.ones(len(labels)), labels)
        return Quiz(voters, codes, np.arange(len(labels)), labels)
    rest = np.delete(np.arange(len(labels)), held)
    voters = Voters(FixedIndex(codes[rest]), np.ones(len(rest)), labels[rest])
    return Quiz(voters, codes[held], np.full(len(held), -1), labels[held])


def vote_accuracy(codes: Array, labels: Array, k: int, held: Array | None = None) -> float:
    labels = np.unique(labels, return_inverse=True)[1]  # a sample of rows may lack some classes
    voters, queries, left_out, truth = split_voters(codes, labels, held)
    weights = neighbor_weights(voters, queries, left_out, k)
    return float(np.mean(vote(voters, weights, left_out) == truth))

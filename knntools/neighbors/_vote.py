"""The vote: each neighbour gives its weight to its class. Labels are class numbers from 0."""

from typing import NamedTuple

import numpy as np

from .._utils.arrays import Array
from ._index import Index
from ._weights import ROUNDING, neighbor_weights

_NUDGE = 1e-9  # added to the winner of a tie, so that the prediction is always the argmax


class Reference(NamedTuple):
    """The rows that decide: codes (n, d), labels (n,) and positive sample weights (n,)."""

    codes: Array
    labels: Array
    copies: Array


def vote(labels: Array, weights: Array, n_classes: int) -> Array:
    """Each class's share, from the labels and weights of each query's neighbours, nearest first.

    A tie goes to the class of the nearest neighbour.
    """
    shares, query = np.zeros((len(labels), n_classes)), np.arange(len(labels))[:, None]
    np.add.at(shares, (query, labels), weights)
    rank = np.full(shares.shape, np.inf)  # of each class's nearest neighbour
    np.minimum.at(rank, (query, labels), np.where(weights > 0, np.arange(labels.shape[1]), np.inf))
    break_ties(shares, is_top(shares), rank)
    return shares


def vote_shares(
    reference: Reference, queries: Array, left_out: Array, k: int, by_distance: bool = False
) -> Array:
    """Search, weigh and vote. `neighbor_weights` describes the arguments."""
    codes, labels, copies = reference
    shares = np.empty((len(queries), labels.max() + 1))
    found = neighbor_weights(Index(codes), copies, queries, left_out, k, by_distance)
    for rows, indices, weights in found:
        shares[rows] = vote(labels[indices], weights, shares.shape[1])
    return shares


def vote_accuracy(codes: Array, labels: Array, k: int, held: Array | None = None) -> float:
    """The accuracy of a plain vote: leave-one-out, or on the `held` rows by a vote of the rest."""
    voters, tested = (slice(None), slice(None)) if held is None else (~held, held)
    left_out = np.arange(len(codes)) if held is None else np.full(held.sum(), -1)
    reference = Reference(codes[voters], labels[voters], np.ones(len(codes))[voters])
    shares = vote_shares(reference, codes[tested], left_out, k)
    return float(np.mean(shares.argmax(axis=1) == labels[tested]))


def is_top(shares: Array) -> Array:
    return shares >= shares.max(axis=1, keepdims=True) - ROUNDING


def break_ties(shares: Array, top: Array, rank: Array) -> None:
    """In place: where several classes are `top`, put the one of lowest `rank` just ahead."""
    rows = np.flatnonzero(top.sum(axis=1) > 1)
    winners = np.where(top[rows], rank[rows], np.inf).argmin(axis=1)
    shares[rows, winners] = shares[rows].max(axis=1) + _NUDGE
    shares[rows] /= shares[rows].sum(axis=1, keepdims=True)

"""From neighbours to a class: the vote, and the lowest energy.

Labels are class numbers from 0. A training row of weight w counts as w copies of itself, so it
can fill several of a query's k places, or a part of one.

`left_out` gives, for each query, a training row of which one copy is to be ignored, or -1. That
is how training rows are scored leave-one-out.
"""

from typing import NamedTuple

import numpy as np

from . import kernels
from ._search import nearest
from ._utils.arrays import BLOCK_ROWS, Array, blocks
from ._utils.checks import exact_float_type

_NUDGE = 1e-9  # added to the winner of a tie, so that the prediction is always the argmax
_ROUNDING = 1e-12  # shares this close to each other are a tie


class Examples(NamedTuple):
    """The training rows: codes (n, d), labels (n,) and positive weights (n,)."""

    codes: Array
    labels: Array
    weights: Array


def vote_shares(
    train: Examples, queries: Array, left_out: Array, k: int, by_distance: bool
) -> Array:
    """Each class's share of the k nearest rows. A tie goes to the class of the nearest row."""
    n_classes = int(train.labels.max()) + 1
    width = _rows_to_fill(train.weights, k + int(left_out.max() >= 0))
    shares = np.zeros((len(queries), n_classes))
    for rows in blocks(len(queries), 2**22 // width):
        distances, indices = nearest(train.codes, width, queries[rows])
        copies = np.maximum(train.weights[indices] - (indices == left_out[rows, None]), 0)
        ahead = np.zeros_like(copies)
        np.cumsum(copies[:, :-1], axis=1, out=ahead[:, 1:])
        votes = np.where(k - ahead > k * _ROUNDING, np.minimum(k - ahead, copies), 0)
        if by_distance:
            votes *= _closeness(np.where(votes > 0, distances, np.inf))

        query, voted_for = np.arange(len(votes))[:, None], train.labels[indices]
        np.add.at(shares[rows], (query, voted_for), votes / votes.sum(axis=1, keepdims=True))
        place = np.full(shares[rows].shape, np.inf)  # of each class's nearest voter
        np.minimum.at(place, (query, voted_for), np.where(votes > 0, np.arange(width), np.inf))
        _settle_ties(shares[rows], _is_top(shares[rows]), place)
    return shares


def leave_one_out(codes: Array, labels: Array, k: int) -> float:
    """The accuracy of a plain vote."""
    train = Examples(codes, labels, np.ones(len(codes)))
    shares = vote_shares(train, codes, np.arange(len(codes)), k, by_distance=False)
    return float(np.mean(shares.argmax(axis=1) == labels))


def _closeness(distances: Array) -> Array:
    """1 / distance, relative to the nearest. Rows at distance zero take the whole vote."""
    closest = distances.min(axis=1, keepdims=True)
    return np.where(distances == 0, 1, closest / np.where(distances == 0, 1, distances))


def find_peers(train: Examples, k: int) -> tuple[Array, Array]:
    """Each row's nearest rows of its own class, and their squared distances; -1 pads.

    The lists are long enough to give k targets after the row itself and one more are left out.
    """
    members = [np.flatnonzero(train.labels == c) for c in range(int(train.labels.max()) + 1)]
    widths = [_rows_to_fill(train.weights[rows], k + 2) for rows in members]
    peers = np.full((len(train.codes), max(widths)), -1, dtype=np.int64)
    squared = np.zeros(peers.shape)
    for rows, width in zip(members, widths, strict=True):
        distances, found = nearest(train.codes[rows], width, train.codes[rows])
        peers[rows, :width], squared[rows, :width] = rows[found], distances**2
    return peers, squared


def energy_shares(
    train: Examples,
    peers: tuple[Array, Array],
    queries: Array,
    left_out: Array,
    k: int,
    push_weight: float = 1,
) -> Array:
    """softmax(-E), where E(q, c) is the loss that query q would add if it joined class c.

    Write d for the squared distance and h(z) = max(z, 0). In class c, the targets l of q are its
    k nearest rows of that class. With i and j running over the rows of other classes,

        push = sum over l, j of  h(d(q, l) - d(q, j))
             + sum over i, and i's own k targets l, of  h(1 + d(i, l) - d(i, q))
        pull = sum over l of  d(q, l)
        E    = push_weight push + (1 - push_weight) pull.

    The first hinge has no margin, as in the programs of both papers' authors: on validation rows
    that was better for LMNN, and no worse for DNet-kNN.

    Equal energies go to the class whose targets are nearer on average, and then to the one whose
    nearest target has the lower index.
    """
    device = kernels.active()
    order = np.argsort(train.labels, kind="stable")
    bounds = np.searchsorted(train.labels[order], np.arange(int(train.labels.max()) + 2))
    position = np.append(np.argsort(order), -1)  # in the sorted order; -1 stays -1
    indices, squared = peers
    tables = train.codes[order], train.weights[order], bounds, position[indices[order]]
    training = [device.to_device(table) for table in (*tables, squared[order])]
    push, pull, n_targets, nearest_target = sums = np.empty((4, len(queries), len(bounds) - 1))
    for rows in blocks(len(queries), BLOCK_ROWS * device.BLOCK_FACTOR):
        block = device.to_device(queries[rows], exact_float_type(queries))
        skipped = device.to_device(position[left_out[rows]])
        sums[:, rows] = device.to_host(device.class_energies(block, skipped, *training, k))
    energy = np.where(n_targets > 0, push_weight * push + (1 - push_weight) * pull, np.inf)
    shares = np.exp(energy.min(axis=1, keepdims=True) - energy)
    shares /= shares.sum(axis=1, keepdims=True)

    tied = _is_lowest(energy)
    winners = _is_lowest(np.where(tied, pull / np.where(tied, n_targets, 1), np.inf))
    rank = np.where(winners, order[nearest_target.astype(np.intp)], np.inf)
    _settle_ties(shares, _is_top(shares) | tied, rank)
    return shares


def _is_lowest(values: Array) -> Array:
    return values <= values.min(axis=1, keepdims=True) * (1 + _ROUNDING)


def _is_top(shares: Array) -> Array:
    return shares >= shares.max(axis=1, keepdims=True) - _ROUNDING


def _settle_ties(shares: Array, top: Array, rank: Array) -> None:
    """In place: where several classes are `top`, put the one of lowest `rank` just ahead."""
    rows = np.flatnonzero(top.sum(axis=1) > 1)
    winners = np.where(top[rows], rank[rows], np.inf).argmin(axis=1)
    shares[rows, winners] = shares[rows].max(axis=1) + _NUDGE
    shares[rows] /= shares[rows].sum(axis=1, keepdims=True)


def _rows_to_fill(weights: Array, places: int) -> int:
    """How many rows are sure to fill that many places, whichever rows they are."""
    return min(int(np.searchsorted(np.cumsum(np.sort(weights)), places)) + 1, len(weights))

"""The energy decision: the class that a query could join with the least hinge loss."""

import numpy as np

from .. import kernels
from .._utils.arrays import BLOCK_ROWS, Array, blocks, class_members, sample_rows
from .._utils.checks import exact_float_type
from ..neighbors._index import FixedIndex
from .vote import Voters, put_ahead, vote
from .weights import ROUNDING, neighbor_weights

_WILD = 25  # times the squared radius within which most codes lie


def find_peers(codes: Array, copies: Array, labels: Array, k: int) -> tuple[Array, Array]:
    """Each row's nearest rows of its own class, and their squared distances; -1 pads.

    The lists are long enough to give k targets after the row itself and one more are left out.
    """
    members = class_members(labels)
    widths = [1 + int(np.sum(np.sort(copies[rows]).cumsum()[:-1] < k + 2)) for rows in members]
    peers = np.full((len(codes), max(widths)), -1, dtype=np.int64)
    squared = np.zeros(peers.shape)
    for rows, width in zip(members, widths, strict=True):
        distances, found = FixedIndex(codes[rows]).query(codes[rows], width)
        peers[rows, :width], squared[rows, :width] = rows[found], distances**2
    # A wild row's peers are so far off that most queries would invade it, by a vast amount.
    sample = codes[sample_rows(len(codes))].astype(np.float64)
    spread = np.quantile(np.square(sample - np.median(sample, axis=0)).sum(axis=1), 0.9)
    return peers, np.where((squared > _WILD * spread) & (spread > 0), 0, squared)


def usual_margin(index: FixedIndex) -> float:
    """For codes that no hinge has scaled: half the usual squared distance to the nearest point."""
    if len(index.points) == 1:
        return 1.0
    return float(np.median(FixedIndex(index.X[index.points]).query(k=1)[0] ** 2)) / 2 or 1.0


def lowest_energy(
    voters: Voters,
    peers: tuple[Array, Array],
    queries: Array,
    left_out: Array,
    k: int,
    margin: float,
    push_weight: float,
    class_weights: Array,
    shares: Array | None = None,
) -> Array:
    """Each query's class of lowest energy. If a table is given as `shares`, it gets softmax(-E).

    E(q, c) is the loss that query q would add if it joined class c.

    Write d for the squared distance in units of the `margin`, and h(z) = max(z, 0). In class c, the
    targets l of q are its k nearest rows. With i and j running over the rows of other classes,

        push = sum over l, j of  h(d(q, l) - d(q, j))
             + sum over i, and i's own k targets l, of  h(1 + d(i, l) - d(i, q))
        pull = sum over l of  d(q, l)
        E    = push_weight push + (1 - push_weight) pull.

    The first hinge has no margin, as in the programs by the authors of LMNN and of DNet-kNN. On
    validation rows that was better for LMNN, and no worse for DNet-kNN. The sums are made in
    kernels/cpu/_energy.py.

    Equal energies go to the class whose targets are nearer on average, and then to the vote.
    """
    device, n_classes = kernels.active(), voters.n_classes
    order = np.argsort(voters.labels, kind="stable")
    bounds = np.searchsorted(voters.labels[order], np.arange(n_classes + 1))
    position = np.append(np.argsort(order), -1)  # in the sorted order; -1 stays -1
    indices, squared = peers
    tables = voters.index.X[order], voters.copies[order], bounds, position[indices[order]]
    training = [device.to_device(table) for table in (*tables, margin + squared[order])]

    winners = np.empty(len(queries), np.intp)
    for rows in blocks(len(queries), min(BLOCK_ROWS * device.BLOCK_FACTOR, 2**20 // n_classes)):
        block = device.to_device(queries[rows], exact_float_type(queries))
        skipped = device.to_device(position[left_out[rows]])
        push, pull, n_targets = device.to_host(device.class_energies(block, skipped, training, k))
        energy = np.where(n_targets > 0, push_weight * push + (1 - push_weight) * pull, np.inf)
        energy /= margin
        energy += np.log(class_weights.max() / class_weights)

        leads = _is_lowest(energy)
        leads = _is_lowest(np.where(leads, pull / np.where(leads, n_targets, 1), np.inf))
        winners[rows] = leads.argmax(axis=1)
        if len(tied := np.flatnonzero(leads.sum(axis=1) > 1)):
            votes = np.zeros((len(tied), n_classes))
            own = left_out[rows][tied]
            vote(voters, neighbor_weights(voters, queries[rows][tied], own, k), own, shares=votes)
            best = _is_lowest(np.where(leads[tied], 1 - votes, np.inf))
            winners[rows][tied] = np.where(best, voters.precedence, n_classes).argmin(axis=1)
        if shares is not None:
            least = energy[np.arange(len(energy)), winners[rows]]
            weights = np.exp(np.minimum(least[:, None] - energy, 0))
            shares[rows] = weights / weights.sum(axis=1, keepdims=True)
            put_ahead(shares[rows], winners[rows])
    return winners


def _is_lowest(values: Array) -> Array:
    return values <= values.min(axis=1, keepdims=True) * (1 + ROUNDING)

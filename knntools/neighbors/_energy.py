"""The energy decision: the class that a query could join with the least hinge loss."""

import numpy as np

from .. import kernels
from .._utils.arrays import BLOCK_ROWS, Array, blocks, class_members
from .._utils.checks import exact_float_type
from ._index import Index
from ._vote import Reference, break_ties, is_top
from ._weights import ROUNDING, rows_to_fill


def find_peers(reference: Reference, k: int) -> tuple[Array, Array]:
    """Each row's nearest rows of its own class, and their squared distances; -1 pads.

    The lists are long enough to give k targets after the row itself and one more are left out.
    """
    members = class_members(reference.labels)
    widths = [rows_to_fill(reference.copies[rows], k + 2) for rows in members]
    peers = np.full((len(reference.codes), max(widths)), -1, dtype=np.int64)
    squared = np.zeros(peers.shape)
    for rows, width in zip(members, widths, strict=True):
        distances, found = Index(reference.codes[rows]).query(reference.codes[rows], width)
        peers[rows, :width], squared[rows, :width] = rows[found], distances**2
    return peers, squared


def energy_shares(
    reference: Reference,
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

    The first hinge has no margin, as in the programs by the authors of LMNN and of DNet-kNN. On
    validation rows that was better for LMNN, and no worse for DNet-kNN. The sums are made in
    kernels/cpu/_energy.py.

    Equal energies go to the class whose targets are nearer on average, and then to the one whose
    nearest target has the lower index.
    """
    device = kernels.active()
    order = np.argsort(reference.labels, kind="stable")
    bounds = np.searchsorted(reference.labels[order], np.arange(int(reference.labels.max()) + 2))
    position = np.append(np.argsort(order), -1)  # in the sorted order; -1 stays -1
    indices, squared = peers
    tables = reference.codes[order], reference.copies[order], bounds, position[indices[order]]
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
    break_ties(shares, is_top(shares) | tied, rank)
    return shares


def _is_lowest(values: Array) -> Array:
    return values <= values.min(axis=1, keepdims=True) * (1 + ROUNDING)

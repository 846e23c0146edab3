"""kt-SNE's objective, the descent that lays out a map, and the placing of new rows on one.

On the map, row i gives row j the weight w_ij = 1 / (1 + |e_i - e_j|^2). With P the data's
marginals and Q the map's, the cross-entropy between the two distributions over k-subsets is

    sum over i of  log e_k(w_i)  -  sum over i, j of  P_ij log w_ij
                   (repulsion)                        (attraction)

and with G = (P - Q) w, its gradient at e_i is 2 sum over j of (G_ij + G_ji) (e_i - e_j).
Exaggeration multiplies P in the gradient only, so the value is always the true one.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from . import kernels
from ._utils.arrays import Array, strips
from .subsets import partition_and_marginals

MapLoss = Callable[[Array, float], tuple[float, Array]]

ANGLE = 0.3  # the largest radius / distance at which the tree takes a cell as one point


def exact_loss(P: Any, k: int) -> MapLoss:
    """The loss, given the codes and the exaggeration, in O(n^2 k) time and O(n) memory.

    P is a SciPy array in CSR form, without repeats.
    """
    device = kernels.active()
    xp, n = device.xp, P.shape[0]
    owners = np.repeat(np.arange(n), np.diff(P.indptr))
    owners, others, strengths = map(device.to_device, (owners, P.indices, P.data))

    def block(codes: Array, exaggeration: float, rows: slice) -> tuple[Array, Array]:
        entries = slice(P.indptr[rows.start], P.indptr[rows.stop])
        p, pairs = strengths[entries], (others[entries], owners[entries] - rows.start)
        w = device.student_weights(codes, rows)
        log_w = device.log(w)
        attraction = -(p * log_w[pairs]).sum()
        log_e, G = partition_and_marginals(log_w, k)
        G[pairs] -= exaggeration * p
        G *= w
        return log_e.sum() + attraction, device.pair_gradient(codes, rows, G)

    def loss(codes: Array, exaggeration: float) -> tuple[float, Array]:
        codes = device.to_device(codes, np.float64)
        parts = strips(0, n, device.queries_per_block(n, k))
        value, gradient = 0.0, xp.zeros_like(codes)
        for part, part_gradient in device.in_order(partial(block, codes, exaggeration), parts):
            value += float(part)
            gradient += part_gradient
        return value, gradient

    return loss


def fast_loss(P: Any, k: int, angle: float = ANGLE) -> MapLoss:
    """The same for a 2-D map, in O(nk log n) time, with the repulsion from a tree."""
    device = kernels.active()
    both_ways = (P + P.T).tocsr()
    table = map(device.to_device, (both_ways.indptr, both_ways.indices, both_ways.data))
    attraction = partial(device.attraction, *table)

    def loss(codes: Array, exaggeration: float) -> tuple[float, Array]:
        codes = device.to_device(codes, np.float64)
        pull, pull_gradient = attraction(codes)
        push, push_gradient = device.repulsion(codes, k, angle)
        return pull + push, exaggeration * pull_gradient + push_gradient

    return loss


def mean_of_twins(twins: Array) -> Callable[[Array], Array]:
    """A function that gives equal rows their mean gradient, in place, so that they move as one.

    `twins` holds the first row that equals each row.
    """
    device = kernels.active()
    rows = np.flatnonzero(np.bincount(twins)[twins] > 1)
    _, groups, sizes = np.unique(twins[rows], return_inverse=True, return_counts=True)

    def average(gradient: Array) -> Array:
        if len(rows):  # on the host, where the order of a scattered sum is fixed
            sums = np.zeros((len(sizes), gradient.shape[1]))
            np.add.at(sums, groups, device.to_host(gradient[rows]))
            gradient[rows] = device.to_device((sums / sizes[:, None])[groups])
        return gradient

    return average


def take_step(state: Array, gradient: Array, rate: float, momentum: float) -> None:
    """In place: move the places, velocities and gains that `state` stacks.

    A coordinate's gain grows while its gradient keeps its sign, and shrinks when that flips
    (Jacobs, 1988).
    """
    xp = kernels.active().xp
    places, velocity, gains = state
    gains[...] = xp.where(gradient * velocity < 0, gains + 0.2, xp.maximum(gains * 0.8, 0.01))
    velocity *= momentum
    velocity -= rate * gains * gradient
    # A row that was flung far away would feel almost no force to bring it back.
    velocity *= 5 / xp.sqrt(xp.maximum(xp.einsum("ij,ij->i", velocity, velocity), 25))[:, None]
    places += velocity
    places -= xp.einsum("ij->j", places) / len(places)


def place(P: Array, neighbours: Array) -> Array:
    """Places (m, d) for new rows, given their marginals (m, K) and their neighbours' places.

    Each row minimises its own attraction, sum of P_j log(1 + d_j), from the best of its nearest
    neighbours' places. It so joins the group that holds most of its neighbours, where their mean
    could lie in the empty space between two groups.
    """

    def squared(points: Array) -> Array:
        differences = neighbours - points[:, None]
        return np.einsum("ijc,ijc->ij", differences, differences)

    starts = neighbours[:, :10]
    costs = [(P * np.log1p(squared(starts[:, j]))).sum(axis=1) for j in range(starts.shape[1])]
    points = starts[np.arange(len(P)), np.argmin(np.stack(costs), axis=0)]
    for _ in range(30):  # each weighted mean lowers the attraction
        weights = P / (1 + squared(points))
        points = np.einsum("ij,ijc->ic", weights, neighbours) / weights.sum(axis=1)[:, None]
    return points

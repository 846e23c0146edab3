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
from ._arrays import Array, strips

MapLoss = Callable[[Array, float], tuple[float, Array]]

ANGLE = 0.3  # the largest radius / distance at which the tree takes a cell as one point


def exact_loss(P: Any, k: int, codes: Array, exaggeration: float = 1) -> tuple[float, Array]:
    """In O(n^2 k) time and O(n) memory. P is a sparse array in CSR form, without repeats."""
    device = kernels.active()
    xp, n = device.xp, len(codes)
    codes = xp.ascontiguousarray(codes, np.float64)
    owners = xp.repeat(xp.arange(n), xp.diff(P.indptr))

    def block(rows: slice) -> tuple[float, Array]:
        entries = slice(P.indptr[rows.start], P.indptr[rows.stop])
        p, pairs = P.data[entries], (P.indices[entries], owners[entries] - rows.start)
        w = device.student_weights(codes, rows)
        log_w = device.log(w)
        attraction = -(p * log_w[pairs]).sum()
        polynomial = device.Polynomials(log_w, np.array([0, n]), k)
        pick = xp.zeros_like(polynomial.log_e)
        pick[0, k] = 1
        G = polynomial.backward(pick)
        G[pairs] -= exaggeration * p
        G *= w
        return polynomial.log_e[0, k].sum() + attraction, device.pair_gradient(codes, rows, G)

    value, gradient = 0.0, xp.zeros_like(codes)
    for part, part_gradient in device.in_order(block, strips(0, n, device.queries_per_block(n, k))):
        value += float(part)
        gradient += part_gradient
    return value, gradient


def fast_loss(P: Any, k: int, angle: float = ANGLE) -> MapLoss:
    """The same for a 2-D map, in O(nk log n) time, with the repulsion from a tree."""
    device = kernels.active()
    both_ways = (P + P.T).tocsr()
    attraction = partial(device.attraction, both_ways.indptr, both_ways.indices, both_ways.data)

    def loss(codes: Array, exaggeration: float) -> tuple[float, Array]:
        pull, pull_gradient = attraction(codes)
        push, push_gradient = device.repulsion(codes, k, angle)
        return pull + push, exaggeration * pull_gradient + push_gradient

    return loss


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
    xp = kernels.active().xp

    def squared(points: Array) -> Array:
        differences = neighbours - points[:, None]
        return xp.einsum("ijc,ijc->ij", differences, differences)

    starts = neighbours[:, :10]
    costs = [(P * xp.log1p(squared(starts[:, j]))).sum(axis=1) for j in range(starts.shape[1])]
    points = starts[xp.arange(len(P)), xp.argmin(xp.stack(costs), axis=0)]
    for _ in range(30):  # each weighted mean lowers the attraction
        weights = P / (1 + squared(points))
        points = xp.einsum("ij,ijc->ic", weights, neighbours) / weights.sum(axis=1)[:, None]
    return points

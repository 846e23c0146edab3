"""The weights of the training rows behind a tabular ensemble's answers.

Each member gives the k rows nearest to a query, in its own codes, the weights softmax(-r / T) of
their distances r. The ensemble mixes the members' weights by their shares. For classes, a small
share of the whole is spread evenly over all the training rows, which adds the prior. held_out.py
fits the temperatures T and all those shares.

A mean of neighbours is biased where they lie mostly on one side of the query, as at the edge of the
data. So for numbers, the weights w are tilted as in local linear regression:

    w_j <- w_j max(0, 1 + (q - m)' (C + ridge)^-1 (z_j - m)),

where q is the query's code, and m and C are the mean and covariance of the neighbours' codes z_j
under w. The clipping keeps every answer a weighted average.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._decisions.weights import Reference, Weights
from ..._utils.arrays import Array, blocks
from ...neighbors._index import FixedIndex

# A scorer takes this many times an encoder's neighbours, since no others average out its noise.
SCORER_REACH = 2
_RIDGE = 0.03  # as a share of the trace of C


class Weighting(NamedTuple):
    n_neighbors: int  # for each encoder
    temperature: float  # likewise
    prior_share: float
    n_tilts: int  # the clipping undoes part of a tilt, so a second one helps


class Member(NamedTuple):
    """One member's search of a reference's points."""

    columns: slice  # its part of the full codes
    n_neighbors: int
    temperature: float
    share: float
    search: FixedIndex
    points: Array  # the reference's number for each row of the search


def member_weights(
    reference: Reference,
    members: list[Member],
    queries: Array,
    left_out: Array,
    n_tilts: int,
) -> Iterator[Weights]:
    """As `neighbor_weights`, given the queries' full codes.

    The members' lists lie side by side, so a query may have several pairs with one point.
    """
    spare = int(left_out.max() >= 0)
    for member in members:
        member.search.expect(queries[:, member.columns])

    def weigh(member: Member, rows: slice) -> tuple[Array, Array, Array]:
        codes, k = (
            queries[rows, member.columns],
            min(member.n_neighbors + spare, len(member.points)),
        )
        distances, found = member.search.query(codes, k)
        copies = reference.copies_at(member.points[found], left_out[rows, None])
        weights = softmax(distances, copies, member.temperature)
        for _ in range(n_tilts):
            weights = tilt(weights, codes, member.search.X, found)
        weights *= member.share / np.where(copies > 0, copies, 1)
        return member.points[found], distances, weights

    for rows in blocks(len(left_out), 1024):
        lists = [weigh(member, rows) for member in members]
        points, distances, weights = map(np.hstack, zip(*lists, strict=True))
        query = np.arange(len(points)).repeat(points.shape[1])
        yield Weights(rows, query, points.ravel(), distances.ravel(), weights.ravel())


def softmax(distances: Array, copies: Array, temperature: float) -> Array:
    distances = np.where(copies > 0, distances, np.inf)
    weights = copies * np.exp((distances.min(axis=1, keepdims=True) - distances) / temperature)
    return weights / weights.sum(axis=1, keepdims=True)


def tilt(weights: Array, queries: Array, codes: Array, indices: Array) -> Array:
    tilted, identity = np.empty_like(weights), np.eye(codes.shape[1], dtype=codes.dtype)
    for rows in blocks(len(weights), 64):  # which stay in the processor's cache
        w, Z = weights[rows, None].astype(codes.dtype), codes[indices[rows]]
        mean = w @ Z
        Z -= mean
        C = (w * Z.transpose(0, 2, 1)) @ Z
        # The constant serves where the neighbours coincide, and C is 0.
        C += (_RIDGE * np.trace(C, axis1=1, axis2=2) + 1e-3)[:, None, None] * identity
        direction = np.linalg.solve(C, (queries[rows, None] - mean).transpose(0, 2, 1))
        slopes = (Z @ direction)[..., 0].astype(np.float64)
        # Their mean is 0 but for rounding, which a far query magnifies until all would be clipped.
        slopes -= (weights[rows] * slopes).sum(axis=1, keepdims=True)
        tilted[rows] = weights[rows] * np.maximum(1 + slopes, 0)
    return tilted / tilted.sum(axis=1, keepdims=True)

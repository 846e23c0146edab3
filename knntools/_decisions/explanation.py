"""The training rows that count most in an answer."""

from collections.abc import Iterable

import numpy as np

from .._utils.arrays import Array, group_by_class, ragged_range
from ..neighbors._index import check_request
from .weights import Reference, Weights


def heaviest_rows(
    reference: Reference,
    queries: Array,
    left_out: Array,
    blocks: Iterable[Weights],
    count: int,
    prior_share: float,
    factors: Array,
) -> tuple[Array, Array, Array]:
    """The indices, distances and weights of each query's `count` heaviest rows.

    `prior_share` of the weight is spread over all the rows. Each row's weight is then multiplied by
    its factor, as for class weights. If too few rows have weight, the next nearest fill the list.
    A row that is wholly `left_out` is never listed.
    """
    index, n = reference.index, len(reference.index)
    masses, spread = reference.copies * factors, prior_share / reference.copies.sum()
    sizes, point_masses = np.bincount(index.point_of), np.bincount(index.point_of, masses)
    members = group_by_class(np.argsort(-masses, kind="stable"), index.point_of)
    starts = sizes.cumsum() - sizes

    spare = int(left_out.max() >= 0)
    check_request(n - spare, len(left_out), count)
    near_distances, near = index.query(queries, count + spare)
    distances, shares = np.empty((2, len(near), count))
    indices = np.empty(shares.shape, np.intp)
    for rows, query, point, distance, weight in blocks:
        weight = (1 - prior_share) * weight
        own = left_out[rows]
        taken = reference.left_out_copies(own) * factors[own]
        present = point_masses[point] - (point == index.point_of[own][query]) * taken[query]
        totals = np.bincount(query, weight * present) + spread * masses.sum()
        # The candidates are the nearest rows, and the heaviest few at each point that has weight.
        pair, member = ragged_range(np.minimum(sizes[point], count + spare))
        nearest = (n * np.arange(len(totals))[:, None] + near[rows]).ravel()
        keys = np.append(nearest, n * query[pair] + members[starts[point[pair]] + member])
        keys, first, key_of = np.unique(keys, return_index=True, return_inverse=True)
        query, row = np.divmod(keys, n)
        mass = masses[row] - (row == own[query]) * taken[query]
        share = (np.bincount(key_of[len(nearest) :], weight[pair], len(keys)) + spread) * mass

        apart = np.append(near_distances[rows], distance[pair])[first]
        order = np.lexsort((apart, -share, mass <= 0, query))
        chosen = order[np.searchsorted(query, np.arange(len(totals)))[:, None] + np.arange(count)]
        indices[rows], shares[rows] = row[chosen], share[chosen] / totals[:, None]
        distances[rows] = index.distances(queries[rows], indices[rows])
    return indices, distances, shares

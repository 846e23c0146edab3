"""The training rows that count most in an answer."""

from collections.abc import Iterable

import numpy as np

from .._utils.arrays import Array, group_by_class, ragged_range
from .weights import Reference, Weights


def heaviest_rows(
    reference: Reference,
    queries: Array,
    blocks: Iterable[Weights],
    count: int,
    prior_share: float,
    factors: Array,
) -> tuple[Array, Array, Array]:
    """The indices, distances and weights of each query's `count` heaviest rows.

    `prior_share` of the weight is spread over all the rows. Each row's weight is then multiplied by
    its factor, as for class weights. If too few rows have weight, the next nearest fill the list.
    """
    index, n = reference.index, len(reference.index)
    masses, spread = reference.copies * factors, prior_share / reference.copies.sum()
    sizes, point_masses = np.bincount(index.point_of), np.bincount(index.point_of, masses)
    members = group_by_class(np.argsort(-masses, kind="stable"), index.point_of)
    starts = sizes.cumsum() - sizes

    distances, indices = index.query(queries, count)
    shares = np.empty(indices.shape)
    for rows, query, point, distance, weight in blocks:
        weight = (1 - prior_share) * weight
        totals = np.bincount(query, weight * point_masses[point]) + spread * masses.sum()
        # The candidates are the nearest rows, and the heaviest few at each point that has weight.
        pair, member = ragged_range(np.minimum(sizes[point], count))
        nearest = (n * np.arange(len(totals))[:, None] + indices[rows]).ravel()
        keys = np.append(nearest, n * query[pair] + members[starts[point[pair]] + member])
        keys, first, key_of = np.unique(keys, return_index=True, return_inverse=True)
        query, row = np.divmod(keys, n)
        share = (np.bincount(key_of[len(nearest) :], weight[pair], len(keys)) + spread) * masses[
            row
        ]

        order = np.lexsort((np.append(distances[rows], distance[pair])[first], -share, query))
        chosen = order[np.searchsorted(query, np.arange(len(totals)))[:, None] + np.arange(count)]
        indices[rows], shares[rows] = row[chosen], share[chosen] / totals[:, None]
        distances[rows] = index.distances(queries[rows], indices[rows])
    return indices, distances, shares

"""The distance between records, and the search for each record's nearest.

    d^2 = sum over the blocks b of w_b d_b^2  +  |(x - x') A|^2,

where x are a record's numbers. The weights w are never negative, so it is a Euclidean distance.
"""

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Array, Matrix, blocks, sample_rows
from ..._utils.checks import check_memory
from ..._utils.sparse import as_rows
from ...io._sheet import Text
from ...neighbors._index import FixedIndex, without_self
from .records import POWERS, Records, block_distances, joined_codes
from .tokens import PRECISIONS, VIEWS

CANDIDATES = 30
_SEARCH_WIDTH = 2**22
_MOST_PRODUCTS = 4e9  # of two tokens, in one search
_START_TOTAL = 10.0  # of the weights, at which the partner's share is about right
_NAME_LENGTH = 60  # characters


class Distance(NamedTuple):
    weights: Array
    A: Array

    def codes(self, numbers: Array) -> Array:
        return numbers @ self.A

    def sketches(self, records: Records, width: int, are_sparse: bool) -> Matrix:
        """The codes of records that have text: their blocks, with their numbers' codes added."""
        from scipy.sparse import csr_array, vstack

        check_memory(0 if are_sparse else 8 * len(records) * width, "The codes", "Narrow them.")
        codes, columns = self.codes(records.numbers), np.arange(self.A.shape[1])
        places = csr_array(
            (np.ones(len(columns)), (columns, columns % width)), (len(columns), width)
        )
        parts = [
            joined_codes(records, self.weights, width, rows) + csr_array(codes[rows]) @ places
            for rows in blocks(len(records))
        ]
        return vstack(parts, format="csr") if are_sparse else vstack(parts).toarray()

    def squared(self, left: Records, right: Records, rows: Array, others: Array) -> Array:
        """From each of those left rows to its list of right rows."""
        found = np.zeros(others.shape)
        for number, squared in block_distances(left, right, rows, others, self.weights):
            found += self.weights[number] * squared
        ours, theirs = self.codes(left.numbers[rows]), self.codes(right.numbers)
        for part in blocks(len(rows), 2**18 // (others.shape[1] * ours.shape[1] + 1)):
            found[part] += np.square(theirs[others[part]] - ours[part, None]).sum(axis=2)
        return found

    def nearest(
        self, left: Records, right: Records, rows: Array, pool: Array, count: int
    ) -> tuple[Array, Array]:
        """For those left rows: the squared distances to their nearest in the `pool` of right rows,
        and which those are. Within one list, a row is never its own.

        The index finds candidates by the text and by the numbers, and these are then measured.
        """
        searches, own = [], pool.searchsorted(rows).clip(max=len(pool) - 1)
        own = np.where(pool[own] == rows, own, -1) if left is right else np.full(len(rows), -1)
        spare = int(own.max() >= 0)
        count = min(count, len(pool) - spare)
        if self.weights.any():
            searches.append((*_search_codes(left, right, rows, pool, self.weights), "cosine"))
        if not searches or np.square(self.A).sum() > 0.1 * self.weights.sum():
            codes = self.codes(left.numbers[rows]), self.codes(right.numbers[pool])
            searches.append((*codes, "euclidean"))
        lists = []
        for queries, codes, metric in searches:
            found = FixedIndex(codes, metric).query(queries, count + spare)
            lists.append(without_self(*found, own)[1] if spare else found[1])
        del searches, queries, codes

        others = pool[np.sort(np.hstack(lists), axis=1)]
        squared = self.squared(left, right, rows, others)
        squared[:, 1:][others[:, 1:] == others[:, :-1]] = np.inf
        order = np.argsort(squared, axis=1, kind="stable")[:, :count]
        return np.take_along_axis(squared, order, 1), np.take_along_axis(others, order, 1)


def _search_codes(
    left: Records, right: Records, rows: Array, pool: Array, weights: Array
) -> tuple[Matrix, Matrix]:
    """Shorter codes, for finding candidates: one block of each view, without its commonest tokens.

    A token costs the search a product for each pair of records that have it, and one that many
    have says little. So on long lists, the costliest are dropped.
    """
    from scipy.sparse import hstack, vstack

    merged = np.zeros(len(weights))
    for tokens in left.tokens:
        last = tokens.first + len(tokens.weightings) - 1
        merged[last] = weights[tokens.first : last + 1].sum()
    merged[merged < 0.2 * merged.mean()] = 0

    def parts(records: Records, chosen: Array) -> list[Matrix]:
        return [
            joined_codes(records, merged, _SEARCH_WIDTH, chosen[p]) for p in blocks(len(chosen))
        ]

    sides = parts(left, rows), parts(right, pool)
    ours, theirs = (
        np.bincount(np.concatenate([p.indices for p in side]), minlength=_SEARCH_WIDTH)
        for side in sides
    )
    products = ours * theirs
    costs = np.sort(products[products > 0])
    too_costly = costs[costs.cumsum() > _MOST_PRODUCTS]
    is_kept = products < (too_costly[0] if len(too_costly) else np.inf)

    found = []
    for side in sides:
        for part in side:
            part.data *= is_kept[part.indices]
            part.eliminate_zeros()
        codes = vstack(side, format="csr")
        side.clear()
        # A record that shares no token would tie with every other, and each would be measured.
        tie_breakers = np.random.default_rng(0).uniform(1e-4, 1e-3, (codes.shape[0], 1))
        found.append(as_rows(hstack([codes, type(codes)(tie_breakers.astype("f"))], format="csr")))
    return found[0], found[1]


def with_telling_numbers(start: Distance, records: Records, n_scored: int) -> Distance:
    """A number or a date counts like a name, as far as the nearest records agree on it exactly."""
    if not n_scored or len(records) < 3:
        return start
    rows, exact = sample_rows(len(records), 500), np.zeros(len(start.weights))
    others = start.nearest(records, records, rows, np.arange(len(records)), CANDIDATES)[1]
    exact[-n_scored * len(PRECISIONS) :: len(PRECISIONS)] = 1
    weights, tokens = start.weights.copy(), {each.first: each.counts for each in records.tokens}
    for number, squared in block_distances(records, records, rows, others[:, [0, -1]], exact):
        is_filled = np.diff(tokens[number].indptr)[rows, None] > 0
        nearest, furthest = np.mean(is_filled & (squared < 1), axis=0)
        weights[number] += _START_TOTAL / (1 + n_scored) * max(nearest - furthest, 0)
    return Distance(weights * _START_TOTAL / weights.sum(), start.A)


def starting_weights(texts: list[Text], n_scored: int) -> Array:
    """A column counts as far as it looks like a name: filled in, distinct and short."""
    if not texts:
        return np.empty(0)
    columns = []
    for values, codes, _ in texts:
        lengths = np.array(list(map(len, values)))[codes]
        distinct = len(np.unique(codes[lengths > 0])) / len(codes)
        brevity = _NAME_LENGTH / max(np.mean(lengths), _NAME_LENGTH)
        columns.append(np.mean(lengths > 0) * np.sqrt(distinct) * brevity + 0.01)
    columns += [sum(columns)] if len(columns) > 1 else []
    views = np.where([view == "letters" for view in VIEWS], 1, 0.1)
    of_texts = np.einsum(
        "v,c,p->vcp", views, np.array(columns) / sum(columns), np.array(POWERS) ** 2.0
    ).ravel()
    of_numbers = np.full(n_scored * len(PRECISIONS), 0.01 * of_texts.sum())
    weights = np.append(of_texts, of_numbers)
    return weights * _START_TOTAL / weights.sum()

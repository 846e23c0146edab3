"""From the groups' polynomials to the weight of all the subsets, or of those that one wins."""

import math

from ..._utils.arrays import Array
from ._launch import cuda, helper, kernel, launch, xp
from ._subsets import log_add


def log_total(log_e: Array) -> tuple[Array, Array]:
    return log_wins(log_e, -1, 0)


def log_wins(log_e: Array, own: int, least: int) -> tuple[Array, Array]:
    groups, terms, queries = log_e.shape
    totals, gradient = xp.empty(queries), xp.zeros_like(log_e)
    before, after = xp.empty((groups + 1, terms, queries)), xp.empty((terms, queries))
    launch(_log_wins, (queries, 1), log_e, own, least, before, after, totals, gradient, tiled=True)
    return totals, gradient


@helper
def _times(product: Array, factor: Array, most: int, degree: int) -> None:
    """In place and in log space: multiply by a polynomial cut after degree `most`."""
    for a in range(degree, 0, -1):
        for b in range(1, min(a, most) + 1):
            product[a] = log_add(product[a], factor[b] + product[a - b])


@helper
def _products(log_e: Array, skip: int, most: int, degree: int, before: Array) -> float:
    """Fill before[c] with the product of the groups ahead of c. Returns the last coefficient."""
    for a in range(degree + 1):
        before[0, a] = 0.0 if a == 0 else -math.inf
    for c in range(len(log_e)):
        for a in range(degree + 1):
            before[c + 1, a] = before[c, a]
        if c != skip:
            _times(before[c + 1], log_e[c], most, degree)
    return before[len(log_e), degree]


@helper
def _add_shares(
    log_e: Array, skip: int, most: int, degree: int, before: Array, after: Array, gradient: Array
) -> None:
    """Add, for each group and b, the weight of the subsets with b of its members. `after[0]` comes
    in as the log of a factor for them all."""
    for a in range(1, degree + 1):
        after[a] = -math.inf
    for c in range(len(log_e) - 1, -1, -1):
        if c != skip:
            for b in range(1, min(most, degree) + 1):
                for a in range(degree - b + 1):
                    log_share = before[c, a] + log_e[c, b] + after[degree - b - a]
                    gradient[c, b] += math.exp(min(log_share, 0.0))
            _times(after, log_e[c], most, degree)


@kernel()
def _log_wins(
    all_log_e: Array,
    own: int,
    least: int,
    all_before: Array,
    after: Array,
    totals: Array,
    gradient: Array,
) -> None:
    """With own = -1, every subset counts. The first pass finds the total, and the second shares."""
    k = all_log_e.shape[1] - 1
    for q in range(cuda.grid(1), len(totals), cuda.gridsize(1)):
        log_e, before, total = all_log_e[:, :, q], all_before[:, :, q], -math.inf
        for second in range(2):
            for votes in range(least, k + 1 if own >= 0 else 1):
                most, degree = min(votes - 1, k - votes) if own >= 0 else k, k - votes
                mine = log_e[own, votes] if own >= 0 else 0.0
                term = mine + _products(log_e, own, most, degree, before)
                if not second:
                    total = log_add(total, term)
                elif term > -math.inf:
                    if own >= 0:
                        gradient[own, votes, q] = math.exp(term - total)
                    after[0, q] = mine - total
                    _add_shares(log_e, own, most, degree, before, after[:, q], gradient[:, :, q])
        totals[q] = total

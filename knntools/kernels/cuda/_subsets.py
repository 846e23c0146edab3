"""The k-subset programme, in float64. `knntools.subsets` states the mathematics.

Queries are on the last axis, a thread for each. There are too few of them to fill a card, so each
group of weights is also cut into chunks, whose polynomials are multiplied afterwards.

The (2k - 1)-th largest weight of a group is its unit. As on the CPU, heavier weights go through the
recurrence in log space, and the rest as plain numbers, in that unit. A light weight w is in a
subset of size a with probability

    Q_a = w (e_(a-1) / e_a) (1 - Q_(a-1)),        Q_0 = 0,

which is stable because so many larger weights make w e_(a-1) <= e_a. For a heavy weight, the
polynomial is found again without it.

A thread's lists must have a fixed length to stay in registers, so kernels are compiled for each k.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy import float64

from ..._utils.arrays import Array, ceil_div
from ._launch import TILE, cuda, helper, kernel, launch, to_device, xp

_CHUNK = 2 * TILE  # weights. Their e_a is below 2^256, so that it cannot overflow.


class Polynomials:
    """As on the CPU. `bounds` stays on the host."""

    def __init__(self, log_weights: Array, bounds: Array, k: int) -> None:
        counts = ceil_div(np.diff(bounds), _CHUNK)
        groups = np.repeat(np.arange(len(counts)), counts)  # of each chunk
        firsts = np.append(0, counts.cumsum())  # the first chunk of each group
        edges = bounds[groups] + _CHUNK * (np.arange(len(groups)) - firsts[groups])
        edges, groups, firsts = map(to_device, (np.append(edges, bounds[-1]), groups, firsts))

        queries, size = log_weights.shape[1], 2 * k - 1
        lists = keep_largest(log_weights, edges, size)
        heaviest = keep_largest(lists.reshape(-1, queries), firsts * size, size)
        self._chunks = log_weights, edges, groups, heaviest
        self._threads = queries, len(groups)
        parts = xp.empty((len(groups), k + 1, queries))
        launch(_light_polynomials(k), self._threads, *self._chunks, parts)
        self._product = Product(parts, firsts, heaviest)
        self.log_e = self._product.log_e

    def backward(self, gradient: Array) -> Array:
        heavy, ratios = self._product.heavy_gradient(gradient), self._product.ratios
        launch(_replace_by_gradient, self._threads, *self._chunks, ratios, gradient, heavy)
        return self._chunks[0]


class Product:
    """Each group's polynomial, from those of its parts and the list of its heaviest weights.

    `ratios[c, a]` is the unit times e_(a-1) / e_a.
    """

    def __init__(self, parts: Array, firsts: Array, heaviest: Array) -> None:
        groups, _, queries = heaviest.shape
        light, self.log_e, self.ratios = (xp.zeros((groups, *parts.shape[1:])) for _ in range(3))
        self._tables = heaviest, light, self.log_e
        launch(_multiply, (queries, groups), parts, firsts, *self._tables, self.ratios)

    def heavy_gradient(self, gradient: Array) -> Array:
        """From the gradient with respect to `log_e`, that for each entry of the list."""
        groups, size, queries = self._tables[0].shape
        out, k = xp.zeros((groups, size, queries)), gradient.shape[1] - 1
        launch(_leave_each_out(k), (queries, groups * size), *self._tables, gradient, out)
        return out


def keep_largest(values: Array, edges: Array, size: int) -> Array:
    """The largest values (parts, size, queries) between each two edges, in falling order."""
    out = xp.empty((len(edges) - 1, size, values.shape[1]))
    launch(_keep_largest(size), (values.shape[1], len(out)), values, edges, out)
    return out


def queries_per_block(n: int, k: int, groups: int = 1, whole_table: bool = False) -> int:
    """As many as fit in 1 GiB."""
    each = 8 * (n + 3 * k * (n // _CHUNK + groups) + groups * (k + 1) * (k + 9))
    return max(1, 2**30 // each)


def log_total(log_e: Array) -> tuple[Array, Array]:
    return log_wins(log_e, -1, 0)


def log_wins(log_e: Array, own: int, least: int) -> tuple[Array, Array]:
    groups, terms, queries = log_e.shape
    totals, gradient = xp.empty(queries), xp.zeros_like(log_e)
    before, after = xp.empty((groups + 1, terms, queries)), xp.empty((terms, queries))
    launch(_log_wins, (queries, 1), log_e, own, least, before, after, totals, gradient, tiled=True)
    return totals, gradient


def log(x: Array) -> Array:
    with np.errstate(divide="ignore"):  # for the simulator
        return xp.log(x)


@helper
def log_add(a: float, b: float) -> float:
    """log(exp(a) + exp(b))."""
    high, low = max(a, b), min(a, b)
    return high + math.log1p(math.exp(low - high)) if low > -math.inf else high


@helper
def offer(best: Array, value: Any) -> None:
    """Insert into a falling list, and drop the last. Each place keeps the larger of two."""
    if value > best[len(best) - 1]:
        for p in range(len(best)):
            best[p], value = max(best[p], value), min(best[p], value)


@helper
def start_plain(e: Array) -> None:
    for a in range(len(e)):
        e[a] = 1.0 if a == 0 else 0.0


@helper
def add_plain(e: Array, w: float) -> None:
    """The recurrence e_a <- e_a + w e_(a-1)."""
    for a in range(len(e) - 1, 0, -1):
        e[a] += w * e[a - 1]


@helper
def store_logs(e: Array, log_unit: float, log_e: Array) -> None:
    log_e[0] = 0.0
    for a in range(1, len(e)):
        log_e[a] = math.log(e[a]) + a * log_unit if e[a] > 0 else -math.inf


@helper
def place_in(heaviest: Array, value: Any) -> int:
    """Where a heavy weight is on its list. Equal weights have equal gradients, so any will do."""
    p = 0
    while p < len(heaviest) - 1 and heaviest[p] > value:
        p += 1
    return p


@helper
def _add_heavy(log_e: Array, heaviest: Array, skip: int) -> None:
    """The recurrence in log space, for the weights above the unit."""
    for p in range(len(heaviest)):
        if p != skip and heaviest[p] > heaviest[len(heaviest) - 1]:
            for a in range(len(log_e) - 1, 0, -1):
                log_e[a] = log_add(log_e[a], heaviest[p] + log_e[a - 1])


@cache
def _keep_largest(size: int) -> Any:
    @kernel()
    def _keep_largest(values: Array, edges: Array, out: Array) -> None:
        (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
        best = cuda.local.array(size, float64)
        for part in range(y, len(out), ny):
            for q in range(x, values.shape[1], nx):
                for p in range(size):
                    best[p] = -math.inf
                for j in range(edges[part], edges[part + 1]):
                    offer(best, values[j, q])
                for p in range(size):
                    out[part, p, q] = best[p]

    return _keep_largest


@cache
def _light_polynomials(k: int) -> Any:
    terms = k + 1

    @kernel()
    def _light_polynomials(
        log_weights: Array, edges: Array, groups: Array, heaviest: Array, parts: Array
    ) -> None:
        (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
        e = cuda.local.array(terms, float64)
        for chunk in range(y, len(groups), ny):
            for q in range(x, log_weights.shape[1], nx):
                unit = heaviest[groups[chunk], -1, q]
                start_plain(e)
                for j in range(edges[chunk], edges[chunk + 1]):
                    if -math.inf < log_weights[j, q] <= unit:
                        add_plain(e, math.exp(log_weights[j, q] - unit))
                store_logs(e, unit, parts[chunk, :, q])

    return _light_polynomials


@kernel()
def _multiply(
    parts: Array, firsts: Array, heaviest: Array, light: Array, log_e: Array, ratios: Array
) -> None:
    (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
    k = log_e.shape[1] - 1
    for c in range(y, len(log_e), ny):
        for q in range(x, log_e.shape[2], nx):
            for a in range(1, k + 1):
                light[c, a, q] = -math.inf
            for part in range(firsts[c], firsts[c + 1]):
                for a in range(k, 0, -1):
                    total = light[c, a, q]
                    for b in range(1, a + 1):
                        total = log_add(total, parts[part, b, q] + light[c, a - b, q])
                    light[c, a, q] = total
            for a in range(1, k + 1):
                log_e[c, a, q] = light[c, a, q]
            _add_heavy(log_e[c, :, q], heaviest[c, :, q], -1)
            unit = heaviest[c, -1, q]
            for a in range(1, k + 1 if unit > -math.inf else 0):
                ratios[c, a, q] = math.exp(min(unit + log_e[c, a - 1, q] - log_e[c, a, q], 0.0))


@cache
def _leave_each_out(k: int) -> Any:
    @kernel()
    def _leave_each_out(
        heaviest: Array, light: Array, log_e: Array, gradient: Array, out: Array
    ) -> None:
        (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
        others = cuda.local.array(k, float64)  # log e_0 to log e_(k-1), without one weight
        groups, size, queries = heaviest.shape
        for entry in range(y, groups * size, ny):
            c, p = entry // size, entry % size
            for q in range(x, queries, nx):
                if heaviest[c, p, q] > heaviest[c, -1, q]:
                    for a in range(k):
                        others[a] = light[c, a, q]
                    _add_heavy(others, heaviest[c, :, q], p)
                    for a in range(1, k + 1):
                        if others[a - 1] > -math.inf:
                            log_share = heaviest[c, p, q] + others[a - 1] - log_e[c, a, q]
                            out[c, p, q] += gradient[c, a, q] * math.exp(min(log_share, 0.0))

    return _leave_each_out


@kernel()
def _replace_by_gradient(
    log_weights: Array,
    edges: Array,
    groups: Array,
    heaviest: Array,
    ratios: Array,
    gradient: Array,
    heavy: Array,
) -> None:
    (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
    for chunk in range(y, len(groups), ny):
        c = groups[chunk]
        for q in range(x, log_weights.shape[1], nx):
            unit = heaviest[c, -1, q]
            for j in range(edges[chunk], edges[chunk + 1]):
                log_weight, total = log_weights[j, q], 0.0
                if log_weight > unit:
                    total = heavy[c, place_in(heaviest[c, :, q], log_weight), q]
                elif log_weight > -math.inf:
                    w, Q = math.exp(log_weight - unit), 0.0
                    for a in range(1, ratios.shape[1]):
                        Q = w * ratios[c, a, q] * (1 - Q)
                        total += gradient[c, a, q] * Q
                log_weights[j, q] = total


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

"""The k-subset recurrence. `knntools.subsets` states the mathematics.

Every array here has the queries on its last axis, so that each innermost loop does one step for
many queries at once, in vector registers. `log_e[c, a]` is log e_a of the weights of group c.

Weights can span any range, and log space is slow. So each group is split in two:

- The 2k - 2 heaviest (one, if k = 1) weights go through the recurrence in log space.
- The light ones are divided by the least of the heavy, and go through it as plain numbers. One
  that underflows there is too small to matter, since k others are larger by as much.

The reverse pass over the light weights needs no table. Leaving out weight w turns e_a into
e_a - w e_(a-1) + w^2 e_(a-2) - ..., so its gradient is a polynomial in w. The terms shrink,
because so many larger weights make e_a >= w e_(a-1), and so nothing is lost to cancellation.
"""

import math
from typing import Any

import numpy as np
from numpy import float64, int32, int64

from ..._utils.arrays import Array
from ..._utils.checks import check_memory
from .._threads import thread_count
from ._launch import block_kernel, call, jit

_QUERIES = 128
_TAYLOR = tuple(1 / math.factorial(n) for n in range(14))
_LOG_2_HIGH, _LOG_2_LOW = 0.693147180369123816490, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to an integer, which is left in the low bits


class Polynomials:
    """e_0 to e_k of each group of weights: group c is rows bounds[c] to bounds[c + 1].

    `log_weights` (n, queries) is float64, and is overwritten.
    """

    def __init__(self, log_weights: Array, bounds: Array, k: int) -> None:
        groups, queries = len(bounds) - 1, log_weights.shape[1]
        sizes = np.diff(bounds)
        heavy = np.minimum(sizes, max(2 * k - 2, 1)) if _fits(int(sizes.max()), k) else sizes
        starts = np.concatenate([[0], heavy.cumsum()])
        self.log_e = np.empty((groups, k + 1, queries))
        self._tables = (
            log_weights,
            bounds,
            starts,
            np.empty((starts[-1], queries), dtype=int64),  # where each heavy weight came from
            np.empty((starts[-1], k + 1, queries)),  # and its share of each e_a, as it joined
            np.empty_like(self.log_e),  # e_a of the light weights
        )
        call(_forward, self._tables, self.log_e)

    def backward(self, gradient: Array) -> Array:
        """From the gradient with respect to `log_e`, that with respect to the log weights.

        It can be called once, and it uses up its argument.
        """
        call(_backward, self._tables, gradient)
        return self._tables[0]


def queries_per_block(n: int, k: int, groups: int = 1, whole_table: bool = False) -> int:
    """Enough to fill the vector loops, unless their tables would be large."""
    heavy = n if whole_table or not _fits(n, k) else min(n, 2 * k * groups)
    each = 8 * (n + (k + 1) * (heavy + groups * (k + 1)))
    check_memory(each * thread_count(), f"Choosing {k:,} of {n:,} entries", "Use a smaller k.")
    return max(1, min(_QUERIES, 2**26 // each))


def draw_subsets(log_weights: Array, k: int, uniforms: Array) -> Array:
    """The rows (k, queries) of one subset for each query, given a uniform draw for each weight."""
    log_e = np.full((k + 1, log_weights.shape[1]), -np.inf)
    log_e[0] = 0
    shares = np.empty((len(log_weights), *log_e.shape))
    chosen = np.zeros((k, log_weights.shape[1]), dtype=np.intp)
    call(_draw, log_weights, log_e, shares, uniforms, chosen)
    return chosen


def log_total(log_e: Array) -> tuple[Array, Array]:
    """log e_k of all the groups together, and its gradient with respect to `log_e`."""
    gradient = np.zeros_like(log_e)
    k = log_e.shape[1] - 1
    return call(_log_product, log_e, -1, k, k, gradient), gradient


def log(x: Array) -> Array:
    """`np.log`, which vectorises on few processors, for a contiguous float64 array."""
    out = np.empty_like(x)
    call(_logs, x.ravel(), out.ravel())
    return out


def _fits(n: int, k: int) -> bool:
    """Whether e_0 to e_k of n weights, each 1 at most, are sure not to overflow."""
    a = min(k, n // 2)
    return math.lgamma(n + 1) - math.lgamma(a + 1) - math.lgamma(n - a + 1) < 650


@jit()
def _exp(x: Any) -> Any:
    """exp(x) for x <= 0, in a form that vectorises. It is 0 below -300, and for inf - inf."""
    clamped = min(x, 0.0) if x > -300 else 0.0
    # exp(x) = 2^n exp(r), where r = x - n log 2 is small.
    rounded = float64(clamped * 1.4426950408889634 + _ROUNDER)
    n = rounded - _ROUNDER
    r = clamped - n * _LOG_2_HIGH - n * _LOG_2_LOW
    c, r2 = _TAYLOR, r * r
    even = c[0] + r2 * (c[2] + r2 * (c[4] + r2 * (c[6] + r2 * (c[8] + r2 * (c[10] + r2 * c[12])))))
    odd = c[1] + r2 * (c[3] + r2 * (c[5] + r2 * (c[7] + r2 * (c[9] + r2 * (c[11] + r2 * c[13])))))
    two_to_the_n = int64((rounded.view(int64) + 1023) << 52).view(float64)
    return (even + r * odd) * two_to_the_n if x > -300 else 0.0


@jit()
def _log(x: Any) -> Any:
    """log(x), in a form that vectorises. It is -inf below 1e-300."""
    # x = 2^n m, where m is near 1, and log m = 2 (s + s^3 / 3 + ...), where s = (m - 1) / (m + 1).
    n = (float64(x * math.sqrt(2)).view(int64) >> 52) - 1023
    m = int64(float64(x).view(int64) - (n << 52)).view(float64)
    s = (m - 1) / (m + 1)
    z = s * s
    tail = 1 / 11 + z * (1 / 13 + z * (1 / 15 + z * (1 / 17 + z * (1 / 19))))
    series = 1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * tail))))
    return float64(int32(n)) * math.log(2) + 2 * s * series if x > 1e-300 else -np.inf


@jit()
def _logs(x: Array, out: Array) -> None:
    for j in range(len(x)):
        out[j] = _log(x[j])


@jit()
def _log_add(totals: Array, a: Array, b: Array, shares: Array) -> None:
    """totals <- log(exp(totals) + exp(a + b)). `shares` gets the new term's part of the sum."""
    for q in range(len(totals)):
        old, new = totals[q], a[q] + b[q]
        ratio = _exp(-abs(new - old))
        totals[q] = max(old, new) + _log(1 + ratio)
        shares[q] = (1.0 if new > old else ratio) / (1 + ratio)


@jit()
def _add_product(totals: Array, a: Array, b: Array) -> None:
    for q in range(len(totals)):
        totals[q] += a[q] * b[q]


@jit()
def _take_heaviest(weights: Array, heavy: Array, rows: Array) -> None:
    """Move the largest log weights into `heavy`, in order, and leave -inf in their places."""
    queries = weights.shape[1]
    value, row = np.empty(queries), np.empty(queries, dtype=int64)
    for j in range(len(weights)):
        wanted = False
        for q in range(queries):
            value[q], row[q] = weights[j, q], j
            wanted |= weights[j, q] > heavy[-1, q]
        # An insertion sort without branches: each place keeps the larger, and passes on the other.
        for p in range(len(heavy) if wanted else 0):
            for q in range(queries):
                new, old, new_row, old_row = value[q], heavy[p, q], row[q], rows[p, q]
                swap = (new_row ^ old_row) * (new > old)
                heavy[p, q], value[q] = max(new, old), min(new, old)
                rows[p, q], row[q] = old_row ^ swap, new_row ^ swap
    for p in range(len(heavy)):
        for q in range(queries):
            if rows[p, q] >= 0:
                weights[rows[p, q], q] = -np.inf


@jit()
def _add_heavy(heavy: Array, log_e: Array, shares: Array) -> None:
    """The recurrence e_a <- e_a + w e_(a-1), in log space."""
    for p in range(len(heavy)):
        for a in range(len(log_e) - 1, 0, -1):
            _log_add(log_e[a], heavy[p], log_e[a - 1], shares[p, a])


@jit()
def _forward(tables: tuple[Array, ...], log_e: Array) -> None:
    log_weights, bounds, starts, all_rows, shares, light_e = tables
    k, queries = log_e.shape[1] - 1, log_e.shape[2]
    for c in range(len(log_e)):
        weights, rows = log_weights[bounds[c] : bounds[c + 1]], all_rows[starts[c] : starts[c + 1]]
        heavy = np.full(rows.shape, -np.inf)
        e = light_e[c]
        e[0], e[1:], log_e[c, 0], log_e[c, 1:] = 1.0, 0.0, 0.0, -np.inf
        if len(heavy) == len(weights):
            for p in range(len(heavy)):
                for q in range(queries):
                    heavy[p, q], rows[p, q] = weights[p, q], p
        else:
            rows[:] = -1
            _take_heaviest(weights, heavy, rows)
            unit = heavy[-1]
            for j in range(len(weights)):
                w = weights[j]
                for q in range(queries):
                    w[q] = _exp(w[q] - unit[q])
                for a in range(k, 0, -1):
                    _add_product(e[a], w, e[a - 1])
            for a in range(1, k + 1):
                for q in range(queries):
                    log_e[c, a, q] = _log(e[a, q]) + a * unit[q]
        _add_heavy(heavy, log_e[c], shares[starts[c] : starts[c + 1]])


@jit()
def _light_gradient(weights: Array, e: Array, gradient: Array) -> None:
    """Replace each light weight w by w (c_1 - w (c_2 - w (...))), which is its gradient."""
    k, queries = len(e) - 1, e.shape[1]
    c, total = np.zeros_like(e), np.empty(queries)
    for a in range(1, k + 1):
        for q in range(queries):
            total[q] = gradient[a, q] / e[a, q] if e[a, q] > 1e-300 else 0.0
        for m in range(1, a + 1):
            _add_product(c[m], total, e[a - m])
    for j in range(len(weights)):
        for q in range(queries):
            total[q] = c[k, q]
        for m in range(k - 1, 0, -1):
            for q in range(queries):
                total[q] = c[m, q] - weights[j, q] * total[q]
        for q in range(queries):
            weights[j, q] *= total[q]


@jit()
def _backward(tables: tuple[Array, ...], gradient: Array) -> None:
    out, bounds, starts, all_rows, shares, light_e = tables
    k, queries = gradient.shape[1] - 1, gradient.shape[2]
    for c in range(len(gradient)):
        weights, rows = out[bounds[c] : bounds[c + 1]], all_rows[starts[c] : starts[c + 1]]
        heavy = np.zeros(rows.shape)
        # A heavy weight takes its share of the gradient of e_a, and hands that down to e_(a-1).
        for p in range(len(heavy) - 1, -1, -1):
            for a in range(1, k + 1):
                upper, lower, share = gradient[c, a], gradient[c, a - 1], shares[starts[c] + p, a]
                _add_product(heavy[p], upper, share)
                _add_product(lower, upper, share)
                for q in range(queries):
                    upper[q] *= 1 - share[q]
        if len(heavy) < len(weights):
            _light_gradient(weights, light_e[c], gradient[c])
        for p in range(len(heavy)):
            for q in range(queries):
                if rows[p, q] >= 0:
                    weights[rows[p, q], q] = heavy[p, q]


@jit()
def _draw(log_weights: Array, log_e: Array, shares: Array, uniforms: Array, chosen: Array) -> None:
    """With a places left to fill from rows 0 to j, row j is in with its share of e_a."""
    _add_heavy(log_weights, log_e, shares)
    for q in range(log_weights.shape[1]):
        a = len(chosen)
        for j in range(len(log_weights) - 1, -1, -1):
            if a > 0 and uniforms[j, q] < shares[j, a, q]:
                a -= 1
                chosen[a, q] = j


@jit()
def _log_product(log_e: Array, skip: int, most: int, degree: int, gradient: Array) -> Array:
    """Coefficient `degree` of the product of the groups' polynomials, each cut after degree
    `most`, with group `skip` left out. Adds its gradient to `gradient`."""
    groups, _, queries = log_e.shape
    product = np.full((degree + 1, queries), -np.inf)
    product[0] = 0.0
    shares = np.empty((groups, degree + 1, most + 1, queries))
    for c in range(groups):
        for a in range(degree if c != skip else 0, 0, -1):
            for b in range(1, min(a, most) + 1):
                _log_add(product[a], log_e[c, b], product[a - b], shares[c, a, b])

    flow = np.zeros_like(product)  # the gradient with respect to the product so far
    flow[degree] = 1.0
    for c in range(groups - 1, -1, -1):
        for a in range(1, degree + 1 if c != skip else 0):
            for b in range(min(a, most), 0, -1):
                share = shares[c, a, b]
                _add_product(gradient[c, b], flow[a], share)
                _add_product(flow[a - b], flow[a], share)
                for q in range(queries):
                    flow[a, q] *= 1 - share[q]
    return product[degree]


@block_kernel
def log_wins(log_e: Array, own: int, least: int) -> tuple[Array, Array]:
    """The log weight of the subsets that group `own` wins, and its gradient.

    It wins if it has `least` members or more, and more than any other group.
    """
    k, queries = log_e.shape[1] - 1, log_e.shape[2]
    total, share, gradient = np.full(queries, -np.inf), np.empty(queries), np.zeros_like(log_e)
    # One case for each number of own votes: the others have fewer each, and the rest of the k.
    for votes in range(least, k + 1):
        term = np.zeros_like(gradient)
        term[own, votes] = 1.0
        rest = _log_product(log_e, own, min(votes - 1, k - votes), k - votes, term)
        _log_add(total, log_e[own, votes], rest, share)
        for c in range(len(log_e)):
            for a in range(k + 1):
                for q in range(queries):
                    gradient[c, a, q] += share[q] * (term[c, a, q] - gradient[c, a, q])
    return total, gradient

"""Each row's k-subsets, and the forces between the points of near leaves.

Newton's identities give e_1 to e_k from the power sums of a row's weights. Each marginal is then a
polynomial in its weight, Q = c_1 w - c_2 w^2 + ... (see `_subsets`). Where no weight is more than
1 / 4k of their sum, the terms shrink so fast that four are enough. Any heavier weights go through
the plain recurrence instead. The weights of whole cells are so light that they count only in the
first power sum.

A row's polynomial is stored in terms of u = min(w / limit, 1), where `limit` is the weight above
which its heavy ones lie. So every pair can take the same vectorised path, and the few heavy pairs
have the rest of their Q added afterwards.
"""

import math
from typing import Any

import numpy as np

from ..._utils.arrays import Array
from ._launch import block_kernel, call, jit
from ._tree import FIRST, LAST, NEAR, Axes, Lists, Tree

_TERMS = 4
_PADDING = 16  # lists are a multiple of this long, so that vector loops leave no remainder
# A row's polynomial is 1 / limit, and then its coefficients. The table of near points has the
# coordinates in its first three rows, and then their weights or their polynomials.
POLYNOMIAL = 1 + _TERMS
_W = _SCALE = 3


def normalise(
    tree: Tree, lists: Lists, k: int, light: Array, far: Array, polynomials: Array, charges: Array
) -> tuple[float, Array]:
    """Set the polynomials of the listed leaves' points, and their charges c_1.

    `far` is each point's sum of weights over the cells that are taken whole. Returns the sum of
    log e_k, and a row (point, other point, rest of Q) for each heavy pair.
    """
    table = np.empty((_W + 1, call(_longest, tree.links, lists)), polynomials.dtype)
    return call(_normalise, tree, lists, k, light, far, table, polynomials, charges)


def near_gradient(
    tree: Tree, lists: Lists, k: int, polynomials: Array, far: Array, out: Array
) -> None:
    """Finish the gradient of the listed leaves' points, and put it in `out`, in the codes' order.

    Point i gets far[:, i], which is from whole cells, less 2 (Q_ij + Q_ji) w_ij (z_i - z_j) for
    each near point j.
    """
    table = np.empty((_SCALE + POLYNOMIAL, call(_longest, tree.links, lists)), polynomials.dtype)
    call(_near_gradient, tree, lists, k, polynomials, far, table, out)


@jit()
def _longest(links: Array, lists: Lists) -> int:
    """Room for any leaf's near points."""
    longest = 0
    for i in range(len(lists.leaves)):
        size = 0
        for cell in lists.cells[lists.bounds[3 * i + NEAR] : lists.bounds[3 * i + NEAR + 1]]:
            size += links[cell, LAST] - links[cell, FIRST]
        longest = max(longest, size)
    return longest + _PADDING


@jit()
def _load(tree: Tree, lists: Lists, i: int, table: Array, ids: Array) -> tuple[int, int]:
    """Put the near points of leaf number i in the table, measured from its centre.

    Returns where the leaf's own points start, and the padded length.
    """
    axes, points, _, links, centres, _ = tree
    leaf, own, size = lists.leaves[i], 0, 0
    for cell in lists.cells[lists.bounds[3 * i + NEAR] : lists.bounds[3 * i + NEAR + 1]]:
        own, first = size if cell == leaf else own, links[cell, FIRST]
        for p in range(links[cell, LAST] - first):
            ids[np.uintp(size + p)] = first + p
        size += links[cell, LAST] - first
    for s in range(size):
        for a in range(len(axes)):
            table[a, s] = points[ids[s], a] - centres[leaf, a]
    while size % _PADDING:
        for a in range(len(axes)):
            table[a, size] = _beyond(table)
        ids[size] = ids[0]
        size += 1
    return own, size


@jit()
def _beyond(table: Array) -> Any:
    """A coordinate whose square overflows, so that a point there has a weight of exactly 0."""
    return np.finfo(table.dtype).max / 4


@jit(reorder=True)
def _weigh(axes: Axes, table: Array, size: int, own: int) -> float:
    """Set the weights that column `own` gives the others, and return their sum."""
    real = table.dtype.type
    x, y, z, total = table[0, own], table[1, own], table[2, own], real(0)
    table[0, own] = _beyond(table)
    for s in range(size):
        dx, dy = table[0, s] - x, table[1, s] - y
        dz = table[2, s] - z if len(axes) == 3 else real(0)
        w = real(1) / (real(1) + dx * dx + dy * dy + dz * dz)
        table[_W, s] = w
        total += w
    table[0, own] = x
    return total


@jit(reorder=True)
def _take_heavy(
    table: Array,
    size: int,
    k: int,
    far: float,
    total: float,
    light: float,
    heavy: Array,
    weights: Array,
) -> tuple[int, float, float]:
    """Move weights out of the table until none is over 1 / 4k of the rest, or 5k have gone.

    Lists their columns in `heavy`. Returns their number, the sum that is left, and the limit.
    """
    real, count, limit = table.dtype.type, 0, 1.0
    while count < 5 * k and total > 0:
        limit, found, rest = max(total / (4 * k), light), False, real(0)
        if limit >= 1:  # as no weight is
            break
        for s in range(size):
            found |= table[_W, s] > real(limit)
        if not found:
            break
        for s in range(size):
            if table[_W, s] > real(limit):
                heavy[count], weights[count], table[_W, s] = s, table[_W, s], 0.0
                count += 1
        for s in range(size):  # added again, because a subtraction would cancel
            rest += table[_W, s]
        total = far + rest
    return count, total, limit


@jit()
def _kth_largest(weights: Array, count: int, k: int) -> float:
    """Among the first `count`, or 0 if that is less than k."""
    best = 0.0
    for s in range(count if count >= k else 0):
        as_large = 0
        for other in range(count):
            as_large += weights[other] >= weights[s]
        if as_large >= k:
            best = max(best, weights[s])
    return best


@jit(reorder=True)
def _light_polynomial(table: Array, size: int, total: float, scale: float, e: Array) -> None:
    """Set e[0] to e_0 ... e_k of the light weights times `scale`, by Newton's identities."""
    real = table.dtype.type
    p2 = p3 = p4 = real(0)
    for s in range(size):
        u = table[_W, s] * real(scale)
        square = u * u
        p2 += square
        p3 += square * u
        p4 += square * square
    p1, e1, e2, e3, e4 = total * scale, 1.0, 0.0, 0.0, 0.0  # e1 is e_(a-1), and so on
    e[0, 0] = 1.0
    for a in range(1, e.shape[1]):
        e1, e2, e3, e4 = (p1 * e1 - p2 * e2 + p3 * e3 - p4 * e4) * (1 / a), e1, e2, e3
        e[0, a] = e1


@jit()
def _add_heavy(weights: Array, count: int, scale: float, e: Array, back: Array, Q: Array) -> float:
    """Take in the heavy weights, from the light polynomial in e[0], and find their marginals.

    Returns log e_k, and leaves its gradient with respect to e[0] in `back`. A weight over 1 joins
    as 1 / w + x in place of 1 + w x, so that nothing overflows.
    """
    k, value = len(back) - 1, 0.0
    for p in range(count):
        w = weights[p] * scale
        stay, join = min(1 / w, 1.0), min(w, 1.0)
        value += math.log(w) if w > 1 else 0.0
        e[p + 1, 0] = stay * e[p, 0]
        for a in range(1, k + 1):
            e[p + 1, a] = stay * e[p, a] + join * e[p, a - 1]
    for a in range(k):
        back[a] = 0.0
    back[k] = 1 / e[count, k]
    for p in range(count - 1, -1, -1):
        w = weights[p] * scale
        stay, join = min(1 / w, 1.0), min(w, 1.0)
        Q[p] = 0.0
        for a in range(k):
            Q[p] += join * back[a + 1] * e[p, a]
            back[a] = stay * back[a] + join * back[a + 1]
        back[k] *= stay
    return value + math.log(e[count, k])


@jit()
def _normalise(
    tree: Tree,
    lists: Lists,
    k: int,
    light: Array,
    far: Array,
    table: Array,
    polynomials: Array,
    charges: Array,
) -> tuple[float, Array]:
    most = 9 * k + 1  # fewer than 5k heavy weights, and then a last round of up to 4k
    ids, heavy = np.empty(table.shape[1], np.uint32), np.empty(most, np.intp)
    weights, Q = np.empty(most), np.empty(most)
    e, back = np.empty((most + 1, k + 1)), np.empty(k + 1)
    value, pairs, n_pairs, axes, links = 0.0, np.empty((0, 3)), 0, tree.axes, tree.links
    for i, leaf in enumerate(lists.leaves):
        own, size = _load(tree, lists, i, table, ids)
        first, last = links[leaf, FIRST], links[leaf, LAST]
        room = n_pairs + most * (last - first)
        if room > len(pairs):
            pairs = np.concatenate((pairs, np.empty((room, 3))))

        for p in range(first, last):
            total = float(far[p]) + _weigh(axes, table, size, own + p - first)
            if k == 1:  # Q = w / total
                value += math.log(total)
                polynomials[p, 0] = charges[p] = 1 / total
                continue
            count, total, limit = _take_heavy(
                table, size, k, float(far[p]), total, light[leaf], heavy, weights
            )
            # At this scale, e_k is neither tiny nor huge.
            scale = k / max(total, k * _kth_largest(weights, count, k))
            _light_polynomial(table, size, total, scale, e)
            value += _add_heavy(weights, count, scale, e, back, Q) - k * math.log(scale)

            power, at_limit = -1.0, 0.0
            for m in range(1, _TERMS + 1):
                power, c = -power * limit * scale, 0.0
                for a in range(m, k + 1):
                    c += back[a] * e[0, a - m]
                polynomials[p, m] = c * power
                at_limit += c * power
                if m == 1:
                    charges[p] = c * scale
            polynomials[p, 0] = 1 / limit
            for h in range(count):
                pairs[n_pairs, 0], pairs[n_pairs, 1] = p, ids[heavy[h]]
                pairs[n_pairs, 2] = Q[h] - at_limit
                n_pairs += 1
    return value, pairs[:n_pairs]


@jit()
def _marginal(table: Array, s: Any, w: Any) -> Any:
    u, one = w * table[_SCALE, s], table.dtype.type(1)
    u = u if u < one else one
    tail = table[_SCALE + 3, s] + u * table[_SCALE + 4, s]
    return u * (table[_SCALE + 1, s] + u * (table[_SCALE + 2, s] + u * tail))


@jit(reorder=True)
def _push(axes: Axes, table: Array, size: int, own: Any, linear: bool) -> tuple[Any, Any, Any]:
    real = table.dtype.type
    x, y, z = table[0, own], table[1, own], table[2, own]
    gx = gy = gz = real(0)
    for s in range(size):
        dx, dy = table[0, s] - x, table[1, s] - y
        dz = table[2, s] - z if len(axes) == 3 else real(0)
        w = real(1) / (real(1) + dx * dx + dy * dy + dz * dz)
        if linear:
            both = w * (table[_SCALE, own] + table[_SCALE, s])
        else:
            both = _marginal(table, own, w) + _marginal(table, s, w)
        gx += both * w * dx
        gy += both * w * dy
        if len(axes) == 3:
            gz += both * w * dz
    return gx, gy, gz


@jit()
def _near_gradient(
    tree: Tree, lists: Lists, k: int, polynomials: Array, far: Array, table: Array, out: Array
) -> None:
    axes, _, order, links, _, _ = tree
    ids = np.empty(table.shape[1], np.uint32)
    for i, leaf in enumerate(lists.leaves):
        own, size = _load(tree, lists, i, table, ids)
        for term in range(1 if k == 1 else POLYNOMIAL):
            for s in range(size):
                table[_SCALE + term, s] = polynomials[ids[s], term]
        for p in range(links[leaf, FIRST], links[leaf, LAST]):
            column = np.uintp(own + p - links[leaf, FIRST])
            # Two calls, so that each is compiled into a loop without the test.
            if k == 1:
                sums = _push(axes, table, size, column, True)
            else:
                sums = _push(axes, table, size, column, False)
            for a in range(len(axes)):
                out[order[p], a] = 2 * sums[a] + far[a, p]


@block_kernel
def add_heavy_gradient(points: Array, order: Array, pairs: Array, out: Array) -> None:
    """Add what the polynomials miss, to both ends of the pairs that `normalise` returned."""
    for pair in range(len(pairs)):
        i, j, squared = int(pairs[pair, 0]), int(pairs[pair, 1]), 0.0
        for a in range(points.shape[1]):
            squared += (points[i, a] - points[j, a]) ** 2
        for a in range(points.shape[1]):
            force = 2 * pairs[pair, 2] / (1 + squared) * (points[i, a] - points[j, a])
            out[order[i], a] -= force
            out[order[j], a] += force

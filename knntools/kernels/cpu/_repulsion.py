"""kt-SNE's repulsion in 2-D, in O(nk log n): the sum over rows of log e_k, and its gradient.

1. The rows of a leaf share a list of sources: the points nearby, one by one, and the rest as
   cells. A cell counts as that many copies of its centre. The steps below are exact for that list.
2. Newton's identities give e_1 to e_k from the power sums of the weights, and each marginal Q is
   then a polynomial in its weight (see `_subsets`). Both cancel badly if a few weights dominate,
   so any such heavy ones go through the plain recurrence instead.
3. A source pushes the row with a force Q w (row - source), and is pushed back as hard. A cell
   keeps that reaction with its slopes, which is enough to share it among its points afterwards.
"""

import math

import numpy as np

from ..._utils.arrays import Array, blocks, ceil_div
from .._threads import in_order
from ._launch import call, jit
from ._tree import (
    BOTTOM,
    CHILD,
    FIRST,
    LAST,
    LEFT,
    RADIUS2,
    RIGHT,
    TOP,
    X,
    Y,
    build_tree,
    hand_down,
)

# The rows of the list of sources: place, copies, scratch, and the reaction with its slopes.
_COPIES, _W, _U, _Q, _SLOPE, _FX, _FY, _XX, _XY, _YY = range(2, 12)
_PADDING = 16  # lists are a multiple of this long, so that vector loops leave no remainder


def repulsion(codes: Array, k: int, angle: float) -> tuple[float, Array]:
    """A cell is used whole where its radius is at most `angle` times its distance."""
    tree = build_tree(codes)
    leaves = np.flatnonzero(tree.links[:, CHILD] == 0)
    leaves = leaves[tree.links[leaves, FIRST].argsort()]

    def share(part: slice) -> tuple[float, Array, Array]:
        forces, fields = np.zeros((len(codes), 2)), np.zeros((len(tree.links), 5))
        shapes = tree.points, tree.links, tree.shapes
        return call(_repel, leaves[part], *shapes, k, angle, forces, fields), forces, fields

    n_parts = min(max(len(codes) // 2500, 1) * 2, 16)
    results = in_order(share, list(blocks(len(leaves), ceil_div(len(leaves), n_parts))))
    value, forces, fields = next(results)
    for more_value, more_forces, more_fields in results:
        value += more_value
        forces += more_forces
        fields += more_fields
    hand_down(tree, fields, forces)
    gradient = np.empty_like(forces)
    gradient[tree.order] = -2 * forces
    return value, gradient


@jit()
def _pad(sources: Array, ids: Array, size: int) -> int:
    while size % _PADDING:
        sources[X, size], sources[Y, size] = sources[X, 0], sources[Y, 0]
        sources[_COPIES, size], ids[size] = 0.0, -1
        size += 1
    return size


@jit()
def _list_sources(
    leaf: int,
    points: Array,
    links: Array,
    shapes: Array,
    k: int,
    angle: float,
    queue: Array,
    sources: Array,
    ids: Array,
) -> tuple[int, int]:
    """List the cells, then the leaf's own points, then the other points nearby. Returns where the
    cells end, and where the list does."""
    box, own = shapes[leaf], links[leaf, FIRST]
    queue[0], n_queued, head, n_cells = 0, 1, 0, 0
    while head < n_queued:
        cell = queue[head]
        dx = max(box[LEFT] - shapes[cell, X], shapes[cell, X] - box[RIGHT], 0.0)
        dy = max(box[BOTTOM] - shapes[cell, Y], shapes[cell, Y] - box[TOP], 0.0)
        copies = links[cell, LAST] - links[cell, FIRST]
        # The weight is nearly flat near a distance of 0. With 2k copies, a cell is never heavy.
        if (
            shapes[cell, RADIUS2] <= angle * angle * (0.1 + dx * dx + dy * dy)
            and copies >= 2 * k
            and not links[cell, FIRST] <= own < links[cell, LAST]
        ):
            sources[X, n_cells], sources[Y, n_cells] = shapes[cell, X], shapes[cell, Y]
            sources[_COPIES, n_cells], ids[n_cells] = copies, cell
            n_cells += 1
            queue[head] = -1
        elif links[cell, CHILD]:
            queue[n_queued], queue[n_queued + 1] = links[cell, CHILD], links[cell, CHILD] + 1
            n_queued += 2
            queue[head] = -1
        elif cell == leaf:
            queue[head] = -1
        head += 1

    size = n_cells = _pad(sources, ids, n_cells)
    queue[0] = leaf  # what is left in the queue is the leaves nearby
    for cell in queue[:n_queued]:
        if cell >= 0:
            for p in range(links[cell, FIRST], links[cell, LAST]):
                sources[X, size], sources[Y, size] = points[p, 0], points[p, 1]
                sources[_COPIES, size], ids[size] = 1.0, p
                size += 1
    return n_cells, _pad(sources, ids, size)


@jit(reorder=True)
def _weigh(sources: Array, size: int, x: float, y: float) -> float:
    """Set w, and u = copies w. Returns the sum of u."""
    total = 0.0
    for s in range(size):
        w = 1 / (1 + (sources[X, s] - x) ** 2 + (sources[Y, s] - y) ** 2)
        sources[_W, s], sources[_U, s] = w, w * sources[_COPIES, s]
        total += w * sources[_COPIES, s]
    return total


@jit(reorder=True)
def _take_heavy(
    sources: Array, n_cells: int, size: int, k: int, total: float, heavy: Array
) -> tuple[int, float]:
    """Remove points from u until none is over 1 / 2k of the rest, or 2k have gone.

    Lists them in `heavy`. Returns their number, and the sum that is left.
    """
    count, u = 0, sources[_U, n_cells:size]
    while count < 2 * k:
        limit, found = total / (2 * k), False
        for s in range(len(u)):
            found |= u[s] > limit
        if not found:
            break
        for s in range(len(u)):
            if u[s] > limit:
                heavy[count], u[s] = n_cells + s, 0.0
                count += 1
        total = 0.0  # added again, because a subtraction would cancel
        for s in range(size):
            total += sources[_U, s]
    return count, total


@jit(reorder=True)
def _light_polynomial(sources: Array, size: int, unit: float, sums: Array, e: Array) -> None:
    """Set u = w / unit for the light sources, and find their e_0 to e_k by Newton's identities."""
    u, power, w = sources[_U], sources[_Q], sources[_W]
    total, scale = 0.0, 1 / unit
    for s in range(size):
        power[s] = u[s] * scale
        u[s] = w[s] * scale if u[s] > 0 else 0.0
        total += power[s]
    sums[1] = total
    for m in range(2, len(e)):
        total = 0.0
        for s in range(size):
            power[s] *= -u[s]
            total += power[s]
        sums[m] = total
    e[0] = 1.0
    for a in range(1, len(e)):
        e[a] = 0.0
        for m in range(1, a + 1):
            e[a] += sums[m] * e[a - m] / a


@jit()
def _add_heavy(weights: Array, table: Array, back: Array, marginals: Array) -> float:
    """Take in the heavy weights, from the light e in table[0], and find their marginals.

    Returns log e_k, and leaves its gradient with respect to the light e in `back`. A weight over
    1 joins as 1 / w + x in place of 1 + w x, so that nothing overflows.
    """
    k, value = len(back) - 1, 0.0
    for p, w in enumerate(weights):
        stay, join = min(1 / w, 1.0), min(w, 1.0)
        value += math.log(max(w, 1.0))
        table[p + 1, 0] = stay * table[p, 0]
        for a in range(1, k + 1):
            table[p + 1, a] = stay * table[p, a] + join * table[p, a - 1]
    for a in range(k):
        back[a] = 0.0
    back[k] = 1 / table[len(weights), k]
    for p in range(len(weights) - 1, -1, -1):
        stay, join = min(1 / weights[p], 1.0), min(weights[p], 1.0)
        marginals[p] = 0.0
        for a in range(k):
            marginals[p] += join * back[a + 1] * table[p, a]
            back[a] = stay * back[a] + join * back[a + 1]
        back[k] *= stay
    return value + math.log(table[len(weights), k])


@jit()
def _horner(c: Array, u: Array, size: int, out: Array) -> None:
    """out = u (c_1 - u (c_2 - u (...)))."""
    for s in range(size):
        out[s] = u[s] * c[len(c) - 1]
    for m in range(len(c) - 2, 0, -1):
        coefficient = c[m]
        for s in range(size):
            out[s] = u[s] * (coefficient - out[s])


@jit(reorder=True)
def _push(sources: Array, n_cells: int, size: int, x: float, y: float) -> tuple[float, float]:
    """The force on the row at (x, y). Adds the reactions to the list."""
    xs, ys, w, q, copies = sources[X], sources[Y], sources[_W], sources[_Q], sources[_COPIES]
    on_x, on_y, fx, fy = sources[_FX], sources[_FY], 0.0, 0.0
    for s in range(size):
        dx, dy = q[s] * w[s] * (xs[s] - x), q[s] * w[s] * (ys[s] - y)
        on_x[s] += dx
        on_y[s] += dy
        fx -= copies[s] * dx
        fy -= copies[s] * dy
    slope, xx, xy, yy = sources[_SLOPE], sources[_XX], sources[_XY], sources[_YY]
    for s in range(n_cells):
        dx, dy, bend = xs[s] - x, ys[s] - y, 2 * w[s] * w[s] * slope[s]
        xx[s] += q[s] * w[s] - bend * dx * dx
        xy[s] -= bend * dx * dy
        yy[s] += q[s] * w[s] - bend * dy * dy
    return fx, fy


@jit()
def _repel(
    leaves: Array,
    points: Array,
    links: Array,
    shapes: Array,
    k: int,
    angle: float,
    forces: Array,
    fields: Array,
) -> float:
    capacity = len(points) + 2 * _PADDING
    sources, ids = np.empty((_YY + 1, capacity)), np.empty(capacity, dtype=np.intp)
    queue, heavy = np.empty(len(links), dtype=np.intp), np.empty(4 * k + 1, dtype=np.intp)
    weights, marginals = np.empty(len(heavy)), np.empty(len(heavy))
    table, back, c = np.empty((len(heavy) + 1, k + 1)), np.empty(k + 1), np.empty(k + 1)
    value = 0.0
    for leaf in leaves:
        n_cells, size = _list_sources(leaf, points, links, shapes, k, angle, queue, sources, ids)
        for row in range(_FX, _YY + 1):
            for s in range(size if row < _XX else n_cells):
                sources[row, s] = 0.0

        for i in range(links[leaf, FIRST], links[leaf, LAST]):
            x, y, itself = points[i, 0], points[i, 1], n_cells + i - links[leaf, FIRST]
            sources[_COPIES, itself] = 0.0
            count, total = 0, _weigh(sources, size, x, y)
            sources[_COPIES, itself] = 1.0
            if k > 1:
                count, total = _take_heavy(sources, n_cells, size, k, total, heavy)
            # In this unit, e_k is neither tiny nor huge.
            unit = max(total / k, _kth_largest(sources[_W], heavy[:count], k))
            _light_polynomial(sources, size, unit, c, table[0])
            for p in range(count):
                weights[p] = sources[_W, heavy[p]] / unit
            value += _add_heavy(weights[:count], table, back, marginals) + k * math.log(unit)

            for m in range(1, k + 1):
                c[m] = 0.0
                for a in range(m, k + 1):
                    c[m] += back[a] * table[0, a - m]
            _horner(c, sources[_U], size, sources[_Q])
            for p in range(count):
                sources[_Q, heavy[p]] = marginals[p]
            for m in range(1, k + 1):
                c[m] *= m + 1  # for the derivative of Q w
            _horner(c, sources[_U], n_cells, sources[_SLOPE])
            fx, fy = _push(sources, n_cells, size, x, y)
            forces[i, 0] += fx
            forces[i, 1] += fy

        for s in range(size):
            out = fields if s < n_cells else forces
            for column in range(out.shape[1] if ids[s] >= 0 else 0):
                out[ids[s], column] += sources[_FX + column, s]
    return value


@jit()
def _kth_largest(w: Array, chosen: Array, k: int) -> float:
    """Among w[chosen], or 0 if there are fewer than k."""
    best = 0.0
    for s in chosen:
        as_large = 0
        for other in chosen:
            as_large += w[other] >= w[s]
        if as_large >= k:
            best = max(best, w[s])
    return best

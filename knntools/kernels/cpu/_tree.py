"""A binary tree over the points of an embedding, and what each leaf sees of the other points.

The points of a leaf share three lists, which together hold every point once:

- near leaves, whose points they meet one by one;
- middle cells, which are small for their distance, and so are taken whole;
- far cells, which are also so far away that their field is almost linear across the leaf.

`axes` is (0, 1) in 2-D, and so on. A tuple's length is part of its type, so Numba compiles each
kernel for that number of dimensions, and unrolls the loops over them.
"""

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Array
from ._launch import block_kernel, call, jit

_LEAF = 32  # the most points in a leaf
_DEEP = 48  # below this depth, cells are halved by count, so that the depth is bounded
_FAR = 0.35  # a cell is far if, seen from there, the leaf fills less than this part of the angle
_FLAT = 0.25  # is added to squared distances, since the weight is nearly flat near 0

FIRST, LAST, CHILD, DEPTH = range(4)  # the columns of `links`
NEAR, MIDDLE, FAR = range(3)

Axes = tuple[int, ...]


class Tree(NamedTuple):
    """Cell c holds points[links[c, FIRST] : links[c, LAST]], and comes before its children.

    Those are links[c, CHILD] and the next; a leaf has 0 there. The cell's bounding box is
    centres[c] +- halves[c]. points[p] is row order[p] of the codes.
    """

    axes: Axes
    points: Array
    order: Array
    links: Array
    centres: Array
    halves: Array


class Lists(NamedTuple):
    """List `kind` of leaves[i] is cells[bounds[3 i + kind] : bounds[3 i + kind + 1]]."""

    leaves: Array
    bounds: Array
    cells: Array


def working_type(width: float) -> type[np.floating]:
    """For the forces on an embedding that spans `width`: float32 takes half the time.

    The weights change over a distance of about 1. In a wider embedding, float32 would blur that
    distance. In a narrower one, the forces could underflow.
    """
    return np.float32 if 1e-10 < width < 2e3 else np.float64


def build_tree(codes: Array) -> Tree:
    (n, width), points = codes.shape, np.array(codes, dtype=np.float64, order="C")
    axes, order, links = tuple(range(width)), np.arange(n), np.empty((2 * n, 4), dtype=np.intp)
    centres, halves = np.empty((2, 2 * n, width))
    count = call(_build, axes, points, order, links, centres, halves)
    return Tree(axes, points, order, links[:count], centres[:count], halves[:count])


def leaves_in_order(tree: Tree) -> Array:
    leaves = np.flatnonzero(tree.links[:, CHILD] == 0)
    return leaves[tree.links[leaves, FIRST].argsort()]


@jit()
def _measure(axes: Axes, points: Array, first: int, last: int, centre: Array, half: Array) -> None:
    for a in range(len(axes)):
        low = high = points[first, a]
        for p in range(np.uintp(first), np.uintp(last)):
            x = points[p, a]
            low, high = x if x < low else low, x if x > high else high
        centre[a], half[a] = low / 2 + high / 2, high / 2 - low / 2


@jit()
def _partition(
    axes: Axes, points: Array, order: Array, first: int, last: int, axis: int, middle: float
) -> int:
    """Put the points below `middle` first, and say where they end. It always swaps, to avoid a
    branch."""
    split = np.uintp(first)
    for p in range(np.uintp(first), np.uintp(last)):
        is_below = points[p, np.uintp(axis)] < middle
        for a in range(len(axes)):
            points[p, a], points[split, a] = points[split, a], points[p, a]
        order[p], order[split] = order[split], order[p]
        split += np.uintp(is_below)
    return int(np.intp(split))


@jit()
def _build(
    axes: Axes, points: Array, order: Array, links: Array, centres: Array, halves: Array
) -> int:
    links[0, FIRST], links[0, LAST], links[0, DEPTH] = 0, len(points), 0
    cell, count = 0, 1
    while cell < count:
        first, last = links[cell, FIRST], links[cell, LAST]
        _measure(axes, points, first, last, centres[cell], halves[cell])
        links[cell, CHILD] = 0
        if last - first > _LEAF:
            axis = 0
            for a in range(len(axes)):
                axis = a if halves[cell, a] > halves[cell, axis] else axis
            split = _partition(axes, points, order, first, last, axis, centres[cell, axis])
            if not first < split < last or links[cell, DEPTH] >= _DEEP:
                split = (first + last) // 2
            links[cell, CHILD] = count
            links[count, FIRST], links[count, LAST] = first, split
            links[count + 1, FIRST], links[count + 1, LAST] = split, last
            links[count, DEPTH] = links[count + 1, DEPTH] = links[cell, DEPTH] + 1
            count += 2
        cell += 1
    return count


@block_kernel
def list_sources(tree: Tree, leaves: Array, angle: float, radii2: Array, light: Array) -> Lists:
    """A cell is taken whole if its radius is under `angle` times its distance, and if no weight
    between it and the leaf is more than the `light` of either. `radii2` are squared radii."""
    axes, _, _, links, centres, halves = tree
    queue, found = np.empty(len(links) + 2, np.uint32), np.empty((3, len(links)), np.uint32)
    bounds, cells = np.zeros(3 * len(leaves) + 1, np.intp), np.empty(128 * len(leaves), np.uint32)
    for i, leaf in enumerate(leaves):
        own = links[leaf, FIRST]
        queue[0], head, n_queued, n_near, n_middle, n_far = 0, 0, 1, 0, 0, 0
        while head < n_queued:
            cell, distance2, gap2 = queue[head], _FLAT, 1.0
            for a in range(len(axes)):
                apart = abs(centres[cell, a] - centres[leaf, a]) - halves[leaf, a]
                distance2 += max(apart, 0.0) ** 2
                gap2 += max(apart - halves[cell, a], 0.0) ** 2
            is_whole = (
                (radii2[cell] < angle**2 * distance2)
                & (gap2 * min(light[leaf], light[cell]) >= 1)
                & ((own < links[cell, FIRST]) | (own >= links[cell, LAST]))
            )
            is_far = radii2[leaf] < (_FAR * angle) ** 2 * distance2
            child = links[cell, CHILD]
            # Branches here could not be predicted. So write to every list, and lengthen only one.
            found[NEAR, n_near] = found[MIDDLE, n_middle] = found[FAR, n_far] = cell
            queue[n_queued], queue[n_queued + 1] = child, child + 1
            n_near += (not is_whole) & (child == 0)
            n_middle += is_whole & (not is_far)
            n_far += is_whole & is_far
            n_queued += 2 * ((not is_whole) & (child != 0))
            head += 1

        for kind, count in enumerate((n_near, n_middle, n_far)):
            start = bounds[3 * i + kind]
            bounds[3 * i + kind + 1] = start + count
            if start + count > len(cells):
                cells = np.concatenate((cells, np.empty(start + count, np.uint32)))
            for s in range(count):
                cells[start + s] = found[kind, s]
    return Lists(leaves, bounds, cells)

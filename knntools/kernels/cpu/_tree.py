"""A binary tree over the points of a 2-D embedding, for sums over all pairs in O(n log n)."""

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Array
from ._launch import call, jit

_LEAF = 32  # the most points in a leaf
_DEEP = 48  # below this depth, cells are halved by count, so that the depth is bounded

# The columns of `links` and of `shapes`.
FIRST, LAST, CHILD, DEPTH = range(4)
X, Y, RADIUS2, LEFT, RIGHT, BOTTOM, TOP = range(7)


class Tree(NamedTuple):
    """Cell c holds points[links[c, FIRST] : links[c, LAST]], and comes before its children.

    Those are links[c, CHILD] and the next; a leaf has 0 there. `shapes` holds each cell's centre of
    mass, a squared radius about it, and its bounding box. points[p] is row order[p] of the codes.
    """

    points: Array
    order: Array
    links: Array
    shapes: Array


def build_tree(codes: Array) -> Tree:
    points, order = np.array(codes, dtype=np.float64, order="C"), np.arange(len(codes))
    links, shapes = np.empty((2 * len(codes), 4), dtype=np.intp), np.empty((2 * len(codes), 7))
    count = call(_build, points, order, links, shapes)
    return Tree(points, order, links[:count], shapes[:count])


def hand_down(tree: Tree, fields: Array, forces: Array) -> None:
    """In place: add to each point's force the fields of all the cells that hold it.

    A field is a force (x, y) at the cell's centre, and that force's slopes (xx, xy, yy).
    """
    call(_hand_down, tree.points, tree.links, tree.shapes, fields, forces)


@jit()
def _measure(points: Array, shape: Array) -> None:
    left = bottom = np.inf
    right = top = -np.inf
    x = y = 0.0
    for p in range(len(points)):
        x, y = x + points[p, 0], y + points[p, 1]
        left, right = min(left, points[p, 0]), max(right, points[p, 0])
        bottom, top = min(bottom, points[p, 1]), max(top, points[p, 1])
    x, y = min(max(x / len(points), left), right), min(max(y / len(points), bottom), top)
    shape[X], shape[Y] = x, y
    shape[RADIUS2] = max(x - left, right - x) ** 2 + max(y - bottom, top - y) ** 2
    shape[LEFT], shape[RIGHT], shape[BOTTOM], shape[TOP] = left, right, bottom, top


@jit()
def _partition(points: Array, order: Array, axis: int, middle: float) -> int:
    """Put the points below `middle` first, and count them. It always swaps, to avoid a branch."""
    below = 0
    for p in range(len(points)):
        is_below = points[p, axis] < middle
        points[p, 0], points[below, 0] = points[below, 0], points[p, 0]
        points[p, 1], points[below, 1] = points[below, 1], points[p, 1]
        order[p], order[below] = order[below], order[p]
        below += is_below
    return below


@jit()
def _build(points: Array, order: Array, links: Array, shapes: Array) -> int:
    links[0, FIRST], links[0, LAST], links[0, DEPTH] = 0, len(points), 0
    cell, count = 0, 1
    while cell < count:
        first, last, shape = links[cell, FIRST], links[cell, LAST], shapes[cell]
        _measure(points[first:last], shape)
        links[cell, CHILD] = 0
        if last - first > _LEAF:
            axis = 0 if shape[RIGHT] - shape[LEFT] > shape[TOP] - shape[BOTTOM] else 1
            middle = (shape[LEFT + 2 * axis] + shape[RIGHT + 2 * axis]) / 2
            split = first + _partition(points[first:last], order[first:last], axis, middle)
            if not first < split < last or links[cell, DEPTH] >= _DEEP:
                split = (first + last) // 2
            links[cell, CHILD] = count
            links[count, FIRST], links[count, LAST] = first, split
            links[count + 1, FIRST], links[count + 1, LAST] = split, last
            links[count, DEPTH] = links[count + 1, DEPTH] = links[cell, DEPTH] + 1
            count += 2
        cell += 1
    return count


@jit()
def _hand_down(points: Array, links: Array, shapes: Array, fields: Array, forces: Array) -> None:
    for cell in range(len(links)):
        fx, fy, xx, xy, yy = fields[cell]
        if links[cell, CHILD]:
            for child in range(links[cell, CHILD], links[cell, CHILD] + 2):
                dx, dy = shapes[child, X] - shapes[cell, X], shapes[child, Y] - shapes[cell, Y]
                fields[child, 0] += fx + xx * dx + xy * dy
                fields[child, 1] += fy + xy * dx + yy * dy
                for slope in range(2, 5):
                    fields[child, slope] += fields[cell, slope]
        else:
            for p in range(links[cell, FIRST], links[cell, LAST]):
                dx, dy = points[p, 0] - shapes[cell, X], points[p, 1] - shapes[cell, Y]
                forces[p, 0] += fx + xx * dx + xy * dy
                forces[p, 1] += fy + xy * dx + yy * dy

"""kt-SNE's repulsion in 2-D or 3-D, in O(n log n): the sum over rows of log e_k, and its gradient.

The gradient at z_i is -2 sum over j of (Q_ij + Q_ji) w_ij (z_i - z_j). A tree splits each row's
sum into near points, which get the whole k-subset programme, and cells (see `_tree`). A cell's
weights are so light that Q_ij = c_i w_ij, where the charge c_i is e_(k-1) / e_k of row i. So the
cells add

    c_i grad(sum over j of w_ij)  +  grad(sum over j of c_j w_ij),

and each of these is the field of some charges (see `_far_field`). That makes two passes:

1. Find the field of unit charges. With the near points, it gives each row its marginals and c_i.
2. Find the field of the charges c, and add the forces between near points (see `_near_field`).

In each pass a thread writes only to the rows of its own leaves.
"""

import math

import numpy as np

from ..._utils.arrays import Array, blocks, ceil_div
from .._threads import for_each, in_order
from ._far_field import cell_moments, far_field, squared_radii
from ._launch import call, jit
from ._near_field import POLYNOMIAL, add_heavy_gradient, near_gradient, normalise
from ._tree import (
    CHILD,
    FIRST,
    LAST,
    Lists,
    build_tree,
    leaves_in_order,
    list_sources,
    working_type,
)

FAST_DIMENSIONS = 2, 3


def repulsion(codes: Array, k: int, angle: float) -> tuple[float, Array]:
    """A smaller `angle` is slower and more exact. At 0, no cell is taken whole."""
    tree, n = build_tree(codes), len(codes)
    width = 2 * tree.halves[0].max()
    if not width < 1e50:  # the square of a weight would underflow
        return math.inf, np.zeros_like(codes)
    light = call(_light_weights, tree.links, tree.halves, k, angle**2)
    leaves, dtype = leaves_in_order(tree), working_type(width)
    # Enough parts to share out evenly, and each short enough for Ctrl-C to be heard.
    n_parts = max(min(n // 2500 * 2 + 2, 16), n // 10_000) if n > 500 else 1
    parts = [leaves[part] for part in blocks(len(leaves), ceil_div(len(leaves), n_parts))]
    field, gradient = np.zeros((1 + len(tree.axes), n), dtype), np.empty_like(codes)
    charges, polynomials = np.ones(n), np.empty((n, POLYNOMIAL), dtype)

    def first_pass(leaves: Array) -> tuple[Lists, float, Array]:
        lists = list_sources(tree, leaves, float(angle), radii2, light)
        far_field(tree, lists, moments, field)
        return lists, *normalise(tree, lists, k, light, field[0], polynomials, charges)

    def second_pass(lists: Lists) -> None:
        rows = slice(tree.links[lists.leaves[0], FIRST], tree.links[lists.leaves[-1], LAST])
        field[1:, rows] *= charges[rows]
        far_field(tree, lists, moments, field)
        near_gradient(tree, lists, k, polynomials, field[1:], gradient)

    moments = cell_moments(tree, charges)  # which are all 1
    radii2 = squared_radii(tree, moments)
    all_lists, values, heavy_pairs = zip(*in_order(first_pass, parts), strict=True)
    moments = cell_moments(tree, charges)  # which are now the rows' c
    for_each(second_pass, all_lists)
    add_heavy_gradient(tree.points, tree.order, np.concatenate(heavy_pairs), gradient)
    return sum(values), gradient


@jit()
def _light_weights(links: Array, halves: Array, k: int, marginal: float) -> Array:
    """For each cell, a weight whose Q is at most `marginal`, for any row in the cell.

    Q is at most k w / S, where S is the sum of the row's weights without the k - 1 heaviest. Each
    cell that holds the row gives a least weight for the points in it, and so a floor for S.

    The floor is several times too low in wide cells, and `marginal` counts on that. In a tight
    clump it would be exact, so the least weight is taken as 1 / (12 + d), not 1 / (1 + d).
    """
    if k == 1:  # Q is c w, however heavy w is
        return np.full(len(links), np.inf)
    floor, least = np.zeros(len(links)), np.zeros(len(links))  # at first, those of the parent
    for cell in range(len(links)):
        diameter2, child = 0.0, links[cell, CHILD]
        for a in range(halves.shape[1]):
            diameter2 += 4 * halves[cell, a] ** 2
        weight, count = 1 / (12 + diameter2), max(links[cell, LAST] - links[cell, FIRST] - k, 0)
        floor[cell] += count * (weight - least[cell])
        for c in range(child, child + 2 if child else 0):
            floor[c], least[c] = floor[cell], weight
    return floor * (marginal / k)

"""The field of the cells that a leaf takes whole: sum over j of q_j w(x - z_j), and its gradient.

Here w(r) = 1 / (1 + |r|^2), and q_j is a charge on point j. A cell keeps its total charge q, and
the mean m and covariance C of its points under that charge. With r = x - m, Taylor's series gives

    field    = q w (1 - w tr C + 4 w^2 r'Cr)
    gradient = q w^2 ((-2 + 4 w tr C - 24 w^2 r'Cr) r + 8 w Cr).

Middle cells are summed at every point of the leaf. Far cells are summed only at the centres of the
faces of its box, and interpolated from there.
"""

from typing import Any

import numpy as np

from ..._utils.arrays import Array
from ._launch import block_kernel, call, jit
from ._tree import CHILD, FAR, FIRST, LAST, MIDDLE, Axes, Lists, Tree

_PADDING = 8  # lists are a multiple of this long, so that vector loops leave no remainder
# A cell's moments. In 2-D, those that involve z are 0.
_CHARGE, _X, _Y, _Z, _XX, _XY, _YY, _XZ, _YZ, _ZZ = range(10)


def squared_radii(tree: Tree, moments: Array) -> Array:
    """A cell's radius is half its diagonal, or more if its charge lies near the corners.

    The series is worst for such a cell. Evenly spread charge gives the two measures the same value.
    """
    offsets = moments[:, _X : _X + len(tree.axes)] - tree.centres
    spread = moments[:, _XX] + moments[:, _YY] + moments[:, _ZZ]
    mean_square = spread + np.einsum("ij,ij->i", offsets, offsets)
    return np.maximum(np.einsum("ij,ij->i", tree.halves, tree.halves), 3 * mean_square)


def far_field(tree: Tree, lists: Lists, moments: Array, out: Array) -> None:
    """Add the field to out[0], and its gradient to out[1:], at the points of the listed leaves."""
    table = np.empty((_ZZ + 1, np.diff(lists.bounds).max() + _PADDING), out.dtype)
    call(_far_field, tree, lists, moments, table, out)


@jit()
def _covariance(a: int, b: int) -> int:
    """Where entry (a, b) is among the moments, for b <= a."""
    return _XX + a * (a + 1) // 2 + b


@block_kernel
def cell_moments(tree: Tree, charges: Array) -> Array:
    """The total, mean and covariance of every cell. The charges are positive."""
    axes, points, _, links, centres, _ = tree
    moments = np.zeros((len(links), _ZZ + 1))
    for cell in range(len(links) - 1, -1, -1):
        child, sums = links[cell, CHILD], moments[cell]
        # Sum about the centre of the box, where little will cancel.
        if child:
            for c in range(child, child + 2):
                q = moments[c, _CHARGE]
                sums[_CHARGE] += q
                for a in range(len(axes)):
                    da = moments[c, _X + a] - centres[cell, a]
                    sums[_X + a] += q * da
                    for b in range(a + 1):
                        db, entry = moments[c, _X + b] - centres[cell, b], _covariance(a, b)
                        sums[entry] += q * (da * db + moments[c, entry])
        else:
            for p in range(np.uintp(links[cell, FIRST]), np.uintp(links[cell, LAST])):
                q = charges[p]
                sums[_CHARGE] += q
                for a in range(len(axes)):
                    da = points[p, a] - centres[cell, a]
                    sums[_X + a] += q * da
                    for b in range(a + 1):
                        sums[_covariance(a, b)] += q * da * (points[p, b] - centres[cell, b])
        share = 1 / sums[_CHARGE]
        for entry in range(_X, _ZZ + 1):
            sums[entry] *= share
        for a in range(len(axes)):
            for b in range(a + 1):
                sums[_covariance(a, b)] -= sums[_X + a] * sums[_X + b]
        for a in range(len(axes)):
            sums[_X + a] += centres[cell, a]
    return moments


@jit()
def _load(axes: Axes, cells: Array, moments: Array, origin: Array, table: Array) -> int:
    """Copy the cells' moments into the columns of the table. Returns the padded length."""
    size = (len(cells) + _PADDING - 1) // _PADDING * _PADDING
    for s in range(size):
        cell = cells[min(s, len(cells) - 1)]
        table[_CHARGE, s] = moments[cell, _CHARGE] if s < len(cells) else 0.0
        for a in range(len(axes)):
            table[_X + a, s] = moments[cell, _X + a] - origin[a]
        for entry in range(_XX, _covariance(len(axes), 0)):
            table[entry, s] = moments[cell, entry]
    return size


@jit(reorder=True)
def _sum_cells(axes: Axes, table: Array, size: int, at: Array) -> tuple[Any, Any, Any, Any]:
    """The field of the table's cells at one place, and its gradient."""
    real = table.dtype.type
    x, y, z = real(at[0]), real(at[1]), real(at[2])
    field = gx = gy = gz = real(0)
    for s in range(size):
        dx, dy = x - table[_X, s], y - table[_Y, s]
        cx, cy = table[_XX, s] * dx + table[_XY, s] * dy, table[_XY, s] * dx + table[_YY, s] * dy
        squared, trace, rcr = dx * dx + dy * dy, table[_XX, s] + table[_YY, s], real(0)
        dz = cz = real(0)
        if len(axes) == 3:
            dz = z - table[_Z, s]
            cx, cy = cx + table[_XZ, s] * dz, cy + table[_YZ, s] * dz
            cz = table[_XZ, s] * dx + table[_YZ, s] * dy + table[_ZZ, s] * dz
            squared, trace, rcr = squared + dz * dz, trace + table[_ZZ, s], cz * dz
        w = real(1) / (real(1) + squared)
        qw, spread, stretch = table[_CHARGE, s] * w, w * trace, w * w * (rcr + cx * dx + cy * dy)
        field += qw * (real(1) - spread + real(4) * stretch)
        along = qw * w * (real(4) * spread - real(24) * stretch - real(2))
        across = qw * w * real(8) * w
        gx += along * dx + across * cx
        gy += along * dy + across * cy
        if len(axes) == 3:
            gz += along * dz + across * cz
    return field, gx, gy, gz


@jit()
def _far_field(tree: Tree, lists: Lists, moments: Array, table: Array, out: Array) -> None:
    axes, points, _, links, centres, halves = tree
    leaves, bounds, cells = lists
    at, mean, slopes = np.zeros(3), np.empty(4), np.empty((3, 4))
    for i, leaf in enumerate(leaves):
        far = cells[bounds[3 * i + FAR] : bounds[3 * i + FAR + 1]]
        size = _load(axes, far, moments, centres[leaf], table)
        mean[:], slopes[:], at[:] = 0.0, 0.0, 0.0
        for face in range(2 * len(axes)):
            a = face // 2
            at[a] = halves[leaf, a] * (1 if face % 2 else -1)
            sums = _sum_cells(axes, table, size, at)
            for column in range(1 + len(axes)):
                mean[column] += sums[column] / (2 * len(axes))
                slopes[a, column] += sums[column] / (2 * at[a]) if abs(at[a]) > 1e-100 else 0.0
            at[a] = 0.0

        middle = cells[bounds[3 * i + MIDDLE] : bounds[3 * i + MIDDLE + 1]]
        size = _load(axes, middle, moments, centres[leaf], table)
        for p in range(np.uintp(links[leaf, FIRST]), np.uintp(links[leaf, LAST])):
            for a in range(len(axes)):
                at[a] = points[p, a] - centres[leaf, a]
            sums = _sum_cells(axes, table, size, at)
            for column in range(1 + len(axes)):
                total = sums[column] + mean[column]
                for a in range(len(axes)):
                    total += slopes[a, column] * at[a]
                out[column, p] += total

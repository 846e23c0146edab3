"""The unlearned distance of an audit, in which every column has a say.

A table's columns are standardised and then partly whitened, so a row that breaks a correlation is
far from the rest. Pixels, embeddings and sparse rows are one block in one unit. They are only
projected on their main axes, with one more coordinate for the length of what that leaves out.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._prepare.choosing import have_own_units
from .._prepare.scaling import FURTHEST, shared_in_blocks
from .._prepare.wild_values import tame
from .._training.projections import main_basis, principal_axes
from .._utils.arrays import Array, Matrix, blocks, sample_rows
from .._utils.sparse import entry_rows, is_sparse, with_values
from ..io._columns import Columns

_LEAST_BLOCK = 64  # columns. A few of like ranges are still a table.
_MOST_CELLS = 300  # in a block whose cells are judged
_MOST_AXES = 128
_RIDGE = 0.1  # on the variances, which stops the whitening from magnifying mere rounding


class AuditSpace(NamedTuple):
    rows: Array
    is_one_block: bool
    has_cells: bool = False  # that are worth judging one by one
    place: Callable[[Array], Array] | None = None  # gives such rows for any dense ones


def unlearned_space(X: Matrix, columns: Columns, are_pixels: bool) -> AuditSpace:
    """X may hold NaN."""
    if is_sparse(X):
        return AuditSpace(_sparse_axes(X), True)
    sample = tame(X[sample_rows(len(X), max(2**22 // X.shape[1], 2000))], columns=columns)[0]
    known = np.ma.masked_invalid(sample.astype(np.float64))
    middle, extent = known.mean(axis=0).filled(0), known.ptp(axis=0).filled(0)
    known = (known - middle) / np.where(extent > 0, extent, 1)  # so that no square overflows
    spread, filled = extent * known.std(axis=0).filled(0), known.filled(0) * extent

    is_plain = all(column.kind in ("number", "vector") for column in columns.features)
    is_wide = is_plain and X.shape[1] >= _LEAST_BLOCK
    is_one_block = are_pixels or (is_wide and not have_own_units(filled[:2000]))
    if is_one_block:
        spread[:] = spread.max()
    else:  # a flag has a scale between its range and its spread, or a rare one would count for all
        is_flag = ((known == known.min(axis=0)) | (known == known.max(axis=0))).all(axis=0)
        spread = np.where(np.ma.filled(is_flag, False), np.sqrt(spread) * np.sqrt(extent), spread)
        spread = shared_in_blocks(spread, columns)
    spread = np.where(spread > 0, spread, spread.max() or 1)

    Z = filled / spread
    axes = principal_axes(Z, min(*Z.shape, _MOST_AXES))
    variances = (Z @ axes).var(axis=0)
    factors = np.ones(len(variances)) if is_one_block else 1 / np.sqrt(variances + _RIDGE)

    def place(rows: Array) -> Array:
        with np.errstate(over="ignore"):
            Z = ((rows - middle) / spread).clip(-FURTHEST, FURTHEST)
        along = with_likely_values(Z, axes, variances, _RIDGE) @ axes
        left_out = np.linalg.norm(Z - along @ axes.T, axis=1)
        return np.column_stack([along * factors, left_out * factors[-1]]).astype(np.float32)

    rows = np.vstack([place(X[part]) for part in blocks(len(X), 2**20 // X.shape[1])])
    has_cells = not is_one_block or (not are_pixels and X.shape[1] <= _MOST_CELLS)
    return AuditSpace(rows, is_one_block, has_cells, place)


def with_likely_values(Z: Array, axes: Array, variances: Array, ridge: float) -> Array:
    """In place: fill each gap in centred rows from the row's other values.

    The column's mean would break the row's correlations, and make it look strange.
    """
    if len(rows := np.flatnonzero((gaps := np.isnan(Z)).any(axis=1))):
        some, shrinking = np.nan_to_num(Z[rows]), variances / (variances + ridge)
        for _ in range(30):
            np.copyto(some, (some @ axes * shrinking) @ axes.T, where=gaps[rows])
        Z[rows] = some
    return Z


def _sparse_axes(X: Matrix) -> Array:
    """Of the rows' directions, as the cosine compares them."""
    values, owners = X.data / np.float64(np.abs(X.data).max(initial=0) or 1), entry_rows(X)
    X = with_values(X, values / np.sqrt(np.bincount(owners, values**2))[owners])
    basis, coordinates = main_basis(X, _MOST_AXES // 2)
    left_out = (np.diff(X.indptr) > 0) - np.square(X @ basis).sum(axis=1)
    return np.column_stack([coordinates, np.sqrt(left_out.clip(0))]).astype(np.float32)

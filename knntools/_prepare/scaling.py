"""Apply a scaling, (x - offset) / span. choosing.py says which."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import kernels
from .._training.rows import Rows, training_rows
from .._utils.arrays import Array, Matrix, blocks, sample_rows
from .._utils.checks import as_matrix, float_type
from .._utils.sparse import is_sparse, with_values
from ..io._columns import Columns
from ..kernels.rows import RowFunction, apply_in_blocks

FURTHEST = 1e15  # for a scaled value or a code, so that their squares fit in float32


class Scaling(NamedTuple):
    name: str | None
    offset: Array
    span: Array

    def apply(
        self, X: Matrix, dtype: DTypeLike, limit: float = FURTHEST, clip: bool = False
    ) -> Matrix:
        """A new array. The subtraction is in float64, so a large offset loses nothing."""
        if is_sparse(X):
            return self._apply_to_sparse(X, dtype, limit)
        scaled = np.empty(X.shape, dtype)
        for rows in blocks(len(X)):
            with np.errstate(over="ignore"):
                scaled[rows] = (X[rows] - self.offset) / self.span if self.name else X[rows]
            if clip:
                scaled[rows].clip(-limit, limit, out=scaled[rows])
            elif not np.abs(scaled[rows]).max() < limit:
                row, column = np.unravel_index(np.abs(scaled[rows]).argmax(), scaled[rows].shape)
                raise self._too_large(X[rows][row, column], int(column))
        return scaled

    def apply_to_any(self, X: Matrix) -> Matrix:
        """For queries, in their float type. A value that is too large is limited, not refused."""
        if is_sparse(X) and not self.offset.any():
            with np.errstate(over="ignore"):
                values = (X.data / self.span[X.indices]).clip(-FURTHEST, FURTHEST)
            return with_values(X, values.astype(X.dtype))
        X = as_matrix(X) if is_sparse(X) else X
        return self.apply(X, float_type(X), clip=True)

    def _apply_to_sparse(self, X: Matrix, dtype: DTypeLike, limit: float) -> Matrix:
        """The rows stay sparse, unless there is an offset to take from their zeros."""
        if self.offset.any():
            return self.apply(as_matrix(X), dtype, limit)
        with np.errstate(over="ignore"):
            values = (X.data / self.span[X.indices]).astype(dtype)
        for entry in np.flatnonzero(np.abs(values) >= limit)[:1]:
            raise self._too_large(X.data[entry], X.indices[entry])
        return with_values(X, values)

    def _too_large(self, value: float, column: int) -> ValueError:
        return ValueError(
            f"The value {value:g} in column {column} is too large for the model, even after "
            f"scale={self.name!r}. Does it stand for a missing value?"
        )

    def limits(self, X: Array) -> tuple[Array, Array]:
        """The least and the greatest value of each column, once scaled."""
        low, high = self.apply(np.stack(column_range(X)), np.float64, limit=np.inf)
        return low, high

    def tame_limits(self, X: Array) -> tuple[Array, Array] | None:
        """The same without outliers, in float32. Sparse rows are never clipped."""
        if is_sparse(X):
            return None
        limits = range_without_outliers(X, X[sample_rows(len(X))])
        low, high = self.apply(np.stack(limits), np.float32)
        return low, high

    def training_rows(self, X: Any, limits: tuple[Any, Any] | None = None) -> Rows:
        """Scaled, clipped to any `limits`, in float32, and on the device."""
        if is_sparse(X):
            return self.apply(X, np.float32)

        def prepare(rows: Array) -> Array:
            scaled = self.apply(rows, np.float32)
            return scaled if limits is None else scaled.clip(*limits, out=scaled)

        return training_rows(prepare, X)

    def encode(self, encoder: RowFunction, X: Array) -> Array:
        """Scale the rows, and pass them through a function that runs on the device."""

        def encode_block(rows: Matrix) -> Array:
            scaled = self.apply_to_any(rows)
            return encoder(scaled if is_sparse(scaled) else kernels.active().to_device(scaled))

        return apply_in_blocks(encode_block, X)

    def decode(self, decoder: RowFunction, codes: ArrayLike, n_components: int) -> Array:
        """The way back: from a caller's codes to the units of the input."""
        device, codes = kernels.active(), as_matrix(codes, "codes")
        if codes.shape[1] != n_components:
            raise ValueError(
                f"codes has {codes.shape[1]} columns, but the model makes {n_components}."
            )

        def restore(rows: Array) -> Array:
            scaled = device.to_host(decoder(device.to_device(rows, float_type(rows))))
            return scaled * self.span + self.offset

        return apply_in_blocks(restore, codes)

    def require_unit_range(self, X: Array, advice: str) -> None:
        low, high = self.limits(X)
        if low.min() < -1e-6 or high.max() > 1 + 1e-6:
            column = np.maximum(-low, high - 1).argmax()
            scaled = (X[:, column] - self.offset[column]) / self.span[column]
            row = np.abs(scaled - 0.5).argmax()
            raise ValueError(
                f"Binary units need data in [0, 1], but row {row}, column {column} is "
                f"{scaled[row]:g}. {advice}"
            )


def shared_in_blocks(spans: Array, columns: Columns | None) -> Array:
    """A block of w features gets one span, under which it varies as much as sqrt(w) columns do.

    Its part in a squared distance then differs from pair to pair by about as much as one column's.
    """
    spans = np.array(spans)
    for block in columns.blocks if columns else []:
        spans[block] = np.linalg.norm(spans[block]) / len(spans[block]) ** 0.25
    return spans


def column_range(X: Array) -> tuple[Array, Array]:
    return X.min(axis=0).astype(np.float64), X.max(axis=0).astype(np.float64)


def range_without_outliers(X: Array, sample: Array) -> tuple[Array, Array]:
    """One far value would squash the rest of its column, so it is left outside [0, 1]."""
    (low, high), sample = column_range(X), sample.astype(np.float64)
    bottom = np.quantile(sample, 0.02, axis=0, method="higher")
    top = np.quantile(sample, 0.98, axis=0, method="lower")
    reach = 3 * (top - bottom)
    # A column is judged against the others too: a pixel that is seldom lit is no outlier.
    wild = (reach > 0) & (high - low > 3 * reach) & (high - low != np.median(high - low))
    return (
        np.where(wild & (low < bottom - reach), bottom, low),
        np.where(wild & (high > top + reach), top, high),
    )

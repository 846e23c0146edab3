"""How much each column moved one answer (Robnik-Šikonja and Kononenko, 2008).

Put other values of one column into the row, and answer again. The column's effect is

    the answer - the mean of those other answers.

The other values are spread evenly over the column's training values. The features of one input
column, such as the flags of a category, change together. In a sparse row, the other value is 0.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from .._utils.arrays import Array, Matrix, blocks, class_members, sample_rows
from .._utils.growing import appended
from .._utils.sparse import dense, entry_rows, is_sparse, with_values
from ..neighbors._duplicates import row_keys

_OTHERS = 8  # values, for each column
_KEPT_CELLS, _SAMPLE = 2**21, 64
_BLOCK_CELLS = 2**21

# (changed rows, the row that each came from) -> a number for each
Answer = Callable[[Matrix, Array], Array]


class KeptRows(NamedTuple):
    """A learner's training rows: all of a small table, or a sample of a large one.

    A file holds only finite numbers, so the gaps are kept apart.
    """

    numbers: Array
    values: Array
    gaps: Array

    @classmethod
    def of(cls, X: Matrix, first: int = 0) -> Self:
        """None of the rows, if they are sparse."""
        n = X.shape[0]
        numbers = sample_rows(n, n if first or X.size <= _KEPT_CELLS else _SAMPLE)
        numbers = numbers[:0] if is_sparse(X) and not first else numbers
        values = np.array(dense(X[numbers]))
        values[gaps := np.isnan(values)] = 0
        return cls(first + numbers, values, gaps)

    def with_added(self, X: Matrix, first: int) -> Self:
        """A sample stays as it is."""
        if len(self.numbers) < first:
            return self
        return type(self)(*map(appended, self, self.of(X, first)))

    def among(self, kept: Array) -> Self:
        """Once the model has only those rows."""
        stays = np.isin(self.numbers, kept)
        return type(self)(
            kept.searchsorted(self.numbers[stays]), self.values[stays], self.gaps[stays]
        )

    def rows(self, chosen: Array | slice) -> Array:
        return np.where(self.gaps[chosen], np.nan, self.values[chosen])

    def check(self, n_rows: int, n_columns: int) -> None:
        """Raise ValueError if arrays from a file do not fit together."""
        numbers, shape = self.numbers, (len(self.numbers), n_columns)
        are_rows = numbers.dtype.kind == "i" and np.isin(numbers, np.arange(n_rows)).all()
        if not are_rows or self.values.shape != shape or self.gaps.shape != shape:
            raise ValueError("the kept rows do not match the codes")


def column_effects(
    answer: Answer, X: Matrix, sample: Array, sources: Array, n_inputs: int
) -> Array:
    """(rows, inputs). `sources` gives each feature's input. An empty `sample` means zeros."""
    effects, before = np.zeros((X.shape[0], n_inputs)), answer(X, np.arange(X.shape[0]))
    if not len(sample) and is_sparse(X):
        owners = entry_rows(X)
        for part in blocks(X.nnz):
            copies, features = X[owners[part]], X.indices[part]
            is_kept = copies.indices != features[entry_rows(copies)]
            changed = with_values(copies, copies.data * is_kept)
            changed.eliminate_zeros()
            moves = before[owners[part]] - answer(changed, owners[part])
            np.add.at(effects, (owners[part], sources[features]), moves)
        return effects

    sample = sample if len(sample) else np.zeros((1, X.shape[1]))
    others, source_of, other_of, shares = _other_values(sample, sources)
    for part in blocks(X.shape[0] * len(shares), min(_BLOCK_CELLS // X.shape[1], 2**14)):
        row, swap = np.divmod(np.arange(part.start, part.stop), len(shares))
        own = dense(X[row])
        changed = np.where(sources == source_of[swap, None], others[other_of[swap]], own)
        if (differs := ~_are_same(changed, own)).any():
            row, swap = row[differs], swap[differs]
            moves = shares[swap] * (before[row] - answer(changed[differs], row))
            np.add.at(effects, (row, source_of[swap]), moves)
    return effects


def _other_values(sample: Array, sources: Array) -> tuple[Array, Array, Array, Array]:
    """Rows of other values; and for each swap to try, its input, which row it takes, and its share.

    Equal values are tried once, with a larger share.
    """
    middles = ((np.arange(_OTHERS) + 0.5) * len(sample) / _OTHERS).astype(np.intp)
    others, swaps = np.empty((_OTHERS, len(sources)), sample.dtype), []
    for source, features in enumerate(class_members(sources)):
        if len(features):
            own = sample[:, features]
            others[:, features] = own = own[np.argsort(row_keys(own))[middles]]
            firsts = np.flatnonzero(np.append(True, ~_are_same(own[1:], own[:-1])))
            swaps.append(([source] * len(firsts), firsts, np.diff(firsts, append=_OTHERS)))
    source_of, other_of, counts = map(np.concatenate, zip(*swaps, strict=True))
    return others, source_of, other_of, counts / _OTHERS


def _are_same(A: Array, B: Array) -> Array:
    return ((A == B) | (np.isnan(A) & np.isnan(B))).all(axis=1)

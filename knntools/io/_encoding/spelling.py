"""Free text, or a column of many values, as a block of numbers in which like spellings lie close.

Half of the block is the main singular vectors of the TF-IDF (latent semantic analysis). The other
half is a count sketch of it (Charikar et al., 2002), which also tells apart values that differ only
in rare or unseen tokens. It is as large as what the singular vectors leave out, so that every value
is about as far from the origin. Any answers (answers.py) follow the block.
"""

from typing import NamedTuple, Self

import numpy as np

from ..._utils.arrays import Array, Matrix, blocks
from .._columns import Column, Columns
from .ngrams import Vocabulary

_MOST_WEIGHTS = 2**24  # for one column, which bounds its vocabulary
_SVD_VALUES = 5000  # the commonest
_BESIDE_ANSWERS = 0.4  # a sketch is then smaller, since it is mostly noise to a learner


class Spelling(NamedTuple):
    tokens: Array
    idf: Array
    projection: Array  # of each token: on the singular vectors, and then on the answers

    @classmethod
    def learn(cls, values: list[str], counts: Array, column: Column) -> Self:
        """From distinct values and their numbers of rows. Its answers are still all zero."""
        rank = column.n_block // 2
        width = rank + column.n_answers
        vocabulary, tf_idf = Vocabulary.learn(values, min(_MOST_WEIGHTS // width, 2**18))
        common = np.argsort(-counts, kind="stable")[:_SVD_VALUES]
        projection = np.zeros((tf_idf.shape[1], width), np.float32)
        axes = _main_axes(tf_idf[common] * np.sqrt(counts[common, None], dtype=np.float32), rank)
        projection[:, : axes.shape[1]] = axes
        return cls(*vocabulary, projection)

    @classmethod
    def of(cls, columns: Columns, number: int) -> Self:
        """That of one of `columns.features`."""
        return cls(*(columns.arrays[f"{number}.{name}"] for name in cls._fields))

    def as_arrays(self, number: int) -> dict[str, Array]:
        return {f"{number}.{name}": array for name, array in self._asdict().items()}

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tokens, self.idf)

    def features(self, values: list[str], column: Column) -> Array:
        """The block and the answers of each value."""
        rank = column.n_block // 2
        table = np.empty((len(values), column.n_block + column.n_answers))
        for some in blocks(len(values), 4096):
            texts, tokens, places, weights = self.vocabulary.entries(values[some])
            rows, known = table[some], np.where(places >= 0, weights, 0)
            # A sparse product would be no quicker, and much slower for one row.
            edges = np.searchsorted(texts, np.arange(len(rows) + 1)).tolist()
            parts = map(slice, edges, edges[1:])
            projected = np.array([known[part] @ self.projection[places[part]] for part in parts])
            slots, signs = rank * texts + tokens % rank, 1 - (tokens >> 30 & 2)
            sketch = np.bincount(slots, signs * weights, len(rows) * rank).reshape(-1, rank)
            left = 1 - np.square(projected[:, :rank]).sum(axis=1, keepdims=True)
            sketch *= np.sqrt(left.clip(0)) * (_BESIDE_ANSWERS if column.n_answers else 1)
            np.concatenate([projected[:, :rank], sketch, projected[:, rank:]], axis=1, out=rows)
        return table

    def check(self, column: Column) -> None:
        n, width = len(self.tokens), column.n_block // 2 + column.n_answers
        if [each.shape for each in self] != [(n,), (n + 1,), (n, width)] or not n:
            raise ValueError(f"the spelling of {column.name!r} has the wrong shape")

    def knows(self, values: list[str]) -> Array:
        """Whether each was among the training values."""
        found = self.vocabulary.entries(values)
        return found.places[found.tokens >> 32 == 2] >= 0


def check_arrays(columns: Columns) -> None:
    """Raise ValueError, or a lookup error, if those from a file do not fit the columns."""
    for number, column in enumerate(columns.features):
        if column.is_spelt:
            Spelling.of(columns, number).check(column)
        elif column.n_block and columns.arrays[f"{number}.mean"].shape != (column.n_block,):
            raise ValueError(f"the mean of {column.name!r} has the wrong shape")


def _main_axes(A: Matrix, rank: int) -> Array:
    """Up to `rank` right singular vectors, by subspace iteration (Halko et al., 2011)."""
    basis = np.random.default_rng(0).standard_normal((A.shape[0], rank + 8), np.float32)
    for _ in range(4):
        basis = np.linalg.qr(A @ (A.T @ basis))[0]
    axes = A.T @ basis
    variances, turn = np.linalg.eigh(axes.T.astype(np.float64) @ axes)
    kept = np.flatnonzero(variances > 1e-6 * variances[-1])[::-1][:rank]
    return axes @ (turn[:, kept] / np.sqrt(variances[kept]))

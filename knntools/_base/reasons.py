"""What an `Explanation` asks of its model later: the answers, and how each column moved them."""

from functools import cached_property
from typing import Any

import numpy as np

from .. import kernels
from .._decisions.columns import KeptRows, column_effects
from .._utils.arrays import Array, Matrix, sample_rows
from .._utils.sparse import dense, is_sparse
from .._utils.text import short


class Reasons:
    """For the `chosen` ones of some checked rows, or without those, of the training rows."""

    def __init__(self, model: Any, queries: Matrix | None, chosen: slice) -> None:
        self._model, self._classifies = model, hasattr(model, "classes_")
        self._queries = None if queries is None else queries[chosen]
        self._chosen = np.arange(len(model._weights) if queries is None else 0)[chosen]

    def answer_texts(self) -> list[str]:
        model = self._model
        with kernels.using(model.device, model.n_jobs):
            if not self._classifies:
                return list(map(short, model._means(*self._codes)))
            shares = model._table_of_zeros(len(self._codes[1]))
            names = model.classes_[model._decide(*self._codes, shares)]
        return [f"{short(c)} ({p:.0%})" for c, p in zip(names, shares.max(axis=1), strict=True)]

    @property
    def obstacle(self) -> str | None:
        """Why there can be no `effects`, if there cannot."""
        model = self._model
        if not model._transforms:
            return None
        if self._queries is None and not model._keeps_every_row:
            return (
                "This model keeps only the codes of its training rows, so it cannot change their "
                "columns. Give the rows to explain, as X."
            )
        return (
            None if model._kept else "This model kept no values to try in a column. Fit it again."
        )

    def effects(self) -> Array:
        if self.obstacle:
            raise ValueError(self.obstacle)
        model = self._model
        with kernels.using(model.device, model.n_jobs):
            codes, left_out = self._codes
            classes = model._decide(codes, left_out) if self._classifies else left_out

            def answer(changed: Matrix, rows: Array) -> Array:
                codes = model._query_codes(changed)
                if self._classifies:
                    return model._soft_chances(codes, left_out[rows], classes[rows])
                return model._means(codes, left_out[rows])

            return column_effects(answer, *self._rows(), model._sources, model.n_features_in_)

    def largest_effects(self, count: int) -> list[list[tuple[int, float, str]]]:
        """For each query: the columns that moved it most, by how much, and that in words."""
        found = []
        for effects in self.effects():
            order = np.argsort(-np.abs(effects), kind="stable")[:count]
            order = order[np.abs(effects[order]) > 1e-3 * np.abs(effects).max()]
            found.append([(j, effects[j], self._in_words(effects[j])) for j in order.tolist()])
        return found

    def _in_words(self, effect: float) -> str:
        return f"{effect:+.1%}" if self._classifies else "+" * int(effect > 0) + short(effect)

    @cached_property
    def _codes(self) -> tuple[Array, Array]:
        """As `_queries` of the model gives them."""
        if self._queries is not None:
            return self._model._query_codes(self._queries), self._model._left_out(self._queries)
        codes, left_out = self._model._queries(None)
        return codes[self._chosen], left_out[self._chosen]

    def _rows(self) -> tuple[Matrix, Array]:
        """The queries, and a sample of the training rows, which is empty if those were sparse."""
        model, X = self._model, self._queries
        if model._transforms:
            kept = KeptRows(**model._kept)
            take, present = kept.rows, np.flatnonzero(model._weights[kept.numbers])
        else:  # the codes are the rows
            take, present = model._codes.__getitem__, np.flatnonzero(model._weights)
        sample = take(present[sample_rows(len(present), 1000)])
        sample = dense(sample[:0]) if is_sparse(sample) else sample
        return take(self._chosen) if X is None else X, sample

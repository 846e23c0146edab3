"""The reasons for each answer, as callers get them. Pickles name this module."""

import copy
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Any

from .._utils.arrays import Array
from .._utils.text import as_html_table, as_plain_table, short

_SHOWN_QUERIES, _SHOWN_ROWS, _SHOWN_COLUMNS = 3, 10, 5


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The training rows behind each answer, heaviest first, and the columns that moved it.

    Print it, or show it in a notebook, to see the first few answers as small tables.

    Attributes
    ----------
    indices : ndarray of shape (n_queries, n_neighbors)
        Their positions in the training data.
    targets : ndarray of shape (n_queries, n_neighbors)
        Their classes or numbers.
    distances : ndarray of shape (n_queries, n_neighbors)
        The distances from the query's code to theirs.
    weights : ndarray of shape (n_queries, n_neighbors)
        Their shares in the answer. Over all the training rows, these sum to 1.
    columns : ndarray of shape (n_queries, n_features_in_)
        How much higher the answer is than it would be with other values in that column. For
        classes, the answer is the soft vote's probability of the predicted class. It is computed
        on first use, which takes up to eight predictions for each cell.
    """

    indices: Array
    targets: Array
    distances: Array
    weights: Array
    _model: Any = field(default=None)  # as it was when it answered
    _queries: Any = field(default=None)  # checked rows, or None for the training rows

    @cached_property
    def columns(self) -> Array:
        if self._model is None:
            raise ValueError("This explanation kept no model to ask about columns. Make it again.")
        return self._model._reasons(self._queries, slice(None)).effects()

    def __repr__(self) -> str:
        parts = [f"{title}\n{as_plain_table(table)}" for title, table in self._tables()]
        return "\n\n".join([*parts, *self._rest()])

    def _repr_html_(self) -> str:
        parts = [as_html_table(table, title) for title, table in self._tables()]
        return "".join([*parts, *(f"<p>{note}</p>" for note in self._rest())])

    def __getstate__(self) -> dict[str, Any]:
        model = copy.copy(self._model)
        if getattr(model, "callback", None):  # which may be a lambda
            model.callback = None
        return vars(self) | {"_model": model}

    def _rest(self) -> list[str]:
        count = len(self.indices) - _SHOWN_QUERIES
        return [f"... and {count:,} more"] if count > 0 else []

    def _tables(self) -> list[tuple[str, list[list[str]]]]:
        """For each of the first queries: a title, and its rows with its columns beside them."""
        found, titles, effects = [], [], list[Any]()
        if self._model is not None:
            reasons = self._model._reasons(self._queries, slice(_SHOWN_QUERIES))
            titles = [f": {answer}" for answer in reasons.answer_texts()]
            effects = [] if reasons.obstacle else reasons.largest_effects(_SHOWN_COLUMNS)
        for query, rows in enumerate(self.indices[:_SHOWN_QUERIES]):
            table = [["row", "target", "distance", "weight"]]
            for i, row in enumerate(rows[:_SHOWN_ROWS]):
                target, weight = short(self.targets[query, i]), self.weights[query, i]
                table.append([str(row), target, short(self.distances[query, i]), f"{weight:.1%}"])
            if effects and effects[query]:
                names, beside = self._model._input_names, [["|", "column", "moved it by"]]
                beside += [["|", short(names[j]), text] for j, _, text in effects[query]]
                pairs = zip_longest(table, beside)
                table = [(left or [""] * 4) + (right or ["|", "", ""]) for left, right in pairs]
            found.append((f"Query {query}{titles[query] if titles else ''}", table))
        return found

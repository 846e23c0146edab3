"""Take out of a model's columns what only removed rows had put there."""

from dataclasses import replace

import numpy as np

from ..._utils.arrays import Array, Matrix
from ..._utils.sparse import dense
from .._columns import Column, Columns
from .categories import hashed


def forgetting(columns: Columns, rows: Matrix | None, any_were_added: bool) -> Columns:
    """Ranges shrink to the encoded `rows` that remain, and a category that none has is unnamed.

    Nothing says which rows brought the `added` categories, so all their names give way to hashes.
    """
    changed = {}
    for column, span in zip(columns.features, columns.spans, strict=True):
        if any_were_added and column.added:
            column = replace(column, added=tuple(map(hashed, column.added)))
        if rows is not None and (column.low is not None or column.categories):
            column = _as_in(column, dense(rows[:, span]))
        changed[column.name] = column
    return replace(columns, columns=tuple(changed.get(c.name, c) for c in columns.columns))


def _as_in(column: Column, features: Array) -> Column:
    if column.low is not None and column.high is not None:
        known = features[~np.isnan(features[:, 0]), 0].clip(column.low, column.high)
        low, high = (known.min().item(), known.max().item()) if len(known) else (None, None)
        column = replace(column, low=low, high=high)
    if not column.categories:
        return column
    is_held = (features[:, -len(column.categories) :] == 1).any(axis=0)
    names = {c: c if is_held[i] else f"(removed {i})" for i, c in enumerate(column.categories)}
    fill = names[column.fill] if isinstance(column.fill, str) else column.fill
    words = tuple(names.get(word, word) for word in column.words)
    return replace(column, categories=tuple(names.values()), fill=fill, words=words)

"""Audit a table: each row is judged by its neighbours.

1. Labels are judged in a distance that is learned from them.
       labels.py
2. That distance ignores the columns that do not predict the label. So outliers are judged in an
   unlearned one.
       space.py and outliers.py
3. Repeats are rows that agree in every cell, or differ only by slips.
       repeats.py and slips.py

result.py has what the caller gets, and findings.py its lists and its summary.
"""

from typing import Any

from numpy.typing import ArrayLike

from .._base.learner import Seed, draw_seed
from .._utils.checks import as_array, as_groups, as_matrix, quietly
from .._utils.sparse import as_rows, is_mostly_zeros, is_sparse
from ..io._data import Data
from ..io._frames import advice_for, as_table
from ..io._request import Request
from ..io._sheet import Sheet
from ..neighbors._index import FixedIndex
from ..plot._cells import Shape, cells_of
from .labels import judge_labels
from .outliers import judge_rows
from .repeats import find_repeats
from .result import Audit
from .space import unlearned_space
from .target import as_labelled, without_the_label

_NEIGHBORS, _LEAST_ROWS = 10, 5


def audit(
    X: Any,
    y: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    random_state: Seed = None,
) -> Audit:
    """Find suspect labels, outliers and repeated rows, each with the rows that are its evidence.

    It takes as long as a few fits of a tabular estimator.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows: an array with NaN for gaps, or a pandas, polars or Arrow table that may hold text
        and dates. Images may have the shape (n_samples, height, width), or a last axis of colours.
    y : array-like of shape (n_samples,), default=None
        Their classes or numbers, with None or NaN where there is none. Numbers are classes if they
        are whole, and either few or consecutive. Without y, no labels are judged.
    groups : array-like of shape (n_samples,), default=None
        Which rows belong together, such as the visits of one patient. They are not each other's
        evidence about a label.
    random_state : int, Generator or RandomState, default=None
        The seed.

    Returns
    -------
    Audit
        Print it for a summary, or `save` it as a page to explore.

    Examples
    --------
    >>> import numpy as np
    >>> from knntools import datasets
    >>> wine = datasets.load("wine")
    >>> X, y = np.vstack([wine.X, wine.X[7]]), np.append(wine.y, wine.y[7])
    >>> y[3], X[100, 0] = 2, 1000 * X[100, 0]
    >>> found = audit(X, y, random_state=0)
    >>> int(found.label_scores.argmax()), int(found.suggested[3])
    (3, 0)
    >>> int(found.outlier_scores.argmax()), int(found.duplicate_of[-1])
    (100, 7)
    """
    return audit_as(None, X, y, groups, random_state)


def audit_as(
    task: str | None, X: Any, y: Any, groups: Any, random_state: Seed, shape: Shape | None = None
) -> Audit:
    """`task` is "classification", "regression", or None to tell from y."""
    seed = draw_seed(random_state)
    with advice_for(X):
        data = _as_data(X)
        cells = cells_of(X, shape, "X")
        if (n := data.n_rows) < _LEAST_ROWS:
            raise ValueError(f"An audit needs {_LEAST_ROWS} rows or more, but X has {n}.")
        labelled = None if y is None else as_labelled(y, n, task)
        groups = None if groups is None else as_groups(groups, n)
        data = without_the_label(data, labelled) if labelled else data
        numbers, columns = data.learn(is_tabular=True)

    # Training would warn of wild values and small classes, which are the audit's to report.
    with quietly():
        space = unlearned_space(numbers, columns, are_pixels=cells.images is not None)
        index = FixedIndex(space.rows, method="auto", seed=seed)
        nearest = index.query(k=min(_NEIGHBORS, n - 1))
        rows = judge_rows(numbers, columns, space, *nearest)
        duplicate_of = find_repeats(data, columns, labelled, space, *nearest)
        # On few rows, the lesser axes of a block are noise.
        table = space.rows[:, : max(n // 16, 8)] if space.is_one_block else data
        labels = labelled and judge_labels(table, labelled, groups, duplicate_of, nearest[1], seed)
    return Audit(data.sheet.source, cells, labels, rows, duplicate_of, space.rows, seed)


def _as_data(X: Any) -> Data:
    """An array becomes a table of numbers, and an image one row of it."""
    if (table := as_table(X)) is not None:
        return table
    if not is_sparse(X) and (X := as_array(X, "X")).ndim > 2:
        X = X.reshape(len(X), -1)
    X = as_rows(X) if is_mostly_zeros(X) else as_matrix(X, gaps=True)
    return Data.unlabelled(Sheet("X", X), Request(sparse=True))

"""One answer as a picture: the columns that moved it, and the rows that made it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._decisions.columns import KeptRows
from .._utils.sparse import dense
from .._utils.text import short
from ..io._sheet import Text
from ._cells import Shown, cells_of
from ._style import COLOURS, axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS, _TABLED = 6, 4  # the most that get a bar, and the most whose values are listed
_CELL = 0.85  # the width of a listed value, where the longest bar has 1


def explanation(
    model: Any, query: Any, n_neighbors: int = 10, *, X: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw why a model gives one answer: the columns that moved it, and the rows that made it.

    An orange bar is a column that lowered the answer, or a row of another class.

    Parameters
    ----------
    model : estimator
        A fitted classifier or regressor.
    query : array-like of shape (n_features,) or (1, n_features)
        The row to explain. It may be a frame of one row.
    n_neighbors : int, default=10
        How many training rows to show.
    X : array-like of shape (n_samples, n_features), default=None
        The training table. Given this, each row is listed with its values in the main columns.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from knntools import KNNClassifier
    >>> model = KNNClassifier(3).fit([[0], [1], [2], [9]], ["cat", "cat", "dog", "dog"])
    >>> explanation(model, [0.4], 3, ax=Figure().subplots()).get_title()
    'Predicted: cat (67%)'
    """
    query = query.to_frame().T if hasattr(query, "iloc") and query.ndim == 1 else query
    query = query if len(np.shape(query)) == 2 else [query]
    if (count := np.shape(query)[0]) != 1:
        raise ValueError(f"query must be one row, not {count}.")
    why = model.explain(query, n_neighbors)
    answer = (model := why._model).predict(query)[0]
    reasons, names = model._reasons(why._queries, slice(1)), model._input_names
    effects = [] if reasons.obstacle else reasons.largest_effects(_COLUMNS)[0]
    own, training = _by_input(query, names, 1), _by_input(X, names, model._n_numbered)
    _check_order(model, training)
    tabled = [j for j, _, _ in effects if j in training][:_TABLED] or list(training)[:_TABLED]

    rows, targets, weights = why.indices[0], why.targets[0], why.weights[0]
    first = len(effects) + 3 if effects else 2  # the line of the first row
    ax = axes_or_new(
        ax, (5 + 1.4 * len(tabled) + 2 * (not tabled), 0.8 + 0.27 * (first + len(rows)))
    )
    labels = {}
    if effects:
        _write(ax, 0, 0, "What moved the answer", weight="bold")
        sizes = np.array([size for _, size, _ in effects])
        _bars(ax, 1, np.abs(sizes), sizes > 0, [words for _, _, words in effects])
        for line, (j, _, _) in enumerate(effects, 1):
            value = f" = {short(own[j].at(0), 20) or '(gap)'}" if j in own else ""
            labels[line] = short(names[j], 24) + value

    _write(ax, 0, first - 2, f"Rows with {weights.sum():.0%} of the weight", weight="bold")
    agrees = targets == answer if hasattr(model, "classes_") else np.ones(len(rows), bool)
    _bars(ax, first, weights, agrees, [f"{weight:.1%}" for weight in weights])
    labels |= {first + i: f"row {row}: {short(targets[i], 24)}" for i, row in enumerate(rows)}
    for place, j in enumerate(tabled):
        left = 1.5 + _CELL * place
        _write(ax, left, first - 1, short(names[j], 14), style="italic")
        for line, row in enumerate(rows, first):
            _write(ax, left, line, short(training[j].at(row), 14))

    ax.set_yticks(list(labels), list(labels.values()), parse_math=False)
    ax.set(xlim=(0, 1.5 + _CELL * len(tabled)), ylim=(first + len(rows) - 0.4, -0.8))
    ax.set(xticks=[], frame_on=False)
    ax.tick_params(length=0)
    ax.set_title(f"Predicted: {reasons.answer_texts()[0]}", parse_math=False)
    return ax


def _by_input(X: Any, names: list[str], n_rows: int) -> dict[int, Shown]:
    """The columns of X, by their places among the model's inputs."""
    if X is None:
        return {}
    cells = cells_of(X, name="X")
    if cells.n_rows != n_rows:
        raise ValueError(f"X must be the {n_rows:,} training rows, not {cells.n_rows:,}.")
    named = {column.name: column for column in cells.columns}
    found = {j: named[name] for j, name in enumerate(names) if name in named}
    return found or (dict(enumerate(cells.columns)) if len(cells.columns) == len(names) else {})


def _check_order(model: Any, training: dict[int, Shown]) -> None:
    """Its columns of plain numbers must hold what the model kept of them."""
    if model._kept:
        kept = KeptRows(**model._kept)
        rows, known = kept.numbers[:100], kept.rows(slice(100))
    elif not model._transforms:
        rows, known = np.arange(len(model._weights))[:100], dense(model._codes[:100])
    else:
        return
    for j, (_, cells) in training.items():
        if len(features := np.flatnonzero(model._sources == j)) == 1 and not isinstance(
            cells, Text
        ):
            given = cells[model._numbered(rows)]
            differs = ~np.isclose(given, known[:, features[0]]) & ~np.isnan(given)
            if (differs & (model._weights[rows] > 0)).any():
                raise ValueError("X must be the training rows, in the order that fit was given.")


def _bars(ax: "Axes", first: int, sizes: Any, are_for: Any, captions: list[str]) -> None:
    lines, lengths = first + np.arange(len(sizes)), sizes / (sizes.max() or 1)
    ax.barh(lines, lengths, color=np.where(are_for, *COLOURS[:2]))
    for line, length, caption in zip(lines.tolist(), lengths, captions, strict=True):
        _write(ax, length + 0.03, line, caption)


def _write(ax: "Axes", left: float, line: float, words: str, **style: Any) -> None:
    ax.text(left, line, words, va="center", parse_math=False, **style)

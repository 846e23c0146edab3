"""Bars: the rows behind an answer, and the columns that matter."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import check_integer
from ._style import COLOURS, axes_or_new, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def explanation(
    model: Any, query: Any, n_neighbors: int = 10, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw the training rows behind one answer, as bars of their weights.

    Parameters
    ----------
    model : estimator
        A fitted classifier or regressor.
    query : array-like of shape (n_features,) or (1, n_features)
        The row to explain. It may be a frame of one row.
    n_neighbors : int, default=10
        How many training rows to show. A last bar has the weight of all the others.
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
    query = query if len(np.shape(query)) == 2 else [query]
    if len(query) != 1:
        raise ValueError(f"query must be one row, not {len(query)}.")
    why, answer = model.explain(query, n_neighbors), model.predict(query)[0]
    rows, targets, weights = why.indices[0], why.targets[0], why.weights[0]
    if hasattr(model, "classes_"):
        title, words = f"{answer} ({model.predict_proba(query).max():.0%})", list(map(str, targets))
        agrees = targets == answer
    else:
        title, words = f"{answer:.4g}", [f"{target:.4g}" for target in targets]
        agrees = np.ones(len(rows), bool)
    names = [f"row {row}: {word}" for row, word in zip(rows, words, strict=True)]
    colours = [COLOURS[0] if same else COLOURS[1] for same in agrees]
    rest = max(1 - weights.sum(), 0)
    ax = _bars(ax, [*names, "all other rows"], np.append(weights, rest), [*colours, "0.75"])
    ax.set_title(printable(f"Predicted: {title}"), parse_math=False)
    ax.set_xlabel("Weight in the answer")
    return ax


def importances(model: Any, count: int = 20, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a tabular model's `feature_importances_` as bars, largest first.

    Parameters
    ----------
    model : estimator
        A fitted `TabularKNNClassifier` or `TabularKNNRegressor`.
    count : int, default=20
        The most columns to show.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from knntools import TabularKNNRegressor
    >>> X = np.random.default_rng(0).random((100, 3))
    >>> model = TabularKNNRegressor(n_estimators=2, random_state=0).fit(X, X[:, 1])
    >>> importances(model, ax=Figure().subplots()).get_yticklabels()[0].get_text()
    'column 1'
    """
    check_integer("count", count, 1)
    model._check_fitted()
    if not hasattr(model, "feature_importances_"):
        raise ValueError(f"{type(model).__name__} has no feature_importances_ to draw.")
    shares, columns = model.feature_importances_, model.columns_
    names = [f"column {i}" for i in range(len(shares))]
    if columns is not None:
        names = [c.name for c in columns.inputs] if model._encoded_width else columns.feature_names
    shown = np.argsort(-shares, kind="stable")[:count]
    ax = _bars(ax, [names[i] for i in shown], shares[shown], [COLOURS[0]] * len(shown))
    ax.set_xlabel("Share of the importance")
    return ax


def _bars(ax: "Axes | None", names: list[str], lengths: Array, colours: list[str]) -> "Axes":
    ax = axes_or_new(ax, (7, 1.2 + 0.28 * len(names)))
    ax.barh(range(len(names)), lengths, color=colours)
    ax.set_yticks(range(len(names)), list(map(printable, names)), parse_math=False)
    ax.set_ylim(len(names) - 0.4, -0.6)
    return ax

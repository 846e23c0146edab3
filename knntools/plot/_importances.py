"""The columns that matter to a model, as bars."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._utils.checks import check_integer
from .._utils.text import printable
from ._style import COLOURS, axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    shares, names = model.feature_importances_, model._input_names
    shown = np.argsort(-shares, kind="stable")[:count]
    ax = axes_or_new(ax, (7, 1.2 + 0.28 * len(shown)))
    ax.barh(range(len(shown)), shares[shown], color=COLOURS[0])
    ax.set_yticks(range(len(shown)), [printable(names[i]) for i in shown], parse_math=False)
    ax.set(ylim=(len(shown) - 0.4, -0.6), xlabel="Share of the importance")
    return ax

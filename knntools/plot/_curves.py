"""Lines: the loss as training went on, and the accuracy as k grows."""

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import metrics
from .._utils.text import printable
from ._style import COLOURS, MARKERS, axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def history(model: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Plot a fitted model's training loss, with one curve for each stage of training.

    Each curve is divided by its largest value, so that all the stages fit on one scale. The legend
    gives each stage's first and last loss.

    Parameters
    ----------
    model : estimator
        A fitted estimator that has a `history_`, such as `KNCA`, `DNetKNN` or `RBM`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from knntools import RBM, datasets
    >>> rbm = RBM(16, epochs=30, random_state=0).fit(datasets.load("digits").X)
    >>> (curve,) = history(rbm, ax=Figure().subplots()).lines
    >>> len(curve.get_xdata())  # one point for each epoch
    30
    """
    model._check_fitted()
    if not getattr(model, "history_", None):
        raise ValueError(f"This {type(model).__name__} has no history of training.")
    ax = axes_or_new(ax)
    for number, (stage, records) in enumerate(groupby(model.history_, lambda r: r["stage"])):
        iterations, losses = np.array([(r["iteration"], r["loss"]) for r in records]).T
        label = f"{stage}: {losses[0]:.3g} to {losses[-1]:.3g}"
        colour, marker = _line_style(number)
        shares = losses / (losses.max() or 1)
        ax.plot(iterations, shares, color=colour, marker=marker, markevery=0.1, label=label)
    ax.set(xlabel="Iteration", ylabel="Loss, as a share of the stage's largest", ylim=(0, 1.03))
    ax.legend()
    return ax


def accuracy_by_k(
    codes: ArrayLike,
    y: ArrayLike,
    ks: Iterable[int] = range(1, 16, 2),
    *,
    label: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot the leave-one-out accuracy of kNN against k.

    To compare several sets of codes, call it for each with the same `ax` and a different `label`.

    Parameters
    ----------
    codes : array-like of shape (n_samples, n_components)
        The rows among which to find neighbours.
    y : array-like of shape (n_samples,)
        The class of each row.
    ks : iterable of int, default=range(1, 16, 2)
        The numbers of neighbours to try. Each must be less than n_samples.
    label : str, default=None
        The curve's name in the legend. None adds no legend.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = accuracy_by_k([[0], [1], [5], [6]], list("aabb"), [1, 3], ax=Figure().subplots())
    >>> ax.lines[0].get_ydata()
    array([1., 0.])
    """
    ks = list(ks)
    scores = [metrics.knn_accuracy(codes, y, k) for k in ks]
    ax = axes_or_new(ax)
    colour, marker = _line_style(len(ax.lines))
    ax.plot(ks, scores, color=colour, marker=marker, label=label and printable(label))
    ax.set(xlabel="k", ylabel="Leave-one-out accuracy", xticks=ks)
    if label is not None:
        for text in ax.legend().get_texts():
            text.set_parse_math(False)
    return ax


def _line_style(number: int) -> tuple[str, str]:
    return COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)]

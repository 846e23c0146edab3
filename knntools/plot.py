"""Pictures. Each function draws on `ax`, or else on a new figure, and returns the axes.

matplotlib is imported only to draw. Labels are always plain text, never mathtext.
"""

import math
from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from . import metrics
from ._utils.arrays import Array, ceil_div, sample_rows
from ._utils.checks import as_array, as_labels, as_matrix, check_integer, looks_continuous

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "accuracy_by_k",
    "embedding",
    "explanation",
    "filters",
    "history",
    "importances",
    "neighbors",
]

# Okabe and Ito's palette for colour-blind readers. Further classes change the marker.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
_MARKERS = "o^sDvPX*"
_MAX_CLASSES = len(_COLOURS) * len(_MARKERS)


def embedding(codes: ArrayLike, y: ArrayLike | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Draw 2-D codes as a scatter plot, with each class in its own colour and marker.

    A class's name is written where its rows are densest. With more than 10 classes there is a
    legend too. With more than 56, the smallest classes are all drawn in one grey.

    Parameters
    ----------
    codes : array-like of shape (n_samples, 2)
        The points to draw, such as an encoder's codes or a kt-SNE embedding.
    y : array-like of shape (n_samples,), default=None
        The class of each row. None draws every row alike. Floats get a colour bar instead, if they
        look like measurements rather than numbered classes. NaN is then grey.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = embedding([[0, 0], [0, 1], [5, 5]], ["cat", "cat", "dog"], ax=Figure().subplots())
    >>> [text.get_text() for text in ax.texts]
    ['cat', 'dog']
    """
    codes = as_matrix(codes, "codes").astype(float)
    if codes.shape[1] != 2:
        raise ValueError(f"codes must have 2 columns, not {codes.shape[1]}. Use n_components=2.")
    values = np.zeros(len(codes)) if y is None else as_array(y, "y")
    is_numeric = values.dtype.kind == "f" and values.shape == (len(codes),)
    is_numeric = is_numeric and bool(
        (np.modf(values)[0] ** 2 > 0).any() or looks_continuous(values)
    )
    if not is_numeric:
        values = as_labels(values if y is None else y, len(codes))
    ax, size = _axes(ax), float(np.clip(40_000 / len(codes), 1, 25))
    style: dict[str, Any] = {"alpha": 0.7, "linewidths": 0, "rasterized": len(codes) > 5000}
    if is_numeric:
        known = np.isfinite(values)
        ax.scatter(codes[~known, 0], codes[~known, 1], size, color="0.75", **style)
        dots = ax.scatter(codes[known, 0], codes[known, 1], size, values[known], **style)
        ax.figure.colorbar(dots, ax=ax)
    else:
        _draw_classes(ax, codes, values, y is not None, size, style)
    ax.set_aspect("equal", adjustable="datalim")  # or the picture would misstate the distances
    ax.set(xticks=[], yticks=[])
    return ax


def _draw_classes(
    ax: "Axes", codes: Array, labels: Array, named: bool, size: float, style: dict[str, Any]
) -> None:
    names, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    shown = np.sort(np.argsort(-counts, kind="stable")[:_MAX_CLASSES])
    if len(shown) < len(names):
        rest = codes[~np.isin(labels, shown)]
        ax.scatter(rest[:, 0], rest[:, 1], size, color="0.75", **style)
    handles = []
    for number, c in enumerate(shown):
        points, colour = codes[labels == c], _COLOURS[number % len(_COLOURS)]
        marker = _MARKERS[number // len(_COLOURS)]
        handles.append(
            ax.scatter(points[:, 0], points[:, 1], size, color=colour, marker=marker, **style)
        )
        if named:
            box = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": colour, "alpha": 0.85}
            left, up = _densest(points)
            ax.text(left, up, str(names[c]), ha="center", va="center", bbox=box, parse_math=False)
    if len(shown) > 10:
        place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
        place["ncols"] = ceil_div(len(shown), 28)
        words = [f" {name}" for name in names[shown]]  # matplotlib hides a leading underscore
        legend = ax.legend(handles, words, markerscale=(36 / size) ** 0.5, frameon=False, **place)
        for text in legend.get_texts():
            text.set_parse_math(False)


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
    ax = _axes(ax)
    for number, (stage, records) in enumerate(groupby(model.history_, lambda r: r["stage"])):
        iterations, losses = np.array([(r["iteration"], r["loss"]) for r in records]).T
        label = f"{stage}: {losses[0]:.3g} to {losses[-1]:.3g}"
        colour, marker = _line_style(number)
        shares = losses / (losses.max() or 1)
        ax.plot(iterations, shares, color=colour, marker=marker, markevery=0.1, label=label)
    ax.set(xlabel="Iteration", ylabel="Loss, as a share of the stage's largest", ylim=(0, 1.03))
    ax.legend()
    return ax


def filters(
    model: Any, shape: tuple[int, int] | None = None, *, count: int = 64, ax: "Axes | None" = None
) -> "Axes":
    """Draw the first rows of a model's `components_` as a grid of images.

    Each image has its own grey scale, on which zero is mid-grey.

    Parameters
    ----------
    model : estimator
        A fitted estimator that has `components_`: an `RBM`, `KNCA` or `LMNN`.
    shape : tuple of (int, int), default=None
        The height and width of one image, in pixels. None means square.
    count : int, default=64
        The most images to draw.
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
    >>> ax = filters(rbm, (8, 8), count=4, ax=Figure().subplots())
    >>> ax.images[0].get_array().shape  # 2 x 2 images, with a blank line between them
    (17, 17)
    """
    check_integer("count", count, 1)
    model._check_fitted()
    if not hasattr(model, "components_"):
        raise ValueError(f"{type(model).__name__} has no components_ to draw.")
    weights = model.components_[:count]
    weights = weights / np.maximum(np.abs(weights).max(axis=1, keepdims=True), 1e-30)
    ax, across = _axes(ax), math.ceil(math.sqrt(len(weights)))
    ax.imshow(
        _mosaic(weights, shape, across), cmap="gray", vmin=-1, vmax=1, interpolation="nearest"
    )
    ax.set_axis_off()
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
    ax = _axes(ax)
    colour, marker = _line_style(len(ax.lines))
    ax.plot(ks, scores, color=colour, marker=marker, label=label)
    ax.set(xlabel="k", ylabel="Leave-one-out accuracy", xticks=ks)
    if label is not None:
        for text in ax.legend().get_texts():
            text.set_parse_math(False)
    return ax


def neighbors(
    model: Any,
    X: ArrayLike,
    query: ArrayLike,
    shape: tuple[int, int] | None = None,
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    r"""Draw one query as an image, beside its nearest training rows.

    The query is captioned with its predicted class, and each neighbour with its class and distance.

    Parameters
    ----------
    model : estimator
        A fitted classifier. Its `n_neighbors` is the number of neighbours drawn.
    X : array-like of shape (n_samples, n_features)
        The rows on which `model` was fitted, in the same order.
    query : array-like of shape (n_features,) or (height, width)
        The image to classify.
    shape : tuple of (int, int), default=None
        The height and width of one image, in pixels. None means square.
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
    >>> X = [[0, 0, 0, 0], [1, 1, 1, 1]]  # two images of 2 x 2 pixels
    >>> model = KNNClassifier(1).fit(X, ["dark", "light"])
    >>> ax = neighbors(model, X, [1, 1, 1, 0], ax=Figure().subplots())
    >>> [caption.get_text() for caption in ax.get_xticklabels()]
    ['query\npredicted light', 'light\nat 1']
    """
    X, query = as_matrix(X), as_matrix(np.reshape(np.asarray(query), (1, -1)), "query")
    (distances,), (rows,) = model.kneighbors(query)
    if X.shape != (len(model._codes), query.shape[1]):
        raise ValueError(
            f"X must be the {len(model._codes)} training rows, not of shape {X.shape}."
        )
    ax, image = _axes(ax, (9, 2.5)), _mosaic(np.vstack([query, X[rows]]), shape, len(rows) + 1)
    ax.imshow(image, cmap="gray", interpolation="nearest")
    classes = model.classes_[model._labels[rows]]
    words = [f"query\npredicted {model.predict(query)[0]}"]
    words += [f"{c}\nat {distance:.3g}" for c, distance in zip(classes, distances, strict=True)]
    step = (image.shape[1] + 1) / len(words)
    ax.set_xticks(step * (np.arange(len(words)) + 0.5) - 1, words, parse_math=False)
    ax.tick_params(length=0)
    ax.set(yticks=[], frame_on=False)
    return ax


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
    colours = [_COLOURS[0] if same else _COLOURS[1] for same in agrees]
    rest = max(1 - weights.sum(), 0)
    ax = _bars(ax, [*names, "all other rows"], np.append(weights, rest), [*colours, "0.75"])
    ax.set_title(f"Predicted: {title}", parse_math=False)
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
    ax = _bars(ax, [names[i] for i in shown], shares[shown], [_COLOURS[0]] * len(shown))
    ax.set_xlabel("Share of the importance")
    return ax


def _bars(ax: "Axes | None", names: list[str], lengths: Array, colours: list[str]) -> "Axes":
    ax = _axes(ax, (7, 1.2 + 0.28 * len(names)))
    ax.barh(range(len(names)), lengths, color=colours)
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.set_ylim(len(names) - 0.4, -0.6)
    return ax


def _axes(ax: "Axes | None", size: tuple[float, float] = (7, 6)) -> "Axes":
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    return ax


def _line_style(number: int) -> tuple[str, str]:
    return _COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)]


def _densest(points: Array) -> Array:
    """The centre of a class that lies in several pieces could be on another class."""
    points = points[sample_rows(len(points), 500)]
    distances = np.sort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)
    return points[distances[:, len(points) // 5].argmin()]


def _mosaic(rows: Array, shape: tuple[int, int] | None, across: int) -> Array:
    """The rows as images in a grid, with blank lines between them."""
    height, width = shape or (math.isqrt(rows.shape[1]),) * 2
    if height * width != rows.shape[1]:
        raise ValueError(f"Give shape=(height, width) for images of {rows.shape[1]} pixels.")
    down = ceil_div(len(rows), across)
    tiles = np.full((down * across, height + 1, width + 1), np.nan)
    tiles[: len(rows), :-1, :-1] = rows.reshape(-1, height, width)
    grid = tiles.reshape(down, across, height + 1, width + 1).transpose(0, 2, 1, 3)
    return grid.reshape(down * (height + 1), -1)[:-1, :-1]

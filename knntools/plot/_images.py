"""Rows of pixels as images."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import Array, ceil_div
from .._utils.checks import as_matrix, check_integer
from .._utils.text import printable
from ._style import axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    image = _mosaic(weights, shape, across=math.ceil(math.sqrt(len(weights))))
    ax = axes_or_new(ax)
    ax.imshow(image, cmap="gray", vmin=-1, vmax=1, interpolation="nearest")
    ax.set_axis_off()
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
    if X.shape != (count := model._n_numbered, query.shape[1]):
        raise ValueError(f"X must be the {count} training rows, not of shape {X.shape}.")
    image = _mosaic(np.vstack([query, X[rows]]), shape, len(rows) + 1)
    ax = axes_or_new(ax, (9, 2.5))
    ax.imshow(image, cmap="gray", interpolation="nearest")
    classes = model.classes_[model._labels[rows - model._removed.searchsorted(rows)]]
    words = [f"query\npredicted {model.predict(query)[0]}"]
    words += [f"{c}\nat {distance:.3g}" for c, distance in zip(classes, distances, strict=True)]
    words = list(map(printable, words))
    step = (image.shape[1] + 1) / len(words)
    ax.set_xticks(step * (np.arange(len(words)) + 0.5) - 1, words, parse_math=False)
    ax.tick_params(length=0)
    ax.set(yticks=[], frame_on=False)
    return ax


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

"""Codes as a map of points."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import Array, ceil_div, sample_rows
from .._utils.checks import as_array, as_labels, as_matrix, looks_continuous
from .._utils.text import printable
from ._style import COLOURS, MARKERS, axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_CLASSES = len(COLOURS) * len(MARKERS)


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
    is_numeric = values.shape == (len(codes),) and are_measurements(values)
    if not is_numeric:
        values = as_labels(values if y is None else y, len(codes))
    ax, size = axes_or_new(ax), float(np.clip(40_000 / len(codes), 1, 25))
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


def are_measurements(y: Array) -> bool:
    return y.dtype.kind == "f" and bool((np.modf(y)[0] ** 2 > 0).any() or looks_continuous(y))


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
        points, colour = codes[labels == c], COLOURS[number % len(COLOURS)]
        marker = MARKERS[number // len(COLOURS)]
        handles.append(
            ax.scatter(points[:, 0], points[:, 1], size, color=colour, marker=marker, **style)
        )
        if named:
            box = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": colour, "alpha": 0.85}
            left, up = _densest(points)
            ax.text(
                left, up, printable(names[c]), ha="center", va="center", bbox=box, parse_math=False
            )
    if len(shown) > 10:
        place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
        place["ncols"] = ceil_div(len(shown), 28)
        words = [
            f" {printable(name)}" for name in names[shown]
        ]  # matplotlib hides a leading underscore
        legend = ax.legend(handles, words, markerscale=(36 / size) ** 0.5, frameon=False, **place)
        for text in legend.get_texts():
            text.set_parse_math(False)


def _densest(points: Array) -> Array:
    """The centre of a class that lies in several pieces could be on another class."""
    points = points[sample_rows(len(points), 500)]
    distances = np.sort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)
    return points[distances[:, len(points) // 5].argmin()]

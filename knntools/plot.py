"""Pictures. This is the only module that uses matplotlib, and it imports it only to draw."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ._checks import as_labels, as_matrix

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["embedding"]

# Okabe and Ito's palette for colour-blind readers. Further classes change the marker.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
_MARKERS = "o^sDvPX*"


def embedding(codes: ArrayLike, y: ArrayLike | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Draw 2-D codes, with each class in its own style and its name at its centre.

    Draws on `ax`, or else on a new figure, and returns the axes.
    """
    codes = as_matrix(codes, "codes")
    if codes.shape[1] != 2:
        raise ValueError(f"codes must have 2 columns, not {codes.shape[1]}. Use n_components=2.")
    labels = np.zeros(len(codes)) if y is None else as_labels(y, len(codes))
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(7, 6), layout="constrained")

    size = float(np.clip(20_000 / len(codes), 0.5, 25))
    for number, name in enumerate(np.unique(labels)):
        points = codes[labels == name]
        cycle, position = divmod(number, len(_COLOURS))
        colour, marker = _COLOURS[position], _MARKERS[cycle % len(_MARKERS)]
        ax.scatter(points[:, 0], points[:, 1], size, colour, marker=marker, alpha=0.7, linewidths=0)
        if y is not None:
            box = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": colour, "alpha": 0.85}
            left, up = np.median(points, axis=0)
            ax.text(left, up, str(name), ha="center", va="center", bbox=box, parse_math=False)
    ax.set_aspect("equal", adjustable="datalim")  # or the picture would misstate the distances
    ax.set(xticks=[], yticks=[])
    return ax

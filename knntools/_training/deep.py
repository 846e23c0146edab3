"""The shape of a deep encoder, and the memory that it needs."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from .._utils.arrays import BLOCK_ROWS
from .._utils.checks import check_memory, is_integer


def check_hidden_layers(layers: Any) -> None:
    if isinstance(layers, list | tuple) or np.ndim(layers) == 1:
        valid = all(is_integer(size) and int(size) > 0 for size in layers)
    else:
        valid = isinstance(layers, str) and layers == "auto"
    if not valid:
        raise ValueError(
            "hidden_layers must be 'auto' or a tuple of positive integers, such as (200, 200), "
            f"not {layers!r}."
        )


def is_large(n_rows: int, n_columns: int) -> bool:
    """Whether the data are enough for a network as large as the papers'."""
    return n_rows >= 5000 and n_columns >= 100


def auto_logistic_layers(n_rows: int, n_columns: int) -> tuple[int, ...]:
    return (500, 500, 2000) if is_large(n_rows, n_columns) else (200, 200)


def check_room(
    sizes: Sequence[int], n_rows: int, batch_size: int, copies: int = 1, sparse: bool = False
) -> None:
    """Refuse a fit that cannot be held in memory. An autoencoder is two `copies` of its encoder."""
    weights = copies * sum(a * b for a, b in pairwise(sizes))
    batch = (
        copies
        * sum(sizes[1:] if sparse else sizes)
        * (min(n_rows, int(batch_size)) + 2 * BLOCK_ROWS)
    )
    # The RBMs, the optimiser and its line search hold about 16 copies of the weights.
    # On sparse rows, there are 3 at most.
    check_memory(
        4 * ((3 if sparse else 16) * weights + batch + 4 * n_rows * sizes[-1]),
        f"Training layers of {sizes} units on {n_rows:,} rows",
        "Use smaller hidden_layers, a smaller batch_size, or fewer rows.",
    )

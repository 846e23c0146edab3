"""The array type, and the ways to take some of the rows."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Matrix: TypeAlias = Any  # a 2-D array, or a CSR array as `sparse.as_rows` returns it

# Large enough for a matrix product to run at full speed, small enough for Ctrl-C to be heard.
BLOCK_ROWS = 2048


def ceil_div(a: Any, b: int) -> Any:
    """a / b, rounded up: the number of blocks of size b that a rows need."""
    return -(-a // b)


def blocks(n: int, size: int = BLOCK_ROWS) -> Iterator[slice]:
    """Cut range(n) into the fewest slices of at most `size`, as equal as they can be."""
    count = ceil_div(n, max(size, 1))
    for block in range(count):
        yield slice(block * n // count, (block + 1) * n // count)


def strips(start: int, stop: int, size: int) -> list[slice]:
    """Slices of exactly `size`, but for the last: for kernels that fill vector registers."""
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def ragged_range(counts: Array) -> tuple[Array, Array]:
    """Every pair (i, j) with j < counts[i], in order, as two arrays."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (counts.cumsum() - counts)[owners]


def sample_rows(n: int, size: int = 2000) -> Array:
    """Some row numbers, always the same. They are random because a stride could follow a class."""
    return np.arange(n) if n <= size else np.sort(np.random.default_rng(0).permutation(n)[:size])


def as_rows(*arrays: Array) -> list[Array]:
    """Each row or stack of matrices as one matrix, which is a view if it is in C order."""
    return [array.reshape(-1, array.shape[-1]) for array in arrays]


def are_classes(targets: Array) -> bool:
    """Targets are class numbers, or else floats to predict."""
    return targets.dtype.kind != "f"


def by_first_appearance(labels: Array) -> Array:
    """The labels as numbers from 0, in the order in which they first appear.

    Their sorted order would let their names change the order of sums, and so a fitted model.
    """
    _, first_rows, numbers = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows))[numbers]


def group_by_class(rows: Array, labels: Array) -> Array:
    """The rows, class by class, in their given order within each class.

    For shuffled rows this is a stratified shuffle: every n-th row is a fair sample of each class.
    """
    return rows[np.argsort(labels[rows], kind="stable")]


def random_ranks(labels: Array, rng: np.random.Generator) -> Array:
    """Each row's position, from 0, in a shuffle of its own class. `labels` are class numbers."""
    order, sizes = (
        group_by_class(rng.permutation(len(labels)).argsort(), labels),
        np.bincount(labels),
    )
    return order.argsort() - (sizes.cumsum() - sizes)[labels]


def class_members(labels: Array, order: Array | None = None) -> list[Array]:
    """The rows of each class, given class numbers. They come by index, or as in `order`."""
    order = np.arange(len(labels)) if order is None else order
    return np.split(group_by_class(order, labels), np.bincount(labels).cumsum()[:-1])

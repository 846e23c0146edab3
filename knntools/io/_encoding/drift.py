"""Notice a table that is unlike the training one: in other units, or with a column gone empty."""

import numpy as np

from ..._utils.arrays import Array, sample_rows
from ..._utils.checks import listed, warn
from .._columns import Columns


def warn_of_other_units(source: str, columns: Columns, X: Array) -> None:
    """It also shows columns in another order, in a file without names. X may hold NaN."""
    low, high, usual = columns.ranges
    sample = np.sort(X[sample_rows(len(X), 200)][:, columns.starts].astype(float), axis=0)
    counts = np.count_nonzero(~np.isnan(sample), axis=0)
    middle = np.take_along_axis(sample, (counts[None] - 1) // 2, 0)[0]
    is_far = np.abs(middle - (low + high) / 2) > 2 * (high - low)
    # Smaller units can leave the values inside the range, but all of them close to zero.
    largest = np.fmax.reduce(np.abs(sample))
    is_shrunk = (counts >= 20) & (largest > 0) & (largest < np.abs(usual) / 10)
    if far := np.flatnonzero((is_far | is_shrunk) & (low < high)).tolist():
        names = [columns.features[i].name for i in far]
        warn(
            f"{source}: most values of {listed(names)} lie far outside their training range. Check "
            "the units, and the order of the columns."
        )


def warn_of_empty(source: str, columns: Columns, is_empty: Array, n_rows: int) -> None:
    """`is_empty` says which of `columns.features` have no value at all."""
    empty = [columns.features[i] for i in np.flatnonzero(is_empty)]
    if names := [column.name for column in empty if column.gaps**n_rows < 1e-3 or not column.gaps]:
        warn(f"{source}: {listed(names)} had values in training, but every one is missing here.")


def warn_of_unseen(source: str, name: str, unseen: list[str], share: float) -> None:
    """A few new values are routine. If most are new, the column may be coded in another way."""
    if share > 0.5:
        warn(f"{source}: most values of {name!r} were not seen in training: {listed(unseen)}.")

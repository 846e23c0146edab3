"""Checks before and after training: can anything be learned, and was it?"""

import numpy as np

from .._decisions.vote import vote_accuracy
from .._utils.arrays import Array, sample_rows
from .._utils.checks import listed, warn
from ..kernels.rows import RowFunction
from .rows import Rows


def check_classes(labels: Array, classes: Array, k: int, groups: Array | None) -> None:
    """`labels` are positions in `classes`, or -1 for a row that is absent."""
    sizes = np.bincount(labels[labels >= 0])
    if len(sizes) == 1:
        raise ValueError(
            f"y has only one class, {classes.tolist()[0]!r}. Learning a distance needs two or more."
        )
    if sizes.max() == 1:
        raise ValueError(
            "Every class has one row, so no row has a neighbour of its own class. Is y an "
            "identifier, or a continuous value?"
        )
    if groups is not None and len(np.unique([labels, groups], axis=1).T) <= len(sizes):
        raise ValueError(
            "Each class lies within one group, so no row has a neighbour of its own class in "
            "another group. Are the groups the labels?"
        )
    if small := classes[sizes <= k].tolist():
        which = f"{len(small)} of the {len(sizes)} classes ({listed(small)}) have"
        if k == 1:
            warn(f"{which} only one row, from which little can be learned.")
        else:
            warn(
                f"{which} n_neighbors={k} rows or fewer. Their rows use the rest of their class as "
                "neighbours, and may be outvoted."
            )


def warn_if_nothing_learned(codes: Array, labels: Array, k: int, advice: str) -> None:
    advice = f"Check that the columns tell the classes apart, or try {advice}."
    # Every loss here measures squared distances against 1.
    if codes.var(axis=0, dtype=np.float64).sum() < 1e-2:
        warn(f"Training learned nothing: the codes collapsed to one point. {advice}")
        return
    rows = sample_rows(len(codes))
    accuracy = vote_accuracy(codes[rows], labels[rows], k)
    if accuracy <= np.bincount(labels[rows]).max() / len(rows):
        warn(
            "Training learned nothing: on the training rows, the codes do no better than "
            f"always guessing the largest class. {advice}"
        )


def warn_if_reconstruction_is_poor(
    X: Rows, encode: RowFunction, decode: RowFunction, advice: str
) -> None:
    """A model that does no better than each column's mean has learned nothing."""
    sample = X[sample_rows(len(X), 1000)]
    spread = float(sample.var(axis=0, dtype=np.float64).mean())
    if spread == 0:
        warn("Training learned nothing, because the rows are all equal. Check the data.")
    elif float(((decode(encode(sample)) - sample) ** 2).mean(dtype=np.float64)) > 0.98 * spread:
        warn(
            "Training learned nothing: the rows are reconstructed no better than by the mean of "
            f"each column. {advice}"
        )

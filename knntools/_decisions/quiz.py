"""Rows whose answers are known, and the other rows that are to answer for them."""

from typing import Any, NamedTuple

import numpy as np

from .._utils.arrays import Array, Matrix, are_classes, sample_rows
from ..neighbors._index import FixedIndex
from .regression import Examples
from .vote import Voters


class Quiz(NamedTuple):
    voters: Any  # `Voters` for classes, and `Examples` for numbers
    queries: Matrix
    left_out: Array
    truth: Array  # class numbers, or floats
    counts: Array  # the sample weight of each query


def make_voters(index: FixedIndex, copies: Array, targets: Array) -> Voters:
    return (Voters if are_classes(targets) else Examples)(index, copies, targets)


def leave_one_out(voters: Voters, targets: Array) -> list[Quiz]:
    """A sample of the voters, each answered by the others. It is empty if none can be.

    The only row of a class is not asked: it stands for a class that the model has never seen.
    """
    voters = voters.leaving_out_repeats()
    classes = targets if are_classes(targets) else np.zeros(len(targets), np.intp)
    has_peers = np.bincount(classes, voters.copies)[classes] > voters.one_copy * (1 + 1e-9)
    rows = np.flatnonzero(has_peers)[sample_rows(int(has_peers.sum()))]
    quiz = Quiz(voters, voters.index.X[rows], rows, targets[rows], voters.copies[rows])
    return [quiz] if len(rows) else []

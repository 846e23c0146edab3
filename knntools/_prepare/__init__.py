"""The rows that a learner trains on: without needless repeats, with wild values limited, scaled."""

from typing import NamedTuple

import numpy as np

from .._training.validation import Validation
from .._utils.arrays import Array, Matrix, are_classes, by_first_appearance, sample_rows
from ..io._columns import Columns
from .choosing import Form, choose_scaling
from .repeats import weighted_rows, without_repeats
from .scaling import Scaling
from .wild_values import tame


class Prepared(NamedTuple):
    X: Matrix  # not yet scaled, because a scaled copy may be too large to hold
    train: Array  # the numbers of the rows to train on
    scaling: Scaling
    # One of each of these for each of `train`.
    targets: Array
    weights: Array
    groups: Array | None
    columns: Columns | None  # if X was encoded from a table

    def groups_of(self, rows: Array | slice) -> Array | None:
        return None if self.groups is None else self.groups[rows]

    def sample(self, most: int) -> "Prepared":
        """With no more than so many rows to train on."""
        rows = sample_rows(len(self.train), most)
        parts = self.targets[rows], self.weights[rows], self.groups_of(rows)
        return Prepared(self.X, self.train[rows], self.scaling, *parts, self.columns)

    def validation(
        self, count: int, one_in: float, rng: np.random.Generator, most: int | None = None
    ) -> Validation:
        """Its rows are positions in `train`."""
        return Validation.of(self.targets, self.weights, self.groups, count, one_in, rng, most)


def prepare(
    X: Matrix,
    targets: Array | None = None,
    k: int = 0,
    *,
    scale: Scaling | str | None,
    form: Form = "range",
    weights: Array | None = None,
    groups: Array | None = None,
    columns: Columns | None = None,
) -> Prepared:
    """`targets` are class numbers or floats, and each row needs k neighbours of its class.

    `scale` is the estimator's parameter, or the scaling of an earlier fit that is to be kept.
    `weights` are for a learner whose loss can weigh its rows.
    """
    if targets is None:
        train = np.arange(X.shape[0])
    elif weights is None:
        train = without_repeats(X, targets, k)
    else:
        is_present = weights > 0
        train, weights = weighted_rows(X, targets, weights, k)
        if not is_present.all():  # so that a row of no weight cannot even set a column's range
            X = X[np.where(is_present, np.arange(len(targets)), train[0])]
    classifies = targets is not None and are_classes(targets)
    labels = np.maximum(targets, 0) if targets is not None and classifies else None
    X, strays = tame(X, labels, train, columns=columns)
    kept = ~np.isin(train, strays)
    if targets is not None and len(strays) <= max(len(train) // 20, 4):  # or too few would be left
        train, weights = train[kept], None if weights is None else weights[kept]

    y = np.empty(0) if targets is None else targets[train]
    y = by_first_appearance(y) if classifies else y
    groups = None if groups is None else by_first_appearance(groups[train])
    if not isinstance(scale, Scaling):
        scale = choose_scaling(X, train, scale, form, y if classifies else None, groups, k, columns)
    weights = np.ones(len(train)) if weights is None else weights
    return Prepared(X, train, scale, y, weights, groups, columns)

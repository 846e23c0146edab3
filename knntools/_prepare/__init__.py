"""The rows that a learner trains on: without wild values, without needless repeats, and scaled."""

from typing import Literal, NamedTuple

import numpy as np

from .._utils.arrays import Array, Matrix
from ..losses._soft_neighbors import are_classes
from .choosing import Form, choose_scaling
from .repeats import without_repeats
from .scaling import Scaling
from .wild_values import tame, warn_of_wild_values


class Prepared(NamedTuple):
    X: Matrix  # not yet scaled, because a scaled copy may be too large to hold
    train: Array  # the numbers of the rows to train on
    scaling: Scaling


def prepare(
    X: Matrix,
    targets: Array | None = None,
    k: int = 0,
    *,
    scale: Scaling | str | None,
    form: Form = "range",
    wild_values: Literal["replace", "warn", "ignore"] = "replace",
) -> Prepared:
    """`targets` are class numbers or floats, and each row needs k neighbours of its class.

    `scale` is the estimator's parameter, or the scaling of an earlier fit that is to be kept.
    """
    labels = targets if targets is not None and are_classes(targets) else None
    if wild_values == "replace":
        X = tame(X, labels)
    elif wild_values == "warn":
        warn_of_wild_values(X, labels)
    train = np.arange(X.shape[0]) if targets is None else without_repeats(X, targets, k)
    if not isinstance(scale, Scaling):
        scale = choose_scaling(X, labels, train, k, scale, form)
    return Prepared(X, train, scale)

"""Choose a scaling. `scale` says whether the columns share one factor, and `Form` what it is for.

"range"     All but the outliers lie in [0, 1].
"spread"    The same, but under "columns" they have equal standard deviations.
"centred"   As "range", but with mean 0 and a mean variance of 1, as rectified units like it.
"binary"    Every value lies in [0, 1], as binary units need.
"gaussian"  Mean 0 and variance 1, as Gaussian units need.
"""

from typing import Literal

import numpy as np

from .._decisions.vote import vote_accuracy
from .._utils.arrays import Array, Matrix, sample_rows
from .._utils.sparse import is_sparse
from .scaling import Scaling, column_range, range_without_outliers

Form = Literal["range", "spread", "centred", "binary", "gaussian"]


def choose_scaling(
    X: Matrix, labels: Array | None, train: Array, k: int, scale: str | None, form: Form
) -> Scaling:
    if scale is None:
        return _identity(X.shape[1])
    if form in ("binary", "gaussian"):
        return _for_an_rbm(X, scale, form)
    if scale == "auto" and labels is not None:
        found = _better_for_knn(X, labels, train, k)
    else:
        found = _by_range(X, "global" if scale == "auto" else scale)
    if form == "spread":
        return _by_spread(found, X)
    return _centred(found, X) if form == "centred" else found


def _better_for_knn(X: Matrix, labels: Array, train: Array, k: int) -> Scaling:
    """The scaling under which plain kNN does better on some of the `train` rows.

    That is never "global" if the columns are plainly in different units. With fewer rows than
    columns, the better score is mostly luck, so it is "global" if they plainly share their units.
    """
    rows = train[sample_rows(len(train))]
    sample, apart, together = X[rows], _by_range(X, "columns"), _by_range(X, "global")
    if not is_sparse(X):
        scaled = together.apply(sample, np.float64, limit=np.inf)
        if _units_differ(scaled):
            return apart
        if len(train) < X.shape[1] and _share_units(np.ptp(scaled, axis=0)):
            return together

    def accuracy(scaling: Scaling) -> float:
        return vote_accuracy(scaling.apply(sample, np.float64, limit=np.inf), labels[rows], k)

    return max(apart, together, key=accuracy)


def _units_differ(X: Array) -> bool:
    """Whether one column drowns out all the others, or drowns out a common category."""
    variances, lowest, highest = X.var(axis=0), X.min(axis=0) == X, X.max(axis=0) == X
    categories = (lowest ^ highest).all(axis=0) & (abs(lowest.mean(axis=0) - 0.5) < 0.45)
    drowned = variances[categories] < 1e-2 * variances.max()
    return bool(variances.max() > 0.9 * variances.sum() or drowned.any())


def _share_units(spans: Array) -> bool:
    """Pixels share their units, and stretching the quiet ones would only magnify noise."""
    return bool(spans.any() and np.median(spans[spans > 0]) >= 0.75 * spans.max())


def _for_an_rbm(X: Array, scale: str, form: Form) -> Scaling:
    low, high = column_range(X)
    span = high - low
    if scale == "auto":
        # Data in a sliver of [0, 1] would look constant to the units.
        if form == "binary" and low.min() >= 0 and high.max() <= 1 and not 0 < span.max() < 0.1:
            return _identity(len(span))
        scale = "global" if _share_units(span) else "columns"
    if form == "gaussian":
        sample = X[sample_rows(len(X))] - low
        return _from_spans(scale, low + sample.mean(axis=0), sample.std(axis=0))
    return _from_spans(scale, low, span)


def _by_range(X: Matrix, scale: str) -> Scaling:
    if is_sparse(X):  # whose zeros must stay zeros
        largest = np.zeros(X.shape[1])
        np.maximum.at(largest, X.indices, np.abs(X.data))
        return _from_spans(scale, np.zeros(X.shape[1]), largest)
    low, high = range_without_outliers(X)
    return _from_spans(scale, low, high - low)


def _by_spread(scaling: Scaling, X: Matrix) -> Scaling:
    """A column of two values counts as evenly split, or a rare category would be magnified."""
    if scaling.name != "columns" or is_sparse(X):
        return scaling
    sample = scaling.apply(X[sample_rows(len(X))], np.float64, limit=np.inf)
    has_more = ((sample > sample.min(axis=0)) & (sample < sample.max(axis=0))).any(axis=0)
    spread = np.where(has_more, sample.std(axis=0), 0.5)
    return Scaling(scaling.name, scaling.offset, scaling.span * spread)


def _centred(scaling: Scaling, X: Matrix) -> Scaling:
    """Sparse rows cannot be centred. They get a usual length of 1."""
    if is_sparse(X):
        values = scaling.apply(X, np.float64, limit=np.inf).data
        length = np.sqrt(values @ values / X.shape[0]) or 1
        return Scaling(scaling.name, scaling.offset, scaling.span * length)
    sample = scaling.apply(X[sample_rows(len(X))], np.float64, limit=np.inf).clip(0, 1)
    spread = np.sqrt(sample.var(axis=0).mean()) or 1
    offset = scaling.offset + scaling.span * sample.mean(axis=0)
    return Scaling(scaling.name, offset, scaling.span * spread)


def _from_spans(name: str, offset: Array, span: Array) -> Scaling:
    # A column that varies only by rounding is constant. It borrows a span, to keep the units.
    varies = span > 4 * np.spacing(np.abs(offset))
    widest = span[varies].max() if varies.any() else 1.0
    return Scaling(name, offset, np.where(varies & (name == "columns"), span, widest))


def _identity(width: int) -> Scaling:
    return Scaling(None, np.zeros(width), np.ones(width))

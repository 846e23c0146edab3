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
from .._training.folds import held_out_folds
from .._utils.arrays import Array, Matrix, sample_rows
from .._utils.sparse import is_sparse
from ..io._columns import Columns
from .scaling import Scaling, column_range, range_without_outliers, shared_in_blocks

Form = Literal["range", "spread", "centred", "binary", "gaussian"]


def choose_scaling(
    X: Matrix,
    train: Array,
    scale: str | None,
    form: Form,
    labels: Array | None = None,
    groups: Array | None = None,
    k: int = 0,
    columns: Columns | None = None,
) -> Scaling:
    """There is a label and a group for each of the `train` rows, if there are any."""
    if scale is None:
        return _identity(X.shape[1])
    if form in ("binary", "gaussian"):
        return _for_an_rbm(X, scale, form)
    some = sample_rows(len(train))
    sample = X[train[some]]
    if scale == "auto" and columns and columns.blocks:  # which share no units with other columns
        scale = "columns" if len(columns.features) > 1 or len(columns.blocks) > 1 else "global"
    if scale == "auto" and labels is not None:
        groups = None if groups is None else groups[some]
        found = _better_for_knn(X, sample, len(train), labels[some], groups, k)
    elif scale == "auto":
        found = _by_range(X, sample, "columns" if have_own_units(sample) else "global")
    else:
        found = _by_range(X, sample, scale)
    found = _by_spread(found, sample) if form == "spread" else found
    if found.name == "columns":
        found = found._replace(span=shared_in_blocks(found.span, columns))
    return _centred(found, X, sample) if form == "centred" else found


def _better_for_knn(
    X: Matrix, sample: Matrix, n_rows: int, labels: Array, groups: Array | None, k: int
) -> Scaling:
    """The scaling under which plain kNN does better on the sample.

    That is never "global" if the columns are plainly in different units. With fewer rows than
    columns, the better score is mostly luck, so it is "global" if they plainly share their units.
    """
    apart, together = _by_range(X, sample, "columns"), _by_range(X, sample, "global")
    if not is_sparse(X):
        scaled = together.apply(sample, np.float64, limit=np.inf)
        if _units_differ(scaled):
            return apart
        if n_rows < X.shape[1] and _share_units(np.ptp(scaled, axis=0)):
            return together

    rng = np.random.default_rng(0)
    folds = [] if groups is None else held_out_folds(labels, 4, 4, rng, groups)

    def accuracy(scaling: Scaling) -> float:
        scaled = scaling.apply(sample, np.float64, limit=np.inf)
        if not folds:
            return vote_accuracy(scaled, labels, k)
        return sum(vote_accuracy(scaled, labels, k, held) for held in folds)

    return max(apart, together, key=accuracy)


def _units_differ(X: Array) -> bool:
    """Whether one column drowns out all the others, or drowns out a common category."""
    variances, lowest, highest = X.var(axis=0), X.min(axis=0) == X, X.max(axis=0) == X
    categories = (lowest ^ highest).all(axis=0) & (abs(lowest.mean(axis=0) - 0.5) < 0.45)
    drowned = variances[categories] < 1e-2 * variances.max()
    return bool(variances.max() > 0.9 * variances.sum() or drowned.any())


def have_own_units(sample: Matrix) -> bool:
    """Whether the columns differ so much in scale that some would drown out the others.

    A column's scale is the narrowest window that holds a quarter of its distinct values. Unlike
    its variance, that hardly grows when the column parts far clusters, or shrinks when a pixel is
    often dark. A column that is nearly always one value has no say.
    """
    if is_sparse(sample) or sample.shape[1] == 1 or _are_principal_components(sample):
        return False
    scales = []
    for column in sample.T:
        values, counts = np.unique(column.astype(np.float64), return_counts=True)
        if counts.max() <= 0.9 * len(column):
            step = max(len(values) // 4, 1)
            scales.append((values[step:] - values[:-step]).min())
    return bool(scales and max(scales) > 5 * np.quantile(scales, 0.1, method="lower"))


def _are_principal_components(sample: Array) -> bool:
    """They are centred, and come in falling order of variance, but for the noise of sampling.

    An SVD without centring differs only in its first column.
    """
    spreads, means = sample.std(axis=0, dtype=np.float64), sample.mean(axis=0, dtype=np.float64)
    spreads = np.maximum(spreads, 1e-6 * spreads.max())  # the last may be only rounding
    are_centred = np.mean(abs(means[1:]) <= 0.5 * spreads[1:]) >= 0.9
    return bool(are_centred and (spreads[1:] <= 1.5 * spreads[:-1]).mean() >= 0.9)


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


def _by_range(X: Matrix, sample: Matrix, scale: str) -> Scaling:
    if is_sparse(X):  # whose zeros must stay zeros
        largest = np.zeros(X.shape[1])
        np.maximum.at(largest, X.indices, np.abs(X.data))
        return _from_spans(scale, np.zeros(X.shape[1]), largest)
    low, high = range_without_outliers(X, sample)
    return _from_spans(scale, low, high - low)


def _by_spread(scaling: Scaling, sample: Matrix) -> Scaling:
    """A column of two values counts as evenly split, or a rare category would be magnified."""
    if scaling.name != "columns" or is_sparse(sample):
        return scaling
    sample = scaling.apply(sample, np.float64, limit=np.inf)
    has_more = ((sample > sample.min(axis=0)) & (sample < sample.max(axis=0))).any(axis=0)
    spread = np.where(has_more, sample.std(axis=0), 0.5)
    return Scaling(scaling.name, scaling.offset, scaling.span * spread)


def _centred(scaling: Scaling, X: Matrix, sample: Matrix) -> Scaling:
    """Sparse rows cannot be centred. They get a usual length of 1."""
    if is_sparse(X):
        values = scaling.apply(X, np.float64, limit=np.inf).data
        length = np.sqrt(values @ values / X.shape[0]) or 1
        return Scaling(scaling.name, scaling.offset, scaling.span * length)
    sample = scaling.apply(sample, np.float64, limit=np.inf).clip(0, 1)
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

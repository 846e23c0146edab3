"""The features that a tabular encoder sees, made from columns that may have gaps.

A gap is filled with its column's median, and gets a flag of 1. A column of two values, such as one
of a one-hot category, becomes 0 or 1. Any other column x becomes:

- a score z / sqrt(1 + (z / 4)^2), where z = (x - median) / spread, so that a wild value counts as
  4 at most (Holzmüller, Grinsztajn and Steinwart, 2024);
- the same score after whitening, which brings out small differences between similar columns;
- ramps, clip((x - low) / (high - low), 0, 1), from each of its quantiles to the next. Their sums
  are the piecewise linear functions of x (Gorishniy, Rubachev and Babenko, 2022);
- steps, which are ramps between two neighbouring values, where the targets change sharply.

The columns of a block, such as a text's spelling, mean something only together. They pass as they
are, but for one scale that they share. A trend, which runs with time, is one ramp from end to
end. Every feature is then centred.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..._utils.arrays import Array, blocks, sample_rows
from ..._utils.checks import check_memory
from .thresholds import standardised_targets, thresholds

_RAMPS, _STEPS = 32, 8  # for each column
_MOST_RAMPS = 1024  # over all the columns, so that a wide table has fewer for each
_MOST_WHITENED = 256  # columns. With more, the small directions are mostly noise.
# The size of each kind of feature, beside 1 for a flag. Training leans first on the larger ones.
_SCORE, _WHITENED, _RAMP, _STEP, _BLOCK = 0.7, 0.5, 0.14, 0.45, 0.7


@dataclass(frozen=True)
class ColumnFeatures:
    """`features(X)` is a float32 matrix of scores, whitened scores, ramps, blocks and flags."""

    medians: Array  # of every column
    scored: Array  # the columns that have a score
    spreads: Array  # of those columns
    whitening: Array  # a square matrix, or one of no columns
    ramped: Array  # the column of each ramp
    ramps: Array  # three rows: the low, high and size of each ramp
    passed: Array  # the columns of blocks
    factors: Array  # for each of those
    flagged: Array  # the columns that have a flag for gaps
    means: Array  # of every feature
    sources: Array  # for every feature, the input column that it came from

    def __call__(self, X: Array) -> Array:
        width = len(self.means)
        check_memory(4 * len(X) * width, f"Making {width:,} features", "Use fewer rows or columns.")
        features = np.empty((len(X), width), np.float32)
        for rows in blocks(len(X), 2**18 // max(width, X.shape[1])):
            gaps, (low, high, size) = np.isnan(X[rows]), self.ramps
            filled = np.where(gaps, self.medians, X[rows])
            z = _scores(filled[:, self.scored], self.medians[self.scored], self.spreads)
            ramps = (np.clip(filled[:, self.ramped], low, high) - low) / (high - low)
            parts = _SCORE * z, z @ self.whitening, size * ramps
            passed = (self.factors * (filled[:, self.passed] - self.medians[self.passed])).clip(
                -9, 9
            )
            features[rows] = np.hstack([*parts, passed, gaps[:, self.flagged]]) - self.means
        return features


def learn_features(
    X: Array,
    sources: Array,
    targets: Array,
    together: Sequence[slice] = (),
    trends: Sequence[int] = (),
) -> ColumnFeatures:
    """`sources` gives, for each column of X, the input column that it came from.

    `together` are the blocks. Two columns or fewer can be taken one by one.

    `targets` are class numbers, or floats. A column that never changes gets no feature.
    """
    sample = sample_rows(len(X), max(2**24 // X.shape[1], 2000))
    X, Y = X[sample].astype(np.float64), standardised_targets(targets[sample])
    known = ~np.isnan(X.T)
    columns = [x[rows] for x, rows in zip(X.T, known, strict=True)]
    medians = np.array([np.median(x) if len(x) else 0.0 for x in columns])
    counts = np.array([len(np.unique(x)) for x in columns])

    factors = np.zeros(X.shape[1])
    for block in together:
        spread = np.sqrt(sum(x.var() for x in columns[block] if len(x)))
        if len(columns[block]) > 2 and spread:
            factors[block], counts[block] = _BLOCK * len(columns[block]) ** 0.25 / spread, 0
    counts[list(trends)] = 0
    passed, scored = np.flatnonzero(factors), np.flatnonzero(counts > 2)
    spreads = np.array([_spread(columns[j]) for j in scored])
    z = _scores(np.where(known.T, X, medians)[:, scored], medians[scored], spreads)
    whitening = _whitening(z) if 1 < len(scored) <= _MOST_WHITENED else np.zeros((len(scored), 0))

    ramps = [(j, columns[j].min(), columns[j].max(), 1.0) for j in np.flatnonzero(counts == 2)]
    ramps += [(j, columns[j].min(), columns[j].max(), _RAMP) for j in np.array(trends, int)]
    levels = np.linspace(0, 1, min(_RAMPS, _MOST_RAMPS // max(len(scored), 1)) + 1)
    for j in scored:
        ramps += [
            (j, *ends, _RAMP) for ends in pairwise(np.unique(np.quantile(columns[j], levels)))
        ]
        ramps += [(j, *ends, _STEP) for ends in thresholds(columns[j], Y[known[j]], _STEPS)]
    table = np.array(ramps).reshape(-1, 4).T
    ramped = table[0].astype(np.intp)

    gappy = np.flatnonzero(known.any(axis=1) & ~known.all(axis=1))
    flagged = gappy[np.unique(sources[gappy], return_index=True)[1]]  # one flag for a category
    used = np.concatenate([scored, scored[: whitening.shape[1]], ramped, passed, flagged])
    if not len(used):
        raise ValueError("Every column of X is constant or empty, so there is nothing to learn.")
    arrays = (
        medians,
        scored,
        spreads,
        whitening,
        ramped,
        table[1:],
        passed,
        factors[passed],
        flagged,
    )
    uncentred = ColumnFeatures(*arrays, means=np.zeros(len(used)), sources=sources[used])
    return replace(uncentred, means=uncentred(X).mean(axis=0, dtype=np.float64))


def _spread(x: Array) -> float:
    """The standard deviation of a Gaussian of the same quartiles, unless those nearly coincide."""
    lowest, low, high, highest = np.quantile(x, [0.02, 0.25, 0.75, 0.98])
    tame = np.clip(x, lowest, highest) if highest > lowest else x
    extent = np.ptp(tame)  # squares of the values themselves could underflow
    return max((high - low) / 1.35, 0.3 * extent * (tame / extent).std())


def _scores(X: Array, medians: Array, spreads: Array) -> Array:
    deviations = X - medians
    return deviations / np.hypot(spreads, deviations / 4)


def _whitening(z: Array) -> Array:
    """The whitening that keeps each column most like itself (ZCA), so that it keeps its gate."""
    variances, axes = np.linalg.eigh(np.corrcoef(z.T))
    return _WHITENED * (axes / np.sqrt(variances + 0.01)) @ axes.T / z.std(axis=0)[:, None]

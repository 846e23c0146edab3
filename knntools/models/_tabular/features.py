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
from .settings import Sizes
from .thresholds import standardised_targets, thresholds

_MOST_RAMPS = 1024  # over all the columns, so that a wide table has fewer for each
_MOST_WHITENED = 256  # columns. With more, the small directions are mostly noise.
_LIMIT = 3.5  # standard deviations. Whitening magnifies a row that breaks a close correlation.
# The size of each kind of feature, beside 1 for a flag. Training leans first on the larger ones.
_SCORE, _RAMP, _STEP, _BLOCK = 0.7, 0.14, 0.45, 0.7


@dataclass(frozen=True)
class ColumnFeatures:
    """`features(X)` is a float32 matrix of scores, whitened scores, ramps, blocks and flags."""

    medians: Array  # of every column
    scored: Array  # the columns that have a score
    spreads: Array  # of those columns
    whitening: Array  # a square matrix, or one of no columns
    limit: Array  # on the size of a whitened score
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
            parts = _SCORE * z, (z @ self.whitening).clip(-self.limit, self.limit), size * ramps
            passed = self.factors * (filled[:, self.passed] - self.medians[self.passed])
            features[rows] = (
                np.hstack([*parts, passed.clip(-9, 9), gaps[:, self.flagged]]) - self.means
            )
        return features


def learn_features(
    X: Array,
    sources: Array,
    targets: Array,
    sizes: Sizes,
    together: Sequence[slice] = (),
    trends: Sequence[int] = (),
) -> ColumnFeatures:
    """`sources` gives, for each column of X, the input column that it came from.

    `together` are the blocks. Two columns or fewer can be taken one by one.

    `targets` are class numbers, or floats. A column that never changes gets no feature.
    """
    sample = sample_rows(len(X), max(2**24 // X.shape[1], 2000))
    X, Y = X[sample].astype(np.float64), standardised_targets(targets[sample])
    ranked, gaps = np.sort(X, axis=0), np.isnan(X)  # gaps sort last
    lowest, medians, highest = _quantiles(ranked, np.array([0, 0.5, 1]))
    counts = 1 + (ranked[1:] > ranked[:-1]).sum(axis=0)  # of different values

    factors = np.zeros(X.shape[1])
    for block in together:
        spread = np.sqrt(_variances(X[:, block]).sum())
        if len(factors[block]) > 2 and spread:
            factors[block], counts[block] = _BLOCK * len(factors[block]) ** 0.25 / spread, 0
    counts[list(trends)] = 0
    passed, scored = np.flatnonzero(factors), np.flatnonzero(counts > 2)
    spreads = _spreads(ranked[:, scored])
    z = _scores(np.where(gaps, medians, X)[:, scored], medians[scored], spreads)
    whitening = np.zeros((len(scored), 0))
    if 1 < len(scored) <= _MOST_WHITENED:
        whitening = sizes.whitened_size * _whitening(z)

    ramps = [(j, lowest[j], highest[j], 1.0) for j in np.flatnonzero(counts == 2)]
    ramps += [(j, lowest[j], highest[j], _RAMP) for j in np.array(trends, int)]
    levels = np.linspace(0, 1, min(sizes.n_ramps, _MOST_RAMPS // max(len(scored), 1)) + 1)
    for j, knots in zip(scored, _quantiles(ranked[:, scored], levels).T.tolist(), strict=True):
        ramps += [(j, low, high, _RAMP) for low, high in pairwise(knots) if low < high]
        if sizes.n_steps:
            known = ~gaps[:, j]
            ramps += [
                (j, *ends, _STEP) for ends in thresholds(X[known, j], Y[known], sizes.n_steps)
            ]
    table = np.array(ramps).reshape(-1, 4).T
    ramped = table[0].astype(np.intp)

    gappy = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))
    flagged = gappy[np.unique(sources[gappy], return_index=True)[1]]  # one flag for a category
    used = np.concatenate([scored, scored[: whitening.shape[1]], ramped, passed, flagged])
    if not len(used):
        raise ValueError("Every column of X is constant or empty, so there is nothing to learn.")
    limit = np.array(_LIMIT * sizes.whitened_size)
    arrays = medians, scored, spreads, whitening, limit, ramped, table[1:], passed, factors[passed]
    uncentred = ColumnFeatures(*arrays, flagged, means=np.zeros(len(used)), sources=sources[used])
    return replace(
        uncentred, means=uncentred(X[sample_rows(len(X), 10_000)]).mean(axis=0, dtype=np.float64)
    )


def _quantiles(ranked: Array, levels: Array) -> Array:
    """`np.nanquantile` of sorted columns, without its loop over them. An empty one gives 0."""
    places = np.outer(levels, np.maximum((~np.isnan(ranked)).sum(axis=0) - 1, 0))
    low, high = (
        np.take_along_axis(ranked, to(places).astype(np.intp), 0) for to in (np.floor, np.ceil)
    )
    return np.nan_to_num(low + places % 1 * (high - low))


def _variances(X: Array) -> Array:
    return np.ma.masked_invalid(X).var(axis=0).filled(0)


def _spreads(ranked: Array) -> Array:
    """The standard deviations of Gaussians of the same quartiles, unless those nearly coincide."""
    levels = np.array([0, 0.02, 0.25, 0.75, 0.98, 1])
    least, lowest, low, high, highest, most = _quantiles(ranked, levels)
    lowest, highest = np.where(highest > lowest, (lowest, highest), (least, most))
    extent = highest - lowest  # squares of the values themselves could underflow
    tame = np.sqrt(_variances(ranked.clip(lowest, highest) / extent))
    return np.maximum((high - low) / 1.35, 0.3 * extent * tame)


def _scores(X: Array, medians: Array, spreads: Array) -> Array:
    deviations = X - medians
    return deviations / np.hypot(spreads, deviations / 4)


def _whitening(z: Array) -> Array:
    """The whitening that keeps each column most like itself (ZCA), so that it keeps its gate."""
    variances, axes = np.linalg.eigh(np.corrcoef(z.T))
    return (axes / np.sqrt(variances + 0.01)) @ axes.T / z.std(axis=0)[:, None]

"""Sets and intervals that hold on new rows: split conformal prediction (Vovk et al., 2005).

Score n held-out rows by how badly the model did on each. A new row is just like them, so its score
is as likely to take any one of the n + 1 ranks. With a probability of at least p, it is then no
higher than their quantile at p (n + 1) / n.

- For classes, the score is -log P(the true class). A set keeps each class that scores no higher.
- For numbers, it is how far the target lies beyond a quantile of its neighbours' targets. That
  quantile is then moved outward by as much (Romano, Patterson and Candes, 2019).

Both are found once for each of the `LEVELS`, and a model keeps only that table.
"""

import numpy as np

from .._utils.arrays import Array

LEVELS = np.linspace(0, 1, 201)
_MIDDLE = len(LEVELS) // 2


def place_of(levels: Array | float) -> Array:
    """Where those are among the `LEVELS`. One that lies between two goes away from the middle."""
    steps = (np.asarray(levels) - 0.5) * (len(LEVELS) - 1)
    return (_MIDDLE + np.sign(steps) * np.ceil(np.abs(steps) - 1e-6)).astype(np.intp)


def effective_size(counts: Array, groups: Array | None) -> float:
    """How many independent rows these are worth (Kish, 1965). Each group counts as one."""
    counts = counts / counts.max()
    totals = counts if groups is None else np.bincount(groups, counts)
    return float(totals.sum() ** 2 / (totals @ totals))


def least_chances(log_losses: Array, counts: Array, size: float) -> Array:
    """For each of the `LEVELS` of coverage, the least probability that keeps a class in a set."""
    # The coverage of one fit varies about its mean. A standard error more keeps most fits above,
    # and makes up for the choices that a learner has made on these same rows.
    wanted, error = LEVELS * (size + 1) / size, np.sqrt(LEVELS * (1 - LEVELS) / size)
    scores = np.quantile(
        log_losses, np.minimum(wanted + error, 1), weights=counts, method="inverted_cdf"
    )
    return np.where(wanted <= 1, np.exp(-scores) * (1 - 1e-6), 0)


def quantile_shifts(quantiles: Array, truth: Array, counts: Array, size: float) -> Array:
    """What to add to the quantile at each of the `LEVELS`, given those of the held-out rows.

    It only ever widens, and more so further out, so that two quantiles never cross.
    """
    misses = truth[:, None] - quantiles
    up = _widening(misses[:, _MIDDLE + 1 :], counts, size)
    down = _widening(-misses[:, _MIDDLE - 1 :: -1], counts, size)
    return np.concatenate([-down[::-1], [0], up])


def _widening(misses: Array, counts: Array, size: float) -> Array:
    """`misses` has a column for each level above the middle."""
    levels = LEVELS[_MIDDLE + 1 :].clip(0, 0.999)
    order = np.argsort(misses, axis=0)
    ranked, below = (
        np.take_along_axis(misses, order, 0),
        counts[order].cumsum(axis=0) / counts.sum(),
    )
    found = list(map(np.interp, levels * (size + 1) / size, below.T, ranked.T))
    # So many rows cannot show a miss that is rarer than one in as many. Take the tail beyond the
    # worst to be exponential, and never take an answer for certain.
    usual = 2 * np.average(np.maximum(misses[:, 0], 0), 0, counts)
    beyond = usual * np.maximum(-np.log((1 - levels) * (size + 1)), 0)
    return np.maximum.accumulate(np.maximum(found + beyond, usual * (2 * levels - 1) / size))

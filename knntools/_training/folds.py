"""Choose the rows to hold out: by class, by group or by time."""

import numpy as np

from .._utils.arrays import Array, are_classes, group_by_class


def held_out_folds(
    targets: Array, count: int, one_in: float, rng: np.random.Generator, groups: Array | None = None
) -> list[Array]:
    """`count` folds, each of one row in `one_in`, as row numbers in random order.

    `targets` are class numbers, or floats. A fold has its share of each class, or of each range of
    the numbers, but never a whole class. So if every class has one row, there are no folds.
    Given the number of each row's group, a fold has one group in `one_in`.
    """
    if groups is not None:
        return _folds_of_groups(targets, count, one_in, rng, groups)
    rows = group_by_class(rng.permutation(len(targets)), targets)
    if are_classes(targets):
        sizes = np.bincount(targets)
        rows = rows[sizes[targets[rows]] > 1]
    if not len(rows):
        return []

    stride, folds = min(one_in, len(rows)), []
    for fold in range(count):
        held = rows[np.arange(fold % stride, len(rows) - 1e-6, stride).astype(np.intp)]
        if are_classes(targets):
            classes, firsts, taken = np.unique(targets[held], return_index=True, return_counts=True)
            held = np.delete(held, firsts[taken == sizes[classes]])
        folds.append(rng.permutation(held))
    return folds


def _folds_of_groups(
    targets: Array, count: int, one_in: float, rng: np.random.Generator, groups: Array
) -> list[Array]:
    """A group is placed by its mean target, so the folds still have about their share of each."""
    groups = np.unique(groups, return_inverse=True)[1]
    means, folds = np.bincount(groups, targets) / np.bincount(groups), []
    classes = targets if are_classes(targets) else np.zeros(len(targets), np.intp)
    for chosen in held_out_folds(means, count, one_in, rng):
        is_held = np.isin(groups, chosen)
        is_held &= np.isin(classes, classes[~is_held])
        if is_held.any():
            folds.append(rng.permutation(np.flatnonzero(is_held)))
    return (folds * count)[:count]


def folds_in_time(times: Array, count: int) -> list[Array]:
    """Up to `count` periods, each to be predicted from all before it. No time is split."""
    cuts = np.unique(np.quantile(times, np.arange(1, count + 1) / (count + 1), method="higher"))
    periods = np.searchsorted(cuts[cuts > times.min()], times, side="right")
    return [np.flatnonzero(periods == period) for period in range(1, periods.max() + 1)]

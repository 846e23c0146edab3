import numpy as np
import pytest
from numpy.testing import assert_array_equal

from knntools._training.folds import folds_in_time, held_out_folds
from knntools._training.validation import EarlyStopping


@pytest.mark.parametrize("y", [np.arange(100) // 80, np.linspace(0, 1.25, 100)])
def test_folds_are_apart_and_stratified(y):
    folds = held_out_folds(y, 5, 5, np.random.default_rng(0))
    assert_array_equal(np.sort(np.concatenate(folds)), np.arange(100))
    assert [np.sum(fold >= 80) for fold in folds] == [4] * 5


@pytest.mark.parametrize("one_in", [1, 1.1, 2, 3.3, 1000])
def test_a_fold_has_rows_but_never_a_whole_class(one_in):
    rng, sizes = np.random.default_rng(0), np.array([1, 1, 2, 3, 40])
    labels = rng.permutation(np.repeat(np.arange(5), sizes))
    for fold in held_out_folds(labels, 8, one_in, rng):
        assert 0 < len(set(fold)) == len(fold) == pytest.approx(45 / one_in, abs=3)
        assert (np.bincount(labels[fold], minlength=5) < sizes).all()
    assert held_out_folds(np.arange(5), 2, one_in, rng) == []


def test_a_near_tie_keeps_the_later_weights_but_does_not_renew_the_patience():
    stopping, seen = EarlyStopping([], np.zeros(1), tolerance=0.01), []
    for step, loss in enumerate([3, 2, 2.01, 2.5]):
        stopping.record(loss, step)
        seen.append((stopping.best[0], stopping.is_out_of_patience(2)))
    assert seen == [(0, False), (1, False), (2, False), (2, True)]
    assert not stopping.is_out_of_patience(2, grace=3)


@pytest.mark.parametrize("y", [np.arange(120) // 60, np.linspace(0, 1, 120)])
def test_folds_hold_out_whole_groups(y):
    groups = np.arange(120) // 6 * 7
    folds = held_out_folds(y, 5, 5, np.random.default_rng(0), groups)
    assert_array_equal(np.sort(np.concatenate(folds)), np.arange(120))
    assert [(len(fold), len(set(groups[fold])), np.sum(fold >= 60)) for fold in folds] == [
        (24, 4, 12)
    ] * 5


def test_a_class_that_lies_in_one_group_is_never_held_out():
    y, groups = np.repeat([0, 1, 2], [20, 20, 4]), np.arange(44) // 4
    assert np.concatenate(held_out_folds(y, 4, 4, np.random.default_rng(0), groups)).max() < 40


def test_periods_come_in_order_and_never_split_a_time():
    times = np.random.default_rng(0).permutation(np.arange(60) // 5)
    periods = [sorted(set(times[fold])) for fold in folds_in_time(times, 3)]
    assert periods == [[3, 4, 5], [6, 7, 8], [9, 10, 11]]
    assert folds_in_time(np.zeros(9), 3) == []

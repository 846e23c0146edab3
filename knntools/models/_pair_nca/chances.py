"""From the distances to a record's candidates, to the probability that each is the same thing.

A candidate's odds against "none of these" are log-linear in four numbers: its squared distance;
that of the furthest candidate, which shows how crowded that part of the list is; the log of their
ratio; and 1. They are fitted on held-out pairs, once as they are, and once with the partner taken
away. So they suit lists in which about half of the records have a partner.

Between two lists that pair one to one, the candidates compete, and share a probability of at most
1. A candidate also loses if another record has a better claim to it. Within one list there may be
many copies, so each candidate stands alone.
"""

from functools import partial

import numpy as np

from ..._utils.arrays import Array, sample_rows
from ...losses._pair_nca import picking_losses
from ...optimize import lbfgs
from .distance import CANDIDATES
from .lists import measured, nearest_lists
from .pairs import Known
from .records import Records
from .training import Fitted

_TEXT_SLOPES = np.array([-15.0, -0.5, 8.0, -1.0])  # cautious for lists of products and of people
_BY_CHANCE = 0.002  # among numbers, the odds are even if an unrelated row is as near this often
_PULL = np.array([0.01, 0.3, 0.01, 0.1])  # toward the slopes that serve without pairs
_WORST_CLAIM = 4.0
_MOST_SHARED = 0.4  # of the likely matches, if the lists pair one to one


def with_claims(squared: Array, others: Array) -> Array:
    """The squared distances, raised where other records want the same candidate more."""
    least = np.full(others.max() + 1, np.inf)
    np.minimum.at(least, others, squared)
    behind = squared - least[others]
    totals = np.bincount(others.ravel(), np.exp(-behind).ravel())
    return squared + np.minimum(behind + np.log(totals[others]), _WORST_CLAIM)


def best_first(
    squared: Array, others: Array, unit: float, slopes: Array, compete: bool
) -> tuple[Array, Array]:
    """The probabilities and their candidates, given the nearest first. `slopes` has both modes'."""
    found = probabilities(squared, unit, slopes[int(compete)], compete)
    likely = others[found[:, 0] > 0.5, 0]
    # Many orders may name one product, and then no claim rules out another.
    if not compete or np.sum(np.bincount(likely)[likely] > 1) > _MOST_SHARED * len(likely):
        return found, others
    order = np.argsort(squared := with_claims(squared, others), axis=1, kind="stable")
    squared, others = (np.take_along_axis(each, order, 1) for each in (squared, others))
    return probabilities(squared, unit, slopes[1], compete), others


def _features(squared: Array, unit: float) -> Array:
    x = squared / unit
    # A short list has no candidates far enough to show the crowding.
    furthest = x.max(axis=1, keepdims=True).clip(min=1 - x.shape[1] / 10)
    return np.stack(
        np.broadcast_arrays(x, np.log((x + 1e-12) / (furthest + 1e-6)), furthest, 1.0), axis=-1
    )


def probabilities(squared: Array, unit: float, slopes: Array, compete: bool) -> Array:
    """For candidates that come nearest first. `unit` is the usual distance to the furthest."""
    odds = np.exp((_features(squared, unit) @ slopes).clip(-200, 200))
    odds = np.minimum.accumulate(odds, axis=1)
    if not compete:
        return odds / (1 + odds)
    is_copy = np.diff(squared, axis=1, prepend=-1) < 1e-9 * unit  # equal records are one rival
    return odds / (1 + (odds * ~is_copy).sum(axis=1, keepdims=True))


def calibrate(records: Records, known: Known, fitted: Fitted) -> tuple[float, Array]:
    """The `unit`, and the slopes for candidates that stand alone and for those that compete."""
    if known.are_triplets or not fitted.held_out:
        rows, pool = sample_rows(len(records), 300), np.arange(len(records))
        squared = fitted.distance.nearest(records, records, rows, pool, CANDIDATES)[0]
        return _unit(squared), np.array([_without_pairs(squared, records)] * 2)
    rows, _ = nearest_lists(records, known, fitted.distance)
    lists = measured(records, known, rows)._replace(is_absent=np.False_)
    unit = _unit(squared := lists.squared(fitted.distance)[:, 1:])
    for held, distance in fitted.held_out:  # each fold's distances have a scale of their own
        own = lists.squared(distance)[:, 1:]
        squared[held] = own[held] * unit / _unit(own)

    held = np.unique(np.concatenate([held for held, _ in fitted.held_out]))
    squared, firsts, others = squared[held], rows[held, :1], rows[held, 2:]
    is_partner = known.things[others] == known.things[firsts]
    known_slopes = unit, _without_pairs(squared, records)
    alone = fit_slopes(squared, is_partner, *known_slopes, False)
    return unit, np.array(
        [alone, fit_slopes(with_claims(squared, others), is_partner, *known_slopes, True)]
    )


def _without_pairs(squared: Array, records: Records) -> Array:
    """If rows fill d dimensions, one of k is within r times the k-th distance with a chance of
    k r^d. Levina and Bickel (2004) estimate d from the further candidates.
    """
    if records.n_blocks:
        return _TEXT_SLOPES
    k, logs = squared.shape[1], np.log(np.sort(squared, axis=1) + 1e-300) / 2
    steps, ratios = np.log(k / np.arange(k // 2 + 1, k + 1)).sum(), logs[:, -1:] - logs[:, k // 2 :]
    dimension = np.clip(steps / (np.median(ratios.sum(axis=1)) + 1e-9), 1, records.numbers.shape[1])
    return np.array([0, -dimension / 2, 0, np.log(_BY_CHANCE / k)])


def _unit(squared: Array) -> float:
    return float(np.median(squared.max(axis=1))) or 1.0


def fit_slopes(
    squared: Array, is_partner: Array, unit: float, prior: Array, compete: bool
) -> Array:
    """A logit model, in which the first on each list is the truth: a partner, or "none"."""
    features, none = _features(squared, unit), np.zeros((len(squared), 1, len(prior)))
    if compete:
        has_one = is_partner.any(axis=1)
        partner = features[np.arange(len(squared)), is_partner.argmax(axis=1), None]
        present = np.hstack([partner, none, features])[has_one]
        options = np.vstack([present, np.hstack([none, none, features])])
        is_absent = np.pad(np.vstack([is_partner[has_one], is_partner]), [(0, 0), (2, 0)])
        is_absent[len(present) :, 1] = True
        counts = np.ones(len(options))
    else:
        pairs = np.stack([features, 0 * features], axis=2).reshape(-1, 2, len(prior))
        options = np.where(is_partner.reshape(-1, 1, 1), pairs, pairs[:, ::-1])
        is_absent, counts = np.zeros(options.shape[:2], bool), 2.0 - is_partner.ravel()

    def loss(slopes: Array, is_free: Array) -> tuple[float, Array]:
        losses, weights = picking_losses(np.where(is_absent, np.inf, -(options @ slopes)))
        gradient = -np.tensordot(weights * counts[:, None], options, 2)
        pull = _PULL * (slopes - prior)
        return float(losses @ counts + pull @ (slopes - prior)), is_free * (gradient + 2 * pull)

    # Near copies that nobody listed as pairs must not make a nearer candidate less likely.
    slopes, is_free = prior.copy(), np.ones(len(prior), bool)
    while (slopes := lbfgs(partial(loss, is_free=is_free), slopes, 60, tol=1e-6).x)[:2].max() > 0:
        worst = slopes[:2].argmax()
        is_free[worst], slopes[worst] = False, 0
    return slopes

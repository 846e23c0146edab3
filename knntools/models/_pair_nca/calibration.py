"""Fit the slopes of chances.py to held-out pairs.

Each pair counts once as it is, and once with the partner taken away. So the probabilities suit
lists in which about half of the records have a partner.

Few users list every pair. So for candidates that stand alone, the chance of being listed is that of
being the same thing, times the share of the copies that are listed (Elkan and Noto, 2008).
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._utils.arrays import Array, sample_rows
from ...losses._pair_nca import picking_losses
from ...optimize import lbfgs
from .chances import features, with_claims
from .distance import CANDIDATES
from .lists import measured, nearest_lists
from .pairs import Known
from .records import Records
from .training import Fitted

_TEXT_SLOPES = np.array([-15.0, -0.5, 8.0, -1.0])  # cautious for lists of products and of people
_BY_CHANCE = 0.002  # among numbers, the odds are even if an unrelated row is as near this often
_PULL = np.array([0.01, 0.3, 0.01, 0.1])  # toward the slopes that serve without pairs
_LEAST_SHARE = 0.35  # for lists that pair one to one


def calibrate(records: Records, known: Known, fitted: Fitted) -> tuple[float, Array, bool]:
    """The `unit`; the slopes for candidates that stand alone and for those that compete; and
    whether two lists pair one to one.
    """
    if known.are_triplets or not fitted.held_out:
        rows, pool = sample_rows(len(records), 300), np.arange(len(records))
        squared = fitted.distance.nearest(records, records, rows, pool, CANDIDATES)[0]
        return _unit(squared), np.array([_without_pairs(squared, records)] * 2), known.is_one_to_one
    rows, _ = nearest_lists(records, known, fitted.distance)
    lists = measured(records, known, rows)._replace(is_absent=np.False_)
    unit = _unit(squared := lists.squared(fitted.distance)[:, 1:])
    for held, distance in fitted.held_out:  # each fold's distances have a scale of their own
        own = lists.squared(distance)[:, 1:]
        squared[held] = own[held] * unit / _unit(own)

    held = np.unique(np.concatenate([held for held, _ in fitted.held_out]))
    squared, firsts, others = squared[held], rows[held, :1], rows[held, 2:]
    is_partner, are_telling = known.things[others] == known.things[firsts], records.are_telling
    nearest_partner = np.where(is_partner, squared, np.inf).min(axis=1, keepdims=True)
    is_partner |= (np.abs(squared - nearest_partner) < 1e-6 * unit) & are_telling[firsts]

    prior, plain = _without_pairs(squared, records), features(squared, unit)
    share = _listed_share(squared, is_partner, plain @ prior)
    alone = _minimise(partial(alone_loss, plain, is_partner, share), prior)
    claimed = features(with_claims(squared, others), unit)
    competing = _minimise(partial(competing_loss, claimed, is_partner), prior)
    has_copies = share < _LEAST_SHARE and are_telling[firsts].mean() > 0.9
    return unit, np.array([alone, competing]), known.is_one_to_one and not has_copies


def _listed_share(squared: Array, is_partner: Array, logits: Array) -> float:
    """Of the copies: candidates that are sure even without pairs, and as near as most partners."""
    reach = np.quantile(squared[is_partner], 0.75) if is_partner.any() else -1
    are_copies = (squared <= reach) / (1 + np.exp(-logits.clip(-99, 99))) ** 4
    listed = are_copies[is_partner].sum() + 2
    return listed / (listed + 2 * are_copies[~is_partner].sum())  # the others are in both versions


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


def alone_loss(x: Array, is_partner: Array, share: float, slopes: Array) -> tuple[float, Array]:
    """The log loss of being listed as a partner."""
    logits = (x @ slopes).clip(-200, 200)
    same, different = 1 / (1 + np.exp(-logits)), 1 / (1 + np.exp(logits))
    unlisted = different + (1 - share) * same
    losses = np.where(is_partner, -np.log(share * same), -2 * np.log(unlisted))
    of_logits = np.where(is_partner, -different, 2 * share * same * different / unlisted)
    return float(losses.sum()), np.tensordot(of_logits, x, 2)


def competing_loss(x: Array, is_partner: Array, slopes: Array) -> tuple[float, Array]:
    """A logit model, in which the first on each list is the truth: a partner, or "none"."""
    none, has_one = np.zeros((len(x), 1, len(slopes))), is_partner.any(axis=1)
    partner = x[np.arange(len(x)), is_partner.argmax(axis=1), None]
    present = np.hstack([partner, none, x])[has_one]
    options = np.vstack([present, np.hstack([none, none, x])])
    is_absent = np.pad(np.vstack([is_partner[has_one], is_partner]), [(0, 0), (2, 0)])
    is_absent[len(present) :, 1] = True
    losses, weights = picking_losses(np.where(is_absent, np.inf, -(options @ slopes)))
    return float(losses.sum()), -np.tensordot(weights, options, 2)


def _minimise(loss: Callable[[Array], tuple[float, Array]], prior: Array) -> Array:
    slopes, is_free = prior.copy(), np.ones(len(prior), bool)

    def pulled(slopes: Array) -> tuple[float, Array]:
        (value, gradient), pull = loss(slopes), _PULL * (slopes - prior)
        return value + pull @ (slopes - prior), is_free * (gradient + 2 * pull)

    # A nearer candidate must never be less likely.
    while (slopes := lbfgs(pulled, slopes, 60, tol=1e-6).x)[:2].max() > 0:
        worst = slopes[:2].argmax()
        is_free[worst], slopes[worst] = False, 0
    return slopes

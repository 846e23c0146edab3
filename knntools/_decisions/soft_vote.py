"""The soft vote, which gives probabilities that can be trusted.

The 128 nearest rows get the weights softmax(-distance / T). A small share of the whole goes to the
classes in proportion to their sizes, so that none has a probability of zero. The temperature T and
that share are the ones with the least log loss on rows whose classes are known.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .. import kernels
from .._utils.arrays import Array
from ..neighbors._index import FixedIndex
from .vote import Voters, put_ahead
from .weights import ROUNDING, Weights, least_by_query, neighbor_weights

SOFT_NEIGHBORS = 128
_TEMPERATURES = np.geomspace(0.03, 6, 20)  # in units of how much the neighbours' distances vary
_PRIOR_SHARES = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.3])


class Calibration(NamedTuple):
    temperature: float
    prior_share: float
    log_loss: float  # the mean, on the rows to which it was fitted


def soft_vote(
    voters: Voters,
    blocks: Iterable[Weights],
    left_out: Array,
    prior_share: float,
    class_weights: Array,
    shares: Array | None = None,
) -> Array:
    """Each query's most probable class. If a table is given as `shares`, it gets every class's."""
    winners, n_classes = np.empty(len(left_out), np.intp), voters.n_classes
    for weights in blocks:
        rows, size = weights.rows, len(left_out[weights.rows]) * n_classes
        query, label, _, weight = voters.ballots(weights, left_out[rows])
        votes = np.bincount(query * n_classes + label, weight, size).reshape(-1, n_classes)
        table = ((1 - prior_share) * votes + prior_share * voters.prior) * class_weights
        table /= table.sum(axis=1, keepdims=True)
        leads = table >= table.max(axis=1, keepdims=True) - ROUNDING
        ranks = voters.precedence if leads.sum() > len(leads) else 0
        winners[rows] = np.where(leads, ranks, n_classes).argmin(axis=1)
        if shares is not None:
            put_ahead(table, winners[rows])
            shares[rows] = table
    return winners


def calibrate(
    voters: Voters, queries: Array, left_out: Array, truth: Array, memorised: bool = False
) -> Calibration:
    """Fit the temperature and the prior's share to queries whose classes are `truth`.

    If the encoder has `memorised` the queries, their log loss would call for certainty. Then this
    takes a cautious share, and the highest temperature that costs them next to nothing.
    """
    parts = []
    for weights in neighbor_weights(voters, queries, left_out, SOFT_NEIGHBORS):
        query, *rest = voters.ballots(weights, left_out[weights.rows])
        parts.append((query + weights.rows.start, *rest))
    query, label, distance, weight = map(np.concatenate, zip(*parts, strict=True))
    distance -= least_by_query(query, distance)[query]
    counts = np.where(left_out >= 0, voters.copies[left_out], 1)  # of each query
    temperatures = _TEMPERATURES * (
        np.average(np.bincount(query, weight * distance), 0, counts) or 1
    )

    prior_shares = _PRIOR_SHARES[3 * memorised :, None]
    is_right = label == truth[query]

    def losses(temperature: float) -> Array:
        soft = weight * np.exp(-distance / temperature)
        right = np.bincount(query, soft * is_right) / np.bincount(query, soft)
        chances = (1 - prior_shares) * right + prior_shares * voters.prior[truth]
        return np.average(-np.log(chances), axis=1, weights=counts)

    table = np.array(list(kernels.host().in_order(losses, temperatures.tolist())))
    best = np.flatnonzero(table.min(axis=1) <= table.min() + (0.01 if memorised else 1e-9))[-1]
    share = prior_shares[table[best].argmin(), 0]
    return Calibration(float(temperatures[best]), float(share), float(table[best].min()))


def calibrate_on_held_out(codes: Array, labels: Array, held: Array) -> Calibration:
    """For rows that training did not see. Each of their classes must have other rows too."""
    voters = Voters(FixedIndex(codes[~held]), np.ones(len(codes))[~held], labels[~held])
    return calibrate(voters, codes[held], np.full(held.sum(), -1), labels[held])

"""The soft vote, which gives probabilities that can be trusted.

The 128 nearest rows get the weights softmax(-distance / T). A small share of the whole goes to the
classes in proportion to their sizes, so that none has a probability of zero. The temperature T and
that share are fitted in calibration.py.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from .._utils.arrays import Array
from .calibration import PRIOR_SHARES, Calibration, calibrate, log_losses
from .vote import Quiz, Voters, put_ahead
from .weights import ROUNDING, Weights, least_by_query, neighbor_weights

SOFT_NEIGHBORS = 128
_TEMPERATURES = np.geomspace(0.03, 6, 20)  # in units of how much the neighbours' distances vary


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


def calibrate_soft_vote(folds: Sequence[Quiz], memorised: bool = False) -> Calibration:
    """One temperature and one share for all the folds.

    If the encoder has `memorised` the queries, their log loss would call for certainty. Then this
    takes a cautious share, and the highest temperature that costs them next to nothing.
    """
    ballots, queries, first = [], [], 0
    for voters, codes, left_out, truth in folds:
        for weights in neighbor_weights(voters, codes, left_out, SOFT_NEIGHBORS):
            query, label, distance, weight = voters.ballots(weights, left_out[weights.rows])
            query = query + weights.rows.start
            ballots.append((first + query, label == truth[query], distance, weight))
        queries.append((voters.prior[truth], np.where(left_out >= 0, voters.copies[left_out], 1)))
        first += len(truth)
    query, is_right, distance, weight = map(np.concatenate, zip(*ballots, strict=True))
    priors, counts = map(np.concatenate, zip(*queries, strict=True))
    distance -= least_by_query(query, distance)[query]
    unit = np.average(np.bincount(query, weight * distance), 0, counts) or 1

    def losses_at(temperature: float, shares: Array) -> Array:
        soft = weight * np.exp(-distance / temperature)
        votes = np.bincount(query, soft * is_right) / np.bincount(query, soft)
        return log_losses(votes, priors, shares, counts)

    if memorised:
        return calibrate(losses_at, unit * _TEMPERATURES, PRIOR_SHARES[3:], tolerance=0.01)
    return calibrate(losses_at, unit * _TEMPERATURES)

"""The soft vote, which gives probabilities that can be trusted.

The 128 nearest rows get the weights softmax(-distance / T). A small share of the whole goes to the
classes in proportion to their sizes, so that none has a probability of zero. The temperature T and
that share are fitted in calibration.py.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from .._utils.arrays import Array, are_classes
from .calibration import Calibration, calibrate, prior_shares
from .quiz import Quiz
from .regression import Examples
from .vote import Voters, put_ahead
from .weights import ROUNDING, Weights, least_by_query, soft_weights

_TEMPERATURES = np.geomspace(0.03, 6, 20)  # in units of how much the neighbours' distances vary


def soft_vote(
    voters: Voters,
    blocks: Iterable[Weights],
    left_out: Array,
    prior_share: float,
    class_weights: Array | float,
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


def with_a_soft_voter(
    k_nearest: Callable[[Array, Array], Iterable[Weights]],
    queries: Array,
    left_out: Array,
    soft_blocks: Iterable[Weights],
    share: float,
) -> Iterator[Weights]:
    """`k_nearest(queries, left_out)`, but with that share of the whole given to soft weights."""
    for soft in soft_blocks:
        for hard in k_nearest(queries[soft.rows], left_out[soft.rows]):
            rest = soft.part(hard.rows)
            query, point, distance = map(np.append, hard[1:4], rest[1:4])
            weight = np.append((1 - share) * hard.weight, share * rest.weight)
            yield Weights(rest.rows, query, point, distance, weight)


def calibrate_soft_vote(
    quizzes: Sequence[Quiz],
    least_share: float = 0,
    tolerance: float = 1e-9,
    fixed: Sequence[float] = (),
) -> Calibration:
    """One temperature and one share for all the quizzes, as `calibrate` finds them.

    For numbers, it is the soft mean that is calibrated. Two that are `fixed` are only scored.
    """
    parts, priors, first = [], [], 0
    for quiz in quizzes:
        for weights in soft_weights(quiz.voters, quiz.queries, quiz.left_out, np.inf):
            query, *rest = _points_to_score(quiz, weights)
            parts.append((first + weights.rows.start + query, *rest))
        first += len(quiz.truth)
        if are_classes(quiz.truth):  # a sample of the voters may lack the class
            prior = np.append(quiz.voters.prior, 0).take(quiz.truth, mode="clip")
            priors.append(np.maximum(prior, 1e-9))
    query, value, distance, weight = map(np.concatenate, zip(*parts, strict=True))
    truth, counts = (np.concatenate([quiz[part] for quiz in quizzes]) for part in (3, 4))
    unit = np.average(np.bincount(query, weight * distance), 0, counts) or 1
    order = np.argsort(query, kind="stable")
    starts, value, weight = np.searchsorted(query[order], range(first)), value[order], weight[order]
    excess = np.minimum(distance[order] / unit, 1e9).astype(np.float32)  # for a quicker exp

    def answers_at(temperature: float) -> Array:
        soft = weight * np.exp(np.maximum(excess * -float(unit / temperature), -80))
        return np.add.reduceat(soft * value, starts) / np.add.reduceat(soft, starts)

    known = truth, np.concatenate(priors or [[]]), counts
    if fixed:
        return calibrate(answers_at, np.array(fixed[:1]), np.array(fixed[1:]), *known)
    return calibrate(answers_at, unit * _TEMPERATURES, prior_shares(least_share), *known, tolerance)


def _points_to_score(quiz: Quiz, weights: Weights) -> tuple[Array, ...]:
    """The query, value, distance beyond the nearest, and weight of each neighbouring point.

    The value is its share of the true class, or else its mean target. The furthest points of a
    query become one, since thousands may tie there, as texts that share no word do.
    """
    (_, query, point, distance, weight), voters = weights, quiz.voters
    truth, left_out = quiz.truth[weights.rows], quiz.left_out[weights.rows][query]
    if isinstance(voters, Examples):
        value = voters.sums_at(point, left_out)
    else:
        value = voters.votes_at(point, truth[query], left_out)
    copies = voters.copies_at(point, left_out)
    value, weight = value / copies, weight * copies
    distance = distance - least_by_query(query, distance)[query]
    furthest = -least_by_query(query, -distance)
    is_near = distance < furthest[query]
    mass, total = (np.bincount(query, ~is_near * weight * each) for each in (1, value))
    last = np.arange(len(truth)), total / mass, furthest, mass
    near = (column[is_near] for column in (query, value, distance, weight))
    return tuple(map(np.append, near, last))

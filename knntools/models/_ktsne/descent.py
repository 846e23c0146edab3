"""Move the points of an embedding by gradient descent, and place new rows among them."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from ... import kernels
from ..._training.projections import main_basis, principal_axes
from ..._training.run import Run
from ..._utils.arrays import Array, Matrix
from ..._utils.sparse import is_sparse, with_values
from ...losses._ktsne import EmbeddingLoss

_START_SPREAD = 1e-4
_TOP_SPEED = 5  # the longest step
_NEAR_COPY = 8  # a row is a near copy if it is this many times nearer than the last neighbour


def tiny_start(init: str, X: Matrix, n_components: int, rng: np.random.Generator) -> Array:
    """The "pca" or "random" start, shrunk almost to a point."""
    noise = rng.standard_normal((X.shape[0], n_components))
    if init == "random":
        return _START_SPREAD * noise
    if is_sparse(X):  # which cannot be centred until it is projected
        X = with_values(X, X.data / np.float64(np.abs(X.data).max(initial=0) or 1))
        basis, coordinates = kernels.sheltered(main_basis, X, n_components)
        start = X @ (basis @ principal_axes(coordinates, n_components))
        start -= start.mean(axis=0)
    else:
        centred = np.array(X, np.float64, order="C")  # another order would round differently
        centred -= centred.mean(axis=0)
        centred /= np.abs(centred).max() or 1
        start = centred @ kernels.sheltered(principal_axes, centred, n_components)
    # A little noise lets data of too few dimensions unfold.
    return _START_SPREAD * (start / (start[:, 0].std() or 1) + 0.01 * noise)


def gradient_descent(
    run: Run,
    start: Array,
    loss: EmbeddingLoss,
    entropy: float,
    originals: Array,
    k: int,
    max_iter: int,
    early_exaggeration: float,
    learning_rate: float | str,
) -> Array:
    """Minimise the KL divergence, which is `loss` - `entropy`, and return the embedding.

    The first third of the steps, up to 250, exaggerate the attraction. Each row moves as one with
    the row that `originals` names, of which it is a duplicate.
    """
    device, n, early = kernels.active(), len(start), min(max_iter // 3, 250)
    state = np.stack([start[originals], np.zeros_like(start), np.ones_like(start)])
    points, velocity, gains = state = device.to_device(state)
    average_duplicates = _duplicate_averager(originals)
    run.codes = lambda: np.array(device.to_host(points))

    for step in run.steps("fit", max_iter, state):
        if step == early > 0:
            velocity[...], gains[...] = 0, 1
            # Exaggeration can shrink data without groups so far that they would never regrow.
            points *= max(1, _START_SPREAD / (float(points.std()) or 1))
        # A large embedding spends the later steps growing, which more momentum speeds up.
        exaggeration, momentum = (float(early_exaggeration), 0.8) if step < early else (1.0, 0.9)
        value, gradient = loss(points, exaggeration)
        if not math.isfinite(value):
            raise ValueError("The embedding is too wide for the arithmetic. Use a smaller init.")
        if run.report("fit", max(value - entropy, 0.0)):
            break
        rate = n / (4 * exaggeration) if isinstance(learning_rate, str) else learning_rate
        _take_step(state, average_duplicates(gradient) / (n * k), rate, momentum)  # P sums to n k
    return run.codes()


def _duplicate_averager(originals: Array) -> Callable[[Array], Array]:
    """A function that gives equal rows their mean gradient, in place, so they move as one."""
    device = kernels.active()
    rows = np.flatnonzero(np.bincount(originals)[originals] > 1)
    _, groups, sizes = np.unique(originals[rows], return_inverse=True, return_counts=True)

    def average(gradient: Array) -> Array:
        if len(rows):  # on the host, where the order of a scattered sum is fixed
            sums = np.zeros((len(sizes), gradient.shape[1]))
            np.add.at(sums, groups, device.to_host(gradient[rows]))
            gradient[rows] = device.to_device((sums / sizes[:, None])[groups])
        return gradient

    return average


def _take_step(state: Array, gradient: Array, rate: float, momentum: float) -> None:
    """In place: move the points, velocities and gains that `state` stacks.

    A coordinate's gain grows while its gradient keeps its sign, and shrinks when that flips
    (Jacobs, 1988).
    """
    xp = kernels.active().xp
    points, velocity, gains = state
    is_steady = gradient * velocity < 0
    growth = 0.2 * is_steady  # `where` would take several times as long as this arithmetic
    gains *= 0.8 + growth
    gains += growth
    xp.maximum(gains, 0.01, out=gains)
    velocity *= momentum
    velocity -= rate * gains * gradient
    # A row that was flung far away would feel almost no force to bring it back.
    squared_speeds = reduce(xp.add, (velocity * velocity).T)  # faster than a sum along short rows
    too_fast = xp.flatnonzero(squared_speeds > _TOP_SPEED**2)
    velocity[too_fast] *= _TOP_SPEED / xp.sqrt(squared_speeds[too_fast, None])
    points += velocity
    for column in points.T:
        column -= column.mean()


def place_new_rows(P: Array, distances: Array, neighbours: Array) -> Array:
    """Places for new rows, given the marginals, distances and places of their nearest rows.

    Each row minimises its own attraction, sum of P_j log(1 + d_j), from the best of its nearest
    neighbours' places. So it joins the group that holds most of its neighbours, where their mean
    could lie in the empty space between two groups.

    A training row need not lie at that minimum. So a row that is far nearer to some training rows
    than to the rest is drawn on to their places, and reaches them as its distance falls to zero.
    """

    def squared(points: Array) -> Array:
        differences = neighbours - points[:, None]
        return np.einsum("ijc,ijc->ij", differences, differences)

    starts = neighbours[:, :10]
    costs = [(P * np.log1p(squared(starts[:, j]))).sum(axis=1) for j in range(starts.shape[1])]
    points = starts[np.arange(len(P)), np.argmin(np.stack(costs), axis=0)]
    for _ in range(30):  # each weighted mean lowers the attraction
        weights = P / (1 + squared(points))
        points = np.einsum("ij,ijc->ic", weights, neighbours) / weights.sum(axis=1)[:, None]

    nearness = distances[:, -1:] / np.maximum(distances, 1e-50 * distances[:, -1:] + 1e-300)
    pulls = np.maximum(nearness - _NEAR_COPY, 0) ** 2
    points += np.einsum("ij,ijc->ic", pulls, neighbours)
    points /= 1 + pulls.sum(axis=1, keepdims=True)
    return np.where(distances[:, :1] == 0, neighbours[:, 0], points)

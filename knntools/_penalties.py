"""Two terms that DNet-kNN can add to its loss.

The t-SNE penalty keeps the structure within each class, to which the other losses are blind.

The adversarial term moves each row a fixed distance, in the direction that most raises its loss
(Goodfellow, Shlens and Szegedy, 2015), and asks that it still find its class among the rows that
were not moved. That widens the margin in the input, which growing the codes cannot fake.
"""

import math
from collections.abc import Callable

import numpy as np

from . import _maps, affinities, kernels
from ._collapse import mcml_between
from ._search import nearest_others
from ._utils.arrays import Array
from .network import Network
from .optimize import Objective

Loss = Callable[[Array], tuple[float, Array]]

_PERPLEXITY = 30


def with_tsne(loss: Loss, X: Array, labels: Array, weight: float) -> Loss:
    """`loss`, plus `weight` times the KL divergence of t-SNE within each class of the rows X."""
    classes = []
    for rows in (np.flatnonzero(labels == c) for c in np.unique(labels)):
        if len(rows) > 2:  # in a pair, each row has no choice of neighbour
            perplexity = min(_PERPLEXITY, max((len(rows) - 1) / 3, 1))
            length = affinities.list_length(len(rows) - 1, 1, perplexity)
            distances, indices = nearest_others(X[rows], length)
            P, entropy = affinities.subset_marginals(distances, 1, perplexity)
            classes.append((rows, _maps.exact_loss(affinities.as_sparse(P, indices), 1), entropy))

    def both(codes: Array) -> tuple[float, Array]:
        value, gradient = loss(codes)
        for rows, cross_entropy, entropy in classes:
            part, part_gradient = cross_entropy(codes[rows], 1)
            value += weight * (part - entropy)
            gradient[rows] += weight * part_gradient
        return value, gradient

    return both


def with_adversary(
    network: Network, twin: Network, X: Array, labels: Array, loss: Loss, step: float
) -> Objective:
    """`loss` of the codes of X, plus `mcml_between` the moved rows and X, given the parameters.

    The first call moves the rows, and later calls keep them, as a line search needs. `twin`
    shares the network's parameters, and holds the activations of the moved rows.
    """
    moved: Array | None = None

    def f(parameters: Array) -> tuple[float, Array]:
        nonlocal moved
        network.parameters[...] = parameters
        codes = network.forward(X)
        if moved is None:
            # Only its direction matters, and a tiny gradient would underflow on the way down.
            uphill = _unit_rows(mcml_between(codes, codes, labels)[1])
            moved = X + step * _unit_rows(network.input_gradient(uphill))
        value, slopes = loss(codes)
        extra, moved_slopes, extra_slopes = mcml_between(twin.forward(moved), codes, labels)
        gradient = network.backward(slopes + extra_slopes)
        gradient += twin.backward(moved_slopes)
        return value + extra, gradient

    return f


def distance_between_classes(X: Array, labels: Array) -> float:
    """The median distance from a row to the nearest row of another class. For a small sample."""
    X = X - X.mean(axis=0, dtype=np.float64)
    lengths = (X * X).sum(axis=1)
    squared = np.where(labels[:, None] == labels, np.inf, lengths[:, None] + lengths - 2 * X @ X.T)
    typical = float(np.median(squared.min(axis=1)))
    return math.sqrt(typical) if 0 < typical < math.inf else 0.0


def _unit_rows(A: Array) -> Array:
    xp = kernels.active().xp
    lengths = xp.sqrt((A * A).sum(axis=1, keepdims=True))
    return A / xp.maximum(lengths, 1e-18)

"""Adam for a rectified network on sparse rows, at a cost that does not grow with the columns.

A batch uses few of the columns, and so few of the rows of the first layer's weights. Each step
takes those rows out, with the later layers, as a narrower network. The other rows do not move.

Adam gives every weight a step of about the same size, so a word that occurs once would move as far
as a common one, and be memorised. The first layer's weights therefore share one running mean v of
their squared gradients, and have no momentum or decay:

    W <- W - 75 rate g / sqrt(v).

A word that training never saw keeps its random weights, and still makes texts that share it alike.
"""

import math
from collections.abc import Callable

import numpy as np

from ..._training.adam import BatchGradient
from ..._training.run import Run
from ..._utils.arrays import Array, Matrix
from ...network import Network, zero_parameters
from ...optimize import Objective

_FIRST_LAYER_RATE = 75  # a sparse row has length 1, so its weights must be much larger than usual


def narrowed(X: Matrix, sizes: tuple[int, ...]) -> tuple[Matrix, tuple[Network, Network]]:
    """X without its unused columns, and two networks for it that share their weights."""
    columns = _used_columns(X)
    sizes = len(columns), *sizes[1:]
    rows = type(X)((X.data, columns.searchsorted(X.indices), X.indptr), (X.shape[0], len(columns)))
    first = Network(sizes, activation="relu", parameters=zero_parameters(sizes))
    return rows, (first, Network(sizes, activation="relu", parameters=first.parameters))


def with_first_layer_steps(
    run: Run,
    encoder: Network,
    batch: Callable[[int], Matrix],
    objective_at: Callable[[int], Objective],
    rate_at: Callable[[int], float],
) -> BatchGradient:
    """The gradient for Adam, of all but the first layer's weights. Each call moves those itself.

    `objective_at(step)` is that of the `narrowed` batch(step).
    """
    W, v = encoder.layers[0][0], run.keep("first layer", np.zeros(1))

    def gradient_at(step: int, rest: Array) -> tuple[float, Array]:
        columns = _used_columns(batch(step))
        used = W[columns]
        value, gradient = objective_at(step)(np.concatenate([used.ravel(), rest]))

        g = gradient[: used.size].reshape(used.shape)
        v[0] += (float(np.vdot(g, g)) / g.size - v[0]) / min(step + 1, 100)
        W[columns] = used - _FIRST_LAYER_RATE * rate_at(step) / (math.sqrt(v[0]) + 1e-8) * g
        return value, gradient[used.size :]

    return gradient_at


def _used_columns(X: Matrix) -> Array:
    """Column 0 is always among them, since a batch of empty rows would leave no network at all."""
    return np.union1d(X.indices, [0])

"""Ask for a margin in the input, which growing the codes cannot fake.

Each row is moved a fixed distance, in the direction that most raises its loss (Goodfellow, Shlens
and Szegedy, 2015), and must still find its class among the rows that were not moved. A sparse row
moves only among its own entries.
"""

import numpy as np

from ... import kernels
from ..._utils.arrays import Array, Matrix
from ..._utils.sparse import entry_rows, is_sparse, with_values
from ...losses._mcml import mcml_between
from ...network import Loss, Network
from ...optimize import Objective


def adversarial_backpropagation(
    network: Network,
    twin: Network,
    X: Array,
    labels: Array,
    loss: Loss,
    distance: float,
    groups: Array | None = None,
) -> Objective:
    """As `backpropagation`, plus `mcml_between` the rows moved by `distance` and the rows X.

    The first call moves the rows, and later calls keep them, as a line search needs. `twin`
    shares the network's parameters, and holds the activations of the moved rows.
    """
    moved: Array | None = None

    def objective(parameters: Array) -> tuple[float, Array]:
        nonlocal moved
        network.parameters[...] = parameters
        codes = network.forward(X)
        if moved is None:
            # Only its direction matters, and a tiny gradient would underflow on the way down.
            uphill = unit_rows(mcml_between(codes, codes, labels, groups)[1])
            moved = X + distance * unit_rows(network.input_gradient(uphill))
        value, code_gradient = loss(codes)
        extra, moved_gradient, extra_gradient = mcml_between(
            twin.forward(moved), codes, labels, groups
        )
        gradient = network.backward(code_gradient + extra_gradient)
        gradient += twin.backward(moved_gradient)
        return value + extra, gradient

    return objective


def unit_rows(A: Matrix) -> Matrix:
    xp = kernels.active().xp
    if is_sparse(A):
        rows = entry_rows(A)
        lengths = np.sqrt(np.bincount(rows, A.data**2))[rows].astype(A.dtype)
        return with_values(A, A.data / np.maximum(lengths, 1e-18))
    lengths = xp.sqrt((A * A).sum(axis=1, keepdims=True))
    return A / xp.maximum(lengths, 1e-18)

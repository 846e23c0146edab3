"""What k-NCA and LMNN share: a linear encoder, and the standardised rows on which it trains.

The encoder is a `Network` without hidden layers. No loss here moves its bias.
"""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._training.projections import STARTS, named_start
from .._training.rows import LazyRows, Rows, room_for
from .._utils import checks
from .._utils.arrays import Array, blocks, sample_rows
from ..kernels.rows import apply_in_blocks
from ..network import Network, set_layer, zero_parameters
from .scaling import Scaling

ADVICE = "scale='auto', another init or more n_components"


class Standardized:
    """The scaled rows of X, centred and of total variance 1.

    That last factor changes no ranking, but lets the optimiser take steps of a sensible size.
    `rows` are on the device. `units` is what each column was divided by.
    """

    def __init__(self, X: Array, scaling: Scaling, batch_size: int) -> None:
        # All the rows set the centre and the start, unless they are too many to hold.
        self._sampled = sample_rows(len(X), max(room_for(X) // (8 * X.shape[1]), batch_size, 2000))
        whole, to_device = len(self._sampled) == len(X), kernels.active().to_device
        scale = partial(scaling.apply, dtype=np.float64, limit=np.inf)
        self._sample = S = scale(X if whole else X[self._sampled])
        S -= (first := S[0].copy())  # which makes a constant column exactly zero
        S -= (mean := S.mean(axis=0))
        spread = math.sqrt(sum(np.vdot(S[b], S[b]) / len(S) for b in blocks(len(S)))) or 1
        S /= spread

        lazy = LazyRows(lambda rows: to_device((scale(rows) - first - mean) / spread), X)
        self.rows: Rows = to_device(S) if whole else lazy
        self.units, self._constant = scaling.span * spread, np.equal(*scaling.limits(X))

    def initial_encoder(
        self, init: str | ArrayLike, labels: Array, size: int, rng: np.random.Generator
    ) -> Network:
        """An encoder for these rows, from the name of a start or from a matrix of components."""
        if isinstance(init, str):
            W = named_start(init, self._sample, labels[self._sampled], size, rng)
        else:
            W = checks.as_matrix(init, "init").T * self.units[:, None]
        W[self._constant] = 0  # a constant column tells nothing, whatever it holds later
        encoder = Network(W.shape, parameters=zero_parameters(W.shape, np.float64))
        set_layer(encoder, 0, W)
        return encoder

    def components(self, encoder: Network) -> Array:
        """The encoder's matrix, in the units of the input."""
        return np.ascontiguousarray(kernels.active().to_host(encoder.layers[0][0]).T / self.units)


def check_parameters(n_components: object, init: object, max_iter: object, tol: object) -> None:
    checks.check_integer("n_components", n_components, 1, None)
    checks.check_integer("max_iter", max_iter, 0)
    checks.check_number("tol", tol, 0, math.inf)
    checks.check_init(init, *STARTS)


def code_width(X: Array, n_components: int | None, init: str | ArrayLike, batch_size: int) -> int:
    """Settle the number of components, and refuse a fit that cannot be held in memory."""
    n_rows, width = X.shape
    size = width if n_components is None else int(n_components)
    if not isinstance(init, str):
        size = np.shape(init)[0] if n_components is None else size
        if np.shape(init) != (size, width):
            raise ValueError(f"init must be of shape {(size, width)}, not {np.shape(init)}.")
    if size > width:
        raise ValueError(f"n_components={size} is more than the {width} feature(s) of X.")
    # L-BFGS holds about 30 copies of the weights, and the start needs a few square matrices.
    tables = batch_size * (width + 8 * size) + n_rows * size
    checks.check_memory(
        8 * (tables + 30 * width * size + 4 * min(n_rows, width) ** 2),
        f"An encoder from {width:,} to {size:,} columns on {n_rows:,} rows",
        "Lower n_components, or use fewer columns (by PCA, say).",
    )
    return size


def project(X: Array, components: Array) -> Array:
    """X @ components.T, which must not overflow."""
    limit = min(float(np.finfo(checks.float_type(X)).max), 1e100)

    def encode(rows: Array) -> Array:
        codes = rows @ components.T
        if not np.abs(codes).max() < limit:
            raise ValueError(
                f"The value {np.abs(rows).max():g} is too large for the model. Does it stand "
                "for a missing value?"
            )
        return codes

    return apply_in_blocks(encode, X)


def mahalanobis_matrix(components: Array) -> Array:
    checks.check_memory(8 * components.shape[1] ** 2, "The Mahalanobis matrix", "Use components_.")
    return components.T @ components

"""The standardised rows on which a linear encoder trains, and the way back to the input's units.

The encoder is a `Network` without hidden layers. No loss here moves its bias.
"""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ... import kernels
from ..._prepare import Prepared
from ..._prepare.scaling import Scaling
from ..._training.projections import principal_coordinates
from ..._training.rows import LazyRows, Rows, room_for
from ..._utils import checks
from ..._utils.arrays import Array, Matrix, blocks, sample_rows
from ..._utils.sparse import is_sparse
from ...network import Network, set_layer, zero_parameters
from .starts import named_start, sparse_start


class Standardized:
    """The `train` rows of X, scaled, centred and of total variance 1, for an encoder to `size`.

    That last factor changes no ranking, but lets the optimiser take steps of a sensible size.
    `rows` are on the device, and `unit` is the standard deviation of their widest column.

    Every gradient lies in the span of the rows. So if there are fewer rows than columns, and the
    encoder starts `in_span`, it is trained on the rows' coordinates there, which is much smaller.
    """

    def __init__(
        self, X: Array, train: Array, scaling: Scaling, size: int, batch_size: int, in_span: bool
    ) -> None:
        # All the rows set the centre and the start, unless they are too many to hold.
        (n, d), room = (len(train), X.shape[1]), max(room_for(X) // (8 * X.shape[1]), 2000)
        self._sampled, self._size = sample_rows(n, max(room, batch_size)), size
        whole, to_device = len(self._sampled) == n, kernels.active().to_device
        in_span = in_span and whole and n < d
        # L-BFGS and the folds hold 38 copies of the weights. The start needs square matrices.
        weights = n * min(n, size) if in_span else d * size
        tables = len(self._sampled) * d + 8 * batch_size * size + (len(X) + d) * size
        checks.check_memory(
            8 * (tables + 38 * weights + 4 * min(n, d) ** 2),
            f"An encoder from {d:,} to {size:,} columns on {n:,} rows",
            "Lower n_components, or use fewer columns (by PCA, say).",
        )

        scale = partial(scaling.apply, dtype=np.float64, limit=np.inf)
        S = scale(X[train[self._sampled]])
        S -= (first := S[0].copy())  # which makes a constant column exactly zero
        S -= (mean := S.mean(axis=0))
        spread = math.sqrt(sum(np.vdot(S[b], S[b]) / len(S) for b in blocks(len(S)))) or 1
        S /= spread
        self._units, self._constant = scaling.span * spread, np.equal(*scaling.limits(X))

        self.unit = math.sqrt(np.einsum("ij,ij->j", S, S).max() / len(S)) or 1
        self._wide = S if in_span and S.any() else None
        self._sample = S if self._wide is None else kernels.sheltered(principal_coordinates, S)
        lazy = LazyRows(lambda rows: to_device((scale(X[rows]) - first - mean) / spread), train)
        self.rows: Rows = to_device(self._sample) if whole else lazy

    def initial_encoder(
        self, init: str | ArrayLike, labels: Array, rng: np.random.Generator
    ) -> Network:
        """An encoder for these rows, from the name of a start or from a matrix of components."""
        if isinstance(init, str):
            W = kernels.sheltered(self._start, init, labels, rng)
        else:
            W = checks.as_matrix(init, "init").T * self._units[:, None]
        if self._wide is None:
            W[self._constant] = 0  # a constant column tells nothing, whatever it holds later
        encoder = Network(W.shape, parameters=zero_parameters(W.shape, np.float64))
        set_layer(encoder, 0, W)
        return encoder

    def components(self, encoder: Network) -> Array:
        """The encoder's matrix, in the columns and the units of the input."""
        W = kernels.active().to_host(encoder.layers[0][0])
        if self._wide is not None:
            W = self._wide.T @ (self._sample / (self._sample**2).sum(axis=0) @ W)
        components = np.zeros((self._size, len(W)))
        components[: W.shape[1]] = W.T / self._units
        return components

    def _start(self, name: str, labels: Array, rng: np.random.Generator) -> Array:
        size = min(self._size, self._sample.shape[1])
        return named_start(name, self._sample, labels[self._sampled], size, rng)


class SparseStandardized(Standardized):
    """For sparse rows. They are not centred, which changes no distance."""

    def __init__(self, X: Matrix, train: Array, scaling: Scaling, size: int) -> None:
        (n, d), self._size = (len(train), X.shape[1]), size
        checks.check_memory(
            8 * (38 * d + 8 * X.shape[0]) * size,
            f"An encoder from {d:,} to {size:,} columns on {n:,} rows",
            "Lower n_components, or use fewer columns.",
        )
        S = scaling.apply(X[train], np.float64, limit=np.inf)
        squares, sums = (np.bincount(S.indices, values, d) for values in (S.data**2, S.data))
        variances = np.maximum(squares / n - (sums / n) ** 2, 0)
        spread = math.sqrt(variances.sum()) or 1
        self.rows, self.unit = S / spread, math.sqrt(variances.max()) / spread or 1
        self._units, self._constant, self._wide = scaling.span * spread, squares == 0, None

    def _start(self, name: str, labels: Array, rng: np.random.Generator) -> Array:
        return sparse_start(name, self.rows, labels, self._size, rng)


def standardize(data: Prepared, size: int, batch_size: int, init: str | ArrayLike) -> Standardized:
    if is_sparse(data.X):
        return SparseStandardized(*data[:3], size)
    in_span = isinstance(init, str) and init in ("pca", "lda")
    return Standardized(*data[:3], size, batch_size, in_span)

"""What k-NCA and LMNN share: a linear map, its start, and training by L-BFGS."""

import math
from collections.abc import Callable
from functools import partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._rows import LazyRows, RowMap, Rows, map_rows, room_for
from .._utils.arrays import Array, blocks, sample_rows
from .._utils.checks import (
    as_matrix,
    check_init,
    check_integer,
    check_memory,
    check_number,
    float_type,
)
from ..io._model_file import FilePath
from ..network import Network
from ..optimize import Objective, lbfgs
from . import _projections, _scaling
from ._fields import Fields
from ._run import Run
from ._supervised import Supervised
from ._training import Plan, descend, join

# L-BFGS starts afresh after this many line searches, because only there can a checkpoint be made.
_ROUND = 100


class LinearLearner(Supervised):
    init: str | ArrayLike
    max_iter: int
    tol: float

    components_: Array
    _fields: ClassVar[Fields] = {"components_": "f code columns"}

    def fit(self, X: ArrayLike, y: ArrayLike, *, checkpoint: FilePath | None = None) -> Self:
        """Learn from the rows X (n, d) and their labels y (n,).

        With `checkpoint`, keep the progress in that file, and resume from it if it exists.
        """
        with self._draft() as model:
            rows = model._learn_columns(X)
            model._learn_classes(y, len(rows))
            model._train(rows, checkpoint)
        return self

    def get_mahalanobis_matrix(self) -> Array:
        """M (d, d): the squared distance between the codes of a and b is (a - b) M (a - b)."""
        self._check_fitted()
        check_memory(8 * self.n_features_in_**2, "The Mahalanobis matrix", "Use components_.")
        return self.components_.T @ self.components_

    def _prepare(
        self, run: Run, network: Network, X: Rows, labels: Array
    ) -> tuple[Callable[[int], Objective], Plan, float]:
        """The objective of each batch, the plan, and a factor that would suit the start."""
        raise NotImplementedError

    def _rows_at_once(self, n_rows: int) -> int:
        return n_rows

    def _train(self, X: Array, checkpoint: FilePath | None) -> None:
        labels = self._training_labels()
        self._choose_size(len(X))
        self._use_scaling(_scaling.for_neighbors(X, labels, self.scale, self.n_neighbors))
        # All the rows set the start, unless they are too many to hold.
        room = max(room_for(X) // (8 * X.shape[1]), self._rows_at_once(len(X)), 2000)
        some, constant = sample_rows(len(X), room), np.equal(*self._scaling.limits(X))
        sample, standardise, units = self._standardised(X if len(some) == len(X) else X[some])
        scaled: Rows = LazyRows(standardise, X)
        if len(some) == len(X):
            scaled = kernels.active().to_device(sample)

        with self._running(checkpoint, X, labels) as run:
            if isinstance(self.init, str):
                rng = run.rng("weights")
                W = _projections.start(self.init, sample, labels[some], self.n_components_, rng)
            else:
                W = as_matrix(self.init, "init").T * units[:, None]
            W[constant] = 0  # a constant column tells nothing, whatever it holds later
            # A network without hidden layers is a linear map. No loss here moves its bias.
            network = Network(W.shape, parameters=join([(W, np.zeros(W.shape[1]))]))
            batch, plan, factor = self._prepare(run, network, scaled, labels)
            if isinstance(self.init, str):
                network.parameters *= factor

            def codes() -> Array:
                weights = kernels.active().to_host(network.layers[0][0])
                self.components_ = np.ascontiguousarray(weights.T / units)
                return self._to_codes(X)

            descend(run, "fit", network, batch, plan, codes)
        self._remember(codes())
        if not run.stopped and self.max_iter:
            self._warn_if_nothing_learned("scale='auto', another init or more n_components")

    def _choose_size(self, n_rows: int) -> None:
        width = self.n_features_in_
        size = width if self.n_components is None else int(self.n_components)
        if not isinstance(self.init, str):
            shape = np.shape(self.init)
            size = shape[0] if self.n_components is None else size
            if shape != (size, width):
                raise ValueError(f"init must be of shape {(size, width)}, not {shape}.")
        if size > width:
            raise ValueError(f"n_components={size} is more than the {width} feature(s) of X.")
        self.n_components_ = size
        # L-BFGS holds about 30 copies of the weights, and the start needs a few square matrices.
        tables = self._rows_at_once(n_rows) * (width + 8 * size) + n_rows * size
        check_memory(
            8 * (tables + 30 * width * size + 4 * min(n_rows, width) ** 2),
            f"A map from {width:,} to {size:,} columns on {n_rows:,} rows",
            "Lower n_components, or use fewer columns (by PCA, say).",
        )

    def _standardised(self, X: Array) -> tuple[Array, RowMap, Array]:
        """The scaled rows, centred and of total variance 1; a function that does the same to other
        rows, for the device; and what each column was divided by.

        That last factor changes no ranking, but lets the optimiser take steps of a sensible size.
        """
        scale = partial(self._scaling.apply, dtype=np.float64, limit=np.inf)
        scaled = scale(X)
        scaled -= (first := scaled[0].copy())  # which makes a constant column exactly zero
        scaled -= (mean := scaled.mean(axis=0))
        spread = math.sqrt(sum(np.vdot(scaled[b], scaled[b]) / len(X) for b in blocks(len(X)))) or 1
        scaled /= spread

        def standardise(rows: Array) -> Array:
            return kernels.active().to_device((scale(rows) - first - mean) / spread)

        return scaled, standardise, self._span * spread

    def _full_batch_plan(self) -> Plan:
        return Plan(self.max_iter, _ROUND, 1, partial(lbfgs, tol=self.tol), least=_ROUND)

    def _to_codes(self, X: Array) -> Array:
        limit = min(float(np.finfo(float_type(X)).max), 1e100)

        def encode(rows: Array) -> Array:
            codes = rows @ self.components_.T
            if not np.abs(codes).max() < limit:
                raise ValueError(
                    f"The value {np.abs(rows).max():g} is too large for the model. Does it stand "
                    "for a missing value?"
                )
            return codes

        return map_rows(encode, X)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_components", self.n_components, 1, None)
        check_integer("max_iter", self.max_iter, 0)
        check_number("tol", self.tol, 0, math.inf)
        check_init(self.init, *_projections.STARTS)

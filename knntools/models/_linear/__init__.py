"""What k-NCA and LMNN share: a linear encoder, its starts, and its regularization."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from ..._base import ClassifierMixin, Learner, Saved
from ..._prepare import Prepared, prepare
from ..._prepare.choosing import Form
from ..._prepare.scaling import FURTHEST
from ..._training.checks import check_classes, warn_if_nothing_learned
from ..._training.run import Run
from ..._training.validation import Verdict
from ..._utils import checks
from ..._utils.arrays import Array, Matrix
from ..._utils.sparse import is_sparse
from ...kernels.rows import apply_in_blocks
from .regularization import GroupLasso, OnRows, only_calibrate
from .starts import STARTS


class LinearClassifier(Learner, ClassifierMixin):
    n_components: int | None
    init: str | ArrayLike
    regularization: str | None
    max_iter: int | str
    tol: float

    components_: Annotated[Array, "f code columns"]
    settings_: Saved[dict[str, Any]]

    def get_mahalanobis_matrix(self) -> Array:
        """Compute the matrix M of the learned distance.

        Returns
        -------
        ndarray of shape (n_features, n_features)
            M. The squared distance between the codes of a and b is (a - b) M (a - b).

        Examples
        --------
        >>> from knntools import KNCA, datasets
        >>> wine = datasets.load("wine")
        >>> KNCA(2).fit(wine.X, wine.y).get_mahalanobis_matrix().shape
        (13, 13)
        """
        self._check_fitted()
        A = self.components_
        checks.check_memory(8 * A.shape[1] ** 2, "The Mahalanobis matrix", "Use components_.")
        return A.T @ A

    @property
    def _is_regularized(self) -> bool:
        return self.regularization is not None and self.max_iter != 0

    def _prepare(self, X: Matrix, weights: Array | None = None) -> Prepared:
        """Also settles the scaling and the width of the codes."""
        k, groups = self.n_neighbors, self._given_groups
        check_classes(self._labels, self.classes_, k, groups)
        # The penalty treats every column alike, so they need equal spreads.
        form: Form = "spread" if self._is_regularized else "range"
        data = prepare(
            X,
            self._labels,
            k,
            scale=self.scale,
            form=form,
            weights=weights,
            groups=groups,
            columns=self.columns_,
        )
        self._scaling = data.scaling
        self.n_components_ = _code_width(X.shape[1], self.n_components, self.init)
        return data

    def _validate(
        self, run: Run, penalty: GroupLasso, objective: OnRows, data: Prepared, max_iter: int
    ) -> Verdict:
        if self._is_regularized:
            return penalty.cross_validate(run, objective, data)
        if self.decision == "soft" and max_iter:
            return only_calibrate(penalty.encoder, penalty.X, objective, data, max_iter, self.tol)
        return Verdict()

    def _keep_encoder(
        self, components: Array, X: Matrix, data: Prepared, verdict: Verdict, was_trained: bool
    ) -> None:
        """With the codes of the training rows, among which `predict` searches."""
        self.components_ = components
        self._keep_codes(X, self._encode(X), data, verdict)
        self._keep_peers()
        self.settings_["distance"] = "unlearned" if self._falls_back else "learned"
        if self._falls_back and self.n_components_ == X.shape[1]:  # so `transform` can give it too
            self.components_ = np.diag(1 / self._unlearned["span"])
        elif was_trained and not self._falls_back:
            advice = "scale='auto', another init or more n_components"
            warn_if_nothing_learned(self._codes[data.train], data.targets, self.n_neighbors, advice)

    def _encode(self, X: Array) -> Array:
        return project(X, self.components_)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        checks.check_integer("n_components", self.n_components, 1, None)
        checks.check_number("tol", self.tol, 0, math.inf)
        checks.check_init(self.init, *STARTS)
        checks.check_choice("regularization", self.regularization, "auto", None)
        checks.check_integer("max_iter", self.max_iter, 0, "auto")


def project(X: Matrix, components: Array) -> Array:
    """X @ components.T, but limited so that no distance between codes can overflow."""
    columns = np.ascontiguousarray(components.T) if is_sparse(X) else components.T
    return apply_in_blocks(lambda rows: (rows @ columns).clip(-FURTHEST, FURTHEST), X)


def _code_width(n_columns: int, n_components: int | None, init: str | ArrayLike) -> int:
    size = n_columns if n_components is None else int(n_components)
    if not isinstance(init, str):
        size = np.shape(init)[0] if n_components is None else size
        if np.shape(init) != (size, n_columns):
            raise ValueError(f"init must be of shape {(size, n_columns)}, not {np.shape(init)}.")
    if size > n_columns:
        raise ValueError(f"n_components={size} is more than the {n_columns} feature(s) of X.")
    return size

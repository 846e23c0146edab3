"""What k-NCA and LMNN share: a linear encoder, its starts, and its regularization."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from ..._base import ClassifierMixin, Learner, Saved
from ..._prepare import Prepared, prepare
from ..._prepare.choosing import Form
from ..._training.checks import warn_if_nothing_learned
from ..._utils import checks
from ..._utils.arrays import Array, Matrix
from ..._utils.sparse import is_sparse
from ...kernels.rows import apply_in_blocks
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

    def _prepare(self, X: Matrix, labels: Array) -> Prepared:
        """Also settles the scaling and the width of the codes."""
        # The penalty treats every column alike, so they need equal spreads.
        form: Form = "spread" if self._is_regularized else "range"
        data = prepare(X, labels, self.n_neighbors, scale=self.scale, form=form)
        self._scaling = data.scaling
        self.n_components_ = _code_width(X.shape[1], self.n_components, self.init)
        return data

    def _keep_encoder(self, components: Array, X: Matrix, was_trained: bool) -> None:
        """With the codes of the training rows, among which `predict` searches."""
        self.components_ = components
        self._index_rows(X)
        self._keep_peers()
        if was_trained:
            advice = "scale='auto', another init or more n_components"
            warn_if_nothing_learned(self._codes, self._labels, self.n_neighbors, advice)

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
    """X @ components.T, which must not overflow."""
    limit = min(float(np.finfo(checks.float_type(X)).max), 1e100)
    columns = np.ascontiguousarray(components.T) if is_sparse(X) else components.T

    def encode(rows: Array) -> Array:
        codes = rows @ columns
        if not np.abs(codes).max() < limit:
            raise ValueError(
                f"The value {abs(rows).max():g} is too large for the model. Does it stand "
                "for a missing value?"
            )
        return codes

    return apply_in_blocks(encode, X)


def _code_width(n_columns: int, n_components: int | None, init: str | ArrayLike) -> int:
    size = n_columns if n_components is None else int(n_components)
    if not isinstance(init, str):
        size = np.shape(init)[0] if n_components is None else size
        if np.shape(init) != (size, n_columns):
            raise ValueError(f"init must be of shape {(size, n_columns)}, not {np.shape(init)}.")
    if size > n_columns:
        raise ValueError(f"n_components={size} is more than the {n_columns} feature(s) of X.")
    return size

"""Tabular kNN for numbers: deep NCA, after ModernNCA (Ye, Yin, Zhan and Chao, 2024).

1. Make features from each column: a robust score, ramps between its quantiles, steps where the
   target changes sharply, and a flag for its gaps.
       _training/tabular/features.py
2. Train a few small encoders, each with a gate on every column, so that a row is predicted well by
   the rows whose codes are near its own. Each stops early on a fold that it holds out.
       The loss: losses/_soft_neighbors.py. The training: _training/tabular/members.py.
3. Fit, on those folds, how fast a neighbour's weight falls with its distance.
       neighbors/_member_weights.py
4. Answer with the mean of the members' weighted averages of training rows.

`train_ensemble`, in _base/tabular.py, takes steps 1 to 3.
"""

from collections.abc import Iterator
from typing import Annotated, Self

from numpy.typing import ArrayLike

from .. import kernels
from .._base import Learner, RegressorMixin, Saved, Seed, all_or_nothing
from .._decisions.weights import Weights
from .._prepare import scaling
from .._training.run import Callback
from .._utils.arrays import Array
from .._utils.checks import float_type
from ..io._model_file import FilePath
from . import _tabular as tabular
from ._tabular.ensemble import Ensemble
from ._tabular.members import choose_settings


class TabularKNNRegressor(Learner, RegressorMixin):
    """Predict a number from the rows of a table by a learned distance, with no tuning.

    Every answer is a weighted mean of training targets, which `explain` lists. So it never leaves
    their range, and `predict_quantiles` can say how much they vary.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The width of each member's codes, and of those that `transform` gives. "auto" is 16.
    n_estimators : int or "auto", default="auto"
        The number of members. "auto" is 8, falling to 3 on large tables. More are slower, and a
        little more accurate.
    max_iter : int or "auto", default="auto"
        The most iterations for each member, of 20 batches each. "auto" grows from 25 to 200 with
        the number of rows.
    random_state : int, Generator or RandomState, default=None
        The seed. It gives the same result whatever `n_jobs` is.
    verbose : bool, default=False
        Whether to show progress on standard error.
    callback : callable, default=None
        Called after each iteration with a record of its `stage`, `iteration`, `loss` and `seconds`,
        whose `codes()` encodes the training rows. It stops the fit by returning True.
    device : {"cpu", "cuda", "auto"}, default="cpu"
        Where to compute. "auto" takes a GPU if there is one.
    n_jobs : int, default=None
        Threads for the kernels. None uses every core, within OMP_NUM_THREADS, NUMBA_NUM_THREADS and
        any container's quota. BLAS has its own setting.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features_in_,)
        How much shuffling each column of the input raises the loss on held-out rows. They sum to 1.
    n_components_ : int
        The width of the codes.
    history_ : list of dict
        The `stage`, `iteration`, `loss` and `seconds` of every iteration. The loss is the members'
        mean, each on its own held-out rows.
    n_iter_ : int
        The number of iterations of the member that trained longest.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.
    columns_ : Columns or None
        How a frame's columns were encoded, which `read_table` can repeat on a file.

    References
    ----------
    Ye, Yin, Zhan and Chao (2024). Revisiting nearest neighbor for tabular data.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).random((400, 4))
    >>> y = X[:, 0] * X[:, 1]
    >>> model = TabularKNNRegressor(n_estimators=2, random_state=0).fit(X[:300], y[:300])
    >>> model.score(X[300:], y[300:]) > 0.9, bool(model.feature_importances_[:2].sum() > 0.9)
    (True, True)
    """

    feature_importances_: Annotated[Array, "f inputs"]
    _arrays: Saved[dict[str, Array]]
    # What the base classes read as parameters, and this estimator does not offer.
    n_neighbors, scale = 5, None
    _takes_gaps = True

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        n_estimators: int | str = "auto",
        max_iter: int | str = "auto",
        random_state: Seed = None,
        verbose: bool = False,
        callback: Callback | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_estimators = n_estimators
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback
        self.device = device
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike, *, checkpoint: FilePath | None = None) -> Self:
        """Learn the members, and keep their codes of the training rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows, with NaN for gaps. A pandas, polars or Arrow table may also hold
            text, categories, booleans and dates.
        y : array-like of shape (n_samples,)
            The number to predict for each.
        checkpoint : str or path-like, default=None
            A file in which to keep the progress. If it exists, the fit resumes from it.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> import pandas as pd
        >>> X = pd.DataFrame({"colour": ["red", "blue", "red", None] * 9, "size": range(36)})
        >>> model = TabularKNNRegressor(n_estimators=2, random_state=0).fit(X, 2.5 * X["size"])
        >>> model.feature_importances_.round().tolist()
        [0.0, 1.0]
        """
        X = self._learn_columns(X)
        self._learn_targets(y, len(X))
        targets = self._targets
        train = tabular.rows_to_train_on(X, targets)
        settings = choose_settings(len(train), classes=False, **self._sizes)
        self.n_components_, self._scaling = settings.n_components, scaling.identity(X.shape[1])

        with self._training(checkpoint, X, targets) as run, kernels.serial_blas():
            self._arrays, self.feature_importances_ = tabular.train_ensemble(
                run, X, train, self._sources, self.n_features_in_, targets, settings
            )
        self._codes = self._arrays["codes"][:, : self.n_components_].copy()
        return self

    @property
    def _sizes(self) -> dict[str, int | str]:
        return {name: getattr(self, name) for name in ("n_components", "n_estimators", "max_iter")}

    def _ensemble(self) -> Ensemble:
        return self._cached("ensemble", lambda: Ensemble(self._arrays))

    def _encode(self, X: Array) -> Array:
        return self._query_codes(X)[:, : self.n_components_].astype(float_type(X))

    def _query_codes(self, X: Array | None) -> Array:
        return self._ensemble().full_codes(X)

    def _add_rows(self, X: Array) -> None:
        self._arrays, self._codes = tabular.with_more_rows(self._ensemble(), self._codes, X)

    def _neighbor_weights(self, queries: Array, left_out: Array) -> Iterator[Weights]:
        return self._ensemble().weights(self._reference(), queries, left_out)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        tabular.check_parameters(**self._sizes)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        Ensemble(self._arrays).check(len(self._codes), self._width)

"""What every estimator that learns codes has: a scaling, a seed, a history and `transform`."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._prepare.scaling import Scaling
from .._training.checkpoint import Checkpoint
from .._training.run import Callback, Run
from .._utils.arrays import Array, Matrix
from .._utils.checks import check_choice, check_integer, is_integer
from ..io._model_file import FilePath
from .estimator import Estimator, uses_fitted_model
from .lazy import lazy_over_dask
from .migrate import migrate
from .saving import Saved
from .scikit_learn import as_output

Seed = int | np.random.Generator | np.random.RandomState | None


class Learner(Estimator):
    _transforms = True
    scale: str | None
    random_state: Seed
    verbose: bool
    callback: Callback | None

    n_components_: Saved[int]
    scale_: Saved[str | None]
    history_: Saved[list[dict[str, Any]]]
    n_iter_: Saved[int]
    _seed: Saved[int]
    _offset: Annotated[Array, "f columns"]
    _span: Annotated[Array, "f columns"]
    _sklearn_output_config: dict[str, str]  # under this name, scikit-learn's clone keeps it
    fit: Callable[..., Self]

    @lazy_over_dask
    @uses_fitted_model
    def transform(self, X: ArrayLike) -> Any:
        """Encode rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The codes: float32 if X is, and otherwise float64. `set_output` can make them a table.

        Examples
        --------
        >>> from knntools import KNCA, datasets
        >>> wine = datasets.load("wine")
        >>> KNCA(2).fit(wine.X, wine.y).transform(wine.X[:5]).shape
        (5, 2)
        """
        codes = self._encode(self._match_columns(X))
        return self._as_output(codes, X)

    def fit_transform(
        self, X: ArrayLike, y: ArrayLike | None = None, *args: Any, **kwargs: Any
    ) -> Any:
        """Fit, and then encode the training rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,), default=None
            Their classes, if `fit` needs them.
        *args, **kwargs
            The other arguments of `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The codes, as from `transform`. But what a column of text says of the target comes from
            other rows, so a next step in a pipeline is not misled.

        Examples
        --------
        >>> from knntools import KNCA, datasets
        >>> wine = datasets.load("wine")
        >>> KNCA(2).fit_transform(wine.X, wine.y).shape
        (178, 2)
        """
        self.fit(X, y, *args, **kwargs)
        with kernels.using(self.device, self.n_jobs):
            return self._as_output(self._encode_training_rows(X), X)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the kind of table that `transform` returns.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, default=None
            "default" is a NumPy array. None leaves the choice as it is.

        Returns
        -------
        self
            The estimator.

        Examples
        --------
        >>> from knntools import KNCA, datasets
        >>> wine = datasets.load("wine")
        >>> list(KNCA(2).set_output(transform="pandas").fit_transform(wine.X, wine.y).columns)
        ['knca0', 'knca1']
        """
        check_choice("transform", transform, "default", "pandas", "polars", None)
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}
        return self

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Name the columns of the codes.

        Parameters
        ----------
        input_features : array-like of str, default=None
            If given, they are checked against the columns that `fit` saw.

        Returns
        -------
        ndarray of str, of shape (n_components,)
            The estimator's name in lower case, with a number.

        Examples
        --------
        >>> from knntools import LMNN, datasets
        >>> wine = datasets.load("wine")
        >>> LMNN(2).fit(wine.X, wine.y).get_feature_names_out().tolist()
        ['lmnn0', 'lmnn1']
        """
        self._check_fitted()
        if input_features is not None:
            given = np.asarray(input_features).tolist()
            if self._column_names and given != self._column_names:
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(given) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to {self.n_features_in_}."
                )
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{i}" for i in range(self.n_components_)], dtype=object)

    def _check_enough_rows(self, count: float) -> None:
        """A learner makes do with fewer than k rows to vote, since its fit has warned of them."""

    @property
    def _code_width(self) -> int:
        return self.n_components_

    def _as_output(self, codes: Array, X: Any) -> Any:
        kind = getattr(self, "_sklearn_output_config", {}).get("transform")
        return as_output(kind, codes, self.get_feature_names_out(), X)

    @property
    def _scaling(self) -> Scaling:
        return Scaling(self.scale_, self._offset, self._span)

    @_scaling.setter
    def _scaling(self, scaling: Scaling) -> None:
        self.scale_, self._offset, self._span = scaling

    @contextmanager
    def _training(self, checkpoint: FilePath | None, X: Matrix, *data: Matrix) -> Iterator[Run]:
        """A run on the prepared rows X, whose history becomes the model's when it ends.

        A checkpoint is resumed only if it was made from the same `data`: the rows as they were
        given, and then anything else that training depends on.
        """
        with closing(Run(draw_seed(self.random_state), self.verbose, self.callback)) as run:
            if checkpoint is not None:
                file = Checkpoint(checkpoint, self._describe(), data)
                is_encoded = self.columns_ is not None and not self.columns_.are_as_given
                saved = file.read(lambda old: migrate(old, self._our_class(), data, X, is_encoded))
                run.use_checkpoint(file, saved)
            run.codes = lambda: self._encode(X)
            yield run
            run.finish()
        self._seed, self.history_ = run.seed, run.history
        self.n_iter_ = run.history[-1]["iteration"] if run.history else 1

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("scale", self.scale, "auto", "columns", "global", None)
        if not isinstance(self.random_state, np.random.Generator | np.random.RandomState):
            check_integer("random_state", self.random_state, 0, None)
        if not isinstance(self.verbose, bool | np.bool_) and not is_integer(self.verbose):
            raise ValueError(f"verbose must be True or False, not {self.verbose!r}.")
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be a function or None, not {self.callback!r}.")


def draw_seed(random_state: Seed) -> int:
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(6))
    check_integer("random_state", random_state, 0, None)
    return draw_seed(np.random.default_rng()) if random_state is None else int(random_state)

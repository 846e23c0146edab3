"""What every estimator does: check its input, fit all or nothing, and save itself."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, ClassVar, Self

import numpy as np

from .. import kernels
from .._utils.arrays import Array
from .._utils.checks import as_matrix, check_choice, is_integer
from ..io import _model_file
from ..io._columns import Columns
from ..io._model_file import FilePath
from ._fields import Fields, export_fields
from ._sklearn import Compatible, not_fitted_error


class Estimator(Compatible):
    device: str
    n_jobs: int | None

    n_features_in_: int
    columns_: Columns | None  # how a file was encoded, for `read_table`; the command line sets it
    _column_names: list[str]  # empty unless fitted on a table with named columns
    _fields: ClassVar[Fields] = {"n_features_in_": int, "_column_names": list}

    def save(self, path: FilePath) -> None:
        """Write the fitted model to one .npz file, which `knntools.load` reads.

        The file appears whole or not at all. A callback is not saved, and nor is a random_state
        that is a generator.
        """
        self._check_fitted()
        self._check_parameters()
        values, arrays = export_fields(self)
        header = self._describe() | {"fitted": values}
        if self.columns_ is not None:
            header["columns"] = self._checked_columns().to_json()
        if output := getattr(self, "_sklearn_output_config", None):
            header["output"] = output["transform"]
        _model_file.write(path, header, arrays)

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns, if `fit` was given a table that has them."""
        if not getattr(self, "_column_names", None):
            raise AttributeError(f"{type(self).__name__} was not fitted on named columns.")
        return np.array(self._column_names, dtype=object)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from an earlier release lacks the parameters that came later."""
        vars(self).update(self._our_class()._defaults() | state)

    def _our_class(self) -> type["Estimator"]:
        """A user's subclass is saved as the class of ours that it extends."""
        return next(c for c in type(self).__mro__ if c.__module__.startswith(f"{__package__}."))

    def _describe(self) -> dict[str, Any]:
        """The class and its parameters, as a file can hold them."""
        ours = self._our_class()
        parameters = {name: getattr(self, name, d) for name, d in ours._defaults().items()}
        for name in parameters.keys() & {"callback", "random_state"}:
            if not is_integer(parameters[name]):
                parameters[name] = None
        return {"estimator": ours.__name__, "parameters": parameters}

    def _checked_columns(self) -> Columns:
        columns = self.columns_
        if not isinstance(columns, Columns) or len(columns.feature_names) != self.n_features_in_:
            raise ValueError("columns_ must be the .columns of the table that was fitted")
        return columns

    def _check_parameters(self) -> None:
        check_choice("device", self.device, "cpu", "cuda", "auto")
        if self.n_jobs is not None and (not is_integer(self.n_jobs) or self.n_jobs == 0):
            raise ValueError(
                "n_jobs must be a positive integer, or None or -1 for all cores, "
                f"not {self.n_jobs!r}."
            )

    def _check_loaded(self) -> None:
        """Raise ValueError if fields that came from a file contradict each other."""

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise not_fitted_error(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    @contextmanager
    def _draft(self) -> Iterator[Self]:
        """A shallow copy to fit. It replaces this estimator's state only if the fit ends well."""
        self._check_parameters()
        draft = copy.copy(self)
        with kernels.using(self.device, self.n_jobs):
            yield draft
            fitted = {name: kernels.active().to_host(value) for name, value in vars(draft).items()}
        vars(self).update(fitted)

    def _in_use(self) -> AbstractContextManager[None]:
        """The context of every method that needs a fitted model."""
        self._check_fitted()
        self._check_parameters()
        return kernels.using(self.device, self.n_jobs)

    def _learn_columns(self, X: Any) -> Array:
        """Check the training rows, and remember their columns."""
        matrix = as_matrix(X)
        self.n_features_in_, self._column_names = matrix.shape[1], _column_names(X)
        self.columns_ = None
        return matrix

    def _match_columns(self, X: Any, name: str = "X") -> Array:
        """Check other rows, which must have the columns of the training rows."""
        names = _column_names(X)
        if names and self._column_names and names != self._column_names:
            raise ValueError(_describe_mismatch(self._column_names, names))
        matrix = as_matrix(X, name)
        if matrix.shape[1] != self.n_features_in_:
            raise ValueError(
                f"{name} has {matrix.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return matrix


def _column_names(X: Any) -> list[str]:
    """A table's column names. Columns that are merely numbered have none."""
    columns = list(getattr(X, "columns", ()))
    return [str(c) for c in columns] if any(isinstance(c, str) for c in columns) else []


def _describe_mismatch(fitted: list[str], given: list[str]) -> str:
    """In scikit-learn's layout, which its checks compare to the letter."""
    lines = ["The feature names should match those that were passed during fit."]
    for title, names in (
        ("Feature names unseen at fit time:", set(given) - set(fitted)),
        ("Feature names seen at fit time, yet now missing:", set(fitted) - set(given)),
    ):
        if names:
            lines += [title, *(f"- {name}" for name in sorted(names)[:10])]
    if len(lines) == 1:
        lines += ["Feature names must be in the same order as they were in fit.", str(fitted[:10])]
    return "\n".join(lines) + "\n"

"""The errors, tags and output that scikit-learn expects, without depending on it.

scikit-learn is imported only in functions that it alone calls.
"""

import copy
import importlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from .._utils.arrays import Array
from .._utils.checks import as_array, warn


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return not_fitted_error, self.args


class DataConversionWarning(UserWarning):
    """An input had to be reshaped."""


def not_fitted_error(message: str) -> Exception:
    """Our NotFittedError, which is also scikit-learn's if that is loaded."""
    if theirs := sys.modules.get("sklearn.exceptions"):
        return _joint_error(theirs.NotFittedError)(message)
    return NotFittedError(message)


@cache
def _joint_error(theirs: type) -> type[Exception]:
    return type("NotFittedError", (NotFittedError, theirs), {})


def flattened(y: Any, n_rows: int) -> Any:
    """y, or with a warning its one column."""
    if y is None or (column := as_array(y, "y")).shape != (n_rows, 1):
        return y
    theirs = sys.modules.get("sklearn.exceptions")
    message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
    warn(message, theirs.DataConversionWarning if theirs else DataConversionWarning)
    return column.ravel()


def tags(predicts_as: str | None, transforms: bool, allow_nan: bool) -> Any:
    from sklearn import utils

    return utils.Tags(
        estimator_type=predicts_as,
        target_tags=utils.TargetTags(required=predicts_as is not None),
        transformer_tags=utils.TransformerTags(["float64", "float32"]) if transforms else None,
        classifier_tags=utils.ClassifierTags() if predicts_as == "classifier" else None,
        regressor_tags=utils.RegressorTags() if predicts_as == "regressor" else None,
        input_tags=utils.InputTags(sparse=True, allow_nan=allow_nan),
    )


def metadata_request(estimator: Any) -> Any:
    """Every optional argument of `fit` and `score` is asked for, unless the user has said not."""
    from sklearn.utils.metadata_routing import MetadataRequest

    if hasattr(estimator, "_metadata_request"):  # under this name, scikit-learn's clone keeps it
        return copy.deepcopy(estimator._metadata_request)
    request = MetadataRequest(owner=type(estimator).__name__)
    for method in {"fit", "score"} & set(dir(estimator)):
        for name in inspect.signature(getattr(estimator, method)).parameters:
            if name not in ("X", "y"):
                getattr(request, method).add_request(param=name, alias=True)
    return request


def request_setter(method: str) -> Callable[..., Any]:
    """The method `set_fit_request` or `set_score_request`."""

    def set_request(self: Any, **aliases: bool | str | None) -> Any:
        """Tell scikit-learn's router which optional arguments to pass to this method.

        Parameters
        ----------
        **aliases : bool, str or None
            For each argument: True to pass it, which is the default, False not to, None to refuse
            it, or the name under which the router is given it.

        Returns
        -------
        self
            The estimator.

        Examples
        --------
        >>> from knntools import KNNClassifier
        >>> model = KNNClassifier().set_fit_request(sample_weight=False)
        >>> model.get_metadata_routing().fit.requests
        {'sample_weight': False, 'groups': True}
        """
        request = metadata_request(self)
        known = getattr(request, method).requests
        if unknown := aliases.keys() - known:
            raise TypeError(f"{method} has no argument {min(unknown)!r}. It has {sorted(known)}.")
        for name, alias in aliases.items():
            getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request = request
        return self

    return set_request


def as_output(kind: str | None, codes: Array, names: Array, X: Any) -> Any:
    """The codes of X, as the kind of table that `set_output` or else scikit-learn asks for."""
    if kind is None and (sklearn := sys.modules.get("sklearn")):
        kind = sklearn.get_config()["transform_output"]
    if kind == "pandas":
        pandas = importlib.import_module("pandas")
        index = X.index if isinstance(X, pandas.DataFrame) else None
        return pandas.DataFrame(codes, index=index, columns=names)
    if kind == "polars":
        polars = importlib.import_module("polars")
        return polars.DataFrame(codes, schema=list(names), orient="row")
    return codes


def describe_mismatch(fitted: list[str], given: list[str]) -> str:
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

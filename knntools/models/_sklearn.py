"""What scikit-learn asks of an estimator, without depending on it.

scikit-learn is imported only in methods that it alone calls.
"""

import importlib
import inspect
import sys
from functools import cache
from typing import Any, Self

from .._utils.arrays import Array
from .._utils.checks import check_choice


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


def conversion_warning() -> type[Warning]:
    theirs = sys.modules.get("sklearn.exceptions")
    return theirs.DataConversionWarning if theirs else DataConversionWarning


class Compatible:
    """Parameters, tags and routing. The parameters are the arguments of `__init__`."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: p.default for name, p in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments. Their values are checked by `fit`."""
        if unknown := params.keys() - self._defaults():
            raise ValueError(
                f"{type(self).__name__} has no parameter {min(unknown)!r}. "
                f"It has {', '.join(self._defaults())}."
            )
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        changed = [
            f"{name}={getattr(self, name)!r}"
            for name, default in self._defaults().items()
            if repr(getattr(self, name)) != repr(default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        classifies, transforms = hasattr(self, "predict"), hasattr(self, "transform")
        return utils.Tags(
            estimator_type="classifier" if classifies else None,
            input_tags=utils.InputTags(sparse=True),
            target_tags=utils.TargetTags(required=classifies),
            classifier_tags=utils.ClassifierTags() if classifies else None,
            transformer_tags=utils.TransformerTags(["float64", "float32"]) if transforms else None,
        )

    def get_metadata_routing(self) -> Any:
        """Ask scikit-learn's router for each optional argument of `fit` and `score`."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "score"):
            if hasattr(self, method):
                for name in inspect.signature(getattr(self, method)).parameters.keys() - {"X", "y"}:
                    getattr(request, method).add_request(param=name, alias=True)
        return request


class FrameOutput:
    """`set_output`, for transformers."""

    _sklearn_output_config: dict[str, str]  # under this name, scikit-learn's clone keeps it

    def set_output(self, *, transform: str | None = None) -> Self:
        """Have `transform` return a "pandas" or "polars" table, or the "default" array."""
        check_choice("transform", transform, "default", "pandas", "polars", None)
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}
        return self

    def _as_output(self, codes: Array, names: Array, X: Any) -> Any:
        kind = getattr(self, "_sklearn_output_config", {}).get("transform")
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

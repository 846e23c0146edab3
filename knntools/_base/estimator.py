"""What every estimator does: hold parameters, check input, fit all or nothing, and save itself."""

import copy
import inspect
import threading
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np

from .. import kernels
from .._training.checkpoint import WeightsDoNotFit
from .._utils.arrays import Array, Matrix
from .._utils.checks import as_matrix, check_choice, is_integer, warn
from .._utils.sparse import as_rows, is_mostly_zeros
from .._utils.system import ProcessLock
from ..io import _model_file
from ..io._columns import Columns
from ..io._encoding.answers import Lesson
from ..io._formats.frames import column_names
from ..io._frames import advice_for, as_table, as_table_for
from ..io._model_file import FORMAT_VERSION, FilePath, Header
from ..neighbors._dask import computed
from .migrate import migrate
from .saving import Saved, as_attributes, as_state, fields, for_a_file
from .scikit_learn import (
    describe_mismatch,
    metadata_request,
    not_fitted_error,
    request_setter,
    tags,
)

Method = TypeVar("Method", bound=Callable[..., Any])

_making_shared = threading.Lock()


def all_or_nothing(method: Method) -> Method:
    """For a method that changes the model. It runs on the chosen device, on a draft.

    The draft replaces the model's state in one step at the end, so an error or Ctrl-C changes
    nothing. Threads take turns, or one would overwrite what another had added.
    """

    @wraps(method)
    def guarded(self: "Estimator", *args: Any, **kwargs: Any) -> "Estimator":
        self._check_parameters()
        with self._shared().turn(), kernels.using(self.device, self.n_jobs):
            try:
                method(draft := copy.copy(self), *args, **kwargs)
            except WeightsDoNotFit:
                kwargs["checkpoint"] = _beside(Path(kwargs["checkpoint"]))
                method(draft := copy.copy(self), *args, **kwargs)
            to_host = kernels.active().to_host
            vars(self).update({name: to_host(value) for name, value in vars(draft).items()})
            self._shared().cache.clear()
        return self

    return cast(Method, guarded)


def _beside(checkpoint: Path) -> Path:
    other = checkpoint.with_suffix(f".again{checkpoint.suffix}")
    warn(
        f"The weights in {checkpoint} do not fit the model that this fit has chosen, so it starts "
        f"again. That file is kept as it is, and the new progress goes to {other}."
    )
    return other


def uses_fitted_model(method: Method) -> Method:
    """For a method that only reads the model. It runs on the chosen device, on a snapshot.

    So a fit or an `add` in another thread cannot change the model halfway through the call.
    """

    @wraps(method)
    def guarded(self: "Estimator", *args: Any, **kwargs: Any) -> Any:
        snapshot = self._snapshot()
        snapshot._between_calls = self._shared()
        snapshot._check_fitted()
        snapshot._check_parameters()
        with kernels.using(snapshot.device, snapshot.n_jobs):
            return method(snapshot, *args, **kwargs)

    return cast(Method, guarded)


class _Shared:
    """What the calls on one model have in common, but is neither fitted nor saved."""

    def __init__(self) -> None:
        self.cache: dict[object, Any] = {}
        self.turn = ProcessLock()


class Estimator:
    """The parameters are the arguments of `__init__`, as in scikit-learn."""

    __slots__ = ("__dict__", "__weakref__", "_between_calls")  # which keeps the last out of vars()
    _between_calls: _Shared

    _predicts_as: str | None = None  # "classifier" or "regressor"
    _transforms = False
    _takes_gaps = False  # whether X may hold NaN
    _keeps_text = False  # whether it reads free text itself, so that no encoding of it is needed
    device: str
    n_jobs: int | None

    n_features_in_: Saved[int]
    columns_: Columns | None  # how a frame or a file was encoded
    _encoded_width: Saved[int]  # 0 for an array
    _column_names: Saved[list[str]]  # empty unless fitted on a table with named columns

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the estimator's parameters.

        Parameters
        ----------
        deep : bool, default=True
            Ignored, since no parameter is itself an estimator.

        Returns
        -------
        dict
            The constructor's arguments, by name.

        Examples
        --------
        >>> from knntools import KNCA
        >>> KNCA(2).get_params()["n_components"]
        2
        """
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change some parameters. Their values are checked when the estimator is next used.

        Parameters
        ----------
        **params : dict
            The constructor's arguments, by name.

        Returns
        -------
        self
            The estimator.

        Examples
        --------
        >>> from knntools import KNCA
        >>> KNCA().set_params(n_neighbors=3)
        KNCA(n_neighbors=3)
        """
        if unknown := params.keys() - self._defaults():
            raise ValueError(
                f"{type(self).__name__} has no parameter {min(unknown)!r}. "
                f"It has {', '.join(self._defaults())}."
            )
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn's router which optional arguments `fit` and `score` take.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
            A request for each of them, as `set_fit_request` and `set_score_request` left it.

        Examples
        --------
        >>> from knntools import KNNClassifier
        >>> KNNClassifier().get_metadata_routing().fit.requests
        {'sample_weight': True, 'groups': True}
        """
        return metadata_request(self)

    set_fit_request = request_setter("fit")

    def save(self, path: FilePath) -> None:
        """Write the fitted model to one .npz file, which `knntools.load` reads.

        The file appears whole or not at all. A callback is not saved, and nor is a `random_state`
        that is a generator.

        Parameters
        ----------
        path : str or path-like
            The file to write. No extension is added.

        Examples
        --------
        >>> import tempfile
        >>> from knntools import KNNClassifier
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     KNNClassifier(1).fit([[0], [5]], ["a", "b"]).save(f"{folder}/model.npz")
        """
        model = self._snapshot()  # another thread may be adding rows
        model._check_fitted()
        model._check_parameters()
        if model.columns_ is not None:
            model._checked_columns()
        ours = self._our_class()
        state = as_state(ours, {name: getattr(model, name) for name in [*fields(ours), "columns_"]})
        state["fitted"], arrays = for_a_file(ours, state["fitted"])
        arrays |= {f"columns.{name}": each for name, each in state.pop("column_arrays", {}).items()}
        header = state | model._describe()
        if output := getattr(self, "_sklearn_output_config", None):
            header["output"] = output["transform"]
        _model_file.write(path, header, arrays)

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns, as an array of str, if `fit` was given a table with names."""
        if not getattr(self, "_column_names", None):
            raise AttributeError(f"{type(self).__name__} was not fitted on named columns.")
        return np.array(self._column_names, dtype=object)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> Header:
        return as_state(self._our_class(), vars(self._snapshot()))

    def __setstate__(self, state: Header) -> None:
        state = migrate(state, ours := self._our_class())
        if state["format_version"] > FORMAT_VERSION:
            raise ValueError("This pickle is of a newer format. Upgrade to a newer knntools.")
        vars(self).update(as_attributes(ours, state) | state["parameters"])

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
        return tags(self._predicts_as, self._transforms, self._takes_gaps)

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: p.default for name, p in inspect.signature(cls).parameters.items()}

    @classmethod
    def _our_class(cls) -> Any:
        """A user's subclass is saved as the class of ours that it extends."""
        return next(c for c in cls.__mro__ if c.__module__.startswith("knntools.models."))

    def _snapshot(self) -> Self:
        """The model as it is now, which later changes leave alone."""
        return copy.copy(self)

    def _describe(self) -> dict[str, Any]:
        """The class and its parameters, as a file can hold them."""
        ours = self._our_class()
        parameters = {name: getattr(self, name, d) for name, d in ours._defaults().items()}
        for name in parameters.keys() & {"callback", "random_state"}:
            if not is_integer(parameters[name]):
                parameters[name] = None
        if isinstance(parameters.get("class_weight"), dict):  # JSON would turn its keys into text
            parameters["class_weight"] = list(parameters["class_weight"].items())
        return {"estimator": ours.__name__, "parameters": parameters}

    def _checked_columns(self) -> Columns:
        columns = self.columns_
        if not isinstance(columns, Columns) or columns.width != self._width:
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

    def _shared(self) -> _Shared:
        """It is made on first use, because scikit-learn lets `__init__` set only parameters."""
        if not hasattr(self, "_between_calls"):
            with _making_shared:
                self._between_calls = getattr(self, "_between_calls", _Shared())
        return self._between_calls

    def _encode(self, X: Array) -> Array:
        """The codes of checked rows. Without an encoder, they are the rows themselves."""
        return X

    def _encode_training_rows(self, X: Any) -> Array:
        return self._encode(self._match_columns(X))

    @property
    def _width(self) -> int:
        """The number of columns once they are all numbers."""
        return self._encoded_width or self.n_features_in_

    @property
    def _sources(self) -> Array:
        """For each of those, the column of the input that it came from."""
        is_encoded = self._encoded_width and self.columns_ is not None
        return np.array(self._checked_columns().sources if is_encoded else range(self._width))

    @property
    def _input_names(self) -> list[str]:
        if self.columns_ is None:
            return self._column_names or [f"column {i}" for i in range(self.n_features_in_)]
        names = [column.name for column in self.columns_.inputs]
        return names if self._encoded_width else self.columns_.feature_names

    def _learn_columns(self, X: Any, teach: Callable[[int], Lesson | None] | None = None) -> Array:
        """Check the training rows, and remember their columns. A frame is encoded first.

        `teach(n_rows)` checks any targets, and gives them if the encoding may learn from them.
        """
        X = computed(X)
        self._column_names = column_names(X) or []
        with advice_for(X):
            if (table := as_table(X)) is None:
                matrix = self._as_rows(X, "X", self._takes_sparse)
                self.columns_, self.n_features_in_, self._encoded_width = None, matrix.shape[1], 0
                if teach:
                    teach(matrix.shape[0])
                return matrix
            lesson = teach(table.n_rows) if teach else None
            rows = np.flatnonzero(lesson.weights) if lesson else None
            with kernels.serial_blas():  # so that a checkpoint finds the same numbers again
                X, self.columns_ = table.learn(rows, self._takes_gaps, lesson, self._keeps_text)
        self.n_features_in_, self._encoded_width = len(self.columns_.inputs), X.shape[1]
        return self._as_rows(X, "X", self._takes_sparse)

    def _match_columns(self, X: Any, name: str = "X", are_added: bool = False) -> Array:
        """Check other rows, which must have the columns of the training rows.

        If they `are_added`, the model keeps any new categories that they have.
        """
        X = computed(X)
        names, columns = column_names(X), self.columns_
        self._check_names(names)
        with advice_for(X):
            if columns and (table := as_table_for(X, columns, self._column_names, name)):
                if are_added:
                    columns = self.columns_ = table.with_added_values(columns)
                X = table.encode(columns)
        matrix = self._as_rows(X, name, self._encodes_sparse)
        if matrix.shape[1] != self._width:
            is_encoded = columns and not columns.are_numbers and not names
            hint = " Pass a frame, which it can encode." if is_encoded else ""
            raise ValueError(
                f"{name} has {matrix.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self._width} features as input.{hint}"
            )
        return matrix

    def _check_names(self, names: list[str] | None) -> None:
        if names and self._column_names and names != self._column_names:
            # What is not used may come and go. Arrow makes a column of a pandas index.
            columns = self.columns_.columns if self.columns_ else ()
            unused = {c.name for c in columns if not c.width} | {"__index_level_0__"}
            used = [[n for n in each if n not in unused] for each in (self._column_names, names)]
            if used[0] != used[1]:
                raise ValueError(describe_mismatch(*used))

    @property
    def _takes_sparse(self) -> bool:
        """Whether `fit` keeps sparse rows sparse."""
        return False

    @property
    def _encodes_sparse(self) -> bool:
        """Whether the fitted model does."""
        return self._takes_sparse

    def _as_rows(self, X: Any, name: str, keep_sparse: bool) -> Matrix:
        if keep_sparse and is_mostly_zeros(X):
            return as_rows(X, name)
        return as_matrix(X, name, gaps=self._takes_gaps)

"""Answer for a Dask array or frame with a lazy one, which has a task for each chunk.

Dask does the rest: it sends the model, as one value of the graph, once to each worker that needs
it, and repeats the tasks of a worker that is lost.
"""

import sys
from functools import wraps
from typing import Any, NamedTuple, cast

import numpy as np

from .._utils.checks import float_type
from ..io._formats.frames import column_names
from ..neighbors._dask import is_dask_array, is_dask_frame
from .estimator import Method


class Answer(NamedTuple):
    """What a method gives, which Dask must know before it runs anything."""

    method: str
    dtype: Any
    columns: list[str] | None  # None for one value a row


def lazy_over_dask(method: Method) -> Method:
    """For a method of rows that answers for each row by itself."""

    @wraps(method)
    def dispatch(self: Any, *args: Any, **kwargs: Any) -> Any:
        X = args[0] if args else kwargs.get("X")
        if not (is_dask_array(X) or is_dask_frame(X)):
            return method(self, *args, **kwargs)
        model = self._snapshot()  # so that a later change cannot reach the answers
        model._check_fitted()
        model._check_parameters()
        model._check_names(column_names(X))
        if getattr(model, "callback", None):  # which a worker may be unable to import
            model.callback = None
        over = _over_array if is_dask_array(X) else _over_frame
        return over(model, X, _answer_of(model, method.__name__, X))

    return cast(Method, dispatch)


def _answer_of(model: Any, method: str, X: Any) -> Answer:
    if method == "transform":
        if getattr(model, "_has_sparse_codes", False):
            raise ValueError("Sparse codes cannot go in a Dask collection. Set n_components.")
        dtype = float_type(X) if is_dask_array(X) else np.float64
        return Answer(method, dtype, model.get_feature_names_out().tolist())
    if method == "predict_proba":
        return Answer(method, np.float64, list(map(str, model.classes_)))  # as Parquet needs
    has_classes = method == "predict" and hasattr(model, "classes_")
    return Answer(method, model.classes_.dtype if has_classes else np.float64, None)


def _shared(model: Any) -> Any:
    """An estimator is a dataclass, which Dask would otherwise take apart."""
    return sys.modules["dask"].delayed(model, traverse=False)


def _over_array(model: Any, X: Any, answer: Answer) -> Any:
    if X.shape[1:] != (model._width,):
        raise ValueError(f"X must be rows of {model._width} features, but has shape {X.shape}.")
    X, width = X.rechunk({1: -1}), () if answer.columns is None else (len(answer.columns),)
    return X.map_blocks(
        _for_chunk,
        _shared(model),
        answer=answer,
        chunks=(X.chunks[0], *zip(width)),
        drop_axis=None if width else 1,
        meta=np.empty((0, *width), answer.dtype),
    )


def _over_frame(model: Any, X: Any, answer: Answer) -> Any:
    meta = _for_partition(X._meta, model, answer)
    return X.map_partitions(_for_partition, _shared(model), answer=answer, meta=meta)


def _for_chunk(rows: Any, model: Any, answer: Answer) -> Any:
    if not rows.shape[0]:
        return np.empty(0 if answer.columns is None else (0, len(answer.columns)), answer.dtype)
    return np.asarray(getattr(model, answer.method)(rows), answer.dtype)


def _for_partition(rows: Any, model: Any, answer: Answer) -> Any:
    pandas, found = sys.modules["pandas"], _for_chunk(rows, model, answer)
    if answer.columns is None:
        return pandas.Series(found, rows.index, name=answer.method)
    return pandas.DataFrame(found, rows.index, answer.columns)

"""The state of an `Index`, which a file and a pickle both hold. Removed rows are not in it."""

from typing import Any

import numpy as np

from .. import kernels
from .._utils.arrays import Array
from .._utils.checks import as_matrix, check_choice, check_integer, exact_float_type
from .._utils.sparse import CSR_PARTS, as_rows, is_sparse
from ..io._model_file import FORMAT_VERSION, Header
from ._index import METHODS, METRICS
from ._live import LiveIndex
from ._scanner import CellPlan
from ._store import Store


def as_state(
    live: LiveIndex, names: list[str] | None, dtype: type
) -> tuple[Header, dict[str, Array]]:
    with live.lock():
        (X, numbers), next_number = live.store.rows(), live.store.next_number
        plan = live.build().plan(live.store) if live.is_approximate else None
    header = {
        "format_version": FORMAT_VERSION,
        "estimator": "Index",
        "parameters": {"method": live.method, "metric": live.metric, "random_state": live.seed},
        "fitted": {"next_index": next_number, "width": X.shape[1], "column_names": names},
    }
    header["fitted"]["is_float32"] = dtype is np.float32  # type: ignore[index]
    arrays = (
        {f"rows.{part}": getattr(X, part) for part in CSR_PARTS} if is_sparse(X) else {"rows": X}
    )
    arrays |= {f"cells.{name}": array for name, array in plan._asdict().items()} if plan else {}
    return header, arrays | {"numbers": numbers}


def from_state(
    header: Header, arrays: dict[str, Array]
) -> tuple[LiveIndex, list[str] | None, type]:
    """It checks all that the kernels trust, since anyone may have written a file."""
    (fitted, given), numbers = (header["fitted"], header["parameters"]), arrays["numbers"]
    check_choice("method", given["method"], *METHODS)
    check_choice("metric", given["metric"], *METRICS)
    check_integer("random_state", given["random_state"], 0)
    check_integer("next_index", fitted["next_index"], 0)
    shape = len(numbers), fitted["width"]
    if "rows" in arrays:
        X = as_matrix(arrays["rows"]) if len(numbers) else arrays["rows"]
        X = np.require(X, exact_float_type(X), ["C", "W"])
    else:
        parts = tuple(arrays[f"rows.{part}"] for part in CSR_PARTS)
        X = kernels.import_slow("scipy.sparse").csr_array(parts, shape=shape)
        X = as_rows(X) if len(numbers) else X
    steps = np.diff(numbers, prepend=-1, append=fitted["next_index"])
    if X.shape != shape or numbers.dtype.kind != "i" or steps.min() < 1:
        raise ValueError("the rows do not match their numbers")

    store = Store(X, numbers.astype(np.intp), fitted["next_index"])
    live = LiveIndex(store, given["method"], given["metric"], given["random_state"])
    if "cells.homes" in arrays:
        live.build(_checked_plan(arrays, shape, given["metric"] == "cosine"))
    return live, fitted["column_names"], np.float32 if fitted["is_float32"] else np.float64


def _checked_plan(arrays: dict[str, Array], shape: tuple[int, int], cosine: bool) -> CellPlan:
    types = np.float64, np.float32, np.int64, np.float64
    parts = zip(CellPlan._fields, types, strict=True)
    plan = CellPlan(*(arrays[f"cells.{name}"].astype(dtype, "C") for name, dtype in parts))
    (n, d), count = shape, len(plan.centres)
    if (
        [part.shape for part in plan] != [(d + 2,), (count, d + 1), (n,), ()]
        or not all(np.isfinite(part).all() for part in plan)
        or not 0 <= plan.homes.min() <= plan.homes.max() <= count
        or min(plan.reach, plan.frame[-2]) <= 0
        or plan.frame[-1] != cosine
    ):
        raise ValueError("the cells do not match the rows")
    return plan


def from_first_pickle(state: dict[str, Any]) -> tuple[LiveIndex, list[str] | None, type]:
    """Release 4880590 pickled the rows in the parts in which they were added."""
    first, *rest = state["_parts"]
    live = LiveIndex(Store.of(first), state["_method"], state["_metric"], state["_seed"])
    for part in rest:
        live.add(part.astype(exact_float_type(part)))
    return (
        live,
        state.get("_names"),
        np.float32 if live.store.X.dtype == first.dtype == "f" else np.float64,
    )

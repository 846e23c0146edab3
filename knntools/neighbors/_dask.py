"""Search the rows of a Dask array: one task for each chunk, and then tasks that merge the lists.

Dask runs each search where its chunk lies, and repeats it if the worker is lost.
"""

import sys
from typing import Any

import numpy as np

from .._utils.arrays import Array, Matrix, blocks
from .._utils.checks import as_matrix
from .._utils.sparse import as_rows
from ._index import FixedIndex, check_request, without_self

_MERGED = 8  # lists in one merge, which bounds a task's memory

NeighborLists = tuple[Array, Array]  # distances and indices, (queries, neighbours)


def is_dask_array(X: object) -> bool:
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(X, module.Array)


def is_dask_frame(X: object) -> bool:
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(X, module.DataFrame | module.Series)


def computed(X: Any) -> Any:
    """A Dask frame as a local one, which can be encoded."""
    return X.compute() if is_dask_frame(X) else X


def as_row_chunks(X: Any, name: str) -> Any:
    """The same array, with chunks of whole rows and known sizes. Its values are not yet checked."""
    if np.isnan(X.size):
        X = X.copy().compute_chunk_sizes()
    if X.ndim != 2 or 0 in X.shape:
        as_matrix(np.broadcast_to(0, X.shape), name)  # raises the usual error
    return X.rechunk({1: -1})


def search_chunks(X: Any, queries: Any, k: int, metric: str) -> NeighborLists:
    """`Index.query`, for X from `as_row_chunks`. The queries may also be checked rows."""
    dask = sys.modules["dask"]
    check_request(X.shape[0], None if queries is None else queries.shape[0], k)
    chunks, width = _checked_chunks(X, "X"), k + (queries is None)
    if queries is None:
        parts = [chunk for _, chunk in chunks]
    elif is_dask_array(queries):
        parts = [chunk for _, chunk in _checked_chunks(queries, "queries")]
    else:
        parts = [dask.delayed(queries, traverse=False)]

    tasks = []
    for part in parts:
        lists = [dask.delayed(_search)(*chunk, part, width, metric) for chunk in chunks]
        while len(lists) > 1:
            lists = [dask.delayed(_merge)(lists[few], width) for few in blocks(len(lists), _MERGED)]
        tasks += lists
    distances, indices = map(np.vstack, zip(*dask.compute(*tasks), strict=True))
    if queries is None:
        distances, indices = without_self(distances, indices, np.arange(len(indices)))
    return np.ascontiguousarray(distances), np.ascontiguousarray(indices)


def _checked_chunks(X: Any, name: str) -> list[tuple[int, Any]]:
    """For each chunk that has rows: the number of the first, and a task that checks them."""
    check, ends = sys.modules["dask"].delayed(as_rows), np.cumsum(X.chunks[0]).tolist()
    return [
        (start, check(chunk, f"{name}[{start}:{stop}]"))
        for chunk, start, stop in zip(X.to_delayed().ravel(), [0, *ends[:-1]], ends, strict=True)
        if start < stop
    ]


def _search(first: int, chunk: Matrix, queries: Matrix, k: int, metric: str) -> NeighborLists:
    distances, indices = FixedIndex(chunk, metric).query(queries, min(k, chunk.shape[0]))
    return distances, indices + first


def _merge(lists: list[NeighborLists], k: int) -> NeighborLists:
    """The lists come in the order of their chunks, so a stable sort puts ties in order of index."""
    distances, indices = map(np.hstack, zip(*lists, strict=True))
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, nearest, 1), np.take_along_axis(indices, nearest, 1)

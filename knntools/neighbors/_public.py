"""The index as callers see it. It checks their input, and `LiveIndex` does the work."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._utils import checks
from .._utils.arrays import Array, Matrix, sample_rows
from .._utils.sparse import as_rows, is_sparse
from ..io import _model_file
from ..io._formats.frames import column_names
from ..io._model_file import FORMAT_VERSION, FilePath
from . import _saving
from ._index import METHODS, METRICS, FixedIndex
from ._kneighbors import check_names, check_width
from ._live import LiveIndex, renumbered
from ._radius import as_graph, check_pairs, within
from ._store import Store


class Index:
    """Rows that can be searched many times, added to, removed and saved. Threads may share one.

    Rows are numbered from 0 as they come, and keep their numbers. `len` counts those that remain.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows to search. The index keeps a copy. Sparse rows stay sparse.
    method : {"auto", "exact", "approximate"}, default="auto"
        An approximate search may miss a few neighbours, but its distances are exact. "auto" is
        exact unless the search is large. Sparse rows are always searched exactly.
    metric : {"euclidean", "cosine"}, default="euclidean"
        The cosine distance is 1 - cos. A row of zeros is at 1 from every row.
    random_state : int, Generator or RandomState, default=None
        Seeds the approximate search. An exact search does not depend on it.

    Examples
    --------
    >>> index = Index([[0.0], [3.0]]).add([[4.0]])
    >>> len(index), index.query([[5.0]], k=2)
    (3, (array([[1., 2.]]), array([[2, 1]])))
    """

    def __init__(
        self,
        X: ArrayLike,
        *,
        method: str = "auto",
        metric: str = "euclidean",
        random_state: int | np.random.Generator | np.random.RandomState | None = None,
    ) -> None:
        checks.check_choice("method", method, *METHODS)
        checks.check_choice("metric", metric, *METRICS)
        if not isinstance(random_state, np.random.Generator | np.random.RandomState):
            checks.check_integer("random_state", random_state, 0, None)
            random_state = np.random.default_rng(random_state)
        rows, seed = as_rows(X), int.from_bytes(random_state.bytes(6))
        self._live = LiveIndex(Store.of(rows), method, metric, seed)
        self._names = column_names(X)
        self._dtype: type = checks.float_type(rows)  # of distances between its own rows

    def __len__(self) -> int:
        return self._live.store.n_rows

    def __getstate__(self) -> dict[str, Any]:
        header, arrays = _saving.as_state(self._live, self._names, self._dtype)
        return header | {"arrays": arrays}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "format_version" not in state:
            self._live, self._names, self._dtype = _saving.from_first_pickle(state)
        elif state["format_version"] > FORMAT_VERSION:
            raise ValueError("This pickle is of a newer format. Upgrade to a newer knntools.")
        else:
            self._live, self._names, self._dtype = _saving.from_state(state, state["arrays"])

    @property
    def indices(self) -> Array:
        """The numbers of the rows that remain, in order."""
        with self._live.lock():
            return self._live.store.numbers[self._live.store.present].copy()

    @property
    def next_index(self) -> int:
        """The number that the next added row will get."""
        return self._live.store.next_number

    def add(self, X: ArrayLike) -> Self:
        """Add rows, which are numbered after those already here.

        On average, it takes time in proportion to the new rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_new, n_features)
            They are kept sparse if the first rows were, and otherwise dense.

        Returns
        -------
        self
            The index. After an error it is as it was.

        Examples
        --------
        >>> len(Index([[0, 0]]).add([[1, 0], [0, 1]]))
        3
        """
        row: Any = X
        if self._is_one_row(row) and (largest := self._live.largest_of(row[0])) is not None:
            self._live.add(X, largest)
            return self
        rows, store = self._checked(X, "X"), self._live.store
        dtype = checks.exact_float_type(rows)
        if not store.is_sparse:
            rows = checks.as_matrix(rows) if is_sparse(rows) else rows
        self._live.add(
            type(store.X)(rows.astype(dtype)) if store.is_sparse else rows.astype(dtype, copy=False)
        )
        if checks.float_type(rows) is np.float64:
            self._dtype = np.float64
        return self

    def remove(self, indices: ArrayLike) -> Self:
        """Forget some rows. The others keep their numbers, and no later file or pickle holds these.

        On average, it takes time in proportion to the rows that are removed.

        Parameters
        ----------
        indices : int or array-like of int
            Their numbers.

        Returns
        -------
        self
            The index. If any of the rows is not in it, that is an error, and none is removed.

        Examples
        --------
        >>> Index([[0], [3], [4]]).remove(1).query([[3]], k=1)[1].tolist()
        [[2]]
        """
        if len(numbers := checks.as_row_numbers(indices)):
            self._live.remove(numbers)
        return self

    def query(self, queries: ArrayLike | None = None, k: int = 5) -> tuple[Array, Array]:
        """Find the k nearest rows to each query. Rows at equal distances come in order of index.

        Parameters
        ----------
        queries : array-like or sparse matrix of shape (n_queries, n_features), default=None
            If None, each row that remains is a query, in the order of `indices`. It is left out of
            its own list, but its duplicates are not.
        k : int, default=5
            The number of neighbours.

        Returns
        -------
        distances : ndarray of shape (n_queries, k)
            Nearest first. They are float32 for float32 queries, and otherwise float64.
        indices : ndarray of shape (n_queries, k)
            The rows at those distances.

        Examples
        --------
        >>> Index([[1, 0], [5, 0], [0, 2]], metric="cosine").query(k=1)[0].tolist()
        [[0.0], [0.0], [1.0]]
        """
        if type(k) is int and self._is_one_row(queries):
            row: Any = queries
            if found := self._live.query_one(row[0], k):
                return found[0].astype(row.dtype, copy=False), found[1]
        checks.check_integer("k", k, 1)
        if queries is None:
            distances, indices = renumbered(*self._live.fixed())(None, int(k))
            return distances.astype(self._dtype, copy=False), indices
        rows = self._checked(queries, "queries")
        distances, indices = self._live.searcher(rows.shape[0], k)[0](rows, int(k))
        return distances.astype(checks.float_type(rows), copy=False), indices

    def query_radius(self, queries: ArrayLike, radius: float) -> Any:
        """Find all the rows within a distance of each query.

        Parameters
        ----------
        queries : array-like or sparse matrix of shape (n_queries, n_features)
            The rows to search around.
        radius : float
            The greatest distance, which counts as within. One that would give more pairs than fit
            in memory is refused.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_queries, next_index)
            The distances, each in the column of its row's number. A query's entries are stored
            nearest first, and a distance of 0 is stored too.

        Examples
        --------
        >>> found = Index([[0], [3], [4], [9]]).query_radius([[4]], 1.5)
        >>> found.indices.tolist(), found.data.tolist()
        ([2, 1], [0.0, 1.0])
        """
        checks.check_number("radius", radius, 0, np.inf)
        rows = self._checked(queries, "queries")
        n_pairs = rows.shape[0] * len(self)
        if n_pairs > 2**24:  # a sample shows at once if it is hopeless
            index, asked = self._live.fixed()[0], rows[sample_rows(rows.shape[0], 300)]
            some = FixedIndex(index.X[sample_rows(len(index), 1000)], self._live.metric)
            check_pairs(
                n_pairs * np.mean(some.query(asked, len(some))[0] <= radius), radius, "about"
            )
        search, n_rows, width = self._live.searcher(rows.shape[0], 1)
        query, distance, found = within(search, rows, radius, n_rows)
        return as_graph(
            query, distance.astype(checks.float_type(rows)), found, (rows.shape[0], width)
        )

    def graph(self, k: int = 5) -> Any:
        """Link each row to its k nearest, as scikit-learn's `metric="precomputed"` takes it.

        Parameters
        ----------
        k : int, default=5
            The number of neighbours, besides the row itself.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (next_index, next_index)
            Each row has k + 1 entries: itself at 0, and then the others, nearest first. A removed
            row has none, so for scikit-learn take `graph[indices][:, indices]`.

        Examples
        --------
        >>> Index([[0], [3], [4]]).graph(1).toarray().tolist()
        [[0.0, 3.0, 0.0], [0.0, 0.0, 1.0], [0.0, 1.0, 0.0]]
        """
        checks.check_integer("k", k, 1)
        with self._live.lock():
            (index, numbers), size = self._live.fixed(), self.next_index
        distances, found = index.query(None, int(k))
        distances = np.pad(distances.astype(self._dtype), [(0, 0), (1, 0)]).ravel()
        found = np.column_stack([numbers, numbers[found]]).ravel()
        return as_graph(numbers.repeat(k + 1), distances, found, (size, size))

    def save(self, path: FilePath) -> None:
        """Write the index to one .npz file, whole or not at all, which `knntools.load` reads.

        An approximate index is built first, if it has not been, so that it loads ready to answer.

        Parameters
        ----------
        path : str or path-like
            The file to write. No extension is added.

        Examples
        --------
        >>> import tempfile, knntools
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Index([[0], [3], [4]]).remove(0).save(f"{folder}/index.npz")
        ...     knntools.load(f"{folder}/index.npz").indices.tolist()
        [1, 2]
        """
        _model_file.write(path, *_saving.as_state(self._live, self._names, self._dtype))

    def _is_one_row(self, X: Any) -> bool:
        """Of floats. The usual checks would take longer than a search of a small index."""
        is_array = type(X) is np.ndarray and X.dtype.char in "fd" and X.dtype.isnative
        return is_array and X.shape == (1, self._live.store.X.shape[1])

    def _checked(self, X: ArrayLike, name: str) -> Matrix:
        rows = as_rows(X, name)
        check_width(self._live.store.X, rows, name)
        check_names(self._names, X, name)
        return rows

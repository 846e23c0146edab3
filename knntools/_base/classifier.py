"""Classifying by the nearest training codes."""

from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import Array, sample_rows
from .._utils.checks import as_labels, as_weights, check_choice, check_memory, warn
from ..neighbors._duplicates import first_equal_rows
from ..neighbors._energy import find_peers, lowest_energy
from ..neighbors._index import Index
from ..neighbors._vote import Voters, vote
from .fields import Saved
from .neighbors import NeighborsMixin
from .scikit_learn import change_request, conversion_warning


class ClassifierMixin(NeighborsMixin):
    decision: str

    classes_: Annotated[Array, "biufUSO classes"]
    _labels: Annotated[Array, "i rows"]  # positions in classes_; -1 for a row of weight zero
    _peers: Annotated[
        Array, "i kept peers"
    ]  # for the energy decision, if n_neighbors is still _peers_k
    _peer_distances: Annotated[Array, "f kept peers"]
    _peers_k: Saved[int]

    def predict(self, X: ArrayLike | None = None) -> Array:
        """Predict each row's class, which is the argmax of `predict_proba`.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), default=None
            If None, the training rows are classified, each left out of its own neighbours.

        Returns
        -------
        ndarray of shape (n_queries,)
            Labels from `classes_`.

        Examples
        --------
        >>> from knntools import KNNClassifier
        >>> model = KNNClassifier(4).fit([[0], [1], [2], [8], [9]], ["a", "a", "a", "b", "b"])
        >>> model.predict([[1.5]]).tolist()
        ['a']
        """
        with self._in_use():
            return self.classes_[self._decide(*self._queries(X))]

    def predict_proba(self, X: ArrayLike | None = None) -> Array:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), default=None
            If None, the training rows are classified, each left out of its own neighbours.

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            Shares of the vote, or softmax(-energy), in the order of `classes_`. A tie goes to the
            class of the nearer neighbour, which gets 1e-9 more.

        Examples
        --------
        >>> from knntools import KNNClassifier
        >>> model = KNNClassifier(4).fit([[0], [1], [2], [8], [9]], ["a", "a", "a", "b", "b"])
        >>> model.predict_proba([[1.5]])
        array([[0.75, 0.25]])
        """
        with self._in_use():
            queries, left_out = self._queries(X)
            shape = len(queries), len(self.classes_)
            job = f"A table of {shape[0]:,} rows by {shape[1]:,} classes"
            check_memory(8 * shape[0] * shape[1], job, "Use predict, or pass the rows in parts.")
            self._decide(queries, left_out, shares := np.zeros(shape))
        return shares

    def score(
        self,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Measure the accuracy.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), default=None
            If None, the training rows are classified, each left out of its own neighbours.
        y : array-like of shape (n_queries,), default=None
            The true classes. Without X, they default to the training labels.
        sample_weight : array-like of shape (n_queries,), default=None
            How much each row counts. Without X, they default to the training weights.

        Returns
        -------
        float
            The share of the rows that are classified correctly.

        Examples
        --------
        >>> from knntools import KNNClassifier
        >>> model = KNNClassifier(4).fit([[0], [1], [2], [8], [9]], ["a", "a", "a", "b", "b"])
        >>> model.score([[1.5], [-3]], ["a", "b"])
        0.5
        """
        predicted = self.predict(X)
        if X is None and y is None:
            y = self.classes_[self._labels]
        if X is None and sample_weight is None:
            sample_weight = self._weights
        y = _as_column_or_labels(y, len(predicted))
        if isinstance(y[0], str) != isinstance(predicted[0], str):
            raise ValueError(
                f"y has labels such as {y[0]!r}, but the model's are such as {predicted[0]!r}: "
                "strings cannot be compared with numbers."
            )
        return float(np.average(predicted == y, weights=as_weights(sample_weight, len(y))))

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """Tell scikit-learn's router which optional arguments to pass to `score`.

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
        >>> model = KNNClassifier().set_score_request(sample_weight=False)
        >>> model.get_metadata_routing().score.requests
        {'sample_weight': False}
        """
        change_request(self, "score", aliases)
        return self

    def _queries(self, X: ArrayLike | None) -> tuple[Array, Array]:
        """Their codes, and the voter that each must leave out, or -1."""
        self._check_enough_rows(float(self._weights.sum()) - (X is None))
        if X is None:
            return self._codes, np.where(self._weights > 0, np.cumsum(self._weights > 0) - 1, -1)
        queries = self._encode(self._match_columns(X))
        return queries, np.full(len(queries), -1)

    def _decide(self, queries: Array, left_out: Array, shares: Array | None = None) -> Array:
        voters, k = self._cached("voters", self._voters), min(int(self.n_neighbors), 2**53)
        if self.decision == "vote":
            by_distance = getattr(self, "weights", "uniform") == "distance"
            return vote(voters, queries, left_out, k, by_distance, shares)
        _warn_if_margin_swamps(voters.index.X)
        peers = self._peers, self._peer_distances
        if k != self._peers_k:
            peers = self._cached(("peers", k), lambda: self._find_peers(k))
        push_weight = getattr(self, "_push_weight", 1)  # only LMNN's loss has a pull
        return lowest_energy(voters, peers, queries, left_out, k, push_weight, shares)

    def _voters(self) -> Voters:
        kept = self._weights > 0
        index = self._index() if kept.all() else Index(self._codes[kept])
        return Voters(index, self._weights[kept], self._labels[kept])

    def _find_peers(self, k: int) -> tuple[Array, Array]:
        kept = slice(None) if self._weights.all() else self._weights > 0
        return find_peers(self._codes[kept], self._weights[kept], self._labels[kept], k)

    def _check_enough_rows(self, count: float) -> None:
        """Learners vote with all the rows if there are fewer than k; fit has warned of it."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("decision", self.decision, "vote", "energy")

    def _check_loaded(self) -> None:
        super()._check_loaded()
        # The kernels trust these numbers as indices.
        labels = self._labels[self._weights > 0]
        if not np.array_equal(np.unique(labels), np.arange(len(self.classes_))) or not len(labels):
            raise ValueError("labels do not match classes")
        if self._peers_k and (
            len(self._peers) != len(labels)
            or not -1 <= self._peers.min() <= self._peers.max() < len(labels)
        ):
            raise ValueError("peers do not match codes")

    def _learn_classes(self, y: Any, n_rows: int, sample_weight: Any = None) -> None:
        y = _as_column_or_labels(y, n_rows)
        self._weights = as_weights(sample_weight, n_rows)
        kept = self._weights > 0
        self._labels = np.full(n_rows, -1, dtype=np.int64)
        self.classes_, self._labels[kept] = np.unique(y[kept], return_inverse=True)

    def _index_rows(self, X: Array) -> None:
        """Keep the codes of the training rows. Equal rows get equal codes, despite any rounding."""
        self._index_codes(self._encode(X)[first_equal_rows(X)])

    def _index_codes(self, codes: Array, peers_up_to: int = 2**16) -> None:
        """Keep the codes to search. Peers take quadratic time, so on many rows they wait."""
        with_peers = self.decision == "energy" or len(codes) <= peers_up_to
        self._codes = codes
        self._peers_k = int(self.n_neighbors) if with_peers else 0
        self._peers, self._peer_distances = (
            self._find_peers(self._peers_k)
            if with_peers
            else (np.empty((0, 0), dtype=np.int64), np.empty((0, 0)))
        )


def _as_column_or_labels(y: Any, n_rows: int) -> Array:
    if y is not None and np.asarray(y).shape == (n_rows, 1):
        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warn(message, conversion_warning())
        y = np.asarray(y).ravel()
    return as_labels(y, n_rows)


def _warn_if_margin_swamps(codes: Array) -> None:
    typical = 2 * codes[sample_rows(len(codes))].var(axis=0, dtype=np.float64).sum()
    if typical < 0.5:
        warn(
            f"The energy decision has a margin of 1, but squared distances here are about "
            f"{typical:.2g}, so it will be poor. Scale the data up, or use decision='vote'."
        )

"""Classification by the nearest training rows, in whichever space an estimator maps them to."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .. import _decisions, neighbors
from .._utils.arrays import Array, sample_rows
from .._utils.checks import as_labels, as_weights, check_choice, check_integer, warn
from ._base import Estimator
from ._fields import Fields
from ._sklearn import conversion_warning


class Classifier(Estimator):
    n_neighbors: int
    decision: str

    classes_: Array
    _codes: Array
    _labels: Array  # positions in classes_; -1 for a row of weight zero
    _weights: Array
    _peers: Array  # for the energy decision, if n_neighbors is still _peers_k
    _peer_distances: Array
    _peers_k: int
    _fields: ClassVar[Fields] = {
        "classes_": "biufUSO classes",
        "_codes": "f rows code",
        "_labels": "i rows",
        "_weights": "f rows",
        "_peers": "i kept peers",
        "_peer_distances": "f kept peers",
        "_peers_k": int,
    }

    def predict(self, X: ArrayLike | None = None) -> Array:
        """The class of each row: the argmax of `predict_proba`."""
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]

    def predict_proba(self, X: ArrayLike | None = None) -> Array:
        """Vote shares, or softmax(-energy), with a column for each of `classes_`.

        The winner of a tie gets 1e-9 more. Without X, the training rows are classified, each
        one left out of its own neighbours.
        """
        with self._in_use():
            train, k = self._examples(), min(int(self.n_neighbors), 2**53)
            if X is None:
                queries = self._codes
                left_out = np.where(self._weights > 0, np.cumsum(self._weights > 0) - 1, -1)
            else:
                queries = self._to_codes(self._match_columns(X))
                left_out = np.full(len(queries), -1)
            self._check_enough_rows(float(train.weights.sum()) - (X is None))

            if self.decision == "vote":
                return _decisions.vote_shares(train, queries, left_out, k, self._by_distance())
            _warn_if_margin_swamps(train.codes)
            peers = self._peers, self._peer_distances
            if k != self._peers_k:
                peers = _decisions.find_peers(train, k)
            return _decisions.energy_shares(train, peers, queries, left_out, k, self._push_share())

    def score(
        self,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """The accuracy on X. Without X, the leave-one-out accuracy on the training rows."""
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

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """The distances and indices of each row's nearest training rows, nearest first.

        Without X, those of each training row, itself left out. Sample weights play no part.
        """
        with self._in_use():
            check_integer("n_neighbors", n_neighbors, 1, None)
            queries = None if X is None else self._to_codes(self._match_columns(X))
            found = neighbors.kneighbors(self._codes, n_neighbors or self.n_neighbors, queries)
        return found if return_distance else found[1]

    def _to_codes(self, X: Array) -> Array:
        """Map checked rows into the space where distances are measured."""
        return X

    def _by_distance(self) -> bool:
        return False

    def _push_share(self) -> float:
        return 1

    def _check_enough_rows(self, count: float) -> None:
        """Learners vote with all the rows if there are fewer than k; fit has warned of it."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_neighbors", self.n_neighbors, 1)
        check_choice("decision", self.decision, "vote", "energy")

    def _check_loaded(self) -> None:
        super()._check_loaded()
        # The kernels trust these numbers as indices.
        labels = self._examples().labels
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

    def _remember(self, codes: Array, peers_up_to: int = 2**16) -> None:
        """Keep the codes. Peers take quadratic time, so on more rows they wait until needed."""
        with_peers = self.decision == "energy" or len(codes) <= peers_up_to
        self._codes = codes
        self._peers_k = int(self.n_neighbors) if with_peers else 0
        self._peers, self._peer_distances = (
            _decisions.find_peers(self._examples(), self._peers_k)
            if with_peers
            else (np.empty((0, 0), dtype=np.int64), np.empty((0, 0)))
        )

    def _examples(self) -> _decisions.Examples:
        kept = slice(None) if (self._weights > 0).all() else self._weights > 0
        return _decisions.Examples(self._codes[kept], self._labels[kept], self._weights[kept])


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

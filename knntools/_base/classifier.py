"""Classifying by the nearest training codes."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from .._decisions.energy import find_peers, lowest_energy
from .._decisions.soft_vote import SOFT_NEIGHBORS, calibrate_soft_vote, soft_vote
from .._decisions.vote import Quiz, Voters, vote
from .._decisions.weights import Weights, neighbor_weights
from .._utils.arrays import Array, sample_rows
from .._utils.checks import (
    as_labels,
    as_matrix,
    as_weights,
    check_choice,
    check_memory,
    check_number,
    listed,
    warn,
)
from .._utils.growing import appended
from .._utils.sparse import is_sparse
from ..neighbors._index import FixedIndex
from .estimator import uses_fitted_model
from .neighbors import NeighborsMixin
from .saving import Saved
from .scikit_learn import flattened


class ClassifierMixin(NeighborsMixin):
    _DECISIONS: tuple[str, ...] = ("vote", "soft", "energy")
    _MEMORISES = False  # whether the encoder fits its training rows too well to calibrate on them
    _push_weight = 1.0  # the energy's share of push. The rest is pull.

    decision: str
    class_weight: dict[Any, float] | str | None

    classes_: Annotated[Array, "biufUSO classes"]
    _labels: Annotated[Array, "i rows"]  # positions in classes_; -1 for a row of weight zero
    _peers: Annotated[Array, "i kept peers"]  # for the energy, if n_neighbors is still _peers_k
    _peer_distances: Annotated[Array, "f kept peers"]
    _peers_k: Saved[int]
    _calibration: Saved[tuple[float, ...]]  # of the soft vote, if `fit` held rows out for it

    @uses_fitted_model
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
        return self.classes_[self._decide(*self._queries(X))]

    @uses_fitted_model
    def predict_proba(self, X: ArrayLike | None = None) -> Array:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), default=None
            If None, the training rows are classified, each left out of its own neighbours.

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            Shares of the vote or the soft vote, or softmax(-energy), in the order of `classes_`.
            They include any `class_weight`. The winner of a tie gets 1e-9 more.

        Examples
        --------
        >>> from knntools import KNNClassifier
        >>> model = KNNClassifier(4).fit([[0], [1], [2], [8], [9]], ["a", "a", "a", "b", "b"])
        >>> model.predict_proba([[1.5]])
        array([[0.75, 0.25]])
        """
        queries, left_out = self._queries(X)
        shape = queries.shape[0], len(self.classes_)
        job = f"A table of {shape[0]:,} rows by {shape[1]:,} classes"
        check_memory(8 * shape[0] * shape[1], job, "Use predict, or pass the rows in parts.")
        self._decide(queries, left_out, shares := np.zeros(shape))
        return shares

    @uses_fitted_model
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
        y = as_labels(flattened(y, len(predicted)), len(predicted))
        if isinstance(y[0], str) != isinstance(predicted[0], str):
            raise ValueError(
                f"y has labels such as {y[0]!r}, but the model's are such as {predicted[0]!r}: "
                "strings cannot be compared with numbers."
            )
        return float(np.average(predicted == y, weights=as_weights(sample_weight, len(y))))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        tags.target_tags.required = True
        return tags

    def _decide(self, queries: Array, left_out: Array, shares: Array | None = None) -> Array:
        voters, class_weights = self._reference(), self._class_weights()
        if self.decision == "energy":
            if is_sparse(self._codes):
                voters = self._cached("dense", lambda: _made_dense(self._reference()))
            queries = as_matrix(queries) if is_sparse(queries) else queries
            _warn_if_margin_swamps(voters.index.X)
            k, peers = self._k, (self._peers, self._peer_distances)
            if k != self._peers_k:
                peers = self._cached(("peers", k), lambda: self._find_peers(k))
            push = self._push_weight
            return lowest_energy(voters, peers, queries, left_out, k, push, class_weights, shares)
        weights = self._neighbor_weights(queries, left_out)
        if self._decision == "soft" or self._prior_share():
            return soft_vote(voters, weights, left_out, self._prior_share(), class_weights, shares)
        return vote(voters, weights, left_out, class_weights, shares)

    @property
    def _decision(self) -> str:
        return self.decision

    def _reference(self) -> Voters:
        return self._cached("reference", lambda: Voters(*self._reference_rows(self._labels)))

    def _neighbor_weights(self, queries: Array, left_out: Array) -> Iterator[Weights]:
        if self.decision == "energy":
            raise ValueError(
                "The energy decision gives no weights to rows, so it cannot be explained by them. "
                "Set decision='vote' or 'soft', which needs no new fit."
            )
        if self._decision == "vote":
            return super()._neighbor_weights(queries, left_out)
        temperature = self._calibrated()[0]
        return neighbor_weights(
            self._reference(), queries, left_out, SOFT_NEIGHBORS, False, temperature
        )

    def _prior_share(self) -> float:
        if self._decision == "soft":
            return self._calibrated()[1]
        # A factor cannot help a class that has no vote, but one this large is meant to decide.
        factors = self._class_weights() if isinstance(self.class_weight, dict) else np.ones(1)
        return 1e-4 if factors.max() >= 1e6 * factors.min() else 0

    def _calibrated(self) -> tuple[float, ...]:
        """The soft vote's temperature and prior share: from `fit`, or else by leave-one-out."""

        def leave_one_out() -> tuple[float, ...]:
            voters = self._reference()
            rows = sample_rows(len(voters.index))
            if len(rows) == 1:
                return 1.0, 0.0
            quiz = Quiz(voters, voters.index.X[rows], rows, voters.labels[rows])
            return calibrate_soft_vote([quiz], self._MEMORISES)

        return self._calibration or self._cached("calibration", leave_one_out)

    def _class_weights(self) -> Array:
        if isinstance(self.class_weight, str):
            return 1 / self._reference().prior
        if not self.class_weight:
            return np.ones(len(self.classes_))
        classes = self.classes_.tolist()
        if unknown := list(self.class_weight.keys() - set(classes)):
            raise ValueError(
                f"class_weight has {unknown[0]!r}, but the classes are {listed(classes)}."
            )
        return np.array([float(self.class_weight.get(c, 1)) for c in classes])

    def _row_targets(self) -> tuple[Array, Array]:
        return self.classes_[self._labels], self._class_weights()[self._labels]

    def _find_peers(self, k: int) -> tuple[Array, Array]:
        kept = slice(None) if self._weights.all() else self._weights > 0
        codes = as_matrix(self._codes) if is_sparse(self._codes) else self._codes
        return find_peers(codes[kept], self._weights[kept], self._labels[kept], k)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("decision", self.decision, *self._DECISIONS)
        if isinstance(self.class_weight, dict):
            for label, weight in self.class_weight.items():
                check_number(f"class_weight[{label!r}]", weight, 1e-100, 1e100)
        elif self.class_weight is not None and str(self.class_weight) != "balanced":
            raise ValueError(
                f"class_weight must be 'balanced', a dict or None, not {self.class_weight!r}."
            )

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
        for value, limit in zip(self._calibration, (np.inf, 1), strict=bool(self._calibration)):
            check_number("calibration", value, 1e-300, limit)

    def _learn_classes(self, y: Any, n_rows: int, sample_weight: Any = None) -> None:
        y = as_labels(flattened(y, n_rows), n_rows)
        self._weights = as_weights(sample_weight, n_rows)
        kept = self._weights > 0
        self._labels = np.full(n_rows, -1, dtype=np.int64)
        self.classes_, self._labels[kept] = np.unique(y[kept], return_inverse=True)
        self._calibration = ()
        if isinstance(self.class_weight, dict):
            self._class_weights()  # so that an unknown class is found before training

    def _add_targets(self, y: Any, n_rows: int) -> None:
        y = _like(self.classes_, as_labels(flattened(y, n_rows), n_rows))
        classes = np.union1d(self.classes_, y)
        places = classes.searchsorted(self.classes_)
        if places[-1] >= len(places):  # a new class sorts before an old one
            self._labels = np.append(places, -1)[self._labels]
        self.classes_, self._labels = classes, appended(self._labels, classes.searchsorted(y))
        self._keep_no_peers()

    def _keep_peers(self, up_to: int = 2**16) -> None:
        """Peers take quadratic time, so on more rows than that they wait until they are needed."""
        if self.decision == "energy" or self._codes.shape[0] <= up_to:
            self._peers_k = int(self.n_neighbors)
            self._peers, self._peer_distances = self._find_peers(self._peers_k)
        else:
            self._keep_no_peers()

    def _keep_no_peers(self) -> None:
        self._peers_k = 0
        self._peers, self._peer_distances = np.empty((0, 0), np.int64), np.empty((0, 0))


def _made_dense(voters: Voters) -> Voters:
    return Voters(FixedIndex(as_matrix(voters.index.X)), voters.copies, voters.labels)


def _like(classes: Array, labels: Array) -> Array:
    """New labels in the type of the classes, which must be able to hold them."""
    old, new = classes[:1].tolist()[0], labels[:1].tolist()[0]
    if all(isinstance(old, kind) == isinstance(new, kind) for kind in (str, bytes)):
        cast = labels.astype(classes.dtype.kind if classes.dtype.kind in "US" else classes.dtype)
        if (cast == labels).all():
            return cast
        if classes.dtype.kind != "b":
            return labels.astype(np.int64)
    raise ValueError(
        f"y has labels such as {new!r}, but the model's are such as {old!r}. They must be of one "
        "type."
    )


def _warn_if_margin_swamps(codes: Array) -> None:
    typical = 2 * codes[sample_rows(len(codes))].var(axis=0, dtype=np.float64).sum()
    if typical < 0.5:
        warn(
            f"The energy decision has a margin of 1, but squared distances here are about "
            f"{typical:.2g}, so it will be poor. Scale the data up, or use decision='vote'."
        )

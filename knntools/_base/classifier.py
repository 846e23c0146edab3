"""Classifying by the nearest training codes."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from .._decisions import energy
from .._decisions.conformal import LEVELS, least_chances, place_of
from .._decisions.new_classes import head_start
from .._decisions.soft_vote import calibrate_soft_vote, soft_vote, with_a_soft_voter
from .._decisions.vote import Voters, vote
from .._decisions.weights import Weights, soft_weights
from .._utils import checks
from .._utils.arrays import Array
from .._utils.growing import appended
from .._utils.sparse import is_sparse
from ..neighbors._index import FixedIndex
from .estimator import uses_fitted_model
from .lazy import lazy_over_dask
from .neighbors import NeighborsMixin
from .saving import Saved
from .scikit_learn import flattened


class ClassifierMixin(NeighborsMixin):
    _predicts_as = "classifier"
    _DECISIONS: tuple[str, ...] = ("vote", "soft", "energy")
    _push_weight = 1.0  # the energy's share of push. The rest is pull.

    decision: str
    class_weight: dict[Any, float] | str | None

    classes_: Annotated[Array, "biufUSO classes"]
    _labels: Annotated[Array, "i rows"]  # positions in classes_; -1 for a row of weight zero
    _are_new: Annotated[Array, "b classes"]  # whether each came only from `add`
    _peers: Annotated[Array, "i kept peers"]  # for the energy, if n_neighbors is still _peers_k
    _peer_distances: Annotated[Array, "f kept peers"]
    _peers_k: Saved[int]
    _margin: Saved[float]  # of the energy. 0 means that it follows the scale of the codes.

    @lazy_over_dask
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

    @lazy_over_dask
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
        self._decide(queries, left_out, shares := self._table_of_zeros(len(left_out)))
        return shares

    @uses_fitted_model
    def predict_set(self, X: ArrayLike, coverage: float = 0.9) -> Array:
        """List, for each row, the classes that cannot be ruled out.

        The sets are calibrated on held-out rows, by conformal prediction. Each holds the predicted
        class, and as many others as it takes.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The rows to classify.
        coverage : float, default=0.9
            The least share of new rows whose sets should hold their true class, if those rows are
            like the training rows. It is an average, not a promise for each row or class.

        Returns
        -------
        ndarray of bool, of shape (n_queries, n_classes)
            Whether each of `classes_` is in the set.

        Examples
        --------
        >>> from knntools import KNNClassifier
        >>> X, y = [[x] for x in range(40)], ["a"] * 15 + ["a", "b"] * 5 + ["b"] * 15
        >>> KNNClassifier().fit(X, y).predict_set([[0], [20]]).tolist()
        [[True, False], [True, True]]
        """
        checks.check_share("coverage", coverage)
        rows = self._match_columns(X)
        chances, none = self._table_of_zeros(rows.shape[0]), np.full(rows.shape[0], -1)
        queries, blend = self._query_codes(rows), self._blend
        if len(self._conformal) and not self._are_new.any():
            weights, least = self._soft_weights(self._voters(blend), queries, none), self._conformal
        else:
            blend = self._blend_without_training()
            codes, least = self._codes_of(rows, blend), self._least_chances(blend)
            weights = soft_weights(self._voters(blend), codes, none, self._calibrated(blend)[0])
        soft_vote(self._voters(blend), weights, none, self._calibrated(blend)[1], 1, chances)
        sets = chances >= least[place_of(coverage)]
        sets[np.arange(len(sets)), self._decide(queries, none)] = True
        return sets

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
        predicted = np.asarray(self.predict(X))
        if X is None and y is None:
            y = self.classes_[self._labels]
        if X is None and sample_weight is None:
            sample_weight = self._weights
        y = checks.as_labels(flattened(y, len(predicted)), len(predicted))
        if isinstance(y[0], str) != isinstance(predicted[0], str):
            raise ValueError(
                f"y has labels such as {y[0]!r}, but the model's are such as {predicted[0]!r}: "
                "strings cannot be compared with numbers."
            )
        return float(np.average(predicted == y, weights=checks.as_weights(sample_weight, len(y))))

    def _table_of_zeros(self, n_rows: int) -> Array:
        job = f"A table of {n_rows:,} rows by {len(self.classes_):,} classes"
        size = 8 * n_rows * len(self.classes_)
        checks.check_memory(size, job, "Use predict, or pass the rows in parts.")
        return np.zeros((n_rows, len(self.classes_)))

    def _decide(self, queries: Array, left_out: Array, shares: Array | None = None) -> Array:
        if self.decision == "energy":
            return self._lowest_energy(queries, left_out, shares)
        voters, weights = self._voters(self._blend), self._neighbor_weights(queries, left_out)
        if not self._soft_share:
            return vote(voters, weights, left_out, shares)
        factors = self._class_factors()
        return soft_vote(voters, weights, left_out, self._prior_share(), factors, shares)

    def _soft_chances(self, queries: Array, left_out: Array, classes: Array) -> Array:
        """Of one class for each query. Unlike a vote's, they follow small changes in the query."""
        voters, prior_share = self._voters(self._blend), self._calibrated(self._blend)[1]
        weights, table = (
            self._soft_weights(voters, queries, left_out),
            self._table_of_zeros(len(classes)),
        )
        soft_vote(voters, weights, left_out, prior_share, self._class_factors(), table)
        return table[np.arange(len(classes)), classes]

    def _lowest_energy(self, queries: Array, left_out: Array, shares: Array | None) -> Array:
        voters, k = self._voters(self._blend), self._k
        if is_sparse(self._codes):
            voters = self._cached("dense", partial(_made_dense, voters))
        peers = self._peers, self._peer_distances
        if k != self._peers_k:
            peers = self._cached(("peers", k), lambda: self._find_peers(k))
        margin = self._margin or self._cached("margin", lambda: energy.usual_margin(voters.index))
        queries = checks.as_matrix(queries) if is_sparse(queries) else queries
        settings = k, margin, self._push_weight, self._class_weights()
        return energy.lowest_energy(voters, peers, queries, left_out, *settings, shares)

    @property
    def _decision(self) -> str:
        return self.decision

    @property
    def _soft_share(self) -> float:
        """How much of an answer comes from the soft vote.

        No factor can help a class that has none of the k votes. So as the class weights grow
        unequal, the vote gains one more voter, who votes softly.
        """
        if self._decision == "soft":
            return 1
        factors = self._class_weights()
        return float(1 - factors.min() / factors.max()) / (self._k + 1)

    def _neighbor_weights(self, queries: Array, left_out: Array) -> Iterator[Weights]:
        if self.decision == "energy":
            raise ValueError(
                "The energy decision gives no weights to rows, so it cannot be explained by them. "
                "Set decision='vote' or 'soft', which needs no new fit."
            )
        voters, share = self._voters(self._blend), self._soft_share
        if share == 1:
            return self._soft_weights(voters, queries, left_out)
        k_nearest = partial(self._k_nearest, voters)
        if not share:
            return k_nearest(queries, left_out)
        soft, prior = self._soft_weights(voters, queries, left_out), self._prior_share()
        return with_a_soft_voter(k_nearest, queries, left_out, soft, (share - prior) / (1 - prior))

    def _prior_share(self) -> float:
        return self._soft_share and self._soft_share * self._calibrated(self._blend)[1]

    def _blend_without_training(self) -> float:
        """One under which the reference rows are as good as held out, since nothing was learned."""
        if self._searches_codes and not self._has_sketches:
            raise ValueError("This model kept nothing on which to calibrate sets. Fit it again.")
        return math.inf if self._searches_codes else 0

    def _least_chances(self, blend: float) -> Array:
        def from_quizzes() -> Array:
            quizzes, size = self._quizzes(blend)
            if not quizzes:
                return np.zeros(len(LEVELS))
            losses = calibrate_soft_vote(quizzes, fixed=self._calibrated(blend)).losses
            return least_chances(losses, np.concatenate([quiz.counts for quiz in quizzes]), size)

        return self._cached(("sets", blend), from_quizzes)

    def _targets_to_vote(self) -> Array:
        return self._labels

    def _class_weights(self) -> Array:
        if isinstance(self.class_weight, str):
            return 1 / self._voters(self._blend).prior
        if not self.class_weight:
            return np.ones(len(self.classes_))
        classes = self.classes_.tolist()
        unknown = list(self.class_weight.keys() - set(classes))
        if unknown and not len(self._removed):  # which may have taken a class with them
            raise ValueError(
                f"class_weight has {unknown[0]!r}, but the classes are {checks.listed(classes)}."
            )
        return np.array([float(self.class_weight.get(c, 1)) for c in classes])

    def _class_factors(self) -> Array:
        """`class_weight`, times any help for classes that came after training."""
        if self._calibration and self._decision == "soft" and self.class_weight != "balanced":
            sizes = self._voters(self._blend).prior
            return self._class_weights() * head_start(sizes, self._are_new)
        return self._class_weights()

    def _row_targets(self) -> tuple[Array, Array]:
        return self.classes_[self._labels], self._class_factors()[self._labels]

    def _find_peers(self, k: int) -> tuple[Array, Array]:
        kept = slice(None) if self._weights.all() else self._weights > 0
        codes = self._codes_of(None, self._blend)
        codes = checks.as_matrix(codes) if is_sparse(codes) else codes
        return energy.find_peers(codes[kept], self._weights[kept], self._labels[kept], k)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        checks.check_choice("decision", self.decision, *self._DECISIONS)
        if isinstance(self.class_weight, dict):
            for label, weight in self.class_weight.items():
                checks.check_number(f"class_weight[{label!r}]", weight, 1e-100, 1e100)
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
        checks.check_number("margin", self._margin, 0, np.inf)

    def _learn_targets(self, y: Any, n_rows: int, sample_weight: Any, groups: Any) -> None:
        y = checks.as_labels(flattened(y, n_rows), n_rows)
        self._learn_rows(n_rows, sample_weight, groups)
        kept = self._weights > 0
        self._labels = np.full(n_rows, -1, dtype=np.int64)
        self.classes_, self._labels[kept] = np.unique(y[kept], return_inverse=True)
        self._margin, self._are_new = 0.0, np.zeros(len(self.classes_), bool)
        if isinstance(self.class_weight, dict):
            self._class_weights()  # so that an unknown class is found before training

    def _add_targets(self, y: Any, n_rows: int) -> None:
        y = _like(self.classes_, checks.as_labels(flattened(y, n_rows), n_rows))
        classes = np.union1d(self.classes_, y)
        places = classes.searchsorted(self.classes_)
        if places[-1] >= len(places):  # a new class sorts before an old one
            self._labels = np.append(places, -1)[self._labels]
        self.classes_, self._labels = classes, appended(self._labels, classes.searchsorted(y))
        self._are_new = ~np.isin(np.arange(len(classes)), places[~self._are_new])
        self._keep_no_peers()

    def _class_sizes(self, positions: Array) -> Array:
        return np.bincount(self._labels[positions] + 1, minlength=len(self.classes_) + 1)[1:]

    def _keep_classes(self, stays: Array) -> None:
        if not stays.all():
            self._labels = np.append(np.where(stays, stays.cumsum() - 1, -1), -1)[self._labels]
            self.classes_, self._are_new = self.classes_[stays], self._are_new[stays]

    def _take_rows(self, kept: Array) -> None:
        super()._take_rows(kept)
        self._labels = self._labels[kept]
        self._keep_no_peers()

    def _keep_peers(self) -> None:
        """Peers take quadratic time, so on many rows they wait until they are needed."""
        if self.decision == "energy" or (self._searches_codes and len(self._codes) <= 2**16):
            self._peers_k = int(self.n_neighbors)
            self._peers, self._peer_distances = self._find_peers(self._peers_k)
        else:
            self._keep_no_peers()

    def _keep_no_peers(self) -> None:
        self._peers_k = 0
        self._peers, self._peer_distances = np.empty((0, 0), np.int64), np.empty((0, 0))


def _made_dense(voters: Voters) -> Voters:
    return Voters(FixedIndex(checks.as_matrix(voters.index.X)), voters.copies, voters.labels)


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

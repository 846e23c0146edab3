"""kt-SNE (Tarlow, Swersky, Charlin, Sutskever and Zemel, 2013).

t-SNE lays out a map on which each row would pick the same one neighbour as it does in the data.
kt-SNE matches the choice of k neighbours at once.

1. Find each row's nearest rows, and from them the marginals P (`knntools.affinities`).
2. Start from the principal components, shrunk almost to a point.
3. Descend on the cross-entropy (`losses.ktsne`), at first with the attraction exaggerated, so that
   groups form while they can still move past each other.
"""

import math
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _maps, affinities, kernels
from .._rows import map_rows
from .._utils.arrays import Array, sample_rows
from .._utils.checks import (
    as_matrix,
    check_choice,
    check_init,
    check_integer,
    check_memory,
    check_number,
    float_type,
    warn,
)
from ..io._model_file import FilePath
from . import _distances, _scaling
from ._fields import Fields
from ._learner import Learner, Seed
from ._projections import principal_axes
from ._run import Callback, Run

_EXACT_KL_UP_TO = 20_000  # rows
_START_SPREAD = 1e-4
_PLACING_PERPLEXITY = 5  # a new row has no repulsion to sharpen its place, so it looks less far


class KTSNE(Learner):
    """A map of the rows, for looking at. With n_neighbors=1 it is t-SNE.

    Parameters
    ----------
    n_components : the dimensions of the map.
    n_neighbors : k, the size of the neighbourhoods that are matched.
    perplexity : roughly, how many rows each row attends to. It is lowered, with a warning, to a
        third of the other rows; and n_neighbors to a half.
    method : "exact" takes O(n^2 k) a step. "fast" takes O(nk log n), for 2-D maps. "auto" takes
        it wherever it can, since it is the quicker even on a hundred rows.
    metric : "euclidean", "cosine", or "precomputed" for a dense square matrix of distances.
    init : "pca", "random", or an array (n, n_components), which is used as it is.
    max_iter : steps. The first third of them, up to 250, are exaggerated.
    early_exaggeration : the factor on the attraction in those steps.
    learning_rate : "auto" is n / (4 exaggeration).
    scale : "columns" gives every column the same range. The rest leave the distances as they are,
        since one factor for all would change nothing.
    random_state, verbose, callback, device, n_jobs : as in every learner; see docs/api.md.

    Attributes
    ----------
    embedding_ : the map (n, n_components). Equal rows share a place.
    kl_divergence_ : the KL divergence of that map, summed over the rows.
    method_, perplexity_, n_neighbors_ : what was used.

    >>> from knntools import datasets, metrics
    >>> iris = datasets.load("iris")
    >>> metrics.knn_accuracy(KTSNE(random_state=0).fit_transform(iris.X), iris.y) > 0.9
    True
    """

    n_components: int
    embedding_: Array
    kl_divergence_: float
    method_: str
    perplexity_: float
    n_neighbors_: int
    _metric: str
    _rows: Array  # where distances are measured; without columns if they were precomputed
    _fields: ClassVar[Fields] = {
        "embedding_": "f rows code",
        "kl_divergence_": float,
        "method_": str,
        "perplexity_": float,
        "n_neighbors_": int,
        "_metric": str,
        "_rows": "f rows kept",
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        n_neighbors: int = 5,
        perplexity: float = 30,
        method: str = "auto",
        metric: str = "euclidean",
        init: str | ArrayLike = "pca",
        max_iter: int = 750,
        early_exaggeration: float = 12,
        learning_rate: float | str = "auto",
        scale: str | None = "auto",
        random_state: Seed = None,
        verbose: bool = False,
        callback: Callback | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.perplexity = perplexity
        self.method = method
        self.metric = metric
        self.init = init
        self.max_iter = max_iter
        self.early_exaggeration = early_exaggeration
        self.learning_rate = learning_rate
        self.scale = scale
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback
        self.device = device
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None, *, checkpoint: FilePath | None = None) -> Self:
        """Lay out the rows X (n, d); y is ignored.

        With `checkpoint`, keep the progress in that file, and resume from it if it exists.
        """
        with self._draft() as model:
            _distances.refuse_sparse_distances(X, self.metric)
            model._train(model._learn_columns(X), checkpoint)
        return self

    def fit_transform(self, X: ArrayLike, y: object = None, *args: Any, **kwargs: Any) -> Any:
        """`fit`, and then a copy of `embedding_`."""
        self.fit(X, y, *args, **kwargs)
        return self._as_output(self.embedding_.copy(), self.get_feature_names_out(), X)

    def transform(self, X: ArrayLike) -> Any:
        """Place new rows on the map, each by itself, among the places of its nearest training rows.

        A row equal to a training row gets that row's place. Under "precomputed", X holds the
        distances from each new row to every training row.
        """
        self._check_fitted()
        _distances.refuse_sparse_distances(X, self._metric)
        return super().transform(X)

    def _train(self, X: Array, checkpoint: FilePath | None) -> None:
        self._choose_settings(len(X))
        n, k = len(X), self.n_neighbors_
        length = affinities.list_length(n - 1, k, self.perplexity_)
        check_memory(
            8 * X.size + 80 * n * length + 200 * n * self.n_components_,
            f"A map of {n:,} rows with {length:,} neighbours each",
            "Lower perplexity, n_neighbors or n_components, or use fewer columns (by PCA, say).",
        )
        self._use_scaling(_scaling.for_maps(X, self.scale))
        space = _distances.to_space(X, self._metric, self._scaling)
        self._rows = np.array(space[:, :0] if self._metric == "precomputed" else space, order="C")
        distances, indices = _distances.neighbours_of_rows(space, self._metric, length)
        marginals, entropy = affinities.subset_marginals(distances, k, self.perplexity_)
        P = affinities.as_sparse(marginals, indices)
        twins = _distances.first_equal_rows(distances, indices)
        del distances

        exact = _maps.exact_loss(P, k)
        with self._running(checkpoint, X) as run:
            loss = exact if self.method_ == "exact" else _maps.fast_loss(P, k)
            places = self._descend(run, self._start(run, space), twins, loss, entropy)
        self.embedding_ = places.astype(float_type(X))
        if self.method_ == "fast" and n > _EXACT_KL_UP_TO:
            loss = _maps.fast_loss(P, k, _maps.ANGLE / 5)
        else:
            loss = exact
        self.kl_divergence_ = max(loss(self.embedding_.astype(np.float64), 1)[0] - entropy, 0.0)
        if not twins.any():
            warn("Training learned nothing, because the rows are all equal. Check the data.")
        elif self.max_iter and not run.stopped and np.ptp(places, axis=0).max() < 1e-2:
            warn(
                "Training learned nothing: the map is still a point. Try a larger max_iter, "
                "learning_rate='auto' or init='pca'."
            )

    def _choose_settings(self, n: int) -> None:
        if n < 3:
            raise ValueError(f"A map needs 3 rows or more, but X has {n} sample(s).")
        self.n_components_, self._metric = int(self.n_components), self.metric
        self.perplexity_ = float(min(self.perplexity, max((n - 1) / 3, 1)))
        self.n_neighbors_ = int(min(self.n_neighbors, (n - 1) // 2))
        lowered = [
            f"{name}={getattr(self, name):g} to {used:.3g}"
            for name, used in [("perplexity", self.perplexity_), ("n_neighbors", self.n_neighbors_)]
            if used < getattr(self, name)
        ]
        if lowered:
            warn(f"There are only {n} rows, so this fit lowers {' and '.join(lowered)}.")
        self.method_ = self.method
        if self.method == "auto":
            self.method_ = "fast" if self.n_components == 2 else "exact"

    def _start(self, run: Run, space: Array) -> Array:
        shape = len(space), self.n_components_
        if not isinstance(self.init, str):
            if np.shape(self.init) != shape:
                raise ValueError(f"init must be of shape {shape}, not {np.shape(self.init)}.")
            return as_matrix(self.init, "init").astype(np.float64)
        noise = run.rng("start").standard_normal(shape)
        if self.init == "random":
            return _START_SPREAD * noise
        if self._metric == "precomputed":  # the distances to some rows serve as coordinates
            space = space[:, sample_rows(len(space), 500)]
        centred = space - space.mean(axis=0, dtype=np.float64)
        centred /= np.abs(centred).max() or 1
        start = centred @ principal_axes(centred, self.n_components_)
        # A little noise lets data of too few dimensions unfold.
        return _START_SPREAD * (start / (start[:, 0].std() or 1) + 0.01 * noise)

    def _descend(
        self, run: Run, start: Array, twins: Array, loss: _maps.MapLoss, entropy: float
    ) -> Array:
        n, early = len(start), min(self.max_iter // 3, 250)
        device = kernels.active()
        state = device.to_device(
            np.stack([start[twins], np.zeros_like(start), np.ones_like(start)])
        )
        places, together = state[0], _maps.mean_of_twins(twins)

        def codes() -> Array:
            return np.array(device.to_host(places))

        for step in run.steps("fit", self.max_iter, state, self.max_iter):
            if step == early > 0:
                state[1], state[2] = 0, 1
                # Exaggeration can shrink a map without groups so far that it would never regrow.
                places *= max(1, _START_SPREAD / (float(places.std()) or 1))
            exaggeration = float(self.early_exaggeration if step < early else 1)
            value, gradient = loss(places, exaggeration)
            if not math.isfinite(value):
                raise ValueError("The map is too wide for the arithmetic. Use a smaller init.")
            if run.report("fit", max(value - entropy, 0.0), codes):
                break
            rate = self.learning_rate
            rate = n / (4 * exaggeration) if isinstance(rate, str) else rate
            # A large map spends the rest of the fit growing, which more momentum speeds up.
            momentum = 0.8 if step < early else 0.9
            _maps.take_step(state, together(gradient) / (n * self.n_neighbors_), rate, momentum)
        return codes()

    def _to_codes(self, X: Array) -> Array:
        perplexity = min(self.perplexity_, _PLACING_PERPLEXITY)
        length = affinities.list_length(len(self._rows), self.n_neighbors_, perplexity)

        def place(rows: Array) -> Array:
            queries = _distances.to_space(rows, self._metric, self._scaling)
            distances, indices = _distances.neighbours(self._rows, self._metric, length, queries)
            P, _ = affinities.subset_marginals(distances, self.n_neighbors_, perplexity)
            nearby = self.embedding_[indices].astype(np.float64)
            return np.where(distances[:, :1] == 0, nearby[:, 0], _maps.place(P, nearby))

        _distances.check_rows(X, self._metric)
        return map_rows(place, X)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_components", self.n_components, 1)
        check_integer("n_neighbors", self.n_neighbors, 1)
        check_integer("max_iter", self.max_iter, 0)
        check_number("perplexity", self.perplexity, 1, math.inf)
        check_number("early_exaggeration", self.early_exaggeration, 1, math.inf)
        check_number("learning_rate", self.learning_rate, 0, math.inf, "auto")
        check_choice("method", self.method, "auto", "exact", "fast")
        check_choice("metric", self.metric, *_distances.METRICS)
        check_init(self.init, "pca", "random")
        if self.method == "fast" and self.n_components != 2:
            raise ValueError("method='fast' makes only 2-D maps. Use n_components=2, or 'exact'.")
        if self.metric == "precomputed" and self.scale == "columns":
            raise ValueError("scale='columns' would distort precomputed distances. Use 'auto'.")

    def _check_loaded(self) -> None:
        check_choice("metric", self._metric, *_distances.METRICS)
        n, width = self._rows.shape
        if (
            self.embedding_.shape[1] != self.n_components_
            or (n if self._metric == "precomputed" else width) != self.n_features_in_
            or not (1 <= self.n_neighbors_ < n and 1 <= self.perplexity_ < n)
        ):
            raise ValueError("the map does not match its settings")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.metric == "precomputed":
            tags.input_tags.pairwise = tags.input_tags.positive_only = True
            tags.input_tags.sparse = False
        return tags

"""kt-SNE (Tarlow, Swersky, Charlin, Sutskever and Zemel, 2013).

t-SNE finds an embedding in which each row would pick the same one neighbour as it does in the data.
kt-SNE matches the choice of k neighbours at once.

1. In the data, give Gaussian weights to each row's 3 max(perplexity, k) nearest rows. From them
   find P_ij, the probability that j is in i's subset of k neighbours.
       `find_affinities` in affinities.py. The recurrence over subsets is in plain Python in
       subsets.py, and is run by kernels/cpu/_subsets.py.
2. In the embedding, the Student-t weights 1 / (1 + |z_i - z_j|^2) give Q_ij in the same way. The
   loss is the KL divergence of the two distributions over subsets. Its gradient needs only P - Q.
       Read `exact_ktsne` in losses/_ktsne.py. In 2-D and 3-D the default is `fast_ktsne`, which
       approximates it with a tree.
3. Start from the principal components, shrunk almost to a point.
4. Descend on the loss, at first with the attraction exaggerated, so that groups form while they can
   still move past each other.
       descent.py. The start and the exaggeration are borrowed from t-SNE.
"""

import math
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ... import kernels
from ..._base import Learner, Saved, Seed, all_or_nothing, with_shared_entries
from ..._base.saving import Arrays
from ..._training.run import Callback
from ..._utils import checks
from ..._utils.arrays import Array, Matrix, sample_rows
from ..._utils.sparse import as_rows, is_sparse
from ...affinities import find_affinities, list_length, max_perplexity, weigh_neighbors
from ...io._model_file import FilePath
from ...kernels.rows import apply_in_blocks
from ...losses._ktsne import ANGLE, exact_ktsne, fast_ktsne
from . import distances, graph
from .descent import gradient_descent, place_new_rows, tiny_start

_EXACT_KL_UP_TO = 20_000  # rows
_PLACING_PERPLEXITY = 5  # a new row has no repulsion to sharpen its place, so it looks less far


@with_shared_entries
@dataclass(eq=False, repr=False)
class KTSNE(Learner):
    """An embedding of the rows, to look at. With n_neighbors=1 it is t-SNE.

    Parameters
    ----------
    n_components : int, default=2
        The dimensions of the embedding.
    n_neighbors : int, default=5
        The size k of the neighbourhoods that are matched. It is lowered, with a warning, to half
        of the other rows.
    perplexity : float, default=30
        Roughly, how many rows each row draws its neighbours from. It is lowered, with a warning,
        to a third of the other rows.
    method : {"auto", "exact", "fast"}, default="auto"
        "exact" takes O(n^2 k) time a step. "fast" takes O(n log n), and is for 2-D and 3-D.
        "auto" takes "fast" wherever it can, since that is quicker even on a few hundred rows.
        On a GPU, a 3-D embedding is always "exact".
    metric : {"euclidean", "cosine", "precomputed"}, default="euclidean"
        The distance in the data. Under "precomputed", X is a dense square matrix of distances.
        Under "cosine", rows of zeros share a place, and are at distance 1 from all other rows.
    neighbors : {"auto", "exact", "approximate"} or (distances, indices), default="auto"
        How each row's nearest rows are found: a method of `neighbors.Index`. "auto" is approximate
        from 100,000 distinct rows. Or supply them, as two arrays of shape (n_samples, length),
        nearest first, with distances in `metric`, not squared. A row may list itself. `length`
        should be 3 max(perplexity, n_neighbors) or more. `transform` always searches X exactly.
    init : {"pca", "random"} or array-like of shape (n_samples, n_components), default="pca"
        The starting embedding. An array is used as it is.
    max_iter : int, default=750
        The number of steps. The first third of them, up to 250, are exaggerated.
    early_exaggeration : float, default=12
        The factor on the attraction in those steps.
    learning_rate : float or "auto", default="auto"
        "auto" is n_samples / (4 exaggeration).
    scale : {"auto", "columns", "global"} or None, default="auto"
        "columns" gives every column the same range. "auto" does that if the columns are plainly in
        different units, but leaves pixels, embeddings and principal components alone. The others
        leave the distances as they are.
    $learner_parameters

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The place of each training row. Equal rows share a place.
    kl_divergence_ : float
        The loss of that embedding, summed over the rows.
    method_ : str
        The method that was used.
    perplexity_ : float
        The perplexity that was used.
    n_neighbors_ : int
        The k that was used.
    $learner_attributes

    References
    ----------
    Tarlow, Swersky, Charlin, Sutskever and Zemel (2013). Stochastic k-neighborhood selection for
    supervised and unsupervised learning.

    Van der Maaten and Hinton (2008). Visualizing data using t-SNE.

    Examples
    --------
    >>> from knntools import datasets, metrics
    >>> iris = datasets.load("iris")
    >>> metrics.knn_accuracy(KTSNE(random_state=0).fit_transform(iris.X), iris.y) > 0.9
    True
    """

    n_components: int = 2
    _: KW_ONLY
    n_neighbors: int = 5
    perplexity: float = 30
    method: str = "auto"
    metric: str = "euclidean"
    neighbors: str | tuple[ArrayLike, ArrayLike] = "auto"
    init: str | ArrayLike = "pca"
    max_iter: int = 750
    early_exaggeration: float = 12
    learning_rate: float | str = "auto"
    scale: str | None = "auto"
    random_state: Seed = None
    verbose: bool = False
    callback: Callback | None = None
    device: str = "cpu"
    n_jobs: int | None = None

    _takes_sparse = True

    embedding_: Annotated[Array, "f rows code"] = field(init=False)
    kl_divergence_: Saved[float] = field(init=False)
    method_: Saved[str] = field(init=False)
    perplexity_: Saved[float] = field(init=False)
    n_neighbors_: Saved[int] = field(init=False)
    _metric: Saved[str] = field(init=False)
    # In the space where distances are measured, or with no columns if those were precomputed.
    # Sparse rows are kept as they came.
    _rows: Annotated[Matrix, "f rows kept"] = field(init=False)
    _supplied: Saved[Arrays] = field(init=False, default=graph.SUPPLIED)

    @all_or_nothing
    def fit(self, X: ArrayLike, y: object = None, *, checkpoint: FilePath | None = None) -> Self:
        """Embed the rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows or, under "precomputed", the distances between them. Sparse rows stay sparse,
            unless over a tenth of their cells are filled, and are searched exactly.
        y : object, default=None
            Ignored.
        $checkpoint

        $returns_self

        Examples
        --------
        >>> from knntools import datasets
        >>> X = datasets.load("iris").X
        >>> KTSNE(max_iter=100, random_state=0).fit(X).embedding_.shape
        (150, 2)
        """
        # Check and scale the input.
        distances.refuse_sparse_distances(X, self.metric)
        X = as_given = self._learn_columns(X)
        self._choose_settings(X)
        X, tame, self._scaling = distances.prepare_rows(
            X, self.metric, self.scale, self.neighbors, self.columns_
        )
        space, k = distances.training_space(X, self.metric, self._scaling), self.n_neighbors_
        kept = space[:, :0] if self.metric == "precomputed" else space
        self._rows = X.copy() if is_sparse(X) else np.array(kept, order="C")

        n = space.shape[0]
        given = () if isinstance(self.neighbors, str) else graph.as_arrays(self.neighbors, n)
        is_large = self.method_ == "fast" and n > _EXACT_KL_UP_TO

        with self._training(checkpoint, X, as_given, *given) as run:
            # Step 1: the data's marginals P.
            nearest = self._nearest_rows(space, given, run.seed)
            dtype = np.float32 if is_large else np.float64
            affinities = weigh_neighbors(*nearest, k, self.perplexity_, dtype)
            P, entropy = affinities.to_sparse(), affinities.entropy
            originals = graph.first_rows_at_zero(*nearest)
            del nearest, affinities

            # Step 2: the cross-entropy of P and Q. Less the entropy of P, it is the KL divergence.
            loss = exact_ktsne(P, k) if self.method_ == "exact" else fast_ktsne(P, k)
            final_loss = partial(loss, angle=ANGLE / 4) if is_large else exact_ktsne(P, k)
            del P

            # Steps 3 and 4: start, and descend.
            limited = (
                space if tame is X else distances.training_space(tame, self.metric, self._scaling)
            )
            start = self._start(limited, run.rng("start"))
            schedule = self.max_iter, self.early_exaggeration, self.learning_rate
            points = gradient_descent(run, start, loss, entropy, originals, k, *schedule)
        self.embedding_ = points.astype(checks.float_type(X))

        value, _ = final_loss(self.embedding_.astype(np.float64), 1)
        self.kl_divergence_ = max(value - entropy, 0.0)
        if not originals.any():
            checks.warn("Training learned nothing, because the rows are all equal. Check the data.")
        elif self.max_iter and not run.stopped and np.ptp(points, axis=0).max() < 1e-2:
            checks.warn(
                "Training learned nothing: the embedding is still a point. Try a larger max_iter, "
                "learning_rate='auto' or init='pca'."
            )
        return self

    def fit_transform(self, X: ArrayLike, y: object = None, *args: Any, **kwargs: Any) -> Any:
        """Embed the rows, and return their places.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows or, under "precomputed", the distances between them.
        y : object, default=None
            Ignored.
        *args, **kwargs
            The other arguments of `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            A copy of `embedding_`.

        Examples
        --------
        >>> from knntools import datasets
        >>> X = datasets.load("iris").X
        >>> KTSNE(max_iter=100, random_state=0).fit_transform(X).shape
        (150, 2)
        """
        return self._as_output(self.fit(X, y, *args, **kwargs).embedding_.copy(), X)

    def transform(self, X: ArrayLike) -> Any:
        """Place new rows, each by itself, among the places of its nearest training rows.

        A row that equals a training row gets that row's place, and a near copy lands beside it.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The new rows or, under "precomputed", their distances to every training row.

        Returns
        -------
        ndarray of shape (n_queries, n_components)
            Their places.

        Examples
        --------
        >>> from knntools import datasets
        >>> X = datasets.load("iris").X
        >>> KTSNE(max_iter=100, random_state=0).fit(X[10:]).transform(X[:10]).shape
        (10, 2)
        """
        self._check_fitted()
        distances.refuse_sparse_distances(X, self._metric)
        return super().transform(X)

    @property
    def _encodes_sparse(self) -> bool:
        return is_sparse(self._rows)

    def _encode(self, X: Matrix) -> Array:
        space = self._rows
        if is_sparse(space):  # the same arithmetic on both keeps equal rows equal
            space = distances.training_space(space, self._metric, self._scaling)
            X = X if is_sparse(X) else as_rows(type(space)(X.astype(checks.float_type(X))))
        index = distances.make_index(space, self._metric, self._seed)
        perplexity = min(self.perplexity_, _PLACING_PERPLEXITY)

        def place(rows: Matrix) -> Array:
            queries = distances.to_space(rows, self._metric, self._scaling, space.shape[1])
            found = find_affinities(index, self.n_neighbors_, perplexity, queries)
            nearby = self.embedding_[found.indices].astype(np.float64)
            return place_new_rows(found.marginals, found.distances, nearby)

        distances.check_rows(X, self._metric, space.shape[1])
        return apply_in_blocks(place, X)

    def _choose_settings(self, X: Matrix) -> None:
        if (n := X.shape[0]) < 3:
            raise ValueError(f"An embedding needs 3 rows or more, but X has {n} sample(s).")
        self.n_components_, self._metric = int(self.n_components), self.metric
        self.perplexity_ = float(min(self.perplexity, max_perplexity(n)))
        self.n_neighbors_ = int(min(self.n_neighbors, (n - 1) // 2))
        lowered = [
            f"{name}={getattr(self, name):g} to {used:.3g}"
            for name, used in [("perplexity", self.perplexity_), ("n_neighbors", self.n_neighbors_)]
            if used < getattr(self, name)
        ]
        if lowered:
            checks.warn(f"There are only {n} rows, so this fit lowers {' and '.join(lowered)}.")
        can_be_fast = self.n_components in kernels.active().FAST_DIMENSIONS
        self.method_ = "fast" if can_be_fast and self.method != "exact" else "exact"
        length = list_length(n - 1, self.n_neighbors_, self.perplexity_)
        checks.check_memory(
            8 * X.size + 32 * n * length + 200 * n * self.n_components_,
            f"An embedding of {n:,} rows with {length:,} neighbours each",
            "Lower perplexity, n_neighbors or n_components, or use fewer columns (by PCA, say).",
        )

    def _nearest_rows(
        self, space: Matrix, given: graph.Graph | tuple[()], seed: int
    ) -> graph.Graph:
        settings = self.n_neighbors_, self.perplexity_
        length = list_length(space.shape[0] - 1, *settings)
        if given:
            return graph.shortened(given, self.metric, length, *settings)
        index = distances.make_index(space, self.metric, seed, str(self.neighbors))
        return graph.search(index, length)

    def _start(self, space: Matrix, rng: np.random.Generator) -> Array:
        if isinstance(self.init, str):
            if self._metric == "precomputed":  # the distances to some rows serve as coordinates
                space = space[:, sample_rows(space.shape[0], 500)]
            return tiny_start(self.init, space, self.n_components_, rng)
        if np.shape(self.init) != (shape := (space.shape[0], self.n_components_)):
            raise ValueError(f"init must be of shape {shape}, not {np.shape(self.init)}.")
        return checks.as_matrix(self.init, "init").astype(np.float64)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        checks.check_integer("n_components", self.n_components, 1)
        checks.check_integer("n_neighbors", self.n_neighbors, 1)
        checks.check_integer("max_iter", self.max_iter, 0)
        checks.check_number("perplexity", self.perplexity, 1, math.inf)
        checks.check_number("early_exaggeration", self.early_exaggeration, 1, math.inf)
        checks.check_number("learning_rate", self.learning_rate, 0, math.inf, "auto")
        checks.check_choice("method", self.method, "auto", "exact", "fast")
        checks.check_choice("metric", self.metric, *distances.METRICS)
        checks.check_init(self.init, "pca", "random")
        graph.check_parameter(self.neighbors)
        if self.method == "fast" and self.n_components not in (2, 3):
            raise ValueError("method='fast' is only for n_components=2 or 3. Use method='exact'.")
        if self.metric == "precomputed" and self.scale == "columns":
            raise ValueError("scale='columns' would distort precomputed distances. Use 'auto'.")

    def _describe(self) -> dict[str, Any]:
        """A supplied graph is too large for a file's header. A model file holds it as `_supplied`,
        and a checkpoint counts it as part of the data."""
        description = super()._describe()
        if not isinstance(self.neighbors, str):
            description["parameters"]["neighbors"] = "supplied"
        return description

    def _check_loaded(self) -> None:
        checks.check_choice("metric", self._metric, *distances.METRICS)
        n, width = self._rows.shape
        extra = (0, 1) if self._metric == "cosine" else (0,)  # a column that marks rows of zeros
        if (
            self.embedding_.shape[1] != self.n_components_
            or (n if self._metric == "precomputed" else width) - self._width not in extra
            or not (1 <= self.n_neighbors_ < n and 1 <= self.perplexity_ < n and self._seed >= 0)
        ):
            raise ValueError("the embedding does not match its settings")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.metric == "precomputed":
            tags.input_tags.pairwise = tags.input_tags.positive_only = True
            tags.input_tags.sparse = False
        return tags

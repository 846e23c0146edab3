"""Large-margin nearest neighbours (Weinberger and Saul, 2009).

Each row's targets are its k nearest rows of its own class in the scaled input. LMNN learns the
linear encoder that pulls the targets in, and pushes rows of other classes out beyond them by a
margin of 1. The loss is `LMNNLoss`, in losses/_lmnn.py. By default, a penalty on the encoder is
added to it (_training/regularization.py).
"""

import math
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._base import ClassifierMixin, Learner, Saved, Seed, all_or_nothing
from .._prepare import choose_scaling, scaling, without_repeats, without_wild_values
from .._training.checkpoint import is_from_first_release
from .._training.checks import training_labels, warn_if_nothing_learned
from .._training.line_search import train_by_lbfgs
from .._training.projections import discriminant_axes
from .._training.run import Callback
from .._utils.arrays import Array, class_members
from .._utils.checks import check_share
from ..io._model_file import FilePath
from ..losses._lmnn import LMNNLoss, target_distances
from ..neighbors._targets import find_targets
from ..network import backpropagation
from ..optimize import Objective
from ._linear import standardized as linear
from ._linear.regularization import LINE_SEARCHES, GroupLasso


class LMNN(Learner, ClassifierMixin):
    """A linear encoder under which each row's own class is nearer than any other, by a margin.

    It is both a transformer and a classifier.

    Parameters
    ----------
    n_components : int, default=None
        The width of the codes. None keeps the width of the data. Below 5, and below
        n_classes - 1, the targets are found on Fisher's discriminants rather than in the input.
    n_neighbors : int, default=3
        The number of neighbours, k, for the targets and for the decision.
    push_weight : float, default=0.5
        The share of the loss that goes to the push. The rest goes to the pull.
    decision : {"vote", "soft", "energy"}, default="vote"
        "vote" counts the k nearest rows. "soft" weighs the nearest 128 by their distances, and
        gives the best probabilities. "energy" takes the class that adds the least hinge loss.
        Changing it needs no new fit.
    class_weight : "balanced" or dict, default=None
        A factor on each class's probability, by label. "balanced" makes up for unequal class
        sizes. Changing it needs no new fit.
    init : {"pca", "lda", "identity", "random"} or array-like, default="pca"
        The starting matrix. A named one is scaled to suit the margin. An array of shape
        (n_components, n_features) is used as it is.
    regularization : "auto" or None, default="auto"
        "auto" penalises the use of each column, with a strength that is cross-validated on the
        training rows. Those folds also calibrate the soft decision. None is the paper's objective.
    max_iter : int or "auto", default="auto"
        The most line searches of L-BFGS. "auto" is 15 after regularization has been chosen, or 300
        without it.
    tol : float, default=1e-5
        L-BFGS stops when a line search lowers the loss by less than this share.
    scale : {"auto", "columns", "global"} or None, default="auto"
        "columns" gives every column the same spread (without regularization, the same range),
        "global" uses one factor for all, and None leaves the data alone. "auto" takes whichever of
        the first two suits plain kNN better.
    random_state : int, Generator or RandomState, default=None
        The seed. It gives the same result whatever `n_jobs` is.
    verbose : bool, default=False
        Whether to show progress on standard error.
    callback : callable, default=None
        Called after each iteration with a record of its `stage`, `iteration`, `loss` and `seconds`,
        whose `codes()` encodes the training rows. It stops the fit by returning True.
    device : {"cpu", "cuda", "auto"}, default="cpu"
        Where to compute. "auto" takes a GPU if there is one.
    n_jobs : int, default=None
        Threads for the kernels. None uses every core, within OMP_NUM_THREADS, NUMBA_NUM_THREADS and
        any container's quota. BLAS has its own setting.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The encoder: `transform(X)` is `X @ components_.T`.
    classes_ : ndarray of shape (n_classes,)
        The labels, in sorted order.
    n_components_ : int
        The width of the codes.
    scale_ : str or None
        The scaling that was used.
    history_ : list of dict
        The `stage`, `iteration`, `loss` and `seconds` of every iteration. The stage "validation"
        has the held-out log loss under each strength of regularization.
    n_iter_ : int
        The number of iterations in the last stage.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.
    columns_ : Columns or None
        How a frame's columns were encoded, which `read_table` can repeat on a file.

    References
    ----------
    Weinberger and Saul (2009). Distance metric learning for large margin nearest neighbor
    classification.

    Examples
    --------
    >>> from knntools import datasets
    >>> wine = datasets.load("wine")
    >>> LMNN().fit(wine.X[::2], wine.y[::2]).score(wine.X[1::2], wine.y[1::2]) > 0.9
    True
    """

    components_: Annotated[Array, "f code columns"]
    _push_weight: Saved[float]  # as it was at the fit

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_neighbors: int = 3,
        push_weight: float = 0.5,
        decision: str = "vote",
        class_weight: dict[Any, float] | str | None = None,
        init: str | ArrayLike = "pca",
        regularization: str | None = "auto",
        max_iter: int | str = "auto",
        tol: float = 1e-5,
        scale: str | None = "auto",
        random_state: Seed = None,
        verbose: bool = False,
        callback: Callback | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.push_weight = push_weight
        self.decision = decision
        self.class_weight = class_weight
        self.init = init
        self.regularization = regularization
        self.max_iter = max_iter
        self.tol = tol
        self.scale = scale
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback
        self.device = device
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike, *, checkpoint: FilePath | None = None) -> Self:
        """Learn the encoder.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows. A pandas, polars or Arrow table may hold text, dates and gaps, which
            are encoded as by `read_table`.
        y : array-like of shape (n_samples,)
            Their classes: integers, booleans or strings.
        checkpoint : str or path-like, default=None
            A file in which to keep the progress. If it exists, the fit resumes from it.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> from knntools import datasets
        >>> wine = datasets.load("wine")
        >>> LMNN(2).fit(wine.X, wine.y).components_.shape
        (2, 13)
        """
        # Check and scale the input.
        X, k = self._learn_columns(X), int(self.n_neighbors)
        self._learn_classes(y, len(X))
        labels = training_labels(self._labels, self.classes_, k)
        X = without_wild_values(X, checkpoint, labels)
        train = without_repeats(X, labels, k, checkpoint)
        regularized = linear.is_regularized(self.regularization, self.max_iter, checkpoint)
        found = choose_scaling(X, labels, train, self.scale, k, checkpoint)
        self._scaling = scaling.by_spread(found, X) if regularized else found
        self.n_components_ = width = linear.code_width(X.shape[1], self.n_components, self.init)
        data = linear.standardize(X, train, self._scaling, width, len(train), self.init, checkpoint)

        with self._training(checkpoint, X, labels) as run, kernels.serial_blas():
            # Find the targets once: in the input or, for very narrow codes, on its discriminants.
            rows, labels = data.rows[:], labels[train]
            space = rows
            if width < min(len(self.classes_) - 1, 5) and not is_from_first_release(checkpoint):
                space = _discriminants(rows, labels)
            targets = _targets(space, labels, k, run.rng("ties"))

            # Start with the targets a margin away. If much nearer, every row would be an impostor.
            encoder = data.initial_encoder(self.init, labels, run.rng("weights"))
            if isinstance(self.init, str):
                encoder.parameters *= 1 / _typical_distance(encoder.forward(rows), targets)
            run.codes = lambda: linear.project(X, data.components(encoder))

            # Minimise (1 - push_weight) pull + push_weight push.
            self._push_weight = push = float(self.push_weight)

            def on_fold(some: Array) -> Objective:
                theirs = _targets(space[some], labels[some], k, run.rng("ties"))
                return backpropagation(encoder, rows[some], LMNNLoss(labels[some], theirs, push))

            # Each of a row's k targets adds several hinges, so this loss needs a heavier penalty.
            penalty = GroupLasso(encoder, rows, data.unit, weight=2 * k)
            if regularized:
                self._calibration = penalty.cross_validate(run, on_fold, labels, k)
            plain = backpropagation(encoder, rows, LMNNLoss(labels, targets, push))
            auto = LINE_SEARCHES if regularized else 300
            max_iter = auto if isinstance(self.max_iter, str) else self.max_iter
            objective = penalty.added_to(plain, len(train))
            max_iter *= not penalty.prefers_start
            train_by_lbfgs(run, encoder.parameters, objective, max_iter, self.tol)

        # Keep the codes of the training rows, among which `predict` searches.
        self.components_ = data.components(encoder)
        self._index_rows(X)
        self._keep_peers()
        if self.max_iter and not run.stopped:
            warn_if_nothing_learned(self._codes, self._labels, k, linear.ADVICE)
        return self

    def get_mahalanobis_matrix(self) -> Array:
        """Compute the matrix M of the learned distance.

        Returns
        -------
        ndarray of shape (n_features, n_features)
            M. The squared distance between the codes of a and b is (a - b) M (a - b).

        Examples
        --------
        >>> from knntools import datasets
        >>> wine = datasets.load("wine")
        >>> LMNN(2).fit(wine.X, wine.y).get_mahalanobis_matrix().shape
        (13, 13)
        """
        self._check_fitted()
        return linear.mahalanobis_matrix(self.components_)

    def _encode(self, X: Array) -> Array:
        return linear.project(X, self.components_)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        linear.check_parameters(vars(self))
        check_share("push_weight", self.push_weight)


def _targets(X: Array, labels: Array, k: int, rng: np.random.Generator) -> Array:
    members = [rows for rows in class_members(labels, rng.permutation(len(labels))) if len(rows)]
    return kernels.active().to_device(find_targets(X, members, k))


def _discriminants(X: Array, labels: Array) -> Array:
    """The rows on Fisher's directions, which is where very narrow codes need their targets found.

    Such codes keep the input's own targets close by keeping its main directions, however much
    those mix the classes.
    """
    device = kernels.active()
    X = device.to_host(X)
    axes = kernels.sheltered(discriminant_axes, X, labels, min(int(labels.max()), X.shape[1]))
    return device.to_device(X @ axes)


def _typical_distance(codes: Array, targets: Array) -> float:
    """From a row to its targets. It has a floor, since the targets may be duplicates."""
    squared = float(target_distances(codes, targets)[targets >= 0].mean())
    return math.sqrt(max(squared, 1e-3 * float(codes.var(axis=0).sum()))) or 1

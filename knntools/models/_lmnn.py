"""Large-margin nearest neighbours (Weinberger and Saul, 2009).

Each row's targets are its k nearest rows of its own class in the scaled input. LMNN learns the
linear encoder that pulls the targets in, and pushes rows of other classes out beyond them by a
margin of 1. The loss is `LMNNLoss`, in losses/_lmnn.py. By default, a penalty on the encoder is
added to it (_linear/regularization.py).
"""

import math
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._base import Saved, Seed, all_or_nothing, with_shared_entries
from .._training.line_search import train_by_lbfgs
from .._training.run import Callback
from .._utils.arrays import Array, class_members
from .._utils.checks import check_share
from ..io._model_file import FilePath
from ..losses._lmnn import LMNNLoss, target_distances
from ..neighbors._targets import find_targets
from ..network import backpropagation
from ..optimize import Objective
from ._linear import LinearClassifier, project
from ._linear.regularization import LINE_SEARCHES, GroupLasso
from ._linear.standardized import standardize
from ._linear.starts import discriminant_axes


@with_shared_entries
@dataclass(eq=False, repr=False)
class LMNN(LinearClassifier):
    """A linear encoder under which each row's own class is nearer than any other, by a margin.

    It is both a transformer and a classifier.

    Parameters
    ----------
    n_components : int, default=None
        The width of the codes. None keeps the width of the data. Below 5, and below
        n_classes - 1, the targets are found on Fisher's discriminants rather than in the input.
    n_neighbors : int, default=3
        The number of neighbours, k, for the targets, and for the vote and the energy.
    push_weight : float, default=0.5
        The share of the loss that goes to the push. The rest goes to the pull.
    decision : {"vote", "soft", "energy"}, default="soft"
        $decisions
    $class_weight
    init : {"pca", "lda", "identity", "random"} or array-like, default="pca"
        The starting matrix. A named one is scaled to suit the margin. An array of shape
        (n_components, n_features) is used as it is.
    regularization : "auto" or None, default="auto"
        "auto" penalises the use of each column, with a strength that is cross-validated on the
        training rows. If the unlearned distance validates better, the model uses that. None is
        the paper's objective.
    max_iter : int or "auto", default="auto"
        The most line searches of L-BFGS. "auto" is 15 after regularization has been chosen, or 300
        without it.
    tol : float, default=1e-5
        L-BFGS stops when a line search lowers the loss by less than this share.
    $linear_scale
    $learner_parameters

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The encoder: `transform(X)` is `X @ components_.T`.
    settings_ : dict
        What the fit chose: `max_iter`, which is 0 if the start validated best; the strength of the
        `penalty`; and the `distance` that answers, "learned" or "unlearned".
    $classes_
    $learner_attributes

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

    n_components: int | None = None
    _: KW_ONLY
    n_neighbors: int = 3
    push_weight: float = 0.5
    decision: str = "soft"
    class_weight: dict[Any, float] | str | None = None
    init: str | ArrayLike = "pca"
    regularization: str | None = "auto"
    max_iter: int | str = "auto"
    tol: float = 1e-5
    scale: str | None = "auto"
    random_state: Seed = None
    verbose: bool = False
    callback: Callback | None = None
    device: str = "cpu"
    n_jobs: int | None = None

    _push_weight: Saved[float] = field(init=False)  # as it was at the fit

    @all_or_nothing
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """Learn the encoder.

        Parameters
        ----------
        $X
        $y_classes
        $groups
        $checkpoint

        $returns_self

        Examples
        --------
        >>> from knntools import datasets
        >>> wine = datasets.load("wine")
        >>> LMNN(2).fit(wine.X, wine.y).components_.shape
        (2, 13)
        """
        X, k = self._learn_input(X, y, None, groups), int(self.n_neighbors)
        prepared = self._prepare(X)
        labels, n = prepared.targets, len(prepared.train)
        data = standardize(prepared, self.n_components_, n, self.init)
        auto = LINE_SEARCHES if self._is_regularized else 300
        max_iter = auto if isinstance(self.max_iter, str) else self.max_iter

        with (
            self._training(checkpoint, prepared.X, X, *self._for_a_checkpoint()) as run,
            kernels.serial_blas(),
        ):
            # Find the targets once: in the input or, for very narrow codes, on its discriminants.
            space = rows = data.rows[:]
            if self.n_components_ < min(len(self.classes_) - 1, 5):
                space = _discriminants(rows, labels)
            targets = _targets(space, labels, prepared.groups, k, run.rng("ties"))

            # Start with the targets a margin away. If much nearer, every row would be an impostor.
            encoder = data.initial_encoder(self.init, labels, run.rng("weights"))
            if isinstance(self.init, str):
                encoder.parameters *= 1 / _typical_distance(encoder.forward(rows), targets)
            run.codes = lambda: project(prepared.X, data.components(encoder))

            # Minimise (1 - push_weight) pull + push_weight push.
            self._push_weight = push = float(self.push_weight)

            def on_fold(some: Array) -> Objective:
                classes, together = labels[some], prepared.groups_of(some)
                theirs = _targets(space[some], classes, together, k, run.rng("ties"))
                return backpropagation(
                    encoder, rows[some], LMNNLoss(classes, theirs, push, together)
                )

            # Each of a row's k targets adds several hinges, so this loss needs a heavier penalty.
            penalty = GroupLasso(encoder, rows, data.unit, weight=2 * k)
            verdict = self._validate(run, penalty, on_fold, prepared, max_iter)
            if penalty.prefers_start:
                max_iter = 0
            else:
                plain = backpropagation(
                    encoder, rows, LMNNLoss(labels, targets, push, prepared.groups)
                )
                objective = penalty.added_to(plain, n)
                train_by_lbfgs(run, encoder.parameters, objective, max_iter, self.tol)

        self.settings_ = {"max_iter": max_iter, "penalty": penalty.strength}
        was_trained = max_iter > 0 and not run.stopped
        self._keep_encoder(data.components(encoder), X, prepared, verdict, was_trained)
        self._margin = 0.0 if self._falls_back else 1.0  # as in the loss
        return self

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_share("push_weight", self.push_weight)


def _targets(
    X: Array, labels: Array, groups: Array | None, k: int, rng: np.random.Generator
) -> Array:
    members = [rows for rows in class_members(labels, rng.permutation(len(labels))) if len(rows)]
    return kernels.active().to_device(find_targets(X, members, k, groups))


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

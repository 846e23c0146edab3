"""k-NCA (Tarlow, Swersky, Charlin, Sutskever and Zemel, 2013).

NCA lets each row pick one neighbour at random, nearer ones more often. It learns the linear encoder
under which the pick is most likely to be of the row's class, so it is content if rows merely pair
up. k-NCA picks k neighbours, as kNN will, and so asks for larger groups.

1. Encode the rows, z = A x, and give each pair the weight exp(-|z_i - z_j|^2).
       A is a `Network` (network.py) with no hidden layer. The weights are in losses/_knca.py.
2. Sum the products of those weights over all the subsets of k neighbours, by a recurrence.
       In plain Python in subsets.py, and run by `_forward` in kernels/cpu/_subsets.py.
3. From those sums, find the probability that all k neighbours, or a majority, are of a row's class.
       losses/_knca.py, which calls `log_total` and `log_wins` in kernels/cpu/_subsets.py.
4. Maximise the log-likelihood over A. Its gradient comes from running the recurrence backwards.
       The gradient: `polynomials.backward` in losses/_knca.py. The search: `lbfgs` in optimize.py.
5. Classify by a vote of the nearest training codes. Ours is soft, unless decision="vote".
       _decisions/vote.py and soft_vote.py

With `regularization=None` that is all. By default, step 4 adds a penalty on A
(_linear/regularization.py), and a row draws its neighbours from a random 750 or so.
"""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._base import Seed, all_or_nothing, with_shared_entries
from .._training.batches import StratifiedBatches, stratified_split
from .._training.line_search import train_by_conjugate_gradient, train_by_lbfgs
from .._training.run import Callback
from .._utils.arrays import Array, ceil_div, sample_rows
from .._utils.checks import check_choice, check_integer, check_number, warn
from ..io._model_file import FilePath
from ..losses._knca import knca_unchecked
from ..network import Network, backpropagation
from ..optimize import Objective
from ._linear import LinearClassifier, project
from ._linear.regularization import LINE_SEARCHES, GroupLasso
from ._linear.standardized import standardize

_AUTO_BATCH = 10_000
_PER_BATCH = 3  # line searches, for each mini-batch


@with_shared_entries
@dataclass(eq=False, repr=False)
class KNCA(LinearClassifier):
    """A linear encoder under which k random neighbours are likely to vote for the right class.

    It is both a transformer and a classifier.

    Parameters
    ----------
    n_components : int, default=None
        The width of the codes. None keeps the width of the data. Given a number, sparse rows stay
        sparse.
    n_neighbors : int, default=5
        The number of neighbours, k, for the loss, the vote and the energy. With 1, this is NCA.
    objective : {"all", "majority"}, default="all"
        Whether all k neighbours should be of a row's class, or its class should just win the vote.
    decision : {"vote", "soft", "energy"}, default="soft"
        $decisions
    $class_weight
    init : {"pca", "lda", "identity", "random"} or array-like, default="pca"
        The starting matrix. A named one is scaled to give codes of unit spread. An array of shape
        (n_components, n_features) is used as it is.
    regularization : "auto" or None, default="auto"
        "auto" penalises the use of each column, with a strength that is cross-validated on the
        training rows. If the unlearned distance validates better, the model uses that. Each row
        draws from a random 750 or so, which is quicker. None is the paper's objective.
    weight_decay : float, default=0.0
        The L2 cost on the matrix, for each row, in the units of the scaled data.
    max_iter : int or "auto", default="auto"
        The most line searches, over all the batches. "auto" is 15 after regularization has been
        chosen, or 100 without it; or more, if it takes more to reach every batch.
    tol : float, default=1e-5
        L-BFGS stops when a line search lowers the loss by less than this share.
    batch_size : int or "auto", default="auto"
        The most rows in a batch; "auto" is 10,000. A single batch is fitted by L-BFGS. Several are
        drawn afresh in each epoch, and each gets 3 line searches of conjugate gradient.
    $linear_scale
    $learner_parameters

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The encoder: `transform(X)` is `X @ components_.T`.
    settings_ : dict
        What the fit chose: `max_iter`, which is 0 if the start validated best; the strength of the
        `penalty`; `batch_size`; and the `distance` that answers, "learned" or "unlearned".
    $classes_
    $learner_attributes

    References
    ----------
    Tarlow, Swersky, Charlin, Sutskever and Zemel (2013). Stochastic k-neighborhood selection for
    supervised and unsupervised learning.

    Examples
    --------
    >>> from knntools import datasets
    >>> wine = datasets.load("wine")
    >>> model = KNCA(2).fit(wine.X[::2], wine.y[::2])
    >>> model.components_.shape, model.score(wine.X[1::2], wine.y[1::2]) > 0.9
    ((2, 13), True)
    """

    n_components: int | None = None
    _: KW_ONLY
    n_neighbors: int = 5
    objective: str = "all"
    decision: str = "soft"
    class_weight: dict[Any, float] | str | None = None
    init: str | ArrayLike = "pca"
    regularization: str | None = "auto"
    weight_decay: float = 0.0
    max_iter: int | str = "auto"
    tol: float = 1e-5
    batch_size: int | str = "auto"
    scale: str | None = "auto"
    random_state: Seed = None
    verbose: bool = False
    callback: Callback | None = None
    device: str = "cpu"
    n_jobs: int | None = None

    _encodes_sparse = True

    @all_or_nothing
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """Learn the encoder.

        Parameters
        ----------
        $X
        $y_classes
        $sample_weight
        $groups
        $checkpoint

        $returns_self

        Examples
        --------
        >>> from knntools import datasets
        >>> wine = datasets.load("wine")
        >>> KNCA(2).fit(wine.X, wine.y).components_.shape
        (2, 13)
        """
        X = self._learn_input(X, y, sample_weight, groups)
        k, regularized = self.n_neighbors, self._is_regularized
        is_papers = not regularized and sample_weight is None  # which takes the rows as they come
        prepared = self._prepare(X, None if is_papers else self._weights)
        labels, n = prepared.targets, len(prepared.train)
        size, max_iter = _choose_settings(self.batch_size, self.max_iter, n, regularized)
        data = standardize(prepared, self.n_components_, size, self.init)

        with (
            kernels.device_for(X),
            self._training(checkpoint, prepared.X, X, *self._for_a_checkpoint()) as run,
            kernels.serial_blas(),
        ):
            # Step 1. Start from codes of unit spread. If much wider, only the nearest would count.
            encoder = data.initial_encoder(self.init, labels, run.rng("weights"))
            if isinstance(self.init, str):
                some = slice(None) if size == n else sample_rows(n, _AUTO_BATCH)
                variance = float(encoder.forward(data.rows[some]).var(axis=0).sum())
                encoder.parameters *= 1 / (math.sqrt(variance) or 1)
            run.codes = lambda: project(prepared.X, data.components(encoder))

            # Steps 2 and 3. The loss is -log P(a row's k random neighbours vote for its class).
            def loss_among(rows: Array | slice) -> Objective:
                loss = partial(knca_unchecked, k=k, objective=self.objective, labels=labels[rows])
                loss = partial(
                    loss, sample_weight=prepared.weights[rows], groups=prepared.groups_of(rows)
                )
                network = Network(encoder.sizes, parameters=encoder.parameters)  # one for a thread
                return backpropagation(network, data.rows[rows], loss, self.weight_decay)

            def objective(rows: Array | slice) -> Objective:
                if not regularized:
                    return loss_among(rows)
                numbers = np.arange(n)[rows]
                return in_parts(lambda part: loss_among(numbers[part]), labels[rows], k)

            penalty = GroupLasso(encoder, data.rows, data.unit)
            verdict = self._validate(run, penalty, objective, prepared, max_iter)

            # Step 4. Minimise it: all at once, or a batch at a time.
            A, penalised = encoder.parameters, partial(penalty.added_to, n_rows=n, share=size / n)
            if penalty.prefers_start:
                max_iter = 0
            elif size == n:
                train_by_lbfgs(run, A, penalised(objective(slice(None))), max_iter, self.tol)
            else:
                batches = StratifiedBatches(run, labels, size, redraw=True)
                schedule = len(batches), _PER_BATCH, max_iter
                train_by_conjugate_gradient(
                    run, "fit", A, lambda i: penalised(objective(batches[i])), *schedule
                )

        self.settings_ = {"max_iter": max_iter, "penalty": penalty.strength, "batch_size": size}
        was_trained = max_iter > 0 and not run.stopped
        self._keep_encoder(data.components(encoder), X, prepared, verdict, was_trained)
        return self

    @property
    def _takes_sparse(self) -> bool:
        return self.n_components is not None  # or else the encoder alone is columns x columns

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("objective", self.objective, "all", "majority")
        check_number("weight_decay", self.weight_decay, 0, math.inf)
        check_integer("batch_size", self.batch_size, 3, "auto")


def in_parts(objective: Callable[[Array], Objective], labels: Array, k: int) -> Objective:
    """The sum of objective(rows) over fixed random parts of the rows, which takes linear time.

    A part has at most 200 rows for each of k neighbours (or of four), unless its classes need more.
    The
    parts run side by side on the threads.
    """
    usual_class = int(np.median(np.bincount(labels)[labels]))
    count = max(min(ceil_div(len(labels), 200 * max(k, 4)), usual_class // (4 * k)), 1)
    parts = list(map(objective, stratified_split(labels, count, np.random.default_rng(0))))

    def total(parameters: Array) -> tuple[float, Array]:
        value, gradient = 0.0, kernels.active().xp.zeros_like(parameters)
        for part_value, part_gradient in kernels.active().in_order(lambda f: f(parameters), parts):
            value += part_value
            gradient += part_gradient
        return value, gradient

    return total


def _choose_settings(
    batch_size: int | str, max_iter: int | str, n_rows: int, regularized: bool
) -> tuple[int, int]:
    """Those two, with numbers in place of "auto"."""
    size = min(n_rows, _AUTO_BATCH if isinstance(batch_size, str) else batch_size)
    n_batches = ceil_div(n_rows, size)
    one_epoch = _PER_BATCH * n_batches
    if isinstance(max_iter, str):
        return size, max(LINE_SEARCHES if regularized else 100, one_epoch)
    if 0 < (reached := ceil_div(max_iter, _PER_BATCH)) < n_batches:
        warn(
            f"max_iter={max_iter} reaches only {reached} of the {n_batches} batches, so some rows "
            f"are never trained on. Use max_iter='auto', or at least {one_epoch}."
        )
    return size, max_iter

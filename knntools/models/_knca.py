"""k-NCA (Tarlow, Swersky, Charlin, Sutskever and Zemel, 2013).

NCA lets each row pick one neighbour at random, nearer ones more often, and learns the linear map
under which the pick is most likely to be of the row's class. It is content if rows merely pair
up. k-NCA picks k neighbours, as kNN will, and so asks for larger groups. The loss is
`losses.knca`.
"""

import math
from collections.abc import Callable
from functools import partial

from numpy.typing import ArrayLike

from .._rows import Rows
from .._utils.arrays import Array, sample_rows
from .._utils.checks import check_choice, check_integer, check_number
from ..losses import knca
from ..network import Network
from ..optimize import Objective
from ._learner import Seed
from ._linear import LinearLearner
from ._run import Callback, Run
from ._supervised import dealer
from ._training import Plan, objective

_AUTO_BATCH = 10_000
_LINE_SEARCHES = 3  # for each mini-batch


class KNCA(LinearLearner):
    """A linear map under which a random k-neighbourhood is likely to vote for the right class.

    Parameters
    ----------
    n_components : the width of the codes. None keeps the width of the data.
    n_neighbors : k, for the loss and for the decision.
    objective : "all" asks that all k neighbours be of a row's class, and "majority" that its
        class win the vote.
    decision : "vote" or "energy". It is read at predict time, so changing it needs no new fit.
    init : the start: "pca", "lda", "identity" or "random", scaled to give codes of unit spread;
        or an array like `components_`, which is used as it is.
    weight_decay : the L2 cost on the map, for each row, in the units of the scaled data.
    max_iter : the most line searches, over all the batches.
    tol : L-BFGS stops when a line search lowers the loss by less than this share.
    batch_size : the most rows in a batch; "auto" is 10,000. One batch is fitted by L-BFGS. More
        are drawn afresh in each epoch, and each gets 3 line searches of conjugate gradient.
    scale : "columns", "global", None, or "auto" for whichever of the first two suits plain kNN.
    random_state, verbose, callback, device, n_jobs : as in every learner; see docs/api.md.

    Attributes
    ----------
    components_ : the map (n_components, n_features): `transform(X)` is `X @ components_.T`.

    >>> from knntools import datasets
    >>> wine = datasets.load("wine")
    >>> model = KNCA(2).fit(wine.X[::2], wine.y[::2])
    >>> model.components_.shape, model.score(wine.X[1::2], wine.y[1::2]) > 0.9
    ((2, 13), True)
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_neighbors: int = 5,
        objective: str = "all",
        decision: str = "vote",
        init: str | ArrayLike = "pca",
        weight_decay: float = 0.0,
        max_iter: int = 100,
        tol: float = 1e-5,
        batch_size: int | str = "auto",
        scale: str | None = "auto",
        random_state: Seed = None,
        verbose: bool = False,
        callback: Callback | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.objective = objective
        self.decision = decision
        self.init = init
        self.weight_decay = weight_decay
        self.max_iter = max_iter
        self.tol = tol
        self.batch_size = batch_size
        self.scale = scale
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback
        self.device = device
        self.n_jobs = n_jobs

    def _prepare(
        self, run: Run, network: Network, X: Rows, labels: Array
    ) -> tuple[Callable[[int], Objective], Plan, float]:
        size = self._rows_at_once(len(X))
        n_batches = -(-len(X) // size)
        batches = dealer(run, labels, size, redraw=True)

        def batch(visit: int) -> Objective:
            rows = batches(visit)
            loss = partial(knca, y=labels[rows], k=self.n_neighbors, objective=self.objective)
            return objective(network, X[rows] if n_batches > 1 else X[:], loss, self.weight_decay)

        plan = Plan(self.max_iter, _LINE_SEARCHES, n_batches)
        # With codes much wider than 1, only the nearest rows would have any weight.
        codes = network.forward(X[:] if n_batches == 1 else X[sample_rows(len(X), _AUTO_BATCH)])
        spread = math.sqrt(float(codes.var(axis=0).sum())) or 1
        return batch, plan if n_batches > 1 else self._full_batch_plan(), 1 / spread

    def _rows_at_once(self, n_rows: int) -> int:
        return min(n_rows, _AUTO_BATCH if isinstance(self.batch_size, str) else self.batch_size)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("objective", self.objective, "all", "majority")
        check_number("weight_decay", self.weight_decay, 0, math.inf)
        check_integer("batch_size", self.batch_size, 3, "auto")

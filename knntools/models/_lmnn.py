"""Large-margin nearest neighbours (Weinberger and Saul, 2009).

Each row's targets are its k nearest rows of its own class in the scaled input. LMNN learns the
linear map that pulls the targets in, and pushes rows of other classes out beyond them by a margin
of 1. The loss is `losses.lmnn`.
"""

import math
from collections.abc import Callable
from typing import ClassVar

from numpy.typing import ArrayLike

from .. import kernels
from .._margin import MarginLoss, target_distances
from .._rows import Rows
from .._utils.arrays import Array
from .._utils.checks import check_share
from ..neighbors import find_targets
from ..network import Network
from ..optimize import Objective
from ._fields import Fields
from ._learner import Seed
from ._linear import LinearLearner
from ._run import Callback, Run
from ._training import Plan, objective


class LMNN(LinearLearner):
    """A linear map under which each row's own class is nearer than any other, by a margin.

    Parameters
    ----------
    n_components : the width of the codes. None keeps the width of the data.
    n_neighbors : k, for the targets and for the decision.
    push_weight : the share of the loss that goes to the push; the rest goes to the pull.
    decision : "vote" or "energy". It is read at predict time, so changing it needs no new fit.
    init : the start: "pca", "lda", "identity" or "random", scaled to suit the margin; or an array
        like `components_`, which is used as it is.
    max_iter : the most line searches of L-BFGS.
    tol : it stops sooner when a line search lowers the loss by less than this share.
    scale : "columns", "global", None, or "auto" for whichever of the first two suits plain kNN.
    random_state, verbose, callback, device, n_jobs : as in every learner; see docs/api.md.

    Attributes
    ----------
    components_ : the map (n_components, n_features): `transform(X)` is `X @ components_.T`.

    >>> from knntools import datasets
    >>> wine = datasets.load("wine")
    >>> LMNN().fit(wine.X[::2], wine.y[::2]).score(wine.X[1::2], wine.y[1::2]) > 0.9
    True
    """

    _push_weight: float  # as it was at the fit
    _fields: ClassVar[Fields] = {"_push_weight": float}

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_neighbors: int = 3,
        push_weight: float = 0.5,
        decision: str = "vote",
        init: str | ArrayLike = "pca",
        max_iter: int = 300,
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
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.scale = scale
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback
        self.device = device
        self.n_jobs = n_jobs

    def _prepare(
        self, run: Run, network: Network, X: Rows, labels: Array
    ) -> tuple[Callable[[int], Objective], Plan, float]:
        self._push_weight = float(self.push_weight)
        X = X[:]  # one batch, which is already an array
        targets = find_targets(X, labels, int(self.n_neighbors))
        f = objective(network, X, MarginLoss(labels, targets, self._push_weight))
        # Targets start about a margin away. Much nearer, and every pair would be an impostor.
        codes, targets = network.forward(X), kernels.active().to_device(targets)
        typical = float(target_distances(codes, targets)[targets >= 0].mean())
        typical = max(typical, 1e-3 * float(codes.var(axis=0).sum()))  # targets may be duplicates
        return lambda _: f, self._full_batch_plan(), 1 / (math.sqrt(typical) or 1)

    def _push_share(self) -> float:
        return self._push_weight

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_share("push_weight", self.push_weight)

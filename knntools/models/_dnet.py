"""DNet-kNN (Min, Stanley, Yuan, Bonner and Zhang, 2009).

1. Pretrain a deep encoder, one RBM for each layer. This needs no labels.
2. Give each row k targets, its nearest rows of its own class, and m impostors, its nearest rows
   of every other class.
3. Fine-tune the encoder by conjugate gradient, until in code space each row's impostors are
   further off than its targets, by a margin of 1.
4. Classify by the nearest training codes.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array
from .._checks import check_choice, check_integer
from ..io._model_file import FilePath
from ..losses import knca, triple_hinge
from ..neighbors import targets_and_impostors
from ..network import Network
from ..optimize import Objective
from . import _scaling
from ._deep import DeepLearner
from ._learner import Seed
from ._run import Callback, Run
from ._supervised import Supervised, deal
from ._training import Loss, Plan, descend, objective

_LINE_SEARCHES = 20  # for each batch in each epoch
_MAX_IMPOSTORS = 500  # for each row, however many classes there are


class DNetKNN(DeepLearner, Supervised):
    """A deep encoder that learns the distance for kNN. Both a transformer and a classifier.

    Parameters
    ----------
    n_components : the width of the codes.
    hidden_layers : the widths of the logistic layers. "auto" is the paper's (500, 500, 2000) on
        5,000 or more rows of 100 or more columns, and (200, 200) on anything smaller.
    n_neighbors : k, for the targets and for the decision.
    n_impostors : m, the impostors from each other class. A row keeps its nearest 500 at most.
    objective : "margin" is the triple hinge. "all" and "majority" are those of `KNCA`, and make
        this deep k-NCA, in which `n_impostors` and `mining` play no part.
    decision : "vote" or "energy". It is read at predict time, so changing it needs no new fit.
    mining : where targets and impostors are found: once in the "input", as in the paper, or in
        "code" space at each visit to a batch.
    pretrain_epochs : for each RBM. "auto" is 50, or more on a small table. 0 skips pretraining.
    epochs : passes of fine-tuning, with 20 line searches for each batch. "auto" is 12 for one
        batch, and 5 for three or more. Training ends sooner if the loss reaches zero.
    batch_size : the most rows in a batch. Targets and impostors come from within the batch.
    scale : "columns", "global", None, or "auto" for whichever of the first two suits plain kNN.
    random_state, verbose, callback, device, n_jobs : as in every learner; see docs/api.md.

    >>> from knntools import datasets
    >>> wine = datasets.load("wine")
    >>> model = DNetKNN(2, random_state=0).fit(wine.X[::2], wine.y[::2])
    >>> model.transform(wine.X).shape, model.score(wine.X[1::2], wine.y[1::2]) > 0.9
    ((178, 2), True)
    """

    def __init__(
        self,
        n_components: int = 30,
        *,
        hidden_layers: Sequence[int] | str = "auto",
        n_neighbors: int = 5,
        n_impostors: int = 30,
        objective: str = "margin",
        decision: str = "vote",
        mining: str = "input",
        pretrain_epochs: int | str = "auto",
        epochs: int | str = "auto",
        batch_size: int = 10_000,
        scale: str | None = "auto",
        random_state: Seed = None,
        verbose: bool = False,
        callback: Callback | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.hidden_layers = hidden_layers
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.objective = objective
        self.decision = decision
        self.mining = mining
        self.pretrain_epochs = pretrain_epochs
        self.epochs = epochs
        self.batch_size = batch_size
        self.scale = scale
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback
        self.device = device
        self.n_jobs = n_jobs

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_unlabeled: ArrayLike | None = None,
        *,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """Learn from the rows X (n, d) and their labels y (n,).

        Pretraining also uses `X_unlabeled`. With `checkpoint`, keep the progress in that file,
        and resume from it if it exists.
        """
        with self._draft() as model:
            rows = model._learn_columns(X)
            model._learn_classes(y, len(rows))
            unlabeled = rows[:0]
            if X_unlabeled is not None and np.shape(X_unlabeled)[:1] != (0,):
                unlabeled = model._match_columns(X_unlabeled, "X_unlabeled")
            model._train(rows, unlabeled, checkpoint)
        return self

    def _train(self, X: Array, unlabeled: Array, checkpoint: FilePath | None) -> None:
        labels = self._training_labels()
        self._plan(len(X) + len(unlabeled))
        self._use_scaling(_scaling.for_neighbors(X, labels, self.scale, self.n_neighbors))
        scaled = self._scaling.apply(np.vstack([X, unlabeled]) if len(unlabeled) else X, np.float32)
        binary_input = self.scale_ is not None or 0 <= scaled.min() <= scaled.max() <= 1

        with self._running(checkpoint, X, labels, unlabeled) as run:
            self._pretrain(run, scaled, X, binary_input)
            self._fine_tune(run, scaled[: len(X)], labels, X)
        self._remember(self._to_codes(X))
        if not run.stopped and self.epochs != 0:
            self._warn_if_nothing_learned("scale='auto' or more epochs")

    def _fine_tune(self, run: Run, scaled: Array, labels: Array, X: Array) -> None:
        network = Network(self._sizes, parameters=self._encoder_parameters)
        batches = deal(labels, self.batch_size, run.rng("batches"))

        def hinge(space: Array, rows: Array) -> Loss:
            targets, impostors = targets_and_impostors(
                space,
                labels[rows],
                self.n_neighbors,
                self.n_impostors,
                max_impostors=_MAX_IMPOSTORS,
            )
            return partial(triple_hinge, targets=targets, impostors=impostors)

        @lru_cache(maxsize=8)
        def input_hinge(number: int) -> Loss:
            return hinge(scaled[batches[number]], batches[number])

        def batch(visit: int) -> Objective:
            number = visit % len(batches)
            rows = batches[number]
            inputs = scaled[rows]
            loss: Loss
            if self.objective != "margin":
                loss = partial(
                    _knca_until_certain,
                    y=labels[rows],
                    k=self.n_neighbors,
                    objective=self.objective,
                )
            elif self.mining == "code":
                loss = hinge(network.forward(inputs), rows)
            else:
                loss = input_hinge(number)
            return objective(network, inputs, loss)

        epochs = max(5, 12 // len(batches)) if isinstance(self.epochs, str) else self.epochs
        plan = Plan(epochs * len(batches) * _LINE_SEARCHES, _LINE_SEARCHES, len(batches))
        descend(run, "fine-tune", network, batch, plan, lambda: self._to_codes(X))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_impostors", self.n_impostors, 1)
        check_integer("batch_size", self.batch_size, 3)  # a row, a target and an impostor
        check_choice("objective", self.objective, "margin", "all", "majority")
        check_choice("mining", self.mining, "input", "code")


def _knca_until_certain(codes: Array, y: Array, k: int, objective: str) -> tuple[float, Array]:
    """This loss only tends to zero. Once it is as good as zero, no gradient ends the training."""
    value, gradient = knca(codes, y, k, objective)
    return value, gradient if value > 1e-9 * len(codes) else np.zeros_like(gradient)

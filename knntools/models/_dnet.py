"""DNet-kNN (Min, Stanley, Yuan, Bonner and Zhang, 2009).

1. Pretrain a deep encoder, one RBM for each layer. This needs no labels.
2. Give each row k targets, its nearest rows of its own class, and m impostors, its nearest rows
   of every other class.
3. Fine-tune the encoder by conjugate gradient, until in code space each row's impostors are
   further off than its targets, by a margin of 1.
4. Classify by the nearest training codes.

This file has the parameters and the order of the steps. Step 1 is in `_deep`, and steps 2 and 3 are
in `_fine_tuning`.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._rows import Rows, Stacked
from .._utils.arrays import Array
from .._utils.checks import check_choice, check_flag, check_integer, check_number, warn
from ..io._model_file import FilePath
from . import _scaling
from ._deep import DeepLearner
from ._fields import Fields
from ._fine_tuning import fine_tune
from ._learner import Seed
from ._run import Callback, Run
from ._supervised import Supervised
from ._training import join


class DNetKNN(DeepLearner, Supervised):
    """A deep encoder that learns the distance for kNN. Both a transformer and a classifier.

    The defaults are the paper's recipe. `DNetKNN.improved()` has the best that we know.

    Parameters
    ----------
    n_components : the width of the codes.
    hidden_layers : their widths. On 5,000 or more rows of 100 or more columns, "auto" is the
        paper's (500, 500, 2000), or (1024, 512, 512) with "relu". On less, it is (200, 200), or
        (512, 512, 512).
    activation : "logistic", or "relu", which starts from random weights and has no pretraining.
        Under "relu", a wild outlier is clipped while it is trained on.
    n_neighbors : k, for the targets and for the decision.
    n_impostors : m, the impostors from each other class. A row keeps its nearest 500 at most.
    objective : "margin" is the triple hinge. "all" and "majority" are those of `KNCA`, and make
        this deep k-NCA. "mcml" collapses each class. Only "margin" uses `n_impostors` and `mining`.
    decision : "vote" or "energy". It is read at predict time, so changing it needs no new fit.
    mining : where targets and impostors are found: once in the "input", as in the paper, or in
        "code" space at each visit to a batch.
    pretrain_epochs : for each RBM. "auto" is 50, or more on a small table. 0 skips pretraining.
    epochs : passes of fine-tuning. Under "cg", "auto" is 12 for one batch and 5 for three or more,
        and training ends sooner if the loss reaches zero. Under "adam" it is 150, or as many
        as make at least 400 steps and at most 15,000.
    batch_size : the most rows in a batch. Targets and impostors come from within the batch.
    redraw_batches : whether the rows are dealt into new batches in each epoch.
    optimizer : "cg" gives each batch 20 line searches of conjugate gradient. "adam" gives it one
        step, and suits batches of a few hundred rows.
    learning_rate : Adam's highest rate; "auto" is 0.002. "cg" finds its own.
    weight_decay : each step of Adam shrinks the weights by this times its rate. "cg" ignores it.
    adversarial : each row must still find its class when it is moved, in the worst direction, by
        this share of the usual distance between classes. That adds a term like "mcml" to any
        objective, and 0 leaves it out.
    tsne_weight : the weight of a t-SNE loss within each class, which keeps like rows together.
    early_stopping : whether to hold `validation_fraction` of each class out of fine-tuning, stop
        after `n_iter_no_change` epochs without a better vote on them, and keep the best weights.
        The fitted model votes with all the rows.
    warm_start : whether a second `fit` fine-tunes the weights and keeps the scaling of the first.
    scale : "columns", "global", None, or "auto" for whichever of the first two suits plain kNN.
    random_state, verbose, callback, device, n_jobs : as in every learner; see docs/api.md.

    Attributes
    ----------
    hidden_layers_ : the widths that were used.
    validation_scores_ : under `early_stopping`, the accuracy after each epoch. A warm start puts
        that of its first weights in front.

    >>> from knntools import datasets
    >>> wine = datasets.load("wine")
    >>> model = DNetKNN(2, random_state=0).fit(wine.X[::2], wine.y[::2])
    >>> model.transform(wine.X).shape, model.score(wine.X[1::2], wine.y[1::2]) > 0.9
    ((178, 2), True)
    """

    validation_scores_: tuple[float, ...] = ()
    _fields: ClassVar[Fields] = {"_activation": str, "validation_scores_": tuple}

    def __init__(
        self,
        n_components: int = 30,
        *,
        hidden_layers: Sequence[int] | str = "auto",
        activation: str = "logistic",
        n_neighbors: int = 5,
        n_impostors: int = 30,
        objective: str = "margin",
        decision: str = "vote",
        mining: str = "input",
        pretrain_epochs: int | str = "auto",
        epochs: int | str = "auto",
        batch_size: int = 10_000,
        redraw_batches: bool = False,
        optimizer: str = "cg",
        learning_rate: float | str = "auto",
        weight_decay: float = 1.0,
        adversarial: float = 0.0,
        tsne_weight: float = 0.0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        scale: str | None = "auto",
        random_state: Seed = None,
        verbose: bool = False,
        callback: Callback | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.hidden_layers = hidden_layers
        self.activation = activation
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.objective = objective
        self.decision = decision
        self.mining = mining
        self.pretrain_epochs = pretrain_epochs
        self.epochs = epochs
        self.batch_size = batch_size
        self.redraw_batches = redraw_batches
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.adversarial = adversarial
        self.tsne_weight = tsne_weight
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.scale = scale
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback
        self.device = device
        self.n_jobs = n_jobs

    @classmethod
    def improved(cls, **overrides: Any) -> Self:
        """The best recipe that we know, with any parameters changed. It may improve further.

        Rectified units, trained by Adam on small batches, with `losses.mcml` and adversarial rows.
        Nothing in it depends on the order of the columns, so it serves any table.

        >>> DNetKNN.improved(n_components=2).optimizer
        'adam'
        """
        recipe: dict[str, Any] = {
            "activation": "relu",
            "objective": "mcml",
            "batch_size": 256,
            "redraw_batches": True,
            "optimizer": "adam",
            "adversarial": 0.3,
        }
        return cls(**recipe | overrides)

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
            warm = self.warm_start and self.__sklearn_is_fitted__()
            rows = model._match_columns(X) if warm else model._learn_columns(X)
            model._learn_classes(y, len(rows))
            unlabeled = rows[:0]
            if X_unlabeled is not None and np.shape(X_unlabeled)[:1] != (0,):
                unlabeled = model._match_columns(X_unlabeled, "X_unlabeled")
            model._train(rows, unlabeled, warm, checkpoint)
        return self

    def _train(self, X: Array, unlabeled: Array, warm: bool, checkpoint: FilePath | None) -> None:
        labels, given = self._training_labels(), [unlabeled]
        if len(unlabeled) and (warm or self.activation == "relu"):
            warn("X_unlabeled is ignored: only pretraining uses it, and this fit has none.")
        if warm:
            self._check_same_network()
            given.append(self._encoder_parameters)
            self._encoder_parameters = kernels.active().to_device(self._encoder_parameters.copy())
        else:
            self._activation = self.activation
            self._plan(len(X) + len(unlabeled))
            scaling = _scaling.for_neighbors(X, labels, self.scale, self.n_neighbors)
            self._use_scaling(
                _scaling.centred(scaling, X) if self.activation == "relu" else scaling
            )

        with self._running(checkpoint, X, labels, *given) as run:
            if not warm:
                self._start(run, X, unlabeled)
            fine_tune(self, run, self._tuning_rows(X), labels, lambda: self._to_codes(X), warm)
        self.validation_scores_ = tuple(run.scores)
        self._remember(self._to_codes(X))
        if not run.stopped and self.epochs != 0:
            self._warn_if_nothing_learned("scale='auto' or more epochs")

    def _start(self, run: Run, X: Array, unlabeled: Array) -> None:
        """Set the weights from which fine-tuning starts."""
        if self.activation == "relu":
            rng, shapes = run.rng("weights"), list(pairwise(self._sizes))
            # Each layer keeps the spread of its input (He et al., 2015), but the codes start small.
            weights = [rng.standard_normal(s, np.float32) * math.sqrt(2 / s[0]) for s in shapes]
            weights[-1] *= 0.1
            self._encoder_parameters = join((W, np.zeros_like(W[0])) for W in weights)
            return
        parts = [X, unlabeled] if len(unlabeled) else [X]
        binary = self.scale_ is not None or all(0 <= A.min() <= A.max() <= 1 for A in parts)
        rows = Stacked(X, unlabeled) if len(unlabeled) else X
        self._pretrain(run, self._training_rows(rows, (0, 1) if binary else None), X, binary)

    def _tuning_rows(self, X: Array) -> Rows:
        if self._activation == "logistic":
            return self._training_rows(X)
        # Rectified units never saturate, so one wild value would swamp every other gradient.
        tame = np.stack(_scaling.range_without_outliers(X))
        low, high = self._scaling.apply(tame, np.float32)
        return self._training_rows(X, (low, high))

    def _check_same_network(self) -> None:
        layers = self.hidden_layers_ if isinstance(self.hidden_layers, str) else self.hidden_layers
        for name, old, new in (
            ("n_components", self.n_components_, self.n_components),
            ("hidden_layers", self.hidden_layers_, tuple(layers)),
            ("activation", self._activation, self.activation),
        ):
            if old != new:
                raise ValueError(
                    f"warm_start cannot change {name} from {old!r} to {new!r}. Set "
                    "warm_start=False to start again."
                )

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_impostors", self.n_impostors, 1)
        check_integer("batch_size", self.batch_size, 3)  # a row, a target and an impostor
        check_choice("objective", self.objective, "margin", "all", "majority", "mcml")
        check_choice("mining", self.mining, "input", "code")
        check_choice("activation", self.activation, "logistic", "relu")
        check_choice("optimizer", self.optimizer, "cg", "adam")
        check_number("learning_rate", self.learning_rate, 0, math.inf, "auto")
        for name in ("weight_decay", "adversarial", "tsne_weight"):
            check_number(name, getattr(self, name), 0, math.inf)
        for name in ("redraw_batches", "early_stopping", "warm_start"):
            check_flag(name, getattr(self, name))
        check_number("validation_fraction", self.validation_fraction, 0, 1)
        check_integer("n_iter_no_change", self.n_iter_no_change, 1)
        if self.activation == "relu" and self.pretrain_epochs not in ("auto", 0):
            raise ValueError("pretrain_epochs must be 0 or 'auto' with activation='relu'.")

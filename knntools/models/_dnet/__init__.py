"""DNet-kNN (Min, Stanley, Yuan, Bonner and Zhang, 2009).

1. Pretrain a deep encoder without labels, one RBM for each layer (Section 3).
       The stack: _training/pretraining.py. Eqs. 5 to 8: `ContrastiveDivergence.update` in rbm.py.
2. Split the rows into batches. Give each row k targets, its nearest rows of its own class, and
   m impostors, its nearest rows of every other class (Section 4).
       _training/batches.py and neighbors/_targets.py.
3. Ask that, in code space, each row's impostors be further off than its targets by a margin of 1.
       Eqs. 9 to 11: in plain Python in losses/_triple_hinge.py, and run by kernels/cpu/_hinge.py.
4. Fine-tune the encoder on that loss, by backpropagation and conjugate gradient.
       _training/fine_tuning.py joins `Network.backward` (network.py) to optimize.py.
5. Classify by a vote of the nearest training codes, or by the lowest energy (Section 5).
       neighbors/_vote.py and neighbors/_energy.py. Our energy takes every row of another class as
       an impostor, and drops the margin from one of its two hinges.

`fit` takes steps 1 to 4, under those numbers, and `predict` (_base/classifier.py) takes step 5.
Every other branch is an option beyond the paper.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ... import kernels
from ..._base import ClassifierMixin, Learner, Saved, Seed, all_or_nothing
from ..._decisions.soft_vote import calibrate_on_held_out
from ..._prepare import choose_scaling, scaling, without_repeats, without_wild_values
from ..._training import deep
from ..._training.adam import dense_steps, train_by_adam
from ..._training.batches import StratifiedBatches
from ..._training.checkpoint import is_from_first_release
from ..._training.checks import training_labels, warn_if_nothing_learned
from ..._training.early_stopping import EarlyStopping, Validation, hold_out
from ..._training.line_search import train_by_conjugate_gradient
from ..._training.pretraining import pretrain
from ..._training.rows import Rows, Stacked
from ..._training.run import Callback, Run
from ..._utils.arrays import Array, Matrix, sample_rows
from ..._utils.checks import as_matrix, check_choice, check_flag, check_integer, check_number, warn
from ..._utils.sparse import is_sparse
from ...io._model_file import FilePath
from ...losses import knca, mcml, triple_hinge
from ...neighbors._targets import targets_and_impostors
from ...network import Loss, Network, zero_parameters
from . import noisy_labels as noise
from . import penalties, unseen_classes
from .fine_tuning import batch_objectives
from .sparse_adam import sparse_steps
from .tangents import learn_tangents

_LINE_SEARCHES = 20  # for each batch in each epoch
_MAX_IMPOSTORS = 500  # for each row, however many classes there are


class DNetKNN(Learner, ClassifierMixin):
    """A deep encoder that learns the distance for kNN. It is both a transformer and a classifier.

    The defaults are the paper's recipe. `DNetKNN.improved()` has the best that we know.

    Parameters
    ----------
    n_components : int or "auto", default=30
        The width of the codes. "auto" is 30. For more than 30 classes it is 128, or 512 on sparse
        rows, and the codes also keep what may tell apart classes that you `add` later.
    hidden_layers : tuple of int or "auto", default="auto"
        The widths of the hidden layers. On 5,000 or more rows of 100 or more columns, "auto" is
        the paper's (500, 500, 2000), or (1024, 512, 512) with "relu". On smaller data it is
        (200, 200), or (512, 512, 512) with "relu". With "relu", sparse rows get (512,), and few
        rows for each class get (1024,).
    activation : {"logistic", "relu"}, default="logistic"
        The hidden units. "relu" starts from random weights, with no pretraining. It centres the
        scaled data, and clips outliers while it trains.
    n_neighbors : int, default=5
        The number of neighbours, k, for the targets and for the decision.
    n_impostors : int, default=30
        The number of impostors, m, from each other class. A row keeps its nearest 500 at most.
    objective : {"margin", "all", "majority", "mcml"}, default="margin"
        The loss. "margin" is `losses.triple_hinge`. "all" and "majority" are `losses.knca`, and
        make this deep k-NCA. "mcml" is `losses.mcml`, which collapses each class.
    decision : {"vote", "soft", "energy", "auto"}, default="vote"
        "vote" counts the k nearest rows. "soft" weighs the nearest 128 by their distances, and
        gives the best probabilities. "energy" takes the class that adds the least hinge loss.
        "auto" is "soft" if `noisy_labels_`, and otherwise "vote". Changing it needs no new fit.
    class_weight : "balanced" or dict, default=None
        A factor on each class's probability, by label. "balanced" makes up for unequal class
        sizes. Changing it needs no new fit.
    mining : {"input", "code"}, default="input"
        Where "margin" finds targets and impostors: once in the input, as in the paper, or among
        the current codes each time that a batch is used.
    pretrain_epochs : int or "auto", default="auto"
        Passes over the data for each RBM. "auto" is 50, or more on a small table. 0 skips
        pretraining.
    epochs : int or "auto", default="auto"
        Passes of fine-tuning. Under "cg", "auto" is 12 for one batch, 6 for two and 5 for more, and
        training ends sooner if the loss reaches zero. Under "adam" it is 150, but changed to give
        from 400 to about 15,000 steps. Few rows for each class get 30, and sparse rows 12.
        Within that limit, there are enough steps to see each unlabelled row 30 times.
    batch_size : int, default=10000
        The most rows in a batch. A row's targets and impostors come from its own batch.
    redraw_batches : bool, default=False
        Whether to draw new batches in each epoch.
    optimizer : {"cg", "adam"}, default="cg"
        "cg" gives each batch 20 line searches of conjugate gradient. "adam" gives it one step, and
        suits batches of a few hundred rows.
    learning_rate : float or "auto", default="auto"
        Adam's highest rate; "auto" is 0.002. "cg" ignores it.
    weight_decay : float or "auto", default=1.0
        Each step of Adam shrinks the weights by this times its rate. "cg" ignores it. "auto" is 1,
        or much more if the labels prove noisy: see `noisy_labels_`.
    adversarial : float, default=0.0
        Each row must still find its class when it is moved, in the worst direction, by this share
        of the usual distance between classes. That adds a term like "mcml" to any objective.
    augment : bool, default=False
        Whether to learn how neighbours in a class differ, and to vary each training row in those
        ways. It suits images and signals, and is skipped on other data: see `augmented_`.
    tsne_weight : float, default=0.0
        The weight of a t-SNE loss within each class, which keeps similar rows together.
    early_stopping : bool, default=False
        Whether to hold some rows out of fine-tuning, and keep the weights under which the vote on
        them is best. They also calibrate the soft decision. The fitted model votes with all
        the rows.
    validation_fraction : float, default=0.1
        The share of each class that early stopping holds out.
    n_iter_no_change : int, default=5
        Early stopping ends the fit after this many epochs without a better score.
    warm_start : bool, default=False
        Whether a second `fit` fine-tunes the weights of the first, and keeps its scaling.
    scale : {"auto", "columns", "global"} or None, default="auto"
        "columns" gives every column the same range, "global" uses one factor for all, and None
        leaves the data alone. "auto" takes whichever of the first two suits plain kNN better.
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
    hidden_layers_ : tuple of int
        The widths of the hidden layers.
    noisy_labels_ : bool
        Whether a short trial found that the usual encoder would memorise the labels, so that a
        small one with strong weight decay took its place. `improved()` makes that trial on 500 or
        more dense rows, unless you set `hidden_layers`, `epochs` or `weight_decay`.
    augmented_ : bool
        Whether `augment` found ways to vary the rows. It needs about 500 dense rows, with 50
        columns that have more than two values.
    validation_scores_ : tuple of float
        Under early stopping, the accuracy after each epoch. A warm start puts the accuracy of its
        first weights in front.
    classes_ : ndarray of shape (n_classes,)
        The labels, in sorted order.
    n_components_ : int
        The width of the codes.
    scale_ : str or None
        The scaling that was used.
    history_ : list of dict
        The `stage`, `iteration`, `loss` and `seconds` of every iteration.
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
    Min, Stanley, Yuan, Bonner and Zhang (2009). Large-margin kNN classification using a deep
    encoder network. Sections 3 to 5.

    Examples
    --------
    >>> from knntools import datasets
    >>> wine = datasets.load("wine")
    >>> model = DNetKNN(2, random_state=0).fit(wine.X[::2], wine.y[::2])
    >>> model.transform(wine.X).shape, model.score(wine.X[1::2], wine.y[1::2]) > 0.9
    ((178, 2), True)
    """

    _DECISIONS = (*ClassifierMixin._DECISIONS, "auto")

    hidden_layers_: Saved[tuple[int, ...]]
    noisy_labels_: Saved[bool] = False
    augmented_: Saved[bool] = False
    validation_scores_: Saved[tuple[float, ...]] = ()
    _encoder_parameters: Annotated[Array, "f encoder"]
    _activation: Saved[str] = "logistic"  # as it was at the fit
    _sketch_slots: Annotated[Array, "i sketched"] = np.empty(0, np.int64)
    _sketch_factors: Annotated[Array, "f sketched"] = np.empty(0)

    def __init__(
        self,
        n_components: int | str = 30,
        *,
        hidden_layers: Sequence[int] | str = "auto",
        activation: str = "logistic",
        n_neighbors: int = 5,
        n_impostors: int = 30,
        objective: str = "margin",
        decision: str = "vote",
        class_weight: dict[Any, float] | str | None = None,
        mining: str = "input",
        pretrain_epochs: int | str = "auto",
        epochs: int | str = "auto",
        batch_size: int = 10_000,
        redraw_batches: bool = False,
        optimizer: str = "cg",
        learning_rate: float | str = "auto",
        weight_decay: float | str = 1.0,
        adversarial: float = 0.0,
        augment: bool = False,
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
        self.class_weight = class_weight
        self.mining = mining
        self.pretrain_epochs = pretrain_epochs
        self.epochs = epochs
        self.batch_size = batch_size
        self.redraw_batches = redraw_batches
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.adversarial = adversarial
        self.augment = augment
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

    @all_or_nothing
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_unlabeled: ArrayLike | None = None,
        *,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """Pretrain the encoder, and fine-tune it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows. A pandas, polars or Arrow table may hold text, dates and gaps, which
            are encoded as by `read_table`.
        y : array-like of shape (n_samples,)
            Their classes: integers, booleans or strings.
        X_unlabeled : array-like of shape (n_unlabeled, n_features), default=None
            More rows, without labels. Pretraining uses them. So does `improved()`, unless X is
            sparse: it asks that their votes stay the same under its `adversarial` moves.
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
        >>> model = DNetKNN(2, hidden_layers=(20,), epochs=2, random_state=0)
        >>> model.fit(wine.X[::2], wine.y[::2], X_unlabeled=wine.X[1::2]).hidden_layers_
        (20,)
        """
        # Check and scale the input.
        warm = self.warm_start and self.__sklearn_is_fitted__()
        X = self._rows_for_warm_start(X) if warm else self._learn_columns(X, checkpoint)
        self._learn_classes(y, X.shape[0])
        labels = training_labels(self._labels, self.classes_, self.n_neighbors)
        X = without_wild_values(X, checkpoint, labels)
        unlabeled = self._unlabeled_rows(X_unlabeled, X, warm, checkpoint)
        unlabeled = without_wild_values(unlabeled, checkpoint, name="X_unlabeled")
        train = without_repeats(X, labels, self.n_neighbors, checkpoint)
        old_weights = [self._encoder_parameters] if warm else []
        if warm:
            self._reuse_encoder()
        else:
            self._choose_encoder(X, len(labels) + unlabeled.shape[0], checkpoint)
            found = choose_scaling(X, labels, train, self.scale, self.n_neighbors, checkpoint)
            self._scaling = scaling.centred(found, X) if self.activation == "relu" else found

        with (
            kernels.device_for(X),
            self._training(checkpoint, X, labels, unlabeled, *old_weights) as run,
        ):
            both = Stacked(X, unlabeled) if unlabeled.shape[0] else X
            # Rectified units never saturate, so outliers must be clipped.
            limits = self._scaling.tame_limits(X) if self._activation == "relu" else None
            scaled = partial(self._scaling.training_rows, limits=limits)
            moves_all = unlabeled.shape[0] and self._moves_unlabeled(X, checkpoint)
            if not warm and self.activation == "relu":
                if not moves_all and not is_sparse(X):
                    self._adapt_to_noise(run, lambda rows: scaled(X[rows]), labels, train)
                deep.start_at_random(self._encoder(), run.rng("weights"), is_sparse(X))
            elif not warm:
                # Step 1: a stack of RBMs. Scaled data are in [0, 1], as binary units need.
                parts = [X, unlabeled] if len(unlabeled) else [X]
                binary = bool(self.scale_) or all(0 <= A.min() <= A.max() <= 1 for A in parts)
                rows = self._scaling.training_rows(both, (0, 1) if binary else None)
                pretrain(run, self._encoder(), rows, self.pretrain_epochs, binary)
                if self.objective == "margin" and self.epochs != 0 and not run.is_old:
                    deep.shrink_codes(self._encoder(), rows[sample_rows(len(rows))])
                del rows

            # Steps 2 to 4.
            all_rows = scaled(both) if moves_all else None
            validation = self._fine_tune(run, scaled(X), labels, train, warm, all_rows)
        self.validation_scores_ = tuple(run.scores)
        if self._expects_new_classes(checkpoint) and not warm and self.epochs != 0:
            self._sketch_slots, self._sketch_factors = unseen_classes.allow_for_them(
                self._encoder, self._encode, X, self._span, run.rng("sketch")
            )
            self.n_components_ += unseen_classes.added_width(self._sketch_slots)

        # Step 5: keep the codes of the training rows, among which `predict` searches.
        self._index_rows(X)
        self._keep_peers()
        if validation:
            codes, held = self._codes[validation.rows], validation.held
            self._calibration = calibrate_on_held_out(codes, validation.labels, held)[:2]
        if self.epochs != 0 and not run.stopped:
            advice = "scale='auto' or more epochs"
            warn_if_nothing_learned(self._codes, self._labels, self.n_neighbors, advice)
        return self

    def _batch_loss(self, encoder: Network, X: Array, y: Array, rng: np.random.Generator) -> Loss:
        """The loss of one batch, as a function of its codes."""
        loss: Loss
        if self.objective == "margin":
            # Step 2: find the targets and the impostors.
            space = encoder.forward(X) if self.mining == "code" else X
            k, m = self.n_neighbors, self.n_impostors
            lists = targets_and_impostors(
                space, y, k, m, max_impostors=_MAX_IMPOSTORS, random_state=rng
            )
            targets, impostors = map(kernels.active().to_device, lists)
            # Step 3: the hinge on every triple of a row, a target and an impostor.
            loss = partial(triple_hinge, targets=targets, impostors=impostors)
        elif self.objective == "mcml":
            loss = partial(mcml, y=y)
        else:
            loss = partial(_knca_until_certain, y=y, k=self.n_neighbors, objective=self.objective)
        return penalties.with_tsne(loss, X, y, self.tsne_weight, rng) if self.tsne_weight else loss

    def _fine_tune(
        self, run: Run, X: Rows, labels: Array, train: Array, warm: bool, all_rows: Rows | None
    ) -> Validation | None:
        """`all_rows` are the labelled and unlabelled rows, if fine-tuning is to use both."""
        encoder, validation, stopping = self._encoder(), None, None
        W = encoder.parameters
        if self.early_stopping:
            held = hold_out(labels[train], self.validation_fraction, run.rng("validation"))
            validation = Validation(train, labels[train], held, self.n_neighbors)
            stopping = EarlyStopping(run, W, validation, self.n_iter_no_change)
            train = train[~held]
            if warm and not run.scores:  # the weights that it came with may prove the best
                stopping.score()
        batches = StratifiedBatches(run, labels[train], self.batch_size, self.redraw_batches)
        n_batches = len(batches)
        shallow = isinstance(self.hidden_layers, str) and len(self.hidden_layers_) == 1
        more_batches = 0 if all_rows is None else len(all_rows) // self.batch_size
        auto = deep.auto_epochs(self.optimizer, n_batches, shallow, is_sparse(X), more_batches)
        epochs = auto if self.epochs == "auto" else int(self.epochs)
        repeats = self.mining == "input" and not self.redraw_batches
        wanted = self.augment and epochs and not is_sparse(X) and not run.is_old
        tangents = learn_tangents(X, labels, train, run.rng("tangents")) if wanted else None
        self.augmented_ = tangents is not None
        objective = batch_objectives(
            run,
            self._encoder,
            X,
            labels,
            lambda step: train[batches[step]],
            epochs * n_batches,
            self._batch_loss,
            self.adversarial * (noise.CAUTIOUS_MOVE if self.noisy_labels_ else 1),
            period=n_batches if repeats else 0,
            all_rows=all_rows,
            tangents=tangents,
        )

        # Step 4: minimise the loss of one batch after another.
        if self.optimizer == "cg":
            total = epochs * n_batches * _LINE_SEARCHES
            schedule = n_batches, _LINE_SEARCHES, total
            average = n_batches > 1 and not stopping and not run.is_old
            train_by_conjugate_gradient(
                run, "fine-tune", W, objective, *schedule, stopping, average
            )
        else:
            rate, decay = noise.rate_and_decay(
                self.learning_rate, self.weight_decay, epochs * n_batches, self.noisy_labels_
            )
            if is_sparse(X):
                steps = sparse_steps(run, encoder, lambda i: X[train[batches[i]]], objective)
            else:
                steps = dense_steps(run, W, objective)
            train_by_adam(run, "fine-tune", W, steps, n_batches, epochs, rate, decay, stopping)
        if stopping:
            stopping.restore_best()
            stopping.warn_if_worse_than(X)
        return validation

    @classmethod
    def improved(cls, **overrides: Any) -> Self:
        """Make a `DNetKNN` with the best recipe that we know. Later releases may improve it.

        It trains rectified units by Adam on small batches, with `losses.mcml`, adversarial
        rows and `augment`. Nothing in it depends on the order of the columns, so it serves any
        table. Sparse rows, such as TF-IDF, stay sparse.

        Parameters
        ----------
        **overrides : dict
            Any parameters of `DNetKNN`, which replace the recipe's.

        Returns
        -------
        DNetKNN
            An estimator that is not yet fitted.

        Examples
        --------
        >>> DNetKNN.improved(n_components=2).optimizer
        'adam'
        """
        recipe: dict[str, Any] = {
            "n_components": "auto",
            "activation": "relu",
            "objective": "mcml",
            "decision": "auto",
            "batch_size": 256,
            "redraw_batches": True,
            "optimizer": "adam",
            "weight_decay": "auto",
            "adversarial": 0.3,
            "augment": True,
        }
        return cls(**recipe | overrides)

    def _rows_for_warm_start(self, X: ArrayLike) -> Matrix:
        rows = self._match_columns(X)
        stays_sparse = self._takes_sparse and not self._offset.any()
        return as_matrix(rows) if is_sparse(rows) and not stays_sparse else rows

    def _unlabeled_rows(
        self, given: ArrayLike | None, X: Matrix, warm: bool, checkpoint: FilePath | None
    ) -> Matrix:
        if given is None or np.shape(given)[:1] == (0,):
            return np.empty((0, X.shape[1]), X.dtype)
        rows = self._match_columns(given, "X_unlabeled")
        if (warm or self.activation == "relu") and not self._moves_unlabeled(X, checkpoint):
            warn("X_unlabeled is ignored: only pretraining uses it, or improved() on dense rows.")
            return rows
        return as_matrix(rows, "X_unlabeled") if is_sparse(rows) else rows

    def _moves_unlabeled(self, X: Matrix, checkpoint: FilePath | None) -> bool:
        """Whether fine-tuning would use unlabelled rows."""
        suits = self.activation == "relu" and self.optimizer == "adam" and self.adversarial > 0
        return suits and not is_sparse(X) and not is_from_first_release(checkpoint)

    def _choose_encoder(self, X: Matrix, n_rows: int, checkpoint: FilePath | None) -> None:
        # A checkpoint resumes with the shape that it was made with.
        adapts, n_classes = not is_from_first_release(checkpoint), len(self.classes_)
        width = unseen_classes.CODE_WIDTH if self._expects_new_classes(checkpoint) else 30
        self.n_components_ = width if self.n_components == "auto" else int(self.n_components)
        self._activation, layers, self.noisy_labels_ = self.activation, self.hidden_layers, False
        self._sketch_slots, self._sketch_factors = np.empty(0, np.int64), np.empty(0)
        if adapts and self.activation == "relu" and isinstance(layers, str):
            used = n_rows if self._moves_unlabeled(X, checkpoint) else X.shape[0]
            layers = deep.one_layer_if_better(X, used / n_classes, self.n_components_)
        self.hidden_layers_ = deep.choose_hidden_layers(
            layers, n_rows, self._width, self.activation
        )
        deep.check_room(self._sizes, n_rows, self.batch_size, sparse=is_sparse(X))
        self._encoder_parameters = zero_parameters(self._sizes)

    def _adapt_to_noise(
        self, run: Run, scaled_rows: Callable[[Array], Rows], labels: Array, train: Array
    ) -> None:
        """Change to the cautious encoder, if the choice is left to us and a trial favours it."""
        choices = self.hidden_layers, self.epochs, self.weight_decay
        if self.optimizer != "adam" or not all(isinstance(choice, str) for choice in choices):
            return
        if noise.labels_are_noisy(run, scaled_rows, labels, train, self._sizes, self.adversarial):
            self.noisy_labels_, self.hidden_layers_ = True, noise.CAUTIOUS_LAYERS
            self._encoder_parameters = zero_parameters(self._sizes)

    def _expects_new_classes(self, checkpoint: FilePath | None) -> bool:
        is_many = self.n_components == "auto" and len(self.classes_) > unseen_classes.MANY
        return is_many and not is_from_first_release(checkpoint)

    def _reuse_encoder(self) -> None:
        layers = self.hidden_layers_ if isinstance(self.hidden_layers, str) else self.hidden_layers
        width = self.n_components_ if self.n_components == "auto" else self.n_components
        deep.check_unchanged(
            n_components=(self.n_components_, width),
            hidden_layers=(self.hidden_layers_, tuple(layers)),
            activation=(self._activation, self.activation),
        )
        # A copy, because the original must survive an interruption.
        self._encoder_parameters = kernels.active().to_device(self._encoder_parameters.copy())

    @property
    def _sizes(self) -> tuple[int, ...]:
        sketched = unseen_classes.added_width(self._sketch_slots)
        return self._width, *self.hidden_layers_, self.n_components_ - sketched

    def _encoder(self) -> Network:
        """A new network over the model's own weights, so that threads do not share buffers."""
        parameters = kernels.active().to_device(self._encoder_parameters)
        return Network(self._sizes, activation=self._activation, parameters=parameters)

    def _encode(self, X: Array) -> Array:
        with kernels.device_for(X):
            codes = self._scaling.encode(self._encoder().forward, X)
        return unseen_classes.with_sketch(codes, X, self._sketch_slots, self._sketch_factors)

    @property
    def _decision(self) -> str:
        """Five noisy labels are too few to vote on."""
        auto = "soft" if self.noisy_labels_ else "vote"
        return auto if self.decision == "auto" else self.decision

    @property
    def _takes_sparse(self) -> bool:
        """RBMs and line searches would touch every weight at each step, and so gain little."""
        is_mined_in_codes = self.objective == "margin" and self.mining == "code"
        return self.activation == "relu" and self.optimizer == "adam" and not is_mined_in_codes

    @property
    def _encodes_sparse(self) -> bool:
        return True

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_components", self.n_components, 1, "auto")
        deep.check_hidden_layers(self.hidden_layers)
        for name in ("pretrain_epochs", "epochs"):
            check_integer(name, getattr(self, name), 0, "auto")
        check_integer("n_impostors", self.n_impostors, 1)
        check_integer("batch_size", self.batch_size, 3)  # a row, a target and an impostor
        check_choice("objective", self.objective, "margin", "all", "majority", "mcml")
        check_choice("mining", self.mining, "input", "code")
        check_choice("activation", self.activation, "logistic", "relu")
        check_choice("optimizer", self.optimizer, "cg", "adam")
        for name in ("learning_rate", "weight_decay"):
            check_number(name, getattr(self, name), 0, math.inf, "auto")
        for name in ("adversarial", "tsne_weight"):
            check_number(name, getattr(self, name), 0, math.inf)
        for name in ("redraw_batches", "augment", "early_stopping", "warm_start"):
            check_flag(name, getattr(self, name))
        check_number("validation_fraction", self.validation_fraction, 0, 1)
        check_integer("n_iter_no_change", self.n_iter_no_change, 1)
        if self.activation == "relu" and self.pretrain_epochs not in ("auto", 0):
            raise ValueError("pretrain_epochs must be 0 or 'auto' with activation='relu'.")

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._encoder()
        unseen_classes.check_slots(self._sketch_slots, self._width)


def _knca_until_certain(codes: Array, y: Array, k: int, objective: str) -> tuple[float, Array]:
    """This loss only tends to zero. Once it is as good as zero, a zero gradient ends the fit."""
    value, gradient = knca(codes, y, k, objective)
    if value <= 1e-9 * len(codes):
        gradient[...] = 0
    return value, gradient

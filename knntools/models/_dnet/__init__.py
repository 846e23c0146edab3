"""DNet-kNN: a deep encoder that is trained so that kNN works well among its codes.

`DNetKNN.fit` prepares the rows, chooses the settings (settings.py), and runs one of two fits.

- paper.py is the published method. Start there.
- improved.py is ours. It runs for `improved()`: that is, for "relu", "adam", `adversarial` or
  `augment`, whichever of them is asked for.

`predict` (_base/classifier.py) then takes a vote of the nearest training codes, or the class of
lowest energy (the paper's Section 5; _decisions/vote.py and energy.py). Our energy takes every row
of another class as an impostor, and drops the margin from one of its two hinges.
"""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ... import kernels
from ..._base import ClassifierMixin, Learner, Saved, Seed, all_or_nothing, with_shared_entries
from ..._prepare import Prepared, prepare
from ..._prepare.choosing import Form
from ..._prepare.wild_values import tame
from ..._training import deep
from ..._training.checks import check_classes, warn_if_nothing_learned
from ..._training.run import Callback, Run
from ..._training.validation import Verdict
from ..._utils.arrays import Array, Matrix, by_first_appearance
from ..._utils.checks import as_matrix, check_choice, check_flag, check_integer, check_number, warn
from ..._utils.sparse import is_sparse
from ...io._data import Data
from ...io._frames import as_table_for
from ...io._model_file import FilePath
from ...network import Network, zero_parameters
from . import improved, paper, unseen_classes
from .early_stopping import hold_out, keeping_the_best
from .held_out import fit_and_judge, verdict_on
from .noisy_labels import labels_are_noisy
from .paper import TrainingSet
from .settings import Facts, Settings, can_move_unlabeled, choose_settings


@with_shared_entries
@dataclass(eq=False, repr=False)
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
        rows for each class get (1024,). Few is up to 20, or 250 with 100 or more columns.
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
        $decisions "auto" is "soft" if `noisy_labels_`, and otherwise "vote".
    $class_weight
    mining : {"input", "code"}, default="input"
        Where "margin" finds targets and impostors: once in the input, as in the paper, or among
        the current codes each time that a batch is used.
    pretrain_epochs : int or "auto", default="auto"
        Passes over the data for each RBM. "auto" is 50, or more on a small table. 0 skips
        pretraining.
    epochs : int or "auto", default="auto"
        Passes of fine-tuning. Under "cg", "auto" is 12 for one batch, 6 for two and 5 for more, and
        training ends sooner if the loss reaches zero. Under "adam" it starts from 150; from 30 for
        noisy labels or few rows for each class; or from 12 for sparse rows. That is then changed to
        give from 400 steps (200 if sparse) to 15,000, and to see each unlabelled row 30 times.
    batch_size : int or "auto", default="auto"
        The most rows in a batch. A row's targets and impostors come from its own batch. "auto" is
        10,000 under "cg", and 256 under "adam".
    redraw_batches : bool or "auto", default="auto"
        Whether to draw new batches in each epoch. "auto" does so under "adam".
    optimizer : {"cg", "adam", "auto"}, default="auto"
        "cg" gives each batch 20 line searches of conjugate gradient. "adam" gives it one step.
        "auto" is "cg", but "adam" for pretrained deep k-NCA on more than 10,000 rows.
    learning_rate : float or "auto", default="auto"
        Adam's highest rate; "auto" is 0.002, or 0.001 after pretraining. "cg" ignores it.
    weight_decay : float or "auto", default="auto"
        Each step of Adam shrinks the weights by this times its rate. "cg" ignores it. "auto" is 0
        after pretraining. Otherwise it is 1, or much more if `noisy_labels_`.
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
    $learner_parameters

    Attributes
    ----------
    hidden_layers_ : tuple of int
        The widths of the hidden layers.
    settings_ : dict
        What the fit chose for each "auto", which `recipe` ran, and the facts about the data from
        which it chose. `distance` is "unlearned" if that validated better, and now answers.
    noisy_labels_ : bool
        Whether a short trial found that the usual encoder would memorise the labels. Then "auto"
        gives a small one with strong weight decay, and `adversarial` is halved. `improved()` makes
        that trial on 500 or more dense rows, with 50 for each class: see `settings_`.
    augmented_ : bool
        Whether `augment` found ways to vary the rows. It needs about 500 dense rows, with 50
        columns that have more than two values, and the ways must also fit held-out rows.
    validation_scores_ : tuple of float
        Under early stopping, the accuracy after each epoch. A warm start puts the accuracy of its
        first weights in front.
    $classes_
    $learner_attributes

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

    n_components: int | str = 30
    _: KW_ONLY
    hidden_layers: Sequence[int] | str = "auto"
    activation: str = "logistic"
    n_neighbors: int = 5
    n_impostors: int = 30
    objective: str = "margin"
    decision: str = "vote"
    class_weight: dict[Any, float] | str | None = None
    mining: str = "input"
    pretrain_epochs: int | str = "auto"
    epochs: int | str = "auto"
    batch_size: int | str = "auto"
    redraw_batches: bool | str = "auto"
    optimizer: str = "auto"
    learning_rate: float | str = "auto"
    weight_decay: float | str = "auto"
    adversarial: float = 0.0
    augment: bool = False
    tsne_weight: float = 0.0
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 5
    warm_start: bool = False
    scale: str | None = "auto"
    random_state: Seed = None
    verbose: bool = False
    callback: Callback | None = None
    device: str = "cpu"
    n_jobs: int | None = None

    _DECISIONS = (*ClassifierMixin._DECISIONS, "auto")
    _MEMORISES = True
    _encodes_sparse = True

    hidden_layers_: Saved[tuple[int, ...]] = field(init=False)
    settings_: Saved[dict[str, Any]] = field(init=False)
    noisy_labels_: Saved[bool] = field(init=False)
    augmented_: Saved[bool] = field(init=False)
    validation_scores_: Saved[tuple[float, ...]] = field(init=False)
    _encoder_parameters: Annotated[Array, "f encoder"] = field(init=False)
    _activation: Saved[str] = field(init=False)  # as it was at the fit
    _sketch_slots: Annotated[Array, "i sketched"] = field(init=False)  # see unseen_classes.py
    _sketch_factors: Annotated[Array, "f sketched"] = field(init=False)

    @all_or_nothing
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_unlabeled: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """Pretrain the encoder, and fine-tune it.

        Parameters
        ----------
        $X
        $y_classes
        X_unlabeled : array-like of shape (n_unlabeled, n_features), default=None
            More rows, without labels. Pretraining uses them. So does `improved()`, unless X is
            sparse: it asks that their votes stay the same under its `adversarial` moves.
        $groups
        $checkpoint

        $returns_self

        Examples
        --------
        >>> from knntools import datasets
        >>> wine = datasets.load("wine")
        >>> model = DNetKNN(2, hidden_layers=(20,), epochs=2, random_state=0)
        >>> model.fit(wine.X[::2], wine.y[::2], X_unlabeled=wine.X[1::2]).hidden_layers_
        (20,)
        """
        warm = self.warm_start and self.__sklearn_is_fitted__()
        X = (
            self._input_for_warm_start(X, y, groups)
            if warm
            else self._learn_input(X, y, None, groups)
        )
        prepared = self._prepare(X, warm)
        unlabeled = self._unlabeled_rows(X_unlabeled, X)
        checkpoint_data = [X, *self._for_a_checkpoint(), unlabeled]
        checkpoint_data += [self._encoder_parameters] if warm else []
        if unlabeled.shape[0] and not self._uses_unlabeled(X):
            warn("X_unlabeled is ignored: only pretraining uses it, or improved() on dense rows.")
            unlabeled = unlabeled[:0]

        with kernels.device_for(X):
            with self._training(checkpoint, prepared.X, *checkpoint_data) as run:
                verdict, settings = self._train(run, prepared, unlabeled, warm)
            # After the last checkpoint, or a resumed fit would do this twice.
            sketch = unseen_classes.allow_for_them(
                self._encoder(), prepared, settings, run.rng("sketch")
            )
        if settings.for_unseen_classes:
            self._sketch_slots, self._sketch_factors = sketch
            self.n_components_ += unseen_classes.added_width(self._sketch_slots)

        # Keep the codes of the training rows, among which `predict` searches.
        self._keep_codes(X, self._encode(X), prepared, verdict)
        self._keep_peers()  # for the energy, which takes any margin that the loss has
        self._margin = float(self.objective == "margin" and not self._falls_back)
        self.settings_["distance"] = "unlearned" if self._falls_back else "learned"
        self.validation_scores_ = tuple(-loss for loss in run.notes.get("losses", []))
        if settings.epochs and not run.stopped and not self._falls_back:
            advice = "scale='auto' or more epochs"
            warn_if_nothing_learned(self._codes, self._labels, self.n_neighbors, advice)
        return self

    def _train(
        self, run: Run, prepared: Prepared, unlabeled: Matrix, warm: bool
    ) -> tuple[Verdict, Settings]:
        train, validation = prepared.train, None
        if self.early_stopping:
            validation = hold_out(run, prepared, self.validation_fraction)
            train = train[validation.training_rows()]
        labels = by_first_appearance(self._labels)
        data = TrainingSet(
            prepared.X, labels, train, unlabeled, prepared.scaling, self._given_groups
        )
        settings = self._choose_settings(run, data, warm)
        encoder, self.augmented_, verdict = self._make_encoder(settings, warm), False, Verdict()

        with keeping_the_best(run, encoder, prepared, validation, settings, warm) as should_stop:
            if settings.recipe == "paper":
                paper.fit(run, encoder, data, settings, warm, should_stop)
            elif settings.n_folds:
                self.augmented_, verdict = fit_and_judge(
                    run, encoder, data, prepared, settings, warm
                )
            else:
                self.augmented_ = improved.fit(run, encoder, data, settings, warm, should_stop)
        if validation and settings.epochs:
            verdict = verdict_on(run, [encoder], prepared, validation, settings)
        return verdict, settings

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
            "decision": "soft",
            "batch_size": 256,
            "redraw_batches": True,
            "optimizer": "adam",
            "weight_decay": "auto",
            "adversarial": 0.3,
            "augment": True,
        }
        return cls(**recipe | overrides)

    def _input_for_warm_start(self, X: ArrayLike, y: ArrayLike, groups: Any) -> Matrix:
        rows = self._match_columns(X)
        self._learn_targets(y, rows.shape[0], None, groups)
        if (columns := self.columns_) and columns.has_answers:  # which may have seen these rows
            table = as_table_for(X, columns, self._column_names, "X")
            self.columns_ = table.with_answers(columns, rows, self._lesson) if table else columns
        stays_sparse = self._takes_sparse and not self._offset.any()
        return as_matrix(rows) if is_sparse(rows) and not stays_sparse else rows

    def _prepare(self, X: Matrix, warm: bool) -> Prepared:
        k, groups = self.n_neighbors, self._given_groups
        check_classes(self._labels, self.classes_, k, groups)
        form: Form = "centred" if self.activation == "relu" else "range"
        scale = self._scaling if warm else self.scale
        prepared = prepare(
            X, self._labels, k, scale=scale, form=form, groups=groups, columns=self.columns_
        )
        self._scaling = prepared.scaling
        return prepared

    def _unlabeled_rows(self, given: ArrayLike | None, X: Matrix) -> Matrix:
        if given is None or (not isinstance(given, Data) and np.shape(given)[:1] == (0,)):
            return np.empty((0, X.shape[1]), X.dtype)
        rows = self._match_columns(given, "X_unlabeled")
        if is_sparse(rows) and not is_sparse(X):
            rows = as_matrix(rows, "X_unlabeled")
        return tame(rows, name="X_unlabeled", columns=self.columns_)[0]

    def _uses_unlabeled(self, X: Matrix) -> bool:
        """Whether a fit to X would learn from rows without labels."""
        is_warm = self.warm_start and "_encoder_parameters" in vars(self)
        pretrains = self.activation == "logistic" and not is_warm
        return pretrains or can_move_unlabeled(self.get_params(), is_sparse(X))

    def _choose_settings(self, run: Run, data: TrainingSet, warm: bool) -> Settings:
        """The trial for noisy labels, if there is one, trains up to two short-lived encoders."""
        given = self.get_params() | (self._shape_to_keep() if warm else {})
        facts = Facts(
            n_rows=len(data.labels),
            n_fine_tuning_rows=len(data.train),
            n_unlabeled_rows=data.unlabeled.shape[0],
            n_columns=self._width,
            n_classes=len(self.classes_),
            sparse=is_sparse(data.X),
            warm=bool(warm),
            noisy_labels=bool(warm and self.noisy_labels_),
        )
        settings = choose_settings(given, facts)
        sizes = self._width, *settings.hidden_layers, settings.n_components
        deep.check_room(sizes, facts.n_rows, settings.batch_size, sparse=facts.sparse)
        if settings.tests_for_noise and labels_are_noisy(run, data, given, facts):
            facts = replace(facts, noisy_labels=True)
            settings = choose_settings(given, facts)

        self.settings_, self.noisy_labels_ = asdict(settings) | asdict(facts), facts.noisy_labels
        return settings

    def _make_encoder(self, settings: Settings, warm: bool) -> Network:
        if warm:  # a copy, because the original must survive an interruption
            self._encoder_parameters = kernels.active().to_device(self._encoder_parameters.copy())
        else:
            self.hidden_layers_, self._activation = settings.hidden_layers, self.activation
            self.n_components_ = int(settings.n_components)
            self._sketch_slots, self._sketch_factors = np.empty(0, np.int64), np.empty(0)
            self._encoder_parameters = zero_parameters(self._sizes)
        return self._encoder()

    def _shape_to_keep(self) -> dict[str, Any]:
        """A warm start cannot change the encoder's shape."""
        layers = self.hidden_layers
        for name, old, new in [
            ("n_components", self.n_components_, self.n_components),
            (
                "hidden_layers",
                self.hidden_layers_,
                layers if isinstance(layers, str) else (*layers,),
            ),
            ("activation", self._activation, self.activation),
        ]:
            if new not in ("auto", old):
                raise ValueError(
                    f"warm_start cannot change {name} from {old!r} to {new!r}. Set "
                    "warm_start=False to start again."
                )
        return {"n_components": self._sizes[-1], "hidden_layers": self.hidden_layers_}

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
    def _blend_for_novelty(self) -> float:
        """Codes that allow for unseen classes may hold a sketch of the rows already."""
        return 0 if len(self._sketch_slots) else super()._blend_for_novelty

    @property
    def _decision(self) -> str:
        """`decision`, without "auto". Five noisy labels are too few to vote on."""
        auto = "soft" if self.noisy_labels_ else "vote"
        return auto if self.decision == "auto" else self.decision

    @property
    def _takes_sparse(self) -> bool:
        """Whether sparse rows stay sparse. RBMs and line searches would gain little by it."""
        is_mined_in_codes = self.objective == "margin" and self.mining == "code"
        return self.activation == "relu" and self.optimizer == "adam" and not is_mined_in_codes

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_components", self.n_components, 1, "auto")
        deep.check_hidden_layers(self.hidden_layers)
        for name in ("pretrain_epochs", "epochs"):
            check_integer(name, getattr(self, name), 0, "auto")
        check_integer("n_impostors", self.n_impostors, 1)
        check_integer("batch_size", self.batch_size, 3, "auto")  # a row, a target and an impostor
        check_choice("objective", self.objective, "margin", "all", "majority", "mcml")
        check_choice("mining", self.mining, "input", "code")
        check_choice("activation", self.activation, "logistic", "relu")
        check_choice("optimizer", self.optimizer, "cg", "adam", "auto")
        for name in ("learning_rate", "weight_decay"):
            check_number(name, getattr(self, name), 0, math.inf, "auto")
        for name in ("adversarial", "tsne_weight"):
            check_number(name, getattr(self, name), 0, math.inf)
        for name in ("augment", "early_stopping", "warm_start"):
            check_flag(name, getattr(self, name))
        check_flag("redraw_batches", self.redraw_batches, "auto")
        check_number("validation_fraction", self.validation_fraction, 0, 1)
        check_integer("n_iter_no_change", self.n_iter_no_change, 1)
        if self.activation == "relu" and self.pretrain_epochs not in ("auto", 0):
            raise ValueError("pretrain_epochs must be 0 or 'auto' with activation='relu'.")

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._encoder()
        unseen_classes.check_slots(self._sketch_slots, self._width)

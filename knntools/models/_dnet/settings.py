"""Every "auto" of DNet-kNN, but for `scale`. A fitted model shows the result in `settings_`.

Each is chosen from the `Facts` about the data and from the kind of training that was asked for.
Giving a parameter the value that "auto" chose changes nothing else, with one exception: only
`n_components="auto"` may widen the codes for unseen classes.
"""

import math
from dataclasses import dataclass, fields
from typing import Any

from ..._training.deep import auto_logistic_layers, is_large
from ..._training.pretraining import auto_rbm_epochs
from ..._utils.arrays import ceil_div

# For noisy labels: an encoder too small to memorise them, and a gentler adversarial move, which
# in full can drown a weak signal.
_CAUTIOUS_LAYERS, _CAUTIOUS_MOVE = (128,), 0.5
_LEAST_STEPS, _MOST_STEPS = 400, 15_000  # of Adam
_SIDE_STEPS = 2000  # for all the folds together, if there are several
_CG_BATCH = 10_000
TRIAL_ROWS = 3000  # the most that the trial for noisy labels uses


@dataclass(frozen=True)
class Facts:
    n_rows: int  # with labels
    n_fine_tuning_rows: int  # less any needless repeats, and any that are held out
    n_unlabeled_rows: int  # that the fit uses
    n_columns: int
    n_classes: int
    sparse: bool
    warm: bool  # whether the fit goes on from the weights of the last
    noisy_labels: bool  # as noisy_labels.py finds


@dataclass(frozen=True)
class Settings:
    """The parameters of `DNetKNN` that training reads, with numbers in place of "auto"."""

    recipe: str  # which fit runs: "paper" or "improved"
    few_rows_per_class: bool
    suits_one_layer: bool  # whether the data suit one hidden layer, and so a short training
    tests_for_noise: bool  # whether noisy_labels.py makes its trial
    moves_unlabeled: bool  # whether fine-tuning uses the unlabelled rows
    for_unseen_classes: bool  # whether the codes allow for classes that are added later
    n_components: int  # that the encoder gives
    hidden_layers: tuple[int, ...]
    pretrain_epochs: int
    epochs: int  # at most
    learning_rate: float  # for Adam only
    weight_decay: float  # likewise
    adversarial: float
    optimizer: str
    batch_size: int
    redraw_batches: bool
    # For held_out.py. There are no folds in the paper's fit, or beside early stopping.
    n_folds: int
    held_out_one_in: float
    held_out_epochs: int  # the first epochs, in which the fold is not trained on
    folds_train_aside: bool  # whether the real encoder trains on every row throughout
    # The rest are as they were given.
    activation: str
    n_neighbors: int
    n_impostors: int  # for "margin" only
    objective: str
    mining: str  # for "margin" only
    augment: bool  # whether to look for tangents. `augmented_` says whether any were found.
    tsne_weight: float
    early_stopping: bool
    n_iter_no_change: int


def choose_settings(given: dict[str, Any], facts: Facts) -> Settings:
    """`given` are the estimator's parameters."""
    chosen = dict(given)

    def unless_given(name: str, auto: Any) -> Any:
        if isinstance(given[name], str):
            chosen[name] = auto
        return chosen[name]

    # Line searches drive k-NCA's loss to zero on one batch after another, and so memorise each.
    relu, n_rows = given["activation"] == "relu", facts.n_fine_tuning_rows
    memorises = not relu and given["objective"] in ("all", "majority") and n_rows > _CG_BATCH
    if given["optimizer"] == "auto":
        chosen["optimizer"] = "adam" if memorises else "cg"
    adam = chosen["optimizer"] == "adam"
    batch_size = unless_given("batch_size", 256 if adam else _CG_BATCH)
    unless_given("redraw_batches", adam)
    is_papers = not (relu or adam or given["adversarial"] or given["augment"])
    chosen["recipe"] = "paper" if is_papers else "improved"
    moves = facts.n_unlabeled_rows > 0 and can_move_unlabeled(given, facts.sparse)
    chosen["moves_unlabeled"] = moves
    can_tell = min(n_rows, TRIAL_ROWS) >= max(500, 50 * facts.n_classes)
    may_memorise = relu and adam and not (facts.sparse or moves or facts.warm)
    chosen["tests_for_noise"] = can_tell and may_memorise

    # With many classes, a user is likely to add others, and those need room in the codes.
    many_classes = facts.n_classes > 30
    width = unless_given("n_components", 128 if many_classes else 30)
    chosen["for_unseen_classes"] = many_classes and given["n_components"] == "auto"

    # With few rows for each class, a deep encoder loses the structure that the input already has.
    # Very narrow codes need the depth all the same.
    all_rows = facts.n_rows + facts.n_unlabeled_rows
    few_rows = all_rows / facts.n_classes <= (250 if facts.n_columns >= 100 else 20)
    shallow = relu and (facts.noisy_labels or facts.sparse or (few_rows and width >= 10))
    chosen["few_rows_per_class"], chosen["suits_one_layer"] = few_rows, shallow
    layers = unless_given("hidden_layers", _auto_layers(facts, relu, shallow))
    chosen["hidden_layers"] = tuple(map(int, layers))
    unless_given("pretrain_epochs", 0 if relu else auto_rbm_epochs(all_rows))

    n_batches = ceil_div(n_rows, batch_size)
    if adam:
        all_batches = all_rows // batch_size if moves else 0
        epochs = unless_given("epochs", _adam_epochs(facts, shallow, n_batches, all_batches))
    else:
        epochs = unless_given("epochs", max(5, 12 // n_batches))

    # Pretrained weights need gentler steps, and no decay.
    rate = unless_given("learning_rate", 0.002 if relu else 0.001)
    if facts.noisy_labels and rate:
        # This decay shrinks the weights by the same total, however long the training.
        unless_given("weight_decay", 10 / (max(epochs * n_batches, _LEAST_STEPS) * rate))
        chosen["adversarial"] *= _CAUTIOUS_MOVE
    else:
        unless_given("weight_decay", 1.0 if relu else 0.0)

    # Hold out a tenth of the rows, but from 200 to 2,000, and at most a quarter at a time. A later
    # warm start must find them still unseen.
    one_in = chosen["held_out_one_in"] = max(4, min(n_rows / 200, 10), n_rows / 2000)
    affordable = 1 if given["warm_start"] else max(_SIDE_STEPS // max(epochs * n_batches, 1), 1)
    validates = relu and adam and epochs > 0 and not given["early_stopping"]
    chosen["n_folds"] = min(math.ceil(199 * one_in / n_rows), 4, affordable) if validates else 0
    chosen["folds_train_aside"] = affordable > 1
    chosen["held_out_epochs"] = epochs if given["warm_start"] else math.ceil(0.7 * epochs)
    return Settings(**{field.name: chosen[field.name] for field in fields(Settings)})


def can_move_unlabeled(given: dict[str, Any], sparse: bool) -> bool:
    is_relu_with_adam = given["activation"] == "relu" and given["optimizer"] == "adam"
    return bool(is_relu_with_adam and given["adversarial"] and not sparse)


def _auto_layers(facts: Facts, relu: bool, shallow: bool) -> tuple[int, ...]:
    shape = facts.n_rows + facts.n_unlabeled_rows, facts.n_columns
    if not relu:
        return auto_logistic_layers(*shape)
    if facts.noisy_labels:
        return _CAUTIOUS_LAYERS
    if shallow:
        return (512,) if facts.sparse else (1024,)
    return (1024, 512, 512) if is_large(*shape) else (512, 512, 512)


def _adam_epochs(facts: Facts, shallow: bool, n_batches: int, all_batches: int) -> int:
    """`all_batches` would hold every row, if the unlabelled ones are to be seen 30 times."""
    if facts.sparse:
        steps = max(12 * n_batches, _LEAST_STEPS // 2)
    else:
        steps = max((30 if shallow else 150) * n_batches, _LEAST_STEPS, 30 * all_batches)
    return math.ceil(min(steps, _MOST_STEPS) / n_batches)

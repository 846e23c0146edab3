"""The steps that the tabular classifier and regressor share."""

from typing import Any

import numpy as np

from ... import kernels
from ..._prepare import without_repeats
from ..._prepare.wild_values import warn_of_wild_values
from ..._training.run import Run
from ..._utils.arrays import Array
from ..._utils.checks import check_integer, check_memory, warn
from ..._utils.growing import appended
from ...losses._soft_neighbors import are_classes
from ...neighbors._duplicates import first_equal_rows
from .encoder import GatedEncoder
from .ensemble import Arrays, Ensemble, assemble, without_gaps
from .features import learn_features
from .importances import importances, loss_increases
from .members import Settings, held_out_folds, train_members
from .thresholds import standardised_targets
from .weights import fit_weighting


def check_parameters(**parameters: Any) -> None:
    for name, value in parameters.items():
        check_integer(name, value, 0 if name == "max_iter" else 1, "auto")


def rows_to_train_on(X: Array, targets: Array) -> Array:
    if len(X) < 3:
        raise ValueError(f"Training needs 3 rows or more, but X has {len(X)} sample(s).")
    warn_of_wild_values(X, targets if are_classes(targets) else None)
    numbers = np.unique(targets, return_inverse=True)[1]
    train = without_repeats(without_gaps(X), numbers, 5 * are_classes(targets), None)
    return train if len(train) >= 3 else np.arange(len(X))


def train_ensemble(
    run: Run,
    X: Array,
    train: Array,
    groups: Array,
    n_groups: int,
    targets: Array,
    settings: Settings,
) -> tuple[Arrays, Array]:
    """The ensemble's arrays, and the importance of each input column.

    X may hold NaN. `groups` gives the input column that each column of X came from. `targets` are
    class numbers, or floats.
    """
    # Step 1: make the features.
    device, rows, y = kernels.active(), X if len(train) == len(X) else X[train], targets[train]
    y = y if are_classes(y) else standardised_targets(y)[:, 0]
    columns = learn_features(rows, groups, y)
    if not len(columns.groups):
        raise ValueError("Every column of X is constant or empty, so there is nothing to learn.")
    sizes, count = (settings.n_hidden, settings.n_components), settings.n_estimators
    check_memory(
        32 * count * (2 * len(columns.groups) * sum(sizes) + len(X) * sizes[1])
        + 8 * (count * sizes[1]) ** 2,
        f"An ensemble of {count:,} encoders to {sizes[1]:,} components",
        "Lower n_components or n_estimators.",
    )
    features = device.to_device(columns(rows))

    # Step 2: train the members. Each stops early on a fold of its own.
    encoders = [GatedEncoder(columns.groups, *sizes) for _ in range(count)]
    folds = held_out_folds(y, count, run.rng("folds"))

    def assembled() -> Arrays:
        return assemble(columns, [device.to_host(e.parameters) for e in encoders], sizes, X)

    def shuffle_columns(m: int) -> dict[int, float]:
        rng = run.rng("importances", m)
        return loss_increases(encoders[m], features, columns.groups, y, folds[m], rng)

    run.codes = lambda: assembled()["codes"][:, : sizes[1]]
    train_members(run, encoders, features, y, folds, settings)
    increases = list(device.in_order(shuffle_columns, range(count)))

    # Step 3: fit the weights of the neighbours to those folds, which the members have not seen.
    arrays = assembled()
    codes = Ensemble(arrays).split(arrays["codes"][train])
    weighting, loss = fit_weighting(codes, folds, y)
    if loss > 0.99 and settings.max_iter and not run.stopped:
        guess = "the sizes of the classes" if are_classes(y) else "the mean"
        warn(
            f"Training learned nothing: on held-out rows, the model does no better than {guess}. "
            "Check that y varies, and that the columns have a bearing on it."
        )
    return arrays | {"weighting": np.array(weighting)}, importances(increases, n_groups)


def with_more_rows(ensemble: Ensemble, codes: Array, X: Array) -> tuple[Arrays, Array]:
    """The ensemble's arrays and its shared codes, with X among the reference rows."""
    new = ensemble.full_codes(X).astype(np.float32)[first_equal_rows(without_gaps(X))]
    full = appended(ensemble.full_codes(), new)
    return ensemble.arrays | {"codes": full}, appended(codes, new[:, : codes.shape[1]])

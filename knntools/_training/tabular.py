"""Fit a tabular ensemble: make the features, train the members, and weigh the neighbours."""

from dataclasses import dataclass

import numpy as np

from .. import kernels
from .._utils.arrays import Array, blocks
from ..losses._soft_neighbors import are_classes
from ..neighbors._index import Index
from .column_features import ColumnFeatures, learn_features
from .gated_encoder import GatedEncoder
from .importances import importances, loss_increases
from .members import Settings, held_out_folds, train_member
from .neighbor_weights import Weighting, fit_weighting
from .run import Run
from .thresholds import standardised_targets


@dataclass(frozen=True)
class Ensemble:
    """The members' encoders. Its arrays are on the host."""

    features: ColumnFeatures
    parameters: Array  # a row for each member
    n_hidden: int
    n_components: int

    def encode(self, X: Array) -> Array:
        """Every member's codes, in float32 on the host, of shape (members, rows, n_components)."""
        device = kernels.active()
        encoder = GatedEncoder(self.features.groups, self.n_hidden, self.n_components)
        members = device.to_device(self.parameters)
        codes = np.empty((len(members), len(X), self.n_components), np.float32)
        for rows in blocks(len(X)):
            features = device.to_device(self.features(X[rows]))
            for member, encoder.parameters in enumerate(members):
                codes[member, rows] = device.to_host(encoder.forward(features))
        return codes


def fit_ensemble(
    run: Run, X: Array, groups: Array, targets: Array, settings: Settings
) -> tuple[Ensemble, Array, Weighting, Array]:
    """The ensemble, its codes of X, the weighting of neighbours, and each group's importance.

    X may hold NaN. `groups` numbers, for each column of X, the input column that it came from.
    `targets` are class numbers, or floats. If the callback stops the fit, there are fewer members.
    """
    if len(X) < 3:
        raise ValueError(f"Training needs at least 3 rows, but n_samples={len(X)}.")
    if not are_classes(targets):
        targets = standardised_targets(targets)[:, 0]
    columns = learn_features(X, groups, targets)
    if not len(columns.groups):
        raise ValueError("Every column of X is constant or empty, so there is nothing to learn.")

    device = kernels.active()
    features = device.to_device(columns(X))
    encoder = GatedEncoder(columns.groups, settings.n_hidden, settings.n_components)
    run.codes = lambda: device.to_host(encoder.forward(features))  # of the member in training
    folds = held_out_folds(targets, settings.n_estimators, run.rng("folds"))
    members, increases = [], []
    for number, held in enumerate(folds, 1):
        train_member(run, f"member {number}", encoder, features, targets, held, settings)
        members.append(device.to_host(encoder.parameters).copy())
        rng = run.rng("importances", number)
        increases.append(loss_increases(encoder, features, columns.groups, targets, held, rng))
        if run.stopped:
            break

    ensemble = Ensemble(columns, np.array(members), settings.n_hidden, settings.n_components)
    codes = ensemble.encode(X)
    weighting = fit_weighting([Index(each) for each in codes], folds[: len(codes)], targets)
    return ensemble, codes, weighting, importances(increases, int(groups.max()) + 1)

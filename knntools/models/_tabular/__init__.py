"""Tabular kNN: deep NCA, after ModernNCA (Ye, Yin, Zhan and Chao, 2024).

1. Make features from each column: a robust score, ramps between its quantiles, steps where the
   target changes sharply, and a flag for its gaps.
       features.py
2. Train a few small encoders, the members, each with a gate on every column, so that a row is
   predicted well by the rows whose codes are near its own. Each stops early on a fold of its own.
       encoder.py and training.py. The loss is in losses/_soft_neighbors.py.
3. Fit, on those folds, how fast a neighbour's weight falls with its distance.
       weights.py
4. Answer with the mean of the members' weighted averages of training rows.
       ensemble.py gives the weights, and _decisions/soft_vote.py or regression.py the average.

`TabularKNN._fit` takes steps 1 to 3, for classes and for numbers alike. settings.py chooses
the sizes of the ensemble and of its training. `transform` gives the principal components of the
members' codes.
"""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Any

import numpy as np

from ... import kernels
from ..._base import Learner, Saved
from ..._base.neighbors import NeighborsMixin
from ..._base.saving import Arrays
from ..._decisions.weights import Weights
from ..._prepare import prepare
from ..._prepare.repeats import first_repeats
from ..._training.validation import held_out_folds
from ..._utils.arrays import Array
from ..._utils.checks import check_integer, float_type, warn
from ..._utils.growing import appended
from ...io._model_file import FilePath
from ...losses._soft_neighbors import are_classes
from .encoder import GatedEncoder
from .ensemble import Ensemble, assemble
from .features import learn_features
from .importances import permutation_importances
from .settings import check_room, choose_settings
from .thresholds import standardised_targets
from .training import train_members
from .weights import fit_weighting


class TabularKNN(Learner, NeighborsMixin):
    n_components: int | str
    n_estimators: int | str
    max_iter: int | str
    n_neighbors = 5  # for `kneighbors` and `score_samples`. An answer weighs many more.
    scale = None  # the features have scales of their own
    _takes_gaps = True

    feature_importances_: Annotated[Array, "f inputs"]
    settings_: Saved[dict[str, Any]]
    _arrays: Saved[Arrays]  # of the `Ensemble`

    def _fit(self, X: Array, targets: Array, checkpoint: FilePath | None) -> None:
        """X may hold NaN. `targets` are class numbers, or floats."""
        if len(X) < 3:
            raise ValueError(f"Training needs 3 rows or more, but X has {len(X)} sample(s).")
        classifies, device = are_classes(targets), kernels.active()
        k = self.n_neighbors if classifies else 0
        _, train, self._scaling = prepare(X, targets, k, scale=None, wild_values="warn")
        rows = X if len(train) == len(X) else X[train]
        y = targets[train] if classifies else standardised_targets(targets[train])[:, 0]
        settings = choose_settings(self.get_params(), len(train), classifies)
        self.n_components_ = settings.n_components

        with self._training(checkpoint, X, X, targets) as run, kernels.serial_blas():
            # Step 1: make the features.
            make_features = learn_features(rows, self._sources, y)
            check_room(settings, len(X), len(make_features.groups))
            features = device.to_device(make_features(rows))

            # Step 2: train the members.
            count, sizes = settings.n_estimators, (settings.n_hidden, settings.n_components)
            members = [GatedEncoder(make_features.groups, *sizes) for _ in range(count)]
            folds = held_out_folds(y, count, settings.held_out_one_in, run.rng("folds"))
            run.codes = lambda: assemble(make_features, members, X)["codes"][:, : sizes[1]]
            train_members(run, members, features, y, folds, settings)

            # Step 3: fit the weights of the neighbours to the folds, on which they took no steps.
            arrays = assemble(make_features, members, X)
            codes = Ensemble(arrays).split(arrays["codes"][train])
            weighting, relative_loss = fit_weighting(codes, folds, y)
            self.feature_importances_ = permutation_importances(
                run, members, features, y, folds, self.n_features_in_
            )

        self.settings_ = asdict(settings) | weighting._asdict()
        self._arrays = arrays | {"weighting": np.array(weighting)}
        self._codes = arrays["codes"][:, : self.n_components_].copy()
        if relative_loss > 0.99 and settings.max_iter and not run.stopped:
            guess = "the sizes of the classes" if classifies else "the mean"
            warn(
                f"Training learned nothing: on held-out rows, the model does no better than "
                f"{guess}. Check that y varies, and that the columns have a bearing on it."
            )

    def _ensemble(self) -> Ensemble:
        return self._cached("ensemble", lambda: Ensemble(self._arrays))

    def _query_codes(self, X: Array | None) -> Array:
        return self._ensemble().full_codes(X)

    def _encode(self, X: Array) -> Array:
        return self._query_codes(X)[:, : self.n_components_].astype(float_type(X))

    def _neighbor_weights(self, queries: Array, left_out: Array) -> Iterator[Weights]:
        return self._ensemble().weights(self._reference(), queries, left_out)

    def _prior_share(self) -> float:
        return self._ensemble().weighting.prior_share

    def _add_rows(self, X: Array) -> None:
        new = self._query_codes(X).astype(np.float32)[first_repeats(X)]
        self._arrays = self._arrays | {"codes": appended(self._arrays["codes"], new)}
        self._codes = appended(self._codes, new[:, : self.n_components_])

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_components", self.n_components, 1, "auto")
        check_integer("n_estimators", self.n_estimators, 1, "auto")
        check_integer("max_iter", self.max_iter, 0, "auto")

    def _check_loaded(self) -> None:
        super()._check_loaded()
        Ensemble(self._arrays).check(len(self._codes), self._width)

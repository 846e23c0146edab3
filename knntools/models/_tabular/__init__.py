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

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Any

import numpy as np

from ... import kernels
from ..._base import Learner, Saved
from ..._base.neighbors import NeighborsMixin
from ..._base.saving import Arrays
from ..._decisions.vote import Voters
from ..._decisions.weights import Weights
from ..._prepare import prepare
from ..._prepare.repeats import first_repeats
from ..._prepare.unlearned import judge
from ..._prepare.wild_values import tame
from ..._utils.arrays import Array, are_classes
from ..._utils.checks import check_integer, float_type, warn
from ..._utils.growing import appended
from ...io._encoding.calendar import periods, running_time, trends
from ...io._model_file import FilePath
from .encoder import GatedEncoder
from .ensemble import Ensemble, assemble, scorer_codes, with_scorer
from .features import learn_features
from .held_out import HeldOut
from .importances import as_shares, encoder_gains, scorer_gains
from .scorers import fit_scorers, scorer_folds
from .scoring import Rows, Sources, held_out_codes
from .settings import SIZES, check_room, choose_settings
from .thresholds import standardised_targets
from .training import train_members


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

    def _fit(self, X: Array, checkpoint: FilePath | None) -> Array:
        """X may hold NaN. Returns the targets to answer with, whose wild values may be limited."""
        if (n := np.count_nonzero(self._weights)) < 3:
            raise ValueError(f"Training needs 3 rows or more, but X has {n} sample(s).")
        targets, device = self._targets_to_vote(), kernels.active()
        classifies = are_classes(targets)
        k, groups = self.n_neighbors if classifies else 0, self._given_groups
        times = running_time(X, columns := self.columns_)
        groups = periods(times) if groups is None and times is not None else groups
        data = prepare(
            X, targets, k, scale=None, weights=self._weights, groups=groups, columns=columns
        )
        self._scaling, rows, limited = data.scaling, X[data.train], targets
        if not classifies:
            present = np.where(self._weights > 0, targets, targets[data.train[0]])
            limited = tame(present[:, None], None, data.train, "y")[0][:, 0]
            data = data._replace(targets=standardised_targets(limited[data.train])[:, 0])

        given = X, *self._for_a_checkpoint()
        with self._training(checkpoint, X, *given) as run, kernels.serial_blas():
            n_classes, begun = classifies * (data.targets.max() + 1), run.notes.get("sizes", {})
            settings = choose_settings(self.get_params(), rows.shape, int(n_classes), begun)
            run.notes["sizes"] = {name: getattr(settings, name) for name in SIZES}
            self.n_components_ = width = settings.n_components

            # Step 1: make the features. They limit wild values in a way of their own.
            blocks = columns.blocks if columns else []
            running = [] if times is None else trends(rows, times[data.train]).tolist()
            sizes = settings.n_ramps, settings.n_steps
            make_features = learn_features(rows, self._sources, data.targets, *sizes, blocks, running)
            check_room(settings, len(X), len(make_features.sources))
            table = Rows(rows, make_features(rows))
            features = device.to_device(table.features)

            # Step 2: train the encoders.
            count = settings.n_estimators
            encoders = [GatedEncoder(make_features.sources, settings.n_hidden, width) for _ in range(count)]
            validation = data.validation(count, settings.held_out_one_in, run.rng("folds"))
            if not validation.folds:
                raise ValueError("No rows can be held out: each class lies in too few groups.")
            run.codes = lambda: assemble(make_features, encoders, X, data.train)["codes"][:, :width]
            train_members(run, encoders, features, validation, settings)
            arrays = assemble(make_features, encoders, X, data.train)

            # Step 3: fit the scorers.
            fold_of = scorer_folds(run, validation)
            scorers = fit_scorers(run, () if run.stopped else settings.scorers, table, validation, fold_of)
            scored = [held_out_codes(scorer, table, fold_of) for scorer in scorers.values()]

            # Step 4: fit the weights of the neighbours to the folds, on which they took no steps.
            if self._given_groups is None:  # the rows of a period are far more than one's worth
                validation = validation._replace(groups=None)
            encoded = np.hsplit(arrays["codes"][data.train, width:], count)
            held_out = HeldOut(encoded, scored, validation)
            weighting, verdict = held_out.weighting, judge(data, validation, held_out.calibration)
            relative_loss = held_out.relative_loss

            sources = Sources(self._sources, make_features.sources, self.n_features_in_)
            gains = held_out.shares[0] * encoder_gains(run, encoders, features, validation, sources.count)
            for (name, scorer), codes, temperature, share in zip(scorers.items(), scored, held_out.temperatures[1:], held_out.shares[1:], strict=True):
                if share:
                    codes = scorer_codes(scorer, make_features, X, data.train, codes)
                    arrays = with_scorer(arrays, name, scorer, codes, temperature, share)
                    gains += share * scorer_gains(run, scorer, table, data.targets, fold_of, sources)
            self.feature_importances_ = as_shares(gains)

        was_trained = settings.max_iter > 0 and not run.stopped
        verdict = verdict._replace(
            calibration=weighting[1:3], prefers_unlearned=verdict.prefers_unlearned and was_trained
        )
        if not classifies:
            # Wild targets that their neighbours predict are real. Others would only spoil answers.
            truth = targets[data.train]
            if held_out.squared_gain(truth, limited[data.train]) > 0:
                targets = np.where(self._weights > 0, limited, targets)
            verdict = verdict._replace(conformal=held_out.shifts(truth, targets[data.train]).tolist())

        self._arrays = arrays | {"weighting": np.array(weighting)}
        self._keep_codes(X, arrays["codes"][:, :width], data, verdict)
        distance = {"distance": "unlearned" if self._falls_back else "learned"}
        self.settings_ = asdict(settings) | weighting._asdict() | distance
        if relative_loss > 0.99 and was_trained and not self._falls_back:
            guess = "the sizes of the classes" if classifies else "the mean"
            warn(
                f"Training learned nothing: on held-out rows, the model does no better than "
                f"{guess}. Check that y varies, and that the columns have a bearing on it."
            )
        return targets

    def _ensemble(self) -> Ensemble:
        return self._cached("ensemble", lambda: Ensemble(self._arrays))

    def _encode(self, X: Array) -> Array:
        return self._ensemble().full_codes(X)[:, : self.n_components_].astype(float_type(X))

    @property
    def _members_answer(self) -> bool:
        """Or else one soft vote does, in a distance that is at least partly unlearned."""
        return not self._falls_back and not self._blend

    def _query_codes(self, X: Array | None) -> Array:
        return self._ensemble().full_codes(X) if self._members_answer else super()._query_codes(X)

    def _soft_weights(self, voters: Voters, queries: Array, left_out: Array) -> Iterator[Weights]:
        if self._members_answer:
            return self._ensemble().weights(voters, queries, left_out, self._weights)
        return super()._soft_weights(voters, queries, left_out)

    def _calibrated(self, blend: float) -> tuple[float, ...]:
        if self._falls_back or blend == math.inf:
            return super()._calibrated(blend)
        return self._ensemble().weighting[1:3]

    def _add_rows(self, X: Array) -> None:
        new = self._ensemble().full_codes(X).astype(np.float32)[first_repeats(X)]
        super()._add_rows(X)
        self._arrays = self._arrays | {"codes": appended(self._arrays["codes"], new)}

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_components", self.n_components, 1, "auto")
        check_integer("n_estimators", self.n_estimators, 1, "auto")
        check_integer("max_iter", self.max_iter, 0, "auto")

    def _check_loaded(self) -> None:
        super()._check_loaded()
        Ensemble(self._arrays).check(len(self._codes), self._width)

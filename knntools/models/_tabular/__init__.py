"""Tabular kNN: deep NCA, after ModernNCA (Ye, Yin, Zhan and Chao, 2024), with two helpers.

1. Make features from each column: a robust score, ramps between its quantiles, steps where the
   target changes sharply, and a flag for its gaps.
       features.py
2. Train a few small encoders, each with a gate on every column, so that a row is predicted well by
   the rows whose codes are near its own. Each holds out a fold of its own.
       encoder.py and training.py. The loss is in losses/_soft_neighbors.py.
3. Fit two scorers, whose guesses are codes too: boosted trees for sharp rules, and a linear model
   for many weak columns. The encoders and the scorers are the ensemble's members.
       scorers.py, trees.py and linear.py. scoring.py has what they share.
4. Fit, on the folds, how fast a neighbour's weight falls with distance, and the members' shares.
       held_out.py
5. Answer with the mixture of the members' weighted averages of training rows.
       ensemble.py and weights.py give the weights, and _decisions/ the average.

`TabularKNN._train` takes steps 1 to 4, for classes and for numbers alike. settings.py chooses
the sizes of the ensemble and of its training. `transform` gives the principal components of the
encoders' codes.
"""

import math
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np

from ... import kernels
from ..._base import Learner, Saved
from ..._base.neighbors import NeighborsMixin
from ..._base.saving import Arrays
from ..._decisions.vote import Voters
from ..._decisions.weights import Weights
from ..._prepare import Prepared, prepare
from ..._prepare.repeats import first_repeats
from ..._prepare.unlearned import judge
from ..._prepare.wild_values import tame
from ..._utils.arrays import Array, are_classes
from ..._utils.checks import check_integer, float_type, warn
from ..._utils.growing import appended
from ...io._encoding.calendar import periods, running_time, trends
from ...io._model_file import FilePath
from .encoder import GatedEncoder
from .ensemble import Ensemble, assemble, with_scorer
from .features import ColumnFeatures, learn_features
from .held_out import HeldOut
from .importances import as_shares, encoder_gains, scorer_gains
from .scorers import fit_scorers
from .scoring import Rows, Sources
from .settings import SMALL, Sizes, check_room, choose_settings, most_rows
from .tails import warn_of_a_cut_tail, within_reach
from .thresholds import standardised_targets
from .training import train_encoders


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
        with kernels.threads_if(len(X) > SMALL or X.shape[1] > 100), kernels.serial_blas():
            return self._train(X, checkpoint)

    def _train(self, X: Array, checkpoint: FilePath | None) -> Array:
        targets, times = self._targets_to_vote(), running_time(X, self.columns_)
        data, tamed = self._prepared(X, targets, times)
        self._scaling = data.scaling
        with self._training(checkpoint, X, X, *self._for_a_checkpoint()) as run:
            sizes, schedule = choose_settings(self.get_params(), data)
            sizes = Sizes(**run.notes.setdefault("sizes", sizes._asdict()))
            self.settings_ = {"n_rows": len(data.train)} | sizes._asdict() | schedule._asdict()
            count, width = sizes.n_estimators, sizes.n_components
            self.n_components_ = width

            # Step 1: make the features.
            features = self._learn_features(X, data, times, sizes)
            sources = Sources(self._sources, features.sources, self.n_features_in_)
            check_room(sizes, len(X), len(features.sources))
            data = data.sample(most_rows(len(features.sources)))
            table = Rows(rows := X[data.train], features(rows))

            # Step 2: train the encoders.
            validation = data.validation(count, sizes.held_out_one_in, run.rng("folds"))
            if not validation.folds:
                raise ValueError("No rows can be held out: each class lies in too few groups.")
            encoders = [GatedEncoder(features.sources, sizes.n_hidden, width) for _ in range(count)]
            run.codes = lambda: assemble(features, encoders, X, data.train)["codes"][:, :width]
            on_device = kernels.active().to_device(table.features)
            train_encoders(run, encoders, on_device, validation, schedule)
            arrays = assemble(features, encoders, X, data.train)

            # Step 3: fit the scorers.
            scorers = fit_scorers(run, schedule.scorers, table, validation)

            # Step 4: fit the weights of the neighbours, and keep the scorers that earn a share.
            if self._given_groups is None:  # the rows of a period are far more than one's worth
                validation = validation._replace(groups=None)
            encoded = np.hsplit(arrays["codes"][data.train, width:], count)
            held_out = HeldOut(encoded, [scored.codes for scored in scorers], validation)
            gains = held_out.shares[0] * encoder_gains(
                run, encoders, on_device, validation, sources
            )
            for scored, (temperature, share) in zip(scorers, held_out.of_scorers, strict=True):
                if share:
                    arrays = with_scorer(arrays, scored, temperature, share, X, data.train)
                    gains += share * scorer_gains(run, scored, table, data.targets, sources)

        self._arrays = arrays | {"weighting": np.array(held_out.weighting)}
        self.feature_importances_ = as_shares(gains)
        return self._conclude(X, data, tamed, held_out, schedule.max_iter > 0 and not run.stopped)

    def _prepared(self, X: Array, targets: Array, times: Array | None) -> tuple[Prepared, Array]:
        """The rows to train on, and all the targets with their wild values limited."""
        if (n := np.count_nonzero(weights := self._weights)) < 3:
            raise ValueError(f"Training needs 3 rows or more, but X has {n} sample(s).")
        k, groups = self.n_neighbors if are_classes(targets) else 0, self._given_groups
        if groups is None and times is not None:
            groups = periods(times)
        data = prepare(
            X, targets, k, scale=None, weights=weights, groups=groups, columns=self.columns_
        )
        if are_classes(targets):
            return data, targets
        present = np.where(weights > 0, targets, targets[data.train[0]])
        tamed = np.where(
            weights > 0, tame(present[:, None], None, data.train, "y")[0][:, 0], targets
        )
        limited = within_reach(tamed, data.train)[data.train]
        return data._replace(targets=standardised_targets(limited)[:, 0]), tamed

    def _learn_features(
        self, X: Array, data: Prepared, times: Array | None, sizes: Sizes
    ) -> ColumnFeatures:
        """From the rows as they were given, since features limit wild values in their own way."""
        rows, blocks = X[data.train], self.columns_.blocks if self.columns_ else []
        running = [] if times is None else trends(rows, times[data.train]).tolist()
        return learn_features(rows, self._sources, data.targets, sizes, blocks, running)

    def _conclude(
        self, X: Array, data: Prepared, tamed: Array, held_out: HeldOut, was_trained: bool
    ) -> Array:
        """Choose, by the held-out rows, the distance and the targets to answer with."""
        targets, weighting = self._targets_to_vote(), held_out.weighting
        verdict = judge(data, held_out.validation, held_out.calibration)
        verdict = verdict._replace(
            calibration=weighting[1:3], prefers_unlearned=verdict.prefers_unlearned and was_trained
        )
        if not are_classes(targets):
            # Wild targets that their neighbours predict are real. Others would only spoil answers.
            truth, limited = targets[data.train], within_reach(tamed, data.train)
            if held_out.loss(truth, limited[data.train]) < held_out.loss(truth, truth):
                targets = limited
                warn_of_a_cut_tail(tamed[data.train], limited[data.train])
            shifts = held_out.shifts(truth, targets[data.train])
            verdict = verdict._replace(conformal=shifts.tolist())

        self._keep_codes(X, self._arrays["codes"][:, : self.n_components_], data, verdict)
        self.settings_ |= weighting._asdict()
        self.settings_["scorers"] = {} if self._falls_back else self._ensemble().scorer_shares
        self.settings_["distance"] = "unlearned" if self._falls_back else "learned"
        if held_out.relative_loss > 0.99 and was_trained and not self._falls_back:
            guess = "the sizes of the classes" if are_classes(targets) else "the mean"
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

    def _take_rows(self, kept: Array) -> None:
        super()._take_rows(kept)
        self._arrays = self._arrays | {"codes": self._arrays["codes"][kept]}

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_components", self.n_components, 1, "auto")
        check_integer("n_estimators", self.n_estimators, 1, "auto")
        check_integer("max_iter", self.max_iter, 0, "auto")

    def _check_loaded(self) -> None:
        super()._check_loaded()
        Ensemble(self._arrays).check(len(self._codes), self._width)

"""The reference rows: their codes, the spaces in which they are searched, and their calibration.

A learner has two distances, the learned and the unlearned (_prepare/unlearned.py). A `blend` says
how to mix them: the codes are searched with `blend` times their sketches beside them. So 0 is the
learned distance alone, and infinity the unlearned alone.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any, Self, TypeVar

import numpy as np

from .. import kernels
from .._decisions.columns import KeptRows
from .._decisions.conformal import LEVELS, effective_size
from .._decisions.new_classes import best_blend
from .._decisions.quiz import Quiz, leave_one_out, make_voters
from .._decisions.soft_vote import calibrate_soft_vote
from .._decisions.vote import Voters
from .._prepare import Prepared
from .._prepare.repeats import first_repeats
from .._prepare.unlearned import Unlearned, unlearned_distances
from .._training.validation import Validation, Verdict
from .._utils.arrays import Array, Matrix, are_classes, by_first_appearance, sample_rows
from .._utils.checks import as_groups, as_weights, check_memory, check_number, exact_float_type
from .._utils.growing import appended
from .._utils.sparse import is_sparse
from ..io._encoding.answers import Lesson
from ..io._encoding.forgetting import forgetting
from ..neighbors._index import FixedIndex
from .estimator import Estimator
from .removal import Pending, numbers_at
from .saving import Arrays, Saved

T = TypeVar("T")


class References(Estimator):
    metric = "euclidean"  # unless an estimator has this parameter
    _MEMORISES = False  # whether the encoder fits its training rows too well to calibrate on them
    _are_new = np.zeros(0, bool)  # a field of classifiers, since a regressor has no classes

    _codes: Annotated[Array, "f rows searched"]  # the unlearned rows, if those validated better
    _weights: Annotated[Array, "f rows"]  # sample weights, which count copies of the rows
    _groups: Annotated[Array, "i grouped"]  # of the rows that `fit` was given, or empty
    _unlearned: Saved[Arrays]  # of an `Unlearned`, or empty without an encoder
    _kept: Saved[Arrays]  # of a `KeptRows`, or empty without an encoder
    _row_names: Annotated[Array, "iO named"]  # as a command's file has the first rows, by number
    _removed: Annotated[Array, "i removed"]  # the numbers of the rows that have gone, in order
    _pending: Pending | None = None  # no snapshot has any, and so no answer, file or pickle does
    _n_trained: Saved[int]  # the later rows came from `add`
    # These two are empty, unless `fit` held rows out.
    _calibration: Saved[tuple[float, ...]]
    _conformal: Annotated[Array, "f levels"]

    def _targets_to_vote(self) -> Array:
        """Each row's class number, or its number to predict."""
        raise NotImplementedError

    def _learn_targets(self, y: Any, n_rows: int, sample_weight: Any, groups: Any) -> None:
        raise NotImplementedError

    def _learn_input(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Matrix:
        """Check and remember the arguments of `fit`. Returns the rows, as numbers."""

        def teach(n_rows: int) -> Lesson | None:
            self._learn_targets(y, n_rows, sample_weight, groups)
            return self._lesson if self._transforms else None  # plain kNN learns nothing from them

        return self._learn_columns(X, teach)

    @property
    def _lesson(self) -> Lesson:
        return Lesson(self._targets_to_vote(), self._weights, self._given_groups)

    def _encode_training_rows(self, X: Any) -> Array:
        """A text's answers have since seen these rows' targets, but the kept codes have not."""
        if self.columns_ and self.columns_.has_answers and not self._falls_back:
            return self._codes.astype(np.float64)
        return super()._encode_training_rows(X)

    def _learn_rows(self, n_rows: int, sample_weight: Any, groups: Any) -> None:
        self._weights, self._groups = as_weights(sample_weight, n_rows), as_groups(groups, n_rows)
        self._unlearned, self._kept, self._n_trained = {}, {}, n_rows
        self._row_names, self._removed = np.empty((2, 0), np.int64)
        if self._pending:
            self._pending = None
        self._calibration, self._conformal = (), np.empty(0)

    @property
    def _given_groups(self) -> Array | None:
        return self._groups if len(self._groups) else None

    def _for_a_checkpoint(self) -> list[Array]:
        """What training depends on, besides the rows: the targets, and any weights and groups."""
        targets = self._targets_to_vote()
        targets = by_first_appearance(targets) if are_classes(targets) else targets
        weights = self._weights if (self._weights != 1).any() else np.empty(0)
        return [each for each in (targets, weights, self._groups) if len(each)]

    def _keep_copy(self, X: Matrix) -> None:
        """Without an encoder, the rows themselves are the codes."""
        dtype = np.dtype(exact_float_type(X))
        check_memory(X.size * dtype.itemsize, "Keeping a copy of X", "Use fewer rows or columns.")
        self._codes = X.astype(dtype) if is_sparse(X) else X.astype(dtype, order="C")

    def _keep_codes(self, X: Matrix, codes: Array, data: Prepared, verdict: Verdict) -> None:
        """X are the training rows as they were given, with any wild values."""
        unlearned = unlearned_distances(data)[verdict.best_unlearned]
        self._codes = codes[first_repeats(X)]  # equal rows get equal codes, despite any rounding
        if verdict.prefers_unlearned:
            self._codes = unlearned.rows(X)
        else:
            sample = data.X[data.train[sample_rows(len(data.train))]]
            unlearned = unlearned.with_sketches(X, sample, self._encode(sample))
            self._calibration = tuple(verdict.calibration)
            self._conformal = np.array(verdict.conformal, float)
        self._unlearned, self._kept = unlearned._asdict(), KeptRows.of(X)._asdict()

    def _add_rows(self, X: Matrix) -> None:
        codes = self._codes_of(X, 0)
        if codes is X:  # there is no encoder
            codes = X.astype(exact_float_type(X), copy=False)
        else:
            codes = codes[first_repeats(X)].astype(self._codes.dtype)
        if self._has_sketches:
            sketches = appended(self._unlearned["sketches"], Unlearned(**self._unlearned).sketch(X))
            self._unlearned = self._unlearned | {"sketches": sketches}
        if self._kept:
            self._kept = KeptRows(**self._kept).with_added(X, len(self._weights))._asdict()
        self._codes = appended(self._codes, codes)
        self._weights = appended(self._weights, np.ones(X.shape[0]))

    def _snapshot(self) -> Self:
        twin = super()._snapshot()
        if twin._pending:
            with self._shared().turn():
                twin = super()._snapshot()
                twin._drop_pending()
                vars(self).update(vars(twin))
                self._shared().cache.clear()
        vars(twin).pop("_pending", None)
        return twin

    def _drop_pending(self) -> None:
        if self._pending is None:
            return
        gone, self._pending = self._pending.positions, None
        numbers, has_added = numbers_at(gone, self._removed), gone.max() >= self._n_trained
        self._take_rows(np.delete(np.arange(len(self._weights)), gone))
        self._removed = np.sort(np.append(self._removed, numbers))
        if self._row_names.dtype == object:
            self._row_names = self._row_names.copy()
            self._row_names[numbers[numbers < len(self._row_names)]] = ""
        if self.columns_ is not None:
            self.columns_ = forgetting(self.columns_, self._all_rows(), has_added)

    def _take_rows(self, kept: Array) -> None:
        """Keep only those positions, in everything that has an entry for each row."""
        if self._has_sketches:
            self._unlearned = self._unlearned | {"sketches": self._unlearned["sketches"][kept]}
        if self._kept:
            self._kept = KeptRows(**self._kept).among(kept)._asdict()
        self._codes, self._weights = self._codes[kept], self._weights[kept]
        self._n_trained = int(kept.searchsorted(self._n_trained))
        if len(self._groups):
            self._groups = np.unique(self._groups[kept[: self._n_trained]], return_inverse=True)[1]

    def _all_rows(self) -> Matrix | None:
        """As they were before encoding, if the model has them."""
        if not self._transforms:
            return self._codes
        return KeptRows(**self._kept).rows(slice(None)) if self._keeps_every_row else None

    @property
    def _keeps_every_row(self) -> bool:
        return len(self._kept.get("numbers", ())) == len(self._weights)

    def _numbered(self, positions: Array) -> Array:
        """The numbers by which callers know those rows."""
        return numbers_at(positions, self._removed) if len(self._removed) else positions

    @property
    def _n_numbered(self) -> int:
        """The rows that the model has ever had."""
        return len(self._weights) + len(self._removed)

    @property
    def _has_sketches(self) -> bool:
        return bool(self._unlearned) and self._unlearned["sketches"].size > 0

    @property
    def _falls_back(self) -> bool:
        """Whether the model answers by the unlearned distance, which validated better."""
        return bool(self._unlearned) and not self._has_sketches

    @property
    def _searches_codes(self) -> bool:
        """Whether what it searches came from training on these very rows."""
        return self._transforms and not self._falls_back

    @property
    def _blend(self) -> float:
        """The one by which the model answers.

        Training kept nothing for a class or a category that came later, so those need the
        unlearned distance.
        """
        has_added = self.columns_ is not None and self.columns_.has_added_values
        if not (self._calibration and self._has_sketches and (has_added or self._are_new.any())):
            return 0

        def codes(rows: Array, blend: float) -> Array:
            return blended(self._codes[rows], self._unlearned["sketches"][rows], blend)

        known = self._targets_to_vote(), self._weights, self._are_new, self._n_trained
        return self._cached("blend", lambda: best_blend(codes, *known, self._calibration))

    @property
    def _blend_for_novelty(self) -> float:
        return 1 if self._has_sketches else 0

    @property
    def _search_metric(self) -> str:
        return "cosine" if self._falls_back and is_sparse(self._codes) else self.metric

    def _codes_of(self, X: Matrix | None, blend: float) -> Matrix:
        """Those of checked rows or, without them, of the reference rows."""
        if X is None and not blend:
            return self._codes
        if X is None:
            sketches = self._unlearned["sketches"]
            return self._cached(("codes", blend), lambda: blended(self._codes, sketches, blend))
        if self._falls_back:
            return Unlearned(**self._unlearned).rows(X)
        codes = self._encode(X)
        return blended(codes, Unlearned(**self._unlearned).sketch(X), blend) if blend else codes

    def _index(self, blend: float) -> FixedIndex:
        metric = self._search_metric
        return self._cached(
            ("index", blend), lambda: FixedIndex(self._codes_of(None, blend), metric)
        )

    def _voters(self, blend: float) -> Any:
        """The rows that have any weight."""

        def make() -> Voters:
            index, kept = self._index(blend), self._weights > 0
            index = index if kept.all() else FixedIndex(index.X[kept], self._search_metric)
            return make_voters(index, self._weights[kept], self._targets_to_vote()[kept])

        return self._cached(("voters", blend), make)

    def _quizzes(self, blend: float) -> tuple[list[Quiz], float]:
        """Reference rows to be answered by the others, and how many independent rows they are."""
        voters, kept = self._voters(blend), self._weights > 0
        targets = self._targets_to_vote()[kept]
        if len(self._groups):  # an added row is a group of its own
            groups = np.append(self._groups, len(self._groups) + np.arange(len(kept)))[: len(kept)]
            rng = np.random.default_rng(0)
            validation = Validation.of(targets, voters.copies, groups[kept], 10, 10, rng)
            if validation.folds:
                quizzes = validation.quizzes(
                    lambda _, rows: voters.index.X[rows], self._search_metric
                )
                return quizzes, validation.size
        quizzes = leave_one_out(voters, targets)
        return quizzes, effective_size(quizzes[0].counts, None) if quizzes else 0

    def _calibrated(self, blend: float) -> tuple[float, ...]:
        """The soft vote's temperature and prior share: from `fit`, or else from `_quizzes`."""
        if self._calibration and blend < math.inf:
            return self._calibration

        def from_quizzes() -> tuple[float, ...]:
            quizzes, size = self._quizzes(blend)
            if not quizzes:
                return 1.0, 0.0
            if self._MEMORISES and self._searches_codes and blend < math.inf:
                # Their log loss would call for certainty. So take a cautious share, and the highest
                # temperature that costs them next to nothing.
                return calibrate_soft_vote(quizzes, least_share=0.03, tolerance=0.01)[:2]
            return calibrate_soft_vote(quizzes, 1 / (size + 1) if self._unlearned else 0)[:2]

        return self._cached(("calibration", blend), from_quizzes)

    @property
    def _code_width(self) -> int:
        return self._width

    def _cached(self, name: object, make: Callable[[], T]) -> T:
        """Something that is made from the codes once for each device, and not at every call."""
        cache, key = self._shared().cache, (name, self.metric, kernels.active())
        codes, made = cache.get(key, (None, None))
        if codes is not self._codes:  # a call that began before an `add` may have left its own
            cache[key] = self._codes, (made := make())
        return made

    def _check_loaded(self) -> None:
        n_rows, width = self._codes.shape
        as_weights(self._weights, n_rows)
        if self._unlearned:
            Unlearned(**self._unlearned).check(n_rows, self._width)
        if self._kept:
            KeptRows(**self._kept).check(n_rows, self._width)
        if np.diff(self._removed, prepend=-1, append=self._n_numbered).min() < 1:
            raise ValueError("the numbers of the removed rows make no sense")
        if len(self._row_names) > self._n_numbered:
            raise ValueError("there are more names than rows")
        if width != (self._width if self._falls_back else self._code_width):
            raise ValueError("codes have the wrong number of columns")
        if not 0 <= self._n_trained <= n_rows or len(self._groups) not in (0, self._n_trained):
            raise ValueError("the training rows do not match the codes")
        if len(self._conformal) not in (0, len(LEVELS)):
            raise ValueError("conformal has the wrong length")
        for value, limit in zip(self._calibration, (np.inf, 1), strict=bool(self._calibration)):
            check_number("calibration", value, 0, limit)


def blended(codes: Array, sketches: Array, blend: float) -> Array:
    if blend == math.inf:
        return sketches
    return np.hstack([codes, blend * sketches], dtype=codes.dtype)

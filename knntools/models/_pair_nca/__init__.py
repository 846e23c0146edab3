"""PairNCA: learn a distance from pairs that are alike, and match records by it.

1. Turn each record into blocks of unit length, several for each column of text, and its numbers.
       tokens.py and records.py
2. Start from an unlearned distance: weights on the blocks, and the scaled numbers as they are.
       distance.py
3. Give each known pair some rivals: for text, the nearest records; for numbers, random ones.
       pairs.py and lists.py. A triplet brings its own.
4. Minimise NCA's loss, under a penalty on leaving the start.
       training.py. The loss is in losses/_pair_nca.py.
5. Fit, on held-out pairs, the probability that a candidate is the same thing.
       calibration.py fits the rule that is in chances.py.
"""

import math
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ... import kernels
from ..._base import (
    Learner,
    Saved,
    Seed,
    all_or_nothing,
    lazy_over_dask,
    uses_fitted_model,
    with_shared_entries,
)
from ..._base.saving import Arrays
from ..._prepare import prepare
from ..._training.projections import principal_axes
from ..._training.run import Callback
from ..._utils import checks
from ..._utils.arrays import Array, sample_rows
from ...io._formats.frames import column_names
from ...io._model_file import FilePath
from . import chances, reading
from .calibration import calibrate
from .distance import CANDIDATES, Distance, starting_weights, with_telling_numbers
from .lists import look_random, measured, nearest_lists, random_lists
from .pairs import as_examples, study
from .records import Records
from .tokens import N_SLOTS, VIEWS
from .training import MOST_AXES, Fitted, Parameters, train

_WIDEST = 512  # linear encoder, unless the caller asks for more
_SPARSE_WIDTH = 2**18
_BESIDE_TEXT = 0.3  # the spread of the numbers' codes at the start
_RANDOM_PAIRS = (
    "The pairs were not used, since their records are no more alike than any two. Do they name the "
    "right records? Positions count from 0, and those of a second list follow the first's."
)


@with_shared_entries
@dataclass(eq=False, repr=False)
class PairNCA(Learner):
    """Learn a distance from pairs that are alike, or from triplets, and match records by it.

    On numbers it learns a linear encoder. On text it learns how much each column's letters, words
    and numbers count. It keeps the unlearned distance if held-out pairs show no gain.

    Parameters
    ----------
    n_components : int, default=None
        The width of the codes. For numbers, None keeps their width, up to 512. For text, None gives
        sparse codes, and a number gives dense ones, which keep the distances only roughly.
        `match` on text does not depend on it.
    max_iter : int, default=30
        The most line searches, once the penalty has been chosen. With 0, nothing is trained.
    scale : {"auto", "columns", "global"} or None, default="auto"
        "columns" gives every column of numbers the same spread at the start, and "global" uses one
        factor for all. "auto" takes the first if they are plainly in different units.
    $learner_parameters

    Attributes
    ----------
    components_ : ndarray of shape (n_numeric_components, n_numeric_features)
        The linear encoder, in the units of the input.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share in the squared distance between unrelated rows. They sum to 1.
    settings_ : dict
        Which `distance` it has, "learned" or "unlearned"; the strength of its `penalty`; and
        whether it takes two lists to pair `one_to_one`.
    $learner_attributes

    References
    ----------
    Goldberger, Roweis, Hinton and Salakhutdinov (2004). Neighbourhood components analysis.

    Examples
    --------
    >>> shop = ["Sony PS-LX350 turntable", "Bose AM53 speakers", "Canon A590 camera"]
    >>> stock = ["camera, Canon (A590)", "Dyson V8 vacuum", "Turntable Sony PSLX350"]
    >>> probabilities, indices = PairNCA().fit(shop + stock, [[0, 5]]).match(shop, stock)
    >>> indices[probabilities > 0.5].tolist()
    [2, 0]
    """

    n_components: int | None = None
    _: KW_ONLY
    max_iter: int = 30
    scale: str | None = "auto"
    random_state: Seed = None
    verbose: bool = False
    callback: Callback | None = None
    device: str = "cpu"
    n_jobs: int | None = None

    _takes_gaps = True
    _keeps_text = True

    components_: Annotated[Array, "f code columns"] = field(init=False)
    feature_importances_: Annotated[Array, "f inputs"] = field(init=False)
    settings_: Saved[dict[str, Any]] = field(init=False)
    _block_weights: Annotated[Array, "f blocks"] = field(init=False)
    _frequencies: Saved[Arrays] = field(init=False)  # of the `Records`
    _score_scales: Annotated[Array, "f scored scales"] = field(init=False)  # as reading.py has them
    _unit: Saved[float] = field(init=False)  # this and the slopes are for chances.py
    _slopes: Annotated[Array, "f modes slopes"] = field(init=False)

    @all_or_nothing
    def fit(
        self, X: Any, pairs: ArrayLike | None = None, *, checkpoint: FilePath | None = None
    ) -> Self:
        """Learn the distance.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows: an array with NaN for gaps, a list of texts, or a pandas, polars or Arrow
            table. To match two lists, put one below the other.
        pairs : array-like of int, of shape (n_pairs, 2) or (n_triplets, 3), default=None
            Positions in X. The two rows of a pair are alike. The first row of a triplet is nearer
            to the second than to the third. With None, the distance stays unlearned.
        $checkpoint

        $returns_self

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(200, 2))
        >>> pairs = np.argsort(X[:, 1]).reshape(-1, 2)  # which are alike only in the last column
        >>> PairNCA(random_state=0).fit(X, pairs).feature_importances_.round(1).tolist()
        [0.0, 1.0]
        """
        table = reading.as_records_table(X, None, [], "X")
        numbers = self._learn_columns(X if table is None else table)
        self._column_names = column_names(X) or []
        if (n := len(numbers)) < 2:
            raise ValueError("A distance needs 2 rows or more, but X has 1 sample.")
        known = study(as_examples(pairs, n), n)

        with kernels.on_host(), kernels.serial_blas():
            # Steps 1 and 2.
            texts = reading.texts_of(table, self.columns_)
            self._score_scales = reading.score_scales(numbers, self.columns_)
            scaled = self._learn_scaling(numbers)
            scores = reading.scores_of(numbers, self.columns_, self._score_scales)
            records = Records(scaled, texts, scores)
            weights = starting_weights(texts, scores.shape[1])
            parameters = self._parameters(weights, records, len(known.examples))
            start, codes = parameters.start, partial(self._codes, records)
            fitted = Fitted(start, math.inf, [])

            checked = numbers, known.examples, *(each.counts for each in records.tokens)
            with self._training(checkpoint, numbers, *checked) as run:
                if len(known.examples) and self.max_iter:
                    # Steps 3 and 4.
                    if texts and not known.are_triplets:
                        rows, examples = nearest_lists(records, known, start)
                    else:
                        rows, examples = random_lists(known, run.rng("rivals"))
                    lists = measured(records, known, rows)
                    fitted = train(run, parameters, lists, examples, self.max_iter, codes)

            # Step 5.
            if texts and look_random(records, known, fitted.held_out):
                checks.warn(_RANDOM_PAIRS)
                fitted = Fitted(start, math.inf, [])
            self._unit, self._slopes, is_one_to_one = calibrate(records, known, fitted)

        self._block_weights, self._frequencies = fitted.distance.weights, records.frequencies
        self.components_ = fitted.distance.A.T / self._span
        self.feature_importances_ = reading.importances(self, fitted.distance, scaled)
        is_learned = fitted.strength < math.inf
        self.settings_ = {
            "distance": "learned" if is_learned else "unlearned",
            "penalty": fitted.strength if is_learned else None,
            "one_to_one": is_one_to_one,
        }
        return self

    @lazy_over_dask
    @uses_fitted_model
    def transform(self, X: Any) -> Any:
        """Encode rows, so that the learned distance is the Euclidean one between their codes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with the columns that `fit` was given.

        Returns
        -------
        ndarray or sparse matrix of shape (n_samples, n_components_)
            The codes. They are sparse if there is text, unless `n_components` was given.

        Examples
        --------
        >>> PairNCA(64).fit(["oak", "ash", "oaks"], [[0, 2]]).transform(["elm"]).shape
        (1, 64)
        """
        codes = self._codes(self._records(X, "X"), self._distance)
        return self._as_output(codes, X) if isinstance(codes, np.ndarray) else codes

    def fit_transform(self, X: Any, y: ArrayLike | None = None, *args: Any, **kwargs: Any) -> Any:
        """Fit, and then encode the training rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_pairs, 2) or (n_triplets, 3), default=None
            The pairs.
        *args, **kwargs
            The other arguments of `fit`.

        Returns
        -------
        ndarray or sparse matrix of shape (n_samples, n_components_)
            The codes, as from `transform`.

        Examples
        --------
        >>> PairNCA().fit_transform([[0, 1], [0, 5], [7, 1]], [[0, 1]]).shape
        (3, 2)
        """
        return self.fit(X, *([] if y is None else [y]), *args, **kwargs).transform(X)

    @uses_fitted_model
    def match(self, left: Any, right: Any = None, k: int = 1) -> tuple[Array, Array]:
        """Find each record's best candidates, with the probability that each is the same thing.

        If two lists pair one to one, a candidate that another left record wants more counts for
        less. So pass all of the left list at once.

        Parameters
        ----------
        left : array-like of shape (n_left, n_features)
            The records to find partners for, with the columns that `fit` was given.
        right : array-like of shape (n_right, n_features), default=None
            Those to look among. If None, each left record is matched with the others.
        k : int, default=1
            How many candidates to give for each.

        Returns
        -------
        probabilities : ndarray of shape (n_left, k)
            Highest first. They are all low for a record that has no partner.
        indices : ndarray of shape (n_left, k)
            The candidates' positions in `right`, or else in `left`.

        Examples
        --------
        >>> names = ["Ann Smith, Leeds", "Bob Jones, York", "Anne Smith (Leeds)"]
        >>> PairNCA().fit(names).match(names)[1][[0, 2]].tolist()
        [[2], [0]]
        """
        checks.check_integer("k", k, 1)
        ours = self._records(left, "left")
        theirs = ours if right is None else self._records(right, "right")
        if k > (count := len(theirs) - (right is None)):
            raise ValueError(f"Cannot give k={k} candidates: there are {count} to choose from.")
        rows, pool = np.arange(len(ours)), np.arange(len(theirs))
        with kernels.on_host():
            squared, others = self._distance.nearest(ours, theirs, rows, pool, max(k, CANDIDATES))
        compete = right is not None and self.settings_["one_to_one"]
        found, others = chances.best_first(
            squared, others, self._unit, self._slopes, compete, ours.are_telling
        )
        found[ours.are_blank[:, None] | theirs.are_blank[others]] = 0
        found = np.minimum.accumulate(found, axis=1)
        return found[:, :k], others[:, :k]

    @property
    def _has_text(self) -> bool:
        return reading.has_text(self.columns_)

    @property
    def _has_sparse_codes(self) -> bool:
        return self._has_text and self.n_components is None

    @property
    def _distance(self) -> Distance:
        return Distance(self._block_weights, (self.components_ * self._span).T)

    def _learn_scaling(self, numbers: Array) -> Array:
        """Returns the training rows, scaled, with any wild values limited."""
        known: Any = np.ma.masked_invalid(numbers[sample_rows(len(numbers))])
        medians = np.ma.filled(np.ma.median(known, axis=0), 0)  # type: ignore[no-untyped-call]
        filled = np.where(np.isnan(numbers), medians, numbers)
        if self._has_text:  # whose numbers are clipped, so that a wild one needs no warning
            with checks.quietly():
                data = prepare(filled, scale="columns", form="spread", columns=self.columns_)
        else:
            data = prepare(filled, scale=self.scale, form="spread", columns=self.columns_)
        sample = data.scaling.apply(data.X[sample_rows(len(filled))], np.float64, limit=np.inf)
        spread = math.sqrt(sample.var(axis=0).sum()) or 1
        self._scaling = data.scaling._replace(
            offset=medians.astype(float), span=data.scaling.span * spread
        )
        return self._scaled(data.X)

    def _scaled(self, numbers: Array) -> Array:
        scaled = np.nan_to_num(
            self._scaling._replace(name="columns").apply(numbers, np.float64, clip=True)
        )
        if self._has_text:
            scaled[:, reading.kept_features(self.columns_)] = 0
            return scaled.clip(-2, 2)
        return scaled

    def _parameters(self, weights: Array, records: Records, n_examples: int) -> Parameters:
        """The encoder starts as the principal axes, which keep the distances as they are."""
        scaled = records.numbers
        d, has_text = scaled.shape[1], self._has_text
        size = min(d, _WIDEST) if has_text or self.n_components is None else int(self.n_components)
        if size > d:
            raise ValueError(f"n_components={size} is more than the {d} feature(s) of X.")
        job = f"An encoder from {d:,} to {size:,} columns"
        checks.check_memory(8 * 60 * d * size, job, "Lower n_components, or use fewer columns.")
        self.n_components_ = int(self.n_components or (_SPARSE_WIDTH if has_text else size))
        sample = scaled[sample_rows(len(scaled))]
        axes = principal_axes(sample - sample.mean(axis=0), max(size, min(d, MOST_AXES)))
        axes[np.ptp(scaled, axis=0) == 0] = 0  # a constant tells nothing, whatever comes later
        start = Distance(weights, axes[:, :size] * (_BESIDE_TEXT if has_text else 1))
        start = with_telling_numbers(start, records, len(self._score_scales))
        axes = axes[:, :MOST_AXES]
        return Parameters(start, axes, (sample @ axes).var(axis=0), n_examples)

    def _records(self, X: Any, name: str) -> Records:
        table = reading.as_records_table(X, self.columns_, self._column_names, name)
        if table is None and self._has_text:
            raise ValueError(f"{name} must be a table with the columns that fit was given.")
        numbers = self._match_columns(X if table is None else table, name)
        scores = reading.scores_of(numbers, self.columns_, self._score_scales)
        texts = reading.texts_of(table, self.columns_)
        return Records(self._scaled(numbers), texts, scores, self._frequencies)

    def _codes(self, records: Records, distance: Distance) -> Any:
        if not self._has_text:
            return distance.codes(records.numbers)
        return distance.sketches(records, self.n_components_, self._has_sparse_codes)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        checks.check_integer("n_components", self.n_components, 1, None)
        checks.check_integer("max_iter", self.max_iter, 0)

    def _check_loaded(self) -> None:
        for view in VIEWS if self._has_text else ():
            slots, counts = self._frequencies[view]
            if not ((slots >= 0) & (slots < N_SLOTS) & (counts > 0)).all():
                raise ValueError("the frequencies of the tokens make no sense")
        shapes = len(self._block_weights), self._slopes.shape, self._score_scales.shape[1]
        if shapes != (reading.count_blocks(self.columns_), (2, 4), 2):
            raise ValueError("the weights do not match the columns")
        checks.check_number("unit", self._unit, 1e-300, math.inf)
        checks.check_flag("one_to_one", self.settings_["one_to_one"])

"""The unlearned distance: that between the scaled rows themselves.

A learned distance keeps only what its training rows needed. A model also needs the rest:

- to notice a row that is strange in a column that training dropped;
- to tell apart a class that is added later;
- to answer with, if the learned distance validates worse.

For the first two, the model keeps a count sketch of each reference row (Charikar et al., 2002):
column j is added, with a random sign, to slot j mod the width. That keeps distances roughly as
they are, and exactly if there is a slot for each column. For the third, it keeps the whole rows.
"""

from typing import NamedTuple, Self

import numpy as np

from .._decisions.calibration import Calibration
from .._training.projections import main_subspace
from .._training.rows import room_for
from .._training.validation import Validation, Verdict
from .._utils.arrays import Array, Matrix, blocks, sample_rows
from .._utils.checks import check_memory
from .._utils.sparse import entry_rows, is_sparse, with_values
from . import Prepared
from .scaling import Scaling, shared_in_blocks

_SKETCHED = 2**21  # numbers in all the sketches, within these bounds on their width
_NARROWEST, _WIDEST = 16, 256


class Unlearned(NamedTuple):
    """Arrays, as a model keeps and saves them."""

    offset: Array
    span: Array
    by_angle: Array  # a boolean: whether the rows are brought to unit length, as sparse ones are
    factors: Array = np.empty(0)  # signed, for each column
    sketches: Array = np.empty((0, 0), np.float32)  # empty if the model keeps the whole rows

    def rows(self, X: Matrix) -> Matrix:
        """The rows between which it is measured. A gap counts as the usual value."""
        check_memory(8 * X.size, "Scaling the rows", "Pass them in parts.")
        rows = Scaling("columns", self.offset, self.span).apply_to_any(X)
        if is_sparse(rows):
            owners = entry_rows(rows)
            lengths = np.sqrt(np.bincount(owners, rows.data**2))[owners].astype(rows.dtype)
            return with_values(rows, rows.data / lengths) if self.by_angle else rows
        rows[np.isnan(rows)] = 0
        if self.by_angle:
            rows /= np.linalg.norm(rows, axis=1, keepdims=True) + (~rows.any(axis=1, keepdims=True))
        return rows

    def sketch(self, X: Matrix) -> Array:
        width = self.sketches.shape[1]
        out = np.zeros((X.shape[0], width), np.float32)
        for part in blocks(len(out), 2**18 * len(out) // max(X.size, out.size)):
            rows = self.rows(X[part])
            if is_sparse(rows):
                cells = entry_rows(rows), rows.indices % width
                np.add.at(out[part], cells, rows.data * self.factors[rows.indices])
                continue
            rows = np.pad(rows * self.factors, [(0, 0), (0, -X.shape[1] % width)])
            out[part] = rows.reshape(len(rows), -1, width).sum(axis=1)
        return out

    def with_sketches(self, X: Matrix, sample: Matrix, codes: Array) -> Self:
        """Those of all the rows X, given a tame `sample` of them and its `codes`.

        They are spread as widely as the codes, but no more than twice the codes' main axis is. So
        they count for less beside codes of many dimensions, which have dropped less.
        """
        n, d = X.shape
        width = min(d, max(min(_SKETCHED // n, _WIDEST), _NARROWEST))
        signs = np.random.default_rng(0).choice([-1.0, 1.0], d)
        sketcher = self._replace(factors=signs, sketches=np.empty((0, width)))
        codes = codes - codes.mean(axis=0, dtype=np.float64)
        main_axis = main_subspace(codes, codes[:1].T, 8, centre=False)
        wanted = min(codes.var(axis=0).sum(), 2 * (codes @ main_axis).var())
        spread = sketcher.sketch(sample).var(axis=0, dtype=np.float64).sum()
        factor = np.sqrt(wanted / spread) if wanted and spread else 1.0
        sketcher = sketcher._replace(factors=factor * signs)
        return sketcher._replace(sketches=sketcher.sketch(X))

    def check(self, n_rows: int, n_columns: int) -> None:
        """Raise ValueError if arrays from a file do not fit together."""
        shapes = self.offset.shape, self.span.shape, self.by_angle.shape, self.sketches.ndim
        if shapes != ((n_columns,), (n_columns,), (), 2) or not self.span.all():
            raise ValueError("the unlearned distance does not match the columns")
        if self.sketches.size and (len(self.sketches), *self.factors.shape) != (n_rows, n_columns):
            raise ValueError("the sketches do not match the rows")


def unlearned_distances(data: Prepared) -> list[Unlearned]:
    """Those that are worth trying: under the model's own scaling, and standardised.

    Sparse rows have one, the cosine. Standardising would magnify their rarest columns.
    """
    X, span = data.X, data.scaling.span
    if is_sparse(X):
        largest = np.abs(X.data).max(initial=0) or 1
        return [Unlearned(np.zeros(X.shape[1]), np.full(X.shape[1], largest), np.array(True))]
    sample = X[data.train[sample_rows(len(data.train))]]
    known = np.ma.masked_invalid(sample.astype(np.float64))
    middle, extent = known.mean(axis=0).filled(0), known.ptp(axis=0).filled(0)
    spread = extent * ((known - middle) / np.where(extent > 0, extent, 1)).std(axis=0).filled(0)
    # A column that varies only by rounding is constant, and borrows a spread.
    varies = spread > 4 * np.spacing(np.abs(middle))
    spread = shared_in_blocks(spread * varies, data.columns)
    spread = np.where(spread > 0, spread, spread.max() or 1)
    if data.scaling.name is None:  # a rare category counts as evenly split, or it is magnified
        is_flag = varies & ((known == known.min(axis=0)) | (known == known.max(axis=0))).all(axis=0)
        span = np.where(np.ma.filled(is_flag, False), extent / 2, spread)
    spans = [span] if np.array_equal(span, spread) else [span, spread]
    return [Unlearned(middle, each, np.array(False)) for each in spans]


def judge(data: Prepared, validation: Validation, learned: Calibration) -> Verdict:
    """Compare a learned distance with the unlearned ones, on the same folds."""
    scalings = [each.rows for each in unlearned_distances(data)]
    best, wins = validation.compare(learned, data.X, data.train, scalings)
    wins = wins and data.X.size * data.X.dtype.itemsize <= room_for(data.X)  # it must keep the rows
    return validation.verdict(learned)._replace(best_unlearned=best, prefers_unlearned=wins)

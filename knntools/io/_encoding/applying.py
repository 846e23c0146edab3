"""Turn a sheet into numbers, by columns that have been learned."""

import numpy as np

from ..._utils.arrays import Array, Matrix, sample_rows
from ..._utils.checks import check_memory, listed, warn
from ..._utils.sparse import is_sparse
from .._columns import Column, Columns
from .._sheet import Sheet
from .cells import as_dates, as_numbers, places_among


def encode(
    sheet: Sheet, columns: Columns, positions: dict[Column, int], day_first: bool | None = None
) -> Matrix:
    """All the sheet's rows as numbers. Gaps are filled, unless the columns keep them."""
    X, features, n = sheet.numbers, columns.features, sheet.numbers.shape[0]
    if is_sparse(X):  # the features that it lacks are taken from an added column of zeros
        padded = type(X)((X.data, X.indices, X.indptr), shape=(n, sheet.width + 1))
        return padded[:, [positions.get(c, sheet.width) for c in features]].sorted_indices()

    widths = [column.width for column in features]
    plain = all(
        c in positions and c.kind == "number" and positions[c] not in sheet.texts for c in features
    )
    if plain:  # in the file's own type, and without a copy if nothing is to change
        slots = [sheet.slot(positions[c]) for c in features]
        if slots != list(range(X.shape[1])) or np.isnan(X.min()):
            X = X.take(slots, axis=1)
    else:
        check_memory(8 * n * sum(widths), f"Encoding {sheet.source}", "Use --drop on some columns.")
        X = np.zeros((n, sum(widths)))

    starts = np.cumsum(widths) - widths
    for column, start in zip(features, starts.tolist(), strict=True):
        if column.kind == "text":
            _one_hot(sheet, column, positions[column], X[:, start : start + column.width])
        elif column.kind == "date":
            X[:, start] = _days(sheet, column, positions[column], day_first)
        elif not plain and column in positions:
            X[:, start] = as_numbers(sheet, positions[column])
    if not columns.keeps_gaps and np.isnan(X.min()):
        _fill(sheet, features, positions, starts, X)
    _warn_if_far_out(sheet.source, features, X[sample_rows(n, 200)][:, starts])
    return X


def _fill(
    sheet: Sheet, features: list[Column], positions: dict[Column, int], starts: Array, X: Array
) -> None:
    """In place: give each gap the training rows' median, or their commonest category."""
    missing, counts = np.isnan(X).sum(axis=0)[starts], []
    for i in np.flatnonzero(missing):
        column, start, holes = features[i], starts[i], np.isnan(X[:, starts[i]])
        if column.fill is None:
            where = sheet.where(int(holes.argmax()), positions[column])
            raise ValueError(f"{where}: a value is missing, and the model has none to fill in.")
        one_hot = [category == column.fill for category in column.categories]
        X[holes, start : start + column.width] = one_hot or column.fill
        counts.append(f"{column.name!r} ({missing[i]:,})")
    shown = ", ".join(counts[:10]) + (", ..." if len(counts) > 10 else "")
    total = missing.sum()
    warn(f"{sheet.source}: filled {total:,} missing value(s) from the training rows, in {shown}.")


def _days(sheet: Sheet, column: Column, position: int, asked: bool | None) -> Array:
    days, day_first = as_dates(sheet, position, asked, column.day_first)
    if column.day_first not in (None, day_first):
        warn(
            f"{sheet.source}: the dates in {column.name!r} were read with the "
            f"{'day' if day_first else 'month'} first, unlike those in training."
        )
    return days


def _one_hot(sheet: Sheet, column: Column, position: int, out: Array) -> None:
    """A missing value is NaN in every category."""
    values, codes = sheet.as_text(position)
    places = places_among(column.categories, [value or column.fill for value in values])
    rows = np.flatnonzero(places[codes] >= 0)
    out[rows, places[codes[rows]]] = 1
    if "" in values:
        out[codes == values.index("")] = np.nan
    if len(rows) < len(codes):
        unseen = [value for value, place in zip(values, places, strict=True) if place < 0]
        warn(
            f"{sheet.source}: in {len(codes) - len(rows):,} row(s), {column.name!r} has a value "
            f"that training did not see, which counts as none of its categories: {listed(unseen)}."
        )


def _warn_if_far_out(source: str, features: list[Column], sample: Array) -> None:
    """It shows columns in other units, or in another order in a file without names."""
    middles = sample[0] if len(sample) == 1 else np.median(sample.astype(float), axis=0)
    far = [
        c.name
        for c, middle in zip(features, middles.tolist(), strict=True)
        if c.low is not None
        and c.high is not None
        and c.low < c.high
        and abs(middle - (c.low + c.high) / 2) > 2 * (c.high - c.low)
    ]
    if far:
        warn(
            f"{source}: most values of {listed(far)} lie far outside their training range. Check "
            "the units, and the order of the columns."
        )

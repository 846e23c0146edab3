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

    starts, gaps = np.cumsum(widths) - widths, {}
    for column, start in zip(features, starts, strict=True):
        if column.kind == "text":
            out = X[:, start : start + column.width]
            gaps[column.name] = len(holes := _one_hot(sheet, column, positions[column], out))
            if columns.keeps_gaps:
                out[holes] = np.nan
        elif column.kind == "date":
            X[:, start] = _days(sheet, column, positions[column], day_first)
        elif not plain and column in positions:
            X[:, start] = as_numbers(sheet, positions[column])
    if not columns.keeps_gaps:
        _fill(sheet, {c: positions.get(c, 0) for c in features}, starts, X, gaps)
    _warn_if_far_out(sheet.source, features, X[sample_rows(n, 200)][:, starts])
    return X


def _fill(
    sheet: Sheet, positions: dict[Column, int], starts: Array, X: Array, gaps: dict[str, int]
) -> None:
    """In place: fill the gaps among the numbers, and report them with the `gaps` in text."""
    missing = np.isnan(X).sum(axis=0) if np.isnan(X.min()) else np.zeros(X.shape[1])
    for column, start in zip(positions, starts, strict=True):
        if missing[start]:
            holes = np.flatnonzero(np.isnan(X[:, start]))
            if column.fill is None:
                where = sheet.where(holes[0], positions[column])
                raise ValueError(f"{where}: a value is missing, and the model has none to fill in.")
            X[holes, start], gaps[column.name] = column.fill, len(holes)
    if counts := [f"{name!r} ({count:,})" for name, count in gaps.items() if count]:
        shown = ", ".join(counts[:10]) + (", ..." if len(counts) > 10 else "")
        warn(
            f"{sheet.source}: filled {sum(gaps.values()):,} missing value(s) from the training "
            f"rows, in {shown}."
        )


def _days(sheet: Sheet, column: Column, position: int, asked: bool | None) -> Array:
    days, day_first = as_dates(sheet, position, asked, column.day_first)
    if column.day_first not in (None, day_first):
        warn(
            f"{sheet.source}: the dates in {column.name!r} were read with the "
            f"{'day' if day_first else 'month'} first, unlike those in training."
        )
    return days


def _one_hot(sheet: Sheet, column: Column, position: int, out: Array) -> Array:
    """Returns the rows whose value is missing. They get the commonest category."""
    values, codes = sheet.as_text(position)
    words = [value or str(column.fill) for value in values]
    slot = places_among(column.categories, words)
    rows = np.flatnonzero(slot[codes] >= 0)
    out[rows, slot[codes[rows]]] = 1
    if unseen := [word for word, number in zip(words, slot, strict=True) if number < 0]:
        warn(
            f"{sheet.source}: in {len(codes) - len(rows):,} row(s), {column.name!r} has a value "
            f"that training did not see, which counts as none of its categories: {listed(unseen)}."
        )
    return np.flatnonzero(codes == (values.index("") if "" in values else -1))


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

"""How a table's columns become numbers: learned from training rows, and applied to any others."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from .._utils.arrays import Array, sample_rows
from .._utils.checks import check_memory, listed, warn
from ._sheet import Sheet, key, places_among, warn_of_look_alikes

_MAX_CATEGORIES = 1000


@dataclass(frozen=True)
class Column:
    """`kind` is "number", "text", "label" or "unused". `low` and `high` are the training range."""

    name: str
    kind: str
    fill: float | str | None = None
    categories: tuple[str, ...] = ()
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Columns:
    """Every column of the training file, in order. `named` says whether it had a header."""

    columns: tuple[Column, ...]
    named: bool

    @property
    def features(self) -> list[Column]:
        return [column for column in self.columns if column.kind in ("number", "text")]

    @property
    def feature_names(self) -> list[str]:
        return [
            column.name + suffix
            for column in self.features
            for suffix in [f"={category}" for category in column.categories] or [""]
        ]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Columns":
        columns = [Column(**c | {"categories": tuple(c["categories"])}) for c in stored["columns"]]
        for c in columns:
            numbers = [c.low, c.high, None if c.kind == "text" else c.fill]
            if (
                c.kind not in ("number", "text", "label", "unused")
                or not all(isinstance(word, str) for word in (c.name, *c.categories))
                or not all(n is None or math.isfinite(n) for n in numbers)  # type: ignore[arg-type]
                or (c.fill not in c.categories if c.kind == "text" else c.categories)
            ):
                raise ValueError(f"the column {c.name!r} makes no sense")
        return cls(tuple(columns), bool(stored["named"]))


def learn_columns(
    sheet: Sheet, rows: Array, label: int | None, dropped: Collection[int], text: Collection[int]
) -> Columns:
    """From those rows of the sheet. The other arguments are positions."""
    sample = rows[sample_rows(len(rows), 10_000)]
    numbers = sheet.numbers if len(rows) == len(sheet.numbers) else sheet.numbers[rows]
    lows, highs = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    columns = []
    for position, name in enumerate(unique_names(sheet.names, sheet.width)):
        if position == label or position in dropped:
            column = Column(name, "label" if position == label else "unused")
        elif position in text or not _holds_numbers(sheet, position):
            column = _learn_text(sheet, position, name, rows, forced=position in text)
        else:
            values = sheet.as_numbers(position)
            if position in sheet.texts:
                low, high = np.fmin.reduce(values[rows]), np.fmax.reduce(values[rows])
            else:
                low, high = lows[sheet.slot(position)], highs[sheet.slot(position)]
            column = Column(name, "unused")
            if position == 0 and _is_row_number(sheet, values):
                warn(f"{sheet.source}: left out the unnamed first column, which numbers the rows.")
            elif np.isnan(low):
                if sheet.names and sheet.names[position]:
                    warn(f"{sheet.source}: left out the column {name!r}, which is empty.")
            else:
                some = values[rows if np.isnan(values[sample]).all() else sample].astype(float)
                column = Column(
                    name, "number", float(np.nanmedian(some)), (), float(low), float(high)
                )
        columns.append(column)

    learned = Columns(tuple(columns), sheet.names is not None)
    if not learned.features:
        raise ValueError(f"{sheet.source} has no columns to learn from. Is --delimiter right?")
    if sizes := [f"{c.name!r} ({len(c.categories)})" for c in columns if c.categories]:
        warn(
            f"{sheet.source}: one-hot encoded {len(sizes)} text column(s): {', '.join(sizes[:10])}."
        )
    return learned


def unique_names(names: list[str] | None, width: int) -> list[str]:
    seen: Counter[str] = Counter()
    result = []
    for position, name in enumerate(names or [""] * width):
        name = " ".join(name.split()) or f"column {position}"
        seen[key(name)] += 1
        result.append(name if seen[key(name)] == 1 else f"{name} ({seen[key(name)]})")
    return result


def _holds_numbers(sheet: Sheet, position: int) -> bool:
    """Whether any words in the column are slips among numbers, and not categories."""
    if position not in sheet.texts:
        return True
    values, codes = sheet.texts[position]
    parsed, counts = [sheet.notation.parse(value) for value in values], np.bincount(codes)
    words = counts[[number is None for number in parsed]]
    numbers = counts[[number is not None and not math.isnan(number) for number in parsed]]
    return bool(numbers.sum() >= words.sum() or len(numbers) >= 4 * len(words))


def _is_row_number(sheet: Sheet, values: Array) -> bool:
    """As pandas and R write them. On a file sorted by class, they would give the label away."""
    is_unnamed = sheet.names is not None and key(sheet.names[0]) in ("", "unnamed: 0")
    return is_unnamed and not (values % 1).any() and len(np.unique(values)) == len(values)


def _learn_text(sheet: Sheet, position: int, name: str, rows: Array, forced: bool) -> Column:
    values, codes = sheet.as_text(position)
    pairs = zip(values, np.bincount(codes[rows], minlength=len(values)).tolist(), strict=True)
    counts = {value: count for value, count in sorted(pairs) if value and count}
    total = sum(counts.values())
    if not counts or (not forced and len(counts) > min(max(total / 2, 3), _MAX_CATEGORIES)):
        warn(
            f"{sheet.source}: left out the column {name!r}, which looks like an identifier: it has "
            f"{len(counts):,} values in {total:,} rows. Name it in --text to keep it."
        )
        return Column(name, "unused")
    warn_of_look_alikes(sheet.source, f"values of {name!r}", counts)
    return Column(name, "text", max(counts, key=counts.__getitem__), tuple(counts))


def match_columns(
    source: str, known: Columns, names: list[str] | None, width: int, sparse: bool = False
) -> dict[Column, int]:
    """Where a file has the known columns. The label and unused ones may be absent."""
    if known.named and names:
        # Exact names come last, and so win over those that differ in punctuation.
        given = unique_names(names, width)
        positions = {form(name): i for form in (_letters, key) for i, name in enumerate(given)}
        found = {
            c: positions.get(key(c.name), positions.get(_letters(c.name))) for c in known.columns
        }
        matched = {c: position for c, position in found.items() if position is not None}
        if absent := [c.name for c in known.features if c not in matched and not sparse]:
            raise ValueError(
                f"{source} lacks the column(s) {listed(absent)}. It has {listed(given, 30)}."
            )
        if len(set(matched.values())) < len(matched):
            raise ValueError(
                f"{source}: its column names, {listed(given, 30)}, are too alike to match."
            )
        return matched

    layouts = [
        [c for c in known.columns if c.kind not in left_out]
        for left_out in [(), ("label",), ("unused",), ("label", "unused")]
    ]
    for layout in layouts:
        if len(layout) == width:
            return {column: position for position, column in enumerate(layout)}
    widths = " or ".join(map(str, sorted({len(layout) for layout in layouts})))
    raise ValueError(
        f"{source} has {width} columns, but the model expects {widths}. Without names on both "
        "sides, columns are matched by position; use --label or --drop for any others."
    )


def _letters(name: str) -> str:
    return "~" + "".join(filter(str.isalnum, name.casefold()))


def encode(sheet: Sheet, columns: Columns, positions: dict[Column, int]) -> Array:
    """All the sheet's rows as numbers, with the missing values filled."""
    features, n = columns.features, len(sheet.numbers)
    widths = [len(column.categories) or 1 for column in features]
    plain = all(
        c in positions and c.kind == "number" and positions[c] not in sheet.texts for c in features
    )
    if plain:  # in the file's own type, and without a copy if nothing is to change
        X, slots = sheet.numbers, [sheet.slot(positions[c]) for c in features]
        if slots != list(range(X.shape[1])) or np.isnan(X.min()):
            X = X.take(slots, axis=1)
    else:
        check_memory(8 * n * sum(widths), f"Encoding {sheet.source}", "Use --drop on some columns.")
        X = np.zeros((n, sum(widths)))

    starts, gaps = np.cumsum(widths) - widths, {}
    for column, start in zip(features, starts, strict=True):
        if column.kind == "text":
            gaps[column.name] = _one_hot(sheet, column, positions[column], X[:, start:])
        elif not plain and column in positions:
            X[:, start] = sheet.as_numbers(positions[column])
    missing = np.isnan(X).sum(axis=0) if np.isnan(X.min()) else np.zeros(X.shape[1])
    for column, start in zip(features, starts, strict=True):
        if missing[start]:
            holes = np.flatnonzero(np.isnan(X[:, start]))
            if column.fill is None:
                where = sheet.where(holes[0], positions[column])
                raise ValueError(f"{where}: a value is missing, and the model has none to fill in.")
            X[holes, start], gaps[column.name] = column.fill, len(holes)
    if counts := [f"{name!r} ({count:,})" for name, count in gaps.items() if count]:
        warn(
            f"{sheet.source}: filled {sum(gaps.values()):,} missing value(s) from the training "
            f"rows, in {', '.join(counts[:10])}{', ...' * (len(counts) > 10)}."
        )
    _warn_if_far_out(sheet.source, features, X[sample_rows(n, 200)][:, starts])
    return X


def _one_hot(sheet: Sheet, column: Column, position: int, out: Array) -> int:
    """Returns the number of missing values."""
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
    return int(np.sum(codes == values.index(""))) if "" in values else 0


def _warn_if_far_out(source: str, features: list[Column], sample: Array) -> None:
    """It shows columns in other units, or in another order in a file without names."""
    far = [
        c.name
        for c, middle in zip(features, np.median(sample.astype(float), axis=0), strict=True)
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

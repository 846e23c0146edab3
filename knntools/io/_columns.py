"""How a table's columns become numbers: what a model remembers of its training table."""

import math
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import listed
from ._model_file import with_tuples

# The kinds that have a number of their own, and what that is.
MEASURED = {
    "number": "the number",
    "mixed": "the number that starts each cell",
    "date": "days since 1970",
    "time": "hours",
}
_FEATURES = *MEASURED, "text", "vector"


@dataclass(frozen=True)
class Column:
    """Its features are, in order: its own number, its parts, categories, block and answers.

    `kind` is one of `MEASURED`, "text", "vector", "label" or "unused".
    """

    name: str
    kind: str
    fill: float | str | None = None  # for a gap: the median, or the commonest category
    categories: tuple[str, ...] = ()  # one-hot. Those of a mixed column are its words.
    low: float | None = None  # the training range
    high: float | None = None
    decimal: str | None = None  # the decimal mark, unless the numbers were plain
    day_first: bool | None = None  # the order of dates like 01/02/2024
    year_first: bool = False  # as in 24/02/01
    minutes_first: bool = False  # whether 59:30 is under an hour
    in_order: bool = False  # whether the training rows came in the order of these dates
    gaps: float = 0.5  # the chance that a cell is missing, as training showed it
    parts: tuple[str, ...] = ()  # further numbers, such as the hour of a date
    part_fills: tuple[float, ...] = ()
    words: tuple[str, ...] = ()  # that a mixed column is known to have, such as "#bhp"
    n_block: int = 0  # the width of its vectors, or of its spelling
    n_answers: int = 0  # what its spelling says of the target
    is_kept_as_text: bool = False  # for a model that spells it itself. Its one feature is always 0.
    places_unseen: bool = False  # whether a new category lies near those that are spelt like it
    added: tuple[str, ...] = ()  # categories that came with `add`
    is_numeric_label: bool = False  # or else a label is text
    reason: str = ""  # why it is unused

    @property
    def feature_names(self) -> list[str]:
        suffixes = [""] * self._has_own_feature + [f" ({part})" for part in self.parts]
        suffixes += [f"={category}" for category in self.categories]
        suffixes += [f"[{i}]" for i in range(self.n_block)]
        suffixes += [f" (answer {i})" for i in range(self.n_answers)]
        return [self.name + suffix for suffix in suffixes]

    @property
    def width(self) -> int:
        counts = len(self.parts), len(self.categories), self.n_block, self.n_answers
        return self._has_own_feature + sum(counts)

    @property
    def _has_own_feature(self) -> bool:
        return self.kind in MEASURED or self.is_kept_as_text

    @property
    def is_spelt(self) -> bool:
        return self.n_block > 0 and self.kind != "vector"

    def describe(self) -> str:
        """What it became."""
        if self.kind not in _FEATURES:
            return "the target" if self.kind == "label" else f"left out: {self.reason or 'unused'}"
        steps = [MEASURED[self.kind]] if self.kind in MEASURED else []
        steps += (
            ["blocks of its letters, words and numbers"] if self.is_kept_as_text else self.parts
        )
        if self.categories:
            steps.append(f"a flag for each of {listed(self.categories)} ({len(self.categories):,})")
        if self.n_block:
            steps.append(f"a block of {self.n_block} numbers" + " for its spelling" * self.is_spelt)
        if self.n_answers:
            steps.append(f"{self.n_answers} for what that says of the target")
        if self.added:
            steps.append(f"added later: {listed(self.added)}")
        return "; ".join(steps)

    def makes_sense(self) -> bool:
        numbers = [self.low, self.high, None if self.kind == "text" else self.fill]
        words = self.name, self.reason, *self.categories, *self.parts, *self.words, *self.added
        return (
            self.kind in (*_FEATURES, "label", "unused")
            and self.decimal in (".", ",", None)
            and self.day_first in (True, False, None)
            and all(isinstance(word, str) for word in words)
            and all(n is None or math.isfinite(n) for n in [*numbers, *self.part_fills])  # type: ignore[arg-type]
            and all(isinstance(n, int) and 0 <= n < 2**20 for n in (self.n_block, self.n_answers))
            and len(self.parts) == len(self.part_fills)
            and 0 <= self.gaps <= 1
            and (
                self.kind != "text"
                or self.is_spelt
                or self.is_kept_as_text
                or self.fill in self.categories
            )
            and (self.kind in ("text", "mixed") or not self.categories)
        )


@dataclass(frozen=True, repr=False)
class Columns:
    """Every column of the training table, in order. Print it to see what each became.

    `named` says whether the table had a header. `arrays` hold what is too large for a `Column`,
    under names such as "3.mean" for the feature column number 3.
    """

    columns: tuple[Column, ...]
    named: bool
    keeps_gaps: bool = False  # as NaN, for a model that learns from them
    arrays: dict[str, Array] = field(default_factory=dict, compare=False)

    @cached_property
    def features(self) -> list[Column]:
        return [column for column in self.columns if column.kind in _FEATURES]

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.features for name in column.feature_names]

    @property
    def inputs(self) -> list[Column]:
        """Every column but the label, whether it is used or not."""
        return [column for column in self.columns if column.kind != "label"]

    @cached_property
    def spans(self) -> list[slice]:
        """Where the features of each of `features` are."""
        edges = accumulate((column.width for column in self.features), initial=0)
        return [slice(*ends) for ends in pairwise(edges)]

    @property
    def width(self) -> int:
        return self.spans[-1].stop

    @cached_property
    def starts(self) -> Array:
        return np.array([span.start for span in self.spans])

    @cached_property
    def is_number(self) -> Array:
        return np.array([column.kind == "number" for column in self.features])

    @property
    def are_numbers(self) -> bool:
        return bool(self.is_number.all())

    @property
    def are_as_given(self) -> bool:
        return self.are_numbers and len(self.features) == len(self.inputs)

    @property
    def has_answers(self) -> bool:
        return any(column.n_answers for column in self.features)

    @cached_property
    def has_added_values(self) -> bool:
        return any(column.added for column in self.features)

    @property
    def sources(self) -> list[int]:
        """For each of `feature_names`, the position in `inputs` of the column that it came from."""
        return [position for position, c in enumerate(self.inputs) for _ in range(c.width)]

    @property
    def blocks(self) -> list[slice]:
        """Features that mean something only together, and so must share one scale."""
        found = []
        for column, span in zip(self.features, self.spans, strict=True):
            middle = span.stop - column.n_answers
            found += [slice(middle - column.n_block, middle), slice(middle, span.stop)]
        return [block for block in found if block.stop > block.start]

    @cached_property
    def ranges(self) -> Array:
        """The low, high and median of the number of each of `features`, in three rows.

        They are NaN if it has none. A date has none, since new rows may well be from much later.
        """
        known = [(c.low, c.high, c.fill if c.low is not None else None) for c in self.features]
        table = np.array(known, float)
        table[[column.kind == "date" for column in self.features]] = np.nan
        return table.T

    @property
    def has_numeric_label(self) -> bool:
        return any(column.is_numeric_label for column in self.columns)

    def with_numeric_label(self) -> "Columns":
        marked = [
            replace(c, is_numeric_label=True) if c.kind == "label" else c for c in self.columns
        ]
        return replace(self, columns=tuple(marked))

    def __repr__(self) -> str:
        width = min(max((len(repr(column.name)) for column in self.columns), default=0), 32)
        return "\n".join(f"{c.name!r:{width}}  {c.kind:6}  {c.describe()}" for c in self.columns)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__init__(**state)  # type: ignore[misc]

    def to_json(self) -> dict[str, Any]:
        """All but the `arrays`."""
        columns = [asdict(column) for column in self.columns]
        return {"columns": columns, "named": self.named, "keeps_gaps": self.keeps_gaps}

    @classmethod
    def from_json(cls, stored: dict[str, Any], arrays: dict[str, Array]) -> "Columns":
        columns = [Column(**with_tuples(column)) for column in stored["columns"]]
        for column in columns:
            if not column.makes_sense():
                raise ValueError(f"the column {column.name!r} makes no sense")
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("the arrays of the columns are not finite")
        return cls(tuple(columns), bool(stored["named"]), bool(stored.get("keeps_gaps")), arrays)

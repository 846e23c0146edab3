"""How a table's columns become numbers: what a model remembers of its training table.

Pickles name this module. A new field needs a default, which older pickles and files then get.
"""

import math
from dataclasses import asdict, dataclass
from typing import Any

_FEATURES = "number", "date", "text"
_OPTIONAL = "decimal", "day_first"


@dataclass(frozen=True)
class Column:
    """`kind` is "number", "date", "text", "label" or "unused"."""

    name: str
    kind: str
    fill: float | str | None = None
    categories: tuple[str, ...] = ()
    low: float | None = None  # the training range
    high: float | None = None
    decimal: str | None = None  # the decimal mark, unless the numbers were plain
    day_first: bool | None = None  # the order of dates like 01/02/2024


@dataclass(frozen=True)
class Columns:
    """Every column of the training file, in order. `named` says whether it had a header."""

    columns: tuple[Column, ...]
    named: bool
    keeps_gaps: bool = False  # as NaN, for a model that learns from them

    @property
    def features(self) -> list[Column]:
        return [column for column in self.columns if column.kind in _FEATURES]

    @property
    def feature_names(self) -> list[str]:
        return [
            column.name + suffix
            for column in self.features
            for suffix in [f"={category}" for category in column.categories] or [""]
        ]

    @property
    def inputs(self) -> list[Column]:
        """Every column but the label, whether it is used or not."""
        return [column for column in self.columns if column.kind != "label"]

    @property
    def sources(self) -> list[int]:
        """For each of `feature_names`, the position in `inputs` of the column that it came from."""
        return [
            position
            for position, column in enumerate(self.inputs)
            for _ in range((len(column.categories) or 1) * (column.kind in _FEATURES))
        ]

    def to_json(self) -> dict[str, Any]:
        # An older release refuses a field that it does not know, so unused ones are left out.
        columns = [
            {k: v for k, v in asdict(column).items() if k not in _OPTIONAL or v is not None}
            for column in self.columns
        ]
        stored = {"columns": columns, "named": self.named}
        return stored | {"keeps_gaps": True} if self.keeps_gaps else stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Columns":
        columns = [Column(**c | {"categories": tuple(c["categories"])}) for c in stored["columns"]]
        for c in columns:
            numbers = [c.low, c.high, None if c.kind == "text" else c.fill]
            if (
                c.kind not in (*_FEATURES, "label", "unused")
                or c.decimal not in (".", ",", None)
                or c.day_first not in (True, False, None)
                or not all(isinstance(word, str) for word in (c.name, *c.categories))
                or not all(n is None or math.isfinite(n) for n in numbers)  # type: ignore[arg-type]
                or (c.fill not in c.categories if c.kind == "text" else c.categories)
            ):
                raise ValueError(f"the column {c.name!r} makes no sense")
        return cls(tuple(columns), bool(stored["named"]), bool(stored.get("keeps_gaps")))

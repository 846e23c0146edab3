"""How a table's columns become numbers: what a model remembers of its training table."""

import math
from dataclasses import asdict, dataclass
from typing import Any

_FEATURES = "number", "date", "text"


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

    @property
    def width(self) -> int:
        """How many features it becomes, if it is used."""
        return len(self.categories) or 1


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
            if column.kind in _FEATURES
            for _ in range(column.width)
        ]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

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

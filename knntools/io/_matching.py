"""Find columns in a table, by name or by position: the user's, and those of training."""

import re
from collections import Counter, defaultdict

from .._utils.checks import listed
from ._columns import Columns
from ._sheet import key, unquoted

NameOrPosition = str | int  # of a column


def is_position(column: NameOrPosition) -> bool:
    return not isinstance(column, str) or bool(re.fullmatch(r"\s*-?[0-9]{1,9}\s*", column))


def find_column(source: str, column: NameOrPosition, names: list[str] | None, width: int) -> int:
    places = []
    if isinstance(column, str) and names:
        places = [i for i, name in enumerate(names) if name == column]
        places = places or [i for i, name in enumerate(names) if key(name) == key(column)]
    if is_position(column) and -width <= int(column) < width:
        places.append(int(column) % width)
    if len(found := sorted(set(places))) == 1:
        return found[0]
    if found:
        raise ValueError(
            f"{source}: {column!r} could mean more than one column. Give its position from the "
            f"end: {' or '.join(str(i - width) for i in found)}."
        )
    known = f"Its columns are {listed(names, 30)}" if names else "It has no header"
    raise ValueError(
        f"{source} has no column {column!r}. {known}; positions run from 0 to {width - 1}."
    )


def unique_names(names: list[str] | None, width: int) -> list[str]:
    seen: Counter[str] = Counter()
    result = []
    for position, name in enumerate(names or [""] * width):
        name = " ".join(name.split()) or f"column {position}"
        while seen[name]:
            seen[name] += 1
            name = f"{name} ({seen[name]})"
        seen[name] = 1
        result.append(name)
    return result


def match_columns(
    source: str, known: Columns, names: list[str] | None, width: int, is_libsvm: bool
) -> dict[str, int]:
    """Where a file has the known columns, by their names. The label and unused ones may be absent.

    So may any column of a LIBSVM file, which leaves out those that are all zeros.
    """
    if known.named and names:
        given = unique_names(names, width)
        matched = _match_names(source, known, given)
        if absent := [c.name for c in known.features if c.name not in matched and not is_libsvm]:
            raise ValueError(
                f"{source} lacks the column(s) {listed(absent)}. It has {listed(given, 30)}."
            )
        return matched

    layouts = [
        [c for c in known.columns if c.kind not in left_out]
        for left_out in [(), ("label",), ("unused",), ("label", "unused")]
    ]
    for layout in layouts:
        if len(layout) == width:
            return {column.name: position for position, column in enumerate(layout)}
    widths = " or ".join(map(str, sorted({len(layout) for layout in layouts})))
    raise ValueError(
        f"{source} has {width} columns, but the model expects {widths}. Without names on both "
        "sides, columns are matched by position; use --label or --drop for any others."
    )


def _match_names(source: str, known: Columns, given: list[str]) -> dict[str, int]:
    """Exact names first. Only what is left on both sides is matched more loosely."""
    matched: dict[str, int] = {}
    for form in str, key, _without_punctuation:
        free, wanted = defaultdict(list), defaultdict(list)
        for position in sorted(set(range(len(given))) - set(matched.values())):
            free[form(given[position])].append(position)
        for column in known.columns:
            if column.name not in matched and form(column.name) in free:
                wanted[form(column.name)].append(column)
        for name, columns in wanted.items():
            if len(columns) > 1 or len(free[name]) > 1:
                alike = [column.name for column in columns] + [given[i] for i in free[name]]
                raise ValueError(f"{source}: the names {listed(alike)} are too alike to match.")
            matched[columns[0].name] = free[name][0]
    return matched


def _without_punctuation(name: str) -> str:
    """The same for "Sepal.Width" and "sepal-width". Signs count: "CD4+" is not "CD4-"."""
    name = re.sub(r"(?<=[0-9])[ _.-]+(?=[0-9])", "~", key(unquoted(name)))  # x1_1 is not x11
    return re.sub(r"""[ _.,:?"()\[\]]|(?<=\w)-(?=\w)""", "", name)

"""The input of `knntools match`: one list or two, joined into a table, and their known pairs."""

from argparse import Namespace
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import listed, warn
from ..io._data import Data, read_data
from ..io._encoding.cells import as_numbers, places_among
from ..io._encoding.kinds import find_kind, is_identifier
from ..io._matching import unique_names
from ..io._request import Request
from ..io._sheet import Sheet, Text, key
from ._inputs import as_request, position_of


class RecordList(NamedTuple):
    data: Data
    ids: Array  # as they are written, or else the rows' numbers


def read_lists(options: Namespace) -> list[RecordList]:
    """--drop and --text apply to whichever file has the column."""
    paths = [options.data, *filter(None, [options.right])]
    first, equals, second = (options.id or "").partition("=")
    ids, lists, unknown = (first, second if equals else first), [], {*options.drop, *options.text}
    for path, column in zip(paths, ids, strict=False):
        request = replace(as_request(options), aside=[column] * bool(column), sparse=False)
        data = read_data(path, replace(request, drop=(), text=()))
        for name, role in [(n, data.roles.dropped) for n in options.drop] + [
            (n, data.roles.text) for n in options.text
        ]:
            try:
                role.add(position_of(data, name))
                unknown.discard(name)
            except ValueError:
                continue
        lists.append(RecordList(data, _ids(data, column)))
    for name in unknown:
        position_of(lists[0].data, name)  # raises the usual error
    return lists


def _ids(data: Data, column: str) -> Array:
    if not column:
        return np.arange(data.n_rows)
    text = data.sheet.as_text(position := position_of(data, column))
    ids, firsts = text.cells(), np.unique(text.codes, return_index=True)[1]
    for row in np.setdiff1d(np.arange(len(ids)), firsts)[:1]:
        raise ValueError(
            f"{data.sheet.where(row, position)}: the id {str(ids[row])!r} comes twice."
        )
    return ids


def joined(lists: list[RecordList], on: list[str]) -> Data:
    """The left list above the right, in the columns that they share, under the left's names."""
    if len(lists) == 1:
        if on:
            raise ValueError("--on pairs the columns of two files, but there is only one.")
        return lists[0].data
    left, right = (each.data for each in lists)
    names, texts, numbers, forced = unique_names(left.sheet.names, left.sheet.width), {}, [], set()
    shared = _shared_columns(left, right, on)
    asked = [position_of(left, setting.partition("=")[0]) for setting in on]
    for place, positions in enumerate(shared):
        sides = list(zip((left.sheet, right.sheet), positions, strict=True))
        # A key that --on names is wanted, and is compared as it is spelt.
        is_key = positions[0] in asked and any(
            is_identifier(*side, find_kind(*side), np.arange(len(side[0].numbers)))
            for side in sides
        )
        if is_key or positions[0] in left.roles.text or positions[1] in right.roles.text:
            forced.add(place)
        if place not in forced and all(find_kind(*side) == "number" for side in sides):
            numbers.append(np.concatenate([as_numbers(*side) for side in sides]))
        else:
            texts[place] = Text.of(np.concatenate([_words(*side) for side in sides]).tolist(), True)
    table = np.array(numbers, float).reshape(len(numbers), left.n_rows + right.n_rows).T
    source = f"{left.sheet.source} with {right.sheet.source}"
    sheet = Sheet(source, table, texts, [names[i] for i, _ in shared], notation=left.sheet.notation)
    lines = [np.arange(d.n_rows) if d.sheet.lines is None else d.sheet.lines for d in (left, right)]
    sheet.lines = np.concatenate(lines)
    return Data.unlabelled(sheet, Request(day_first=left.request.day_first), forced)


def _words(sheet: Sheet, position: int) -> Array:
    if position in sheet.vectors:
        return np.array([str(row) for row in sheet.vectors[position].tolist()], object)
    return sheet.as_text(position).with_gaps().cells().astype(object)


def _shared_columns(left: Data, right: Data, on: list[str]) -> list[tuple[int, int]]:
    """Those of --on, and then those of the same name or, without names, of the same position."""
    pairs = {}
    for setting in on:
        first, equals, second = setting.partition("=")
        if not equals:
            raise ValueError(f"--on needs LEFT_COL=RIGHT_COL, such as name=title, not {setting!r}.")
        pairs[position_of(left, first)] = position_of(right, second)

    def free(data: Data, taken: Collection[int]) -> dict[int, str]:
        names = enumerate(unique_names(data.sheet.names, data.sheet.width))
        return {i: name for i, name in names if i not in data.roles.dropped and i not in taken}

    places = {key(name): i for i, name in free(right, pairs.values()).items()}
    pairs |= {i: places[key(name)] for i, name in free(left, pairs).items() if key(name) in places}
    lone = [list(free(left, pairs).values()), list(free(right, pairs.values()).values())]
    have = [
        f"only {d.sheet.source} has {listed(n, 10)}"
        for d, n in zip((left, right), lone, strict=True)
        if n
    ]
    advice = (
        f" To compare two, add --on '{lone[0][0]}={lone[1][0]}', or the like." if all(lone) else ""
    )
    if not pairs:
        raise ValueError(f"The files have no column in common: {', and '.join(have)}.{advice}")
    if have:
        warn(f"Some columns are not compared: {', and '.join(have)}.{advice}")
    return sorted(pairs.items())


def read_pairs(path: Path, lists: list[RecordList]) -> Array:
    """As positions in the joined table."""
    data = read_data(path, Request(header=False, aside=(0, -1)))
    sheet, sides = data.sheet, [lists[0], lists[-1]]
    lines = np.arange(data.n_rows) if sheet.lines is None else sheet.lines
    if sheet.width != 2:
        raise ValueError(
            f"{sheet.source}, row {lines[0]}: a pair has two cells, but this line has "
            f"{sheet.width}. List only the pairs that match, each as two ids."
        )
    cells = [sheet.as_text(position).cells().tolist() for position in (0, 1)]
    pairs = np.column_stack(
        [places_among(s.ids.tolist(), c) for s, c in zip(sides, cells, strict=True)]
    )
    # Names are no ids, and are not even like them.
    is_header = (pairs[0] < 0).all() and not any(
        c[0][-1:].isdigit() and c[0][:1].isdigit() for c in cells
    )
    for row, side in np.argwhere(pairs < 0)[2 * is_header :][:1]:
        what = "an id in" if sides[side].ids.dtype.kind != "i" else "a row number (from 0) of"
        advice = " If it is an id, name the column of ids with --id." * ("number" in what)
        raise ValueError(
            f"{sheet.source}, row {lines[row]}: {cells[side][row]!r} is not {what} "
            f"{sides[side].data.sheet.source}.{advice}"
        )
    pairs[:, 1] += len(lists[0].ids) if len(lists) > 1 else 0
    for row in np.flatnonzero((pairs[:, 0] == pairs[:, 1]) & (pairs[:, 0] >= 0))[:1]:
        raise ValueError(
            f"{sheet.source}, row {lines[row]}: {cells[0][row]!r} is paired with itself."
        )
    if is_header and len(pairs) == 1:
        raise ValueError(f"{sheet.source} has no pairs: {cells[0][0]!r} is not among the ids.")
    return pairs[int(is_header) :]

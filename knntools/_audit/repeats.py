"""Find the rows that repeat an earlier one, exactly or nearly.

Two rows are candidates if they are neighbours, or agree in every column but one. They are near
repeats if each cell in which they differ is a slip (slips.py), and chance does not explain that.
In a list of games, many titles share a year, a genre and a publisher, so some will be alike by
chance. The rivals of a pair show how many. They are the candidates that differ in the same column,
or in as many columns, by more than a slip. If p is the product of the pair's chances,

    expected by chance = rivals x p / (1 - p).

Pixels and embeddings have no cells to compare. There, a near repeat is far nearer than the next
few rows. If rows fill d dimensions, one of k is within r times the k-th distance with a chance of
k r^d. Levina and Bickel (2004) estimate d from the same distances.
"""

import numpy as np

from .._prepare.repeats import first_repeats
from .._utils.arrays import Array
from ..io._columns import Columns
from ..io._data import Data
from ..io._encoding.cells import as_numbers, as_vectors
from .slips import NumberCells, TextCells
from .space import AuditSpace
from .target import Labelled

_FALSE_SHARE = 0.05  # of the near repeats, that chance may explain
_CERTAIN = 0.999
_CANDIDATES = 3  # of a row's neighbours

Pairs = Array  # of rows: (2, pairs)


def find_repeats(
    data: Data,
    columns: Columns,
    labelled: Labelled | None,
    space: AuditSpace,
    distances: Array,
    neighbors: Array,
) -> Array:
    """For each row: an earlier row that it repeats, or -1.

    A number to predict is one more cell. A class is not: a copy with another label is worth seeing.
    """
    cells = _cells(data, columns, space)
    has_numbers = labelled is not None and not labelled.are_classes
    if labelled and has_numbers:
        cells.append(NumberCells.of(np.where(labelled.is_known, labelled.y, np.nan)))
    codes = np.column_stack([column.codes for column in cells])
    originals, n = first_repeats(codes), len(codes)

    if not space.has_cells:
        pairs = _far_nearer(distances, neighbors)
    else:
        nearest = np.array([np.arange(n).repeat(_CANDIDATES), neighbors[:, :_CANDIDATES].ravel()])
        pairs = _only_slips(cells, codes, originals, nearest)
        if space.is_one_block or (columns.are_numbers and not has_numbers):
            pairs = np.hstack([pairs, _far_nearer(distances, neighbors)])
    earlier, later = np.sort(originals[pairs], axis=0)
    found = originals.copy()
    np.minimum.at(found, later, earlier)
    return np.where(found < np.arange(n), found, -1)


def _cells(data: Data, columns: Columns, space: AuditSpace) -> list[NumberCells | TextCells]:
    """Of the columns that are in use. So two records that differ only in their ids are repeats."""
    sheet, found = data.sheet, list[NumberCells | TextCells]()
    positions = [i for i, column in enumerate(columns.columns) if column.width]
    if not space.has_cells:
        return [NumberCells.of(first_repeats(data.encode(columns)))]
    for column, position in zip(columns.features, positions, strict=True):
        if column.kind == "number":
            found.append(NumberCells.of(as_numbers(sheet, position)))
        elif column.kind == "vector":  # as odd numbers, none of which is another rounded
            found.append(
                NumberCells.of(10 * first_repeats(as_vectors(sheet, position, column.n_block)) + 1)
            )
        else:
            found.append(TextCells.of(sheet.as_text(position).with_gaps()))
    return found


def _only_slips(
    cells: list[NumberCells | TextCells], codes: Array, originals: Array, nearest: Pairs
) -> Pairs:
    n, width = codes.shape
    factors = np.random.default_rng(0).integers(2**63, size=width, dtype=np.uint64) * 2 + 1
    distinct = np.flatnonzero(originals == np.arange(n))
    hashes = _mixed(codes[distinct].astype(np.uint64) + factors)
    totals, candidates = hashes.sum(axis=1), [np.sort(originals[nearest], axis=0)]
    for column, own in zip(cells, hashes.T, strict=True):
        rest = totals - own
        for ranks in column.orders():
            order = np.lexsort((ranks[distinct], rest))
            for step in 1, 2:
                agree = np.flatnonzero(rest[order[step:]] == rest[order[:-step]])
                candidates.append(np.sort(distinct[order[[agree, agree + step]]], axis=0))
    rows, others = np.divmod(np.unique([n, 1] @ np.hstack(candidates)), n)
    rows, others = rows[rows < others], others[rows < others]

    n_differing = np.zeros(len(rows), np.intp)
    for column in cells:
        n_differing += column.codes[rows] != column.codes[others]
    chances, is_slip = np.ones(len(rows)), np.ones(len(rows), bool)
    rounded = np.zeros(len(rows), np.intp)
    patterns = width + n_differing  # or else the one column that differs
    for number, column in enumerate(cells):
        differs = column.codes[rows] != column.codes[others]
        patterns[differs & (n_differing == 1)] = number
        if len(asked := np.flatnonzero(differs & is_slip)):
            chance = column.chances(rows[asked], others[asked], n_differing[asked] == 1)
            is_slip[asked] = chance < _CERTAIN
            if isinstance(column, NumberCells):  # only one of the two rows can be the rounded copy
                side = np.sign(
                    np.subtract(*column.places[column.codes[np.array([rows, others])[:, asked]]])
                )
                is_slip[asked] &= side * rounded[asked] >= 0
                rounded[asked] = side
            chances[asked] *= chance
    is_repeat = _beyond_chance(np.where(is_slip, chances, 1), patterns)
    return np.array([rows, others])[:, is_repeat]


def _beyond_chance(chances: Array, patterns: Array) -> Array:
    """Among the pairs of each pattern, the most that leave few false ones (Storey, 2002)."""
    kinds = np.unique(patterns, return_inverse=True)[1]
    order, sizes = np.lexsort((chances, kinds)), np.bincount(kinds)
    ranks = np.argsort(order) - (sizes.cumsum() - sizes)[kinds] + 1
    rivals = 1 + np.bincount(kinds, chances >= _CERTAIN)[kinds]
    passes = rivals * chances <= _FALSE_SHARE * ranks * (_CERTAIN - chances)
    limits = np.full(len(sizes), -1.0)
    np.maximum.at(limits, kinds[passes], chances[passes])
    return chances <= limits[kinds]


def _mixed(numbers: Array) -> Array:
    """Hashes, which may be summed."""
    for _ in range(2):
        numbers = (numbers ^ (numbers >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return numbers


def _far_nearer(distances: Array, neighbors: Array) -> Pairs:
    n, k = distances.shape
    ratios = np.maximum(distances / np.maximum(distances[:, -1:], 1e-300), 1e-12)
    # The first few may be copies, so only the further half show the dimension.
    logs = -np.log(ratios[:, k // 2 - 1 : -1])
    steps = np.log(k / np.arange(k // 2, k)).sum()
    dimension = steps / max(float(np.median(logs.sum(axis=1))), 1e-9)
    own = steps / np.maximum(logs.sum(axis=1), 1e-9)
    expected = n * k * ratios[:, :_CANDIDATES] ** np.minimum(own, dimension)[:, None]
    rows, rank = np.nonzero((expected <= _FALSE_SHARE) & (ratios[:, :_CANDIDATES] < 0.25))
    return np.array([rows, neighbors[rows, rank]])

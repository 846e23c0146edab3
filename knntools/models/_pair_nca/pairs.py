"""What the caller knows: pairs that are alike, or triplets."""

from typing import Any, NamedTuple

import numpy as np

from ..._utils.arrays import Array, sample_rows
from ..._utils.checks import as_array
from ...neighbors._linking import linked_groups

_MOST = 5000  # that a fit uses
_LEAST_TO_SHOW_LISTS = 5  # pairs


class Known(NamedTuple):
    examples: Array  # pairs or triplets
    things: Array  # as `linked_groups` gives them
    pool: Array  # the rows among which partners are sought
    is_one_to_one: bool

    @property
    def are_triplets(self) -> bool:
        return self.examples.shape[1] == 3


def as_examples(pairs: Any, n_rows: int) -> Array:
    examples = as_array([] if pairs is None else pairs, "pairs")
    if not examples.size:
        return np.empty((0, 2), np.intp)
    if examples.ndim != 2 or examples.shape[1] not in (2, 3):
        raise ValueError(
            "pairs must have two columns of row numbers, or three for triplets, but has shape "
            f"{examples.shape}."
        )
    if examples.dtype.kind not in "iuf":
        raise ValueError(f"pairs must hold row numbers, not values such as {examples[0].tolist()}.")
    if examples.shape[1] == 3 and len(examples) > 4 and np.isin(examples[:, 2], (-1, 0, 1)).all():
        raise ValueError(
            "The third column of pairs looks like labels, but three columns are taken for "
            "triplets. Give only the pairs that are alike, in two columns."
        )
    ordered = np.sort(examples, axis=1)
    problems = {
        f"is not of row numbers from 0 to {n_rows - 1}": ~np.isin(examples, np.arange(n_rows)),
        "names one row twice": ordered[:, 1:] == ordered[:, :-1],
    }
    for problem, cells in problems.items():
        for line in np.flatnonzero(cells.any(axis=1))[:1]:
            raise ValueError(f"pairs[{line}] is {examples[line].tolist()}, which {problem}.")
    return examples.astype(np.intp)


def study(examples: Array, n_rows: int) -> Known:
    """If every pair joins an earlier part of X to a later one, those are taken for two lists."""
    rows = np.arange(n_rows)
    if examples.shape[1] == 3 or not len(examples):
        return Known(examples[sample_rows(len(examples), _MOST)], rows, rows, True)
    pairs = np.unique(np.sort(examples, axis=1), axis=0)
    things = linked_groups(pairs[:, 0], pairs[:, 1], n_rows)
    last, first = pairs[:, 0].max(), pairs[:, 1].min()
    pool = rows[first:] if last < first and len(pairs) >= _LEAST_TO_SHOW_LISTS else rows
    is_one_to_one = np.mean(np.bincount(things)[things[pairs[:, 0]]] > 2) < 0.1
    return Known(pairs[sample_rows(len(pairs), _MOST)], things, pool, bool(is_one_to_one))

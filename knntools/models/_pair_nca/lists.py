"""The lists that the loss scores: a row, its partner, and then its rivals."""

from typing import Any, NamedTuple

import numpy as np

from ..._utils.arrays import Array
from ...losses._pair_nca import squared_distances
from .distance import CANDIDATES, Distance
from .pairs import Known
from .records import Records, block_distances

_RANDOM_RIVALS = 8


class RivalLists(NamedTuple):
    rows: Array  # positions in `numbers`
    numbers: Array
    blocks: Array  # the squared distances of each block: (lists, 1 + rivals, blocks)
    is_absent: Any  # for each rival, whether it is known to be no rival at all

    def take(self, chosen: Array) -> "RivalLists":
        return RivalLists(
            self.rows[chosen], self.numbers, self.blocks[chosen], self.is_absent[chosen]
        )

    def squared(self, distance: Distance) -> Array:
        found = squared_distances(distance.codes(self.numbers), self.rows)
        found += self.blocks @ distance.weights.astype(self.blocks.dtype)
        return np.where(self.is_absent, np.inf, found)


def random_lists(known: Known, rng: np.random.Generator) -> tuple[Array, Array]:
    """Also gives the example that each came from.

    Where pairs are merely alike, a row's nearest are more alike still, and would make bad rivals.
    """
    examples, numbers = known.examples, np.arange(len(known.examples))
    if known.are_triplets:
        return examples, numbers
    both = np.vstack([examples, examples[:, ::-1]])
    # A few pairs need more rivals each, to show how the rows vary.
    count = max(_RANDOM_RIVALS, min(2000 // len(both), 64))
    rivals = rng.permutation(len(known.things))[: max(len(both), 500)]
    return np.hstack([both, rng.choice(rivals, (len(both), count))]), np.tile(numbers, 2)


def nearest_lists(records: Records, known: Known, distance: Distance) -> tuple[Array, Array]:
    """The same, but the rivals are the candidates that `match` would find."""
    firsts = known.examples[:, 0]
    others = distance.nearest(records, records, firsts, known.pool, CANDIDATES)[1]
    return np.hstack([known.examples, others]), np.arange(len(firsts))


def measured(records: Records, known: Known, rows: Array) -> RivalLists:
    squared = np.empty((len(rows), rows.shape[1] - 1, records.n_blocks), np.float32)
    for number, found in block_distances(records, records, rows[:, 0], rows[:, 1:]):
        squared[..., number] = found
    # A long chain of pairs that are merely alike may join nearly every row.
    own, others = known.things[rows[:, :1]], rows[:, 1:]
    is_absent = (known.things[others] == own) & (
        np.bincount(known.things)[own] <= len(records) / 10
    )
    is_absent |= (others == rows[:, :1]) | (others == rows[:, 1:2])
    is_absent[:, 0] = False
    used, positions = np.unique(rows, return_inverse=True)
    return RivalLists(positions, records.numbers[used], squared, is_absent)


def look_random(records: Records, known: Known, held_out: list[tuple[Array, Distance]]) -> bool:
    """Whether held-out partners are no nearer than those of other pairs, with enough to tell."""
    wins, rng = [], np.random.default_rng(0)
    for held, distance in [] if known.are_triplets else held_out:
        firsts, partners = known.examples[held].T
        others = np.column_stack([partners, rng.choice(known.examples[:, 1], (len(held), 8))])
        squared = distance.squared(records, records, firsts, others)
        wins += np.sign(squared[:, 1:] - squared[:, :1]).mean(axis=1).tolist()
    return len(wins) >= 10 and np.mean(wins) < 2 * np.std(wins) / np.sqrt(len(wins))

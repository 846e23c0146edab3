"""Which rows each step of training gets."""

from collections.abc import Iterator

import numpy as np

from .. import kernels
from .._utils.arrays import Array, blocks, ceil_div, random_ranks
from .rows import Rows
from .run import Run

_GROUP = 4  # the fewest rows of a class that go to a batch together


class StratifiedBatches:
    """`batches[step]` gives a step's row numbers. An epoch is `len(batches)` steps.

    The batches are the same in every epoch, unless they are redrawn.
    """

    def __init__(self, run: Run, labels: Array, batch_size: int, redraw: bool) -> None:
        self._run, self._labels, self._redraw = run, labels, redraw
        self._count, self._epoch = ceil_div(len(labels), batch_size), -1

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, step: int) -> Array:
        epoch = step // len(self) if self._redraw else 0
        if epoch != self._epoch:
            rng, self._epoch = self._run.rng("batches", epoch), epoch
            self._batches = stratified_split(self._labels, len(self), rng)
        return self._batches[step % len(self)]


def stratified_split(labels: Array, count: int, rng: np.random.Generator) -> list[Array]:
    """Random batches of nearly equal size, each with its share of every large class.

    A row learns nothing without others of its class. So a class that is too small to give every
    batch a few rows goes in groups, to only some of them.
    """
    ranks, sizes = random_ranks(labels, rng), np.bincount(labels)[labels]
    small = sizes < _GROUP * count
    # Queue the large classes one after another, and then the groups in random order.
    numbers = ranks % np.maximum(sizes // _GROUP, 1)  # of each row's group within its class
    groups = np.unique((labels * len(labels) + numbers)[small], return_inverse=True)[1]
    queue = labels * len(labels) + ranks
    queue[small] = queue.max() + 1 + rng.permutation(len(groups))[groups]

    # Rows of large classes go to the batches in rotation. The rest go in runs, to stay together.
    batch_of = np.arange(len(labels)) % count
    batch_of[len(labels) - len(groups) :].sort()
    rows = np.argsort(queue, kind="stable")[np.argsort(batch_of, kind="stable")]
    return [np.sort(batch) for batch in np.array_split(rows, count)]


def shuffled_batches(X: Rows, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Every row once, in random batches of nearly equal size. Several are fetched at a time."""
    order, batches = rng.permutation(len(X)), list(blocks(len(X), size))
    for group in blocks(len(batches), 512 * kernels.active().BLOCK_FACTOR ** 2 // size):
        start = batches[group][0].start
        fetched = X[order[start : batches[group][-1].stop]]
        yield from (fetched[rows.start - start : rows.stop - start] for rows in batches[group])

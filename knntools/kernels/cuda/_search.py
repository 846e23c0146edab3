"""Selection of the smallest values in each row."""

import math

from numpy import float32, float64, int32

from ..._utils.arrays import Array
from ..cpu import _search as cpu
from ._launch import TILE, cuda, from_cpu, kernel, launch, xp

_replace_top = from_cpu(cpu._replace_top)


def near_smallest(
    scores: Array,
    first: int,
    heaps: tuple[Array, Array],
    stretch: float,
    margins: Array,
    work: Array,
) -> tuple[Array, Array]:
    launch(_keep_smallest, (TILE, len(scores)), scores, first, *heaps, tiled=True)
    limits = (stretch * heaps[0][:, 0].astype(float64) + margins).astype(float32)
    found = xp.flatnonzero(scores <= limits[:, None])
    return found // scores.shape[1], found % scores.shape[1]


def nearest_by_differences(
    queries: Array, X: Array, scale: float, starts: Array, candidates: Array, k: int
) -> tuple[Array, Array]:
    squared = xp.empty(len(candidates))
    owners = xp.searchsorted(starts, xp.arange(len(candidates)) + 1) - 1
    launch(_measure, (len(squared), 1), queries, X, scale, owners, candidates, squared, tiled=True)
    order = xp.argsort(squared, kind="stable")
    order = order[xp.argsort(owners[order], kind="stable")]
    return squared, order[starts[:-1, None] + xp.arange(k)]


@kernel()
def _keep_smallest(scores: Array, first: int, kept_scores: Array, kept: Array) -> None:
    """A block reads a row a tile at a time. Few tiles hold anything for the heap, and then one
    thread puts it there."""
    tile = cuda.shared.array(TILE, float32)
    t = cuda.threadIdx.x
    for i in range(cuda.blockIdx.y, scores.shape[0], cuda.gridDim.y):
        values, indices = kept_scores[i], kept[i]
        for start in range(0, scores.shape[1], TILE):
            tile[t] = scores[i, start + t] if start + t < scores.shape[1] else float32(math.inf)
            if cuda.syncthreads_or(int32(tile[t] < values[0])):
                if t == 0:
                    for j in range(TILE):
                        if tile[j] < values[0]:
                            _replace_top(values, indices, len(values), tile[j], first + start + j)
                cuda.syncthreads()


@kernel()
def _measure(
    queries: Array, X: Array, scale: float, owners: Array, candidates: Array, out: Array
) -> None:
    """Candidates lie anywhere, so a thread reads a whole row: it uses all of each cache line."""
    (x, _), (nx, _) = cuda.grid(2), cuda.gridsize(2)
    for slot in range(x, len(out), nx):
        i, j, total = owners[slot], candidates[slot], 0.0
        for column in range(X.shape[1]):
            difference = (float64(queries[i, column]) - float64(X[j, column])) * scale
            total += difference * difference
        out[slot] = total

"""Selection of the smallest values in each row."""

import math

from numpy import float32, float64, int32

from ..._utils.arrays import Array, blocks
from ..cpu import _search as cpu
from ._launch import TILE, cuda, from_cpu, kernel, launch, xp

_replace_top = from_cpu(cpu._replace_top)


def keep_smallest(scores: Array, first: int, kept_scores: Array, kept: Array) -> None:
    launch(_keep_smallest, (TILE, len(scores)), scores, first, kept_scores, kept, tiled=True)


def nearest_by_differences(
    queries: Array, X: Array, scale: float, candidates: Array, k: int
) -> tuple[Array, Array]:
    squared, indices = xp.empty((len(queries), k)), xp.empty((len(queries), k), dtype=int)
    # In order of index, which a stable sort then keeps among equal distances.
    candidates = xp.broadcast_to(xp.sort(candidates, axis=1), (len(queries), candidates.shape[1]))
    for rows in blocks(len(queries), 2**24 // candidates.shape[1]):
        block = xp.ascontiguousarray(candidates[rows])
        distances = xp.empty(block.shape)
        launch(_measure, (block.shape[1], len(block)), queries[rows], X, scale, block, distances)
        best = xp.arange(len(block))[:, None], xp.argsort(distances, axis=1, kind="stable")[:, :k]
        squared[rows], indices[rows] = distances[best], block[best]
    return squared, indices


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
def _measure(queries: Array, X: Array, scale: float, candidates: Array, out: Array) -> None:
    """Candidates lie anywhere, so a thread reads a whole row: it uses all of each cache line."""
    (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
    for i in range(y, out.shape[0], ny):
        for slot in range(x, out.shape[1], nx):
            j, total = candidates[i, slot], 0.0
            for column in range(X.shape[1]):
                difference = (float64(queries[i, column]) - float64(X[j, column])) * scale
                total += difference * difference
            out[i, slot] = total

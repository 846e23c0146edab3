"""Selection of the smallest values in each row."""

import math

from numpy import float32, float64, int32, intp

from ..._utils.arrays import Array, blocks
from .. import Candidates
from ..cpu import _search as cpu
from ._launch import BLOCK_FACTOR, TILE, cuda, from_cpu, kernel, launch, matmul, xp

_replace_top = from_cpu(cpu._replace_top)


def shortlist(
    queries: Array, points: Array, k: int, stretch: float, margins: Array, most: int
) -> Candidates | None:
    n, width = len(queries), min(2048 * BLOCK_FACTOR, len(points))
    heaps = xp.full((n, k), math.inf, dtype=float32), xp.zeros((n, k), dtype=intp)
    buffer, found, count = xp.empty(n * width, dtype=float32), [], 0
    for tile in blocks(len(points), width):
        scores = buffer[: n * (tile.stop - tile.start)].reshape(n, -1)
        matmul(queries, points[tile].T, scores)
        launch(_keep_smallest, (TILE, n), scores, tile.start, *heaps, tiled=True)
        limits = (stretch * heaps[0][:, 0].astype(float64) + margins).astype(float32)
        near = xp.flatnonzero(scores <= limits[:, None])
        found.append((near // scores.shape[1], near % scores.shape[1] + tile.start, buffer[near]))
        if (count := count + len(near)) > most and n > 1:
            return None

    i, j, scores = map(xp.concatenate, zip(*found, strict=True))
    near = xp.flatnonzero(scores <= limits[i])  # the limits have fallen since the first tiles
    near = near[xp.argsort(i[near], kind="stable")]
    return i[near], j[near]


def euclidean_distances(A: Array, B: Array, i: Array, j: Array, scale: float) -> Array:
    out = xp.empty(len(i))
    launch(_measure, (len(out), 1), A, B, scale, i, j, out, tiled=True)
    return out


def least_positions(distances: Array, starts: Array, k: int) -> Array:
    runs = xp.searchsorted(starts, xp.arange(len(distances)) + 1) - 1
    order = xp.argsort(distances, kind="stable")
    order = order[xp.argsort(runs[order], kind="stable")]
    return order[starts[:-1, None] + xp.arange(k)]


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
        out[slot] = math.sqrt(total) / scale

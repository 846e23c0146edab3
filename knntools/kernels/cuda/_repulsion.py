"""kt-SNE's repulsion on a 2-D embedding, over all the pairs, without storing their weights.

The steps are those of `_subsets`, in three passes over tiles of points in shared memory: find each
row's heaviest weights, sum the polynomial of the light ones, and add the forces. A thread takes one
row and one part of the embedding. Pairs are measured in float32, and polynomials summed in float64.

A pair is known by -1 / w = -(1 + d), which rises with the weight and needs no division. It comes
out the same to the last bit in every pass and from both ends, so all agree on which are heavy.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy import float32, float64

from ..._utils.arrays import Array, ceil_div
from ..cpu._subsets import _fits
from ._launch import TILE, cuda, helper, kernel, launch, to_device, xp
from ._subsets import Product, add_plain, keep_largest, offer, place_in, start_plain, store_logs

FAST_DIMENSIONS = (2,)

_THREADS = 132 * 2048  # as many as an H100 holds at once
# The rows of the table of points: the place, the unit, and then e_(a-1) / e_a for each a.
_X, _Y, _UNIT = range(3)


def repulsion(codes: Array, k: int, angle: float) -> tuple[float, Array]:
    """No pair is left out, so the CPU's `angle` plays no part."""
    n, size = len(codes), 2 * k - 1
    n_parts = min(ceil_div(_THREADS, n), ceil_div(n, 2 * TILE))
    while not _fits(ceil_div(n, n_parts), k):
        n_parts *= 2
    threads, edges = (n, n_parts), xp.arange(n_parts + 1) * n // n_parts
    table = xp.zeros((k + 3, n), float32)
    table[:2] = (codes - codes.mean(axis=0)).T
    if not float(xp.abs(table[:2]).max()) < 1e18:  # its square would overflow
        return math.inf, xp.zeros_like(codes)

    lists = xp.empty((n_parts, size, n), float32)
    launch(_find_heaviest(size), threads, table, edges, lists, tiled=True)
    whole = to_device(np.array([0, n_parts]))
    heaviest = keep_largest(lists.reshape(-1, n).astype(float64), whole * size, size)
    table[_UNIT], log_heaviest = heaviest[0, -1], -xp.log(-heaviest)

    parts = xp.empty((n_parts, k + 1, n))
    launch(_sum_light(k), threads, table, edges, log_heaviest, parts, tiled=True)
    product = Product(parts, whole, log_heaviest)
    log_e, pick = product.log_e[0], xp.zeros_like(product.log_e)
    pick[0, k] = 1
    table[_UNIT + 1 :] = xp.exp(log_e[:-1] - log_e[1:])
    heavy = heaviest[0].astype(float32), product.heavy_gradient(pick)[0].astype(float32)

    forces = xp.empty((n_parts, 2, n), float32)
    launch(_add_forces(k), threads, table, edges, *heavy, forces, tiled=True)
    return float(log_e[k].sum()), -2 * xp.ascontiguousarray(forces.sum(axis=0, dtype=float64).T)


@helper
def _load(tile: Array, table: Array, first: int, last: int) -> int:
    """All the threads of a block fill the tile, from point `first` on. Returns how many points."""
    count = min(tile.shape[1], last - first)
    cuda.syncthreads()  # every thread has finished with the last tile
    for t in range(cuda.threadIdx.x, count, TILE):
        for row in range(tile.shape[0]):
            tile[row, t] = table[row, first + t]
    cuda.syncthreads()
    return count


@helper
def _row(top: int, n: int) -> int:
    """This thread's row. Threads past the end must still help to load, so they repeat the last."""
    return min(top + cuda.threadIdx.x, n - 1)


@helper
def _closeness(dx: Any, dy: Any) -> Any:
    # The fused steps are written out, so that the compiler cannot round two passes differently.
    return -cuda.fma(dx, dx, cuda.fma(dy, dy, float32(1)))


@helper
def _marginal(
    closeness: Any, w: Any, point: Array, heaviest: Array, marginals: Array, row: int
) -> Any:
    """Q of a weight, for the row whose column of the table is `point`."""
    if closeness > point[_UNIT]:
        return marginals[place_in(heaviest[:, row], closeness), row]
    Q = float32(0)
    for a in range(_UNIT + 1, len(point)):
        Q = w * point[a] * (float32(1) - Q)
    return Q


@cache
def _find_heaviest(size: int) -> Any:
    @kernel()
    def _find_heaviest(table: Array, edges: Array, lists: Array) -> None:
        tile = cuda.shared.array((2, TILE), float32)
        best = cuda.local.array(size, float32)
        n = table.shape[1]
        for part in range(cuda.blockIdx.y, len(lists), cuda.gridDim.y):
            for top in range(cuda.blockIdx.x * TILE, n, cuda.gridDim.x * TILE):
                i = _row(top, n)
                x, y = table[_X, i], table[_Y, i]
                for p in range(size):
                    best[p] = float32(-math.inf)
                for first in range(edges[part], edges[part + 1], TILE):
                    for t in range(_load(tile, table, first, edges[part + 1])):
                        if first + t != i:
                            offer(best, _closeness(x - tile[_X, t], y - tile[_Y, t]))
                for p in range(size):
                    lists[part, p, i] = best[p]

    return _find_heaviest


@cache
def _sum_light(k: int) -> Any:
    terms = k + 1

    @kernel(approximate=True)
    def _sum_light(table: Array, edges: Array, log_heaviest: Array, parts: Array) -> None:
        tile = cuda.shared.array((2, TILE), float32)
        e = cuda.local.array(terms, float64)
        n = table.shape[1]
        for part in range(cuda.blockIdx.y, len(parts), cuda.gridDim.y):
            for top in range(cuda.blockIdx.x * TILE, n, cuda.gridDim.x * TILE):
                i = _row(top, n)
                x, y, unit = table[_X, i], table[_Y, i], table[_UNIT, i]
                start_plain(e)
                for first in range(edges[part], edges[part + 1], TILE):
                    for t in range(_load(tile, table, first, edges[part + 1])):
                        closeness = _closeness(x - tile[_X, t], y - tile[_Y, t])
                        if closeness <= unit and first + t != i:
                            add_plain(e, float64(unit / closeness))
                store_logs(e, log_heaviest[0, -1, i], parts[part, :, i])

    return _sum_light


@cache
def _add_forces(k: int) -> Any:
    height = k + 3
    width = max(1, min(TILE, 8192 // height))  # within 32 KiB of shared memory

    @kernel(approximate=True)
    def _add_forces(
        table: Array, edges: Array, heaviest: Array, marginals: Array, forces: Array
    ) -> None:
        tile = cuda.shared.array((height, width), float32)
        own = cuda.local.array(height, float32)
        n = table.shape[1]
        for part in range(cuda.blockIdx.y, len(forces), cuda.gridDim.y):
            for top in range(cuda.blockIdx.x * TILE, n, cuda.gridDim.x * TILE):
                i, fx, fy = _row(top, n), float32(0), float32(0)
                for row in range(height):
                    own[row] = table[row, i]
                for first in range(edges[part], edges[part + 1], width):
                    for t in range(_load(tile, table, first, edges[part + 1])):
                        if first + t != i:
                            dx, dy = own[_X] - tile[_X, t], own[_Y] - tile[_Y, t]
                            closeness = _closeness(dx, dy)
                            w = float32(-1) / closeness
                            Q = _marginal(closeness, w, own, heaviest, marginals, i)
                            Q += _marginal(closeness, w, tile[:, t], heaviest, marginals, first + t)
                            fx += Q * w * dx
                            fy += Q * w * dy
                forces[part, 0, i], forces[part, 1, i] = fx, fy

    return _add_forces

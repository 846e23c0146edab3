"""The energy of giving a query each class, with a thread for each query and class."""

import numpy as np

from ..._utils.arrays import Array, blocks
from ..cpu import _energy as cpu
from ._launch import cuda, from_cpu, kernel, launch, xp
from ._pairs import squared_distances

_invasion, _own_triples = from_cpu(cpu._invasion), from_cpu(cpu._own_triples)


def class_energies(queries: Array, left_out: Array, tables: list[Array], k: int) -> Array:
    codes, weights, bounds, peers, radii = tables
    n_classes = len(bounds) - 1
    out = xp.empty((3, len(queries), n_classes))
    codes, perimeters = codes.astype(np.float64), radii.max(axis=1)
    for rows in blocks(len(queries), 2**26 // len(codes)):
        # Queries are on the last axis, so that a warp reads one training row at a time.
        distances = squared_distances(codes, queries[rows].astype(np.float64))
        copies = weights[:, None] - (xp.arange(len(codes))[:, None] == left_out[rows])
        xp.maximum(copies, 0, out=copies)
        threads = distances.shape[1], n_classes
        invaded, block = xp.empty(threads), xp.empty((3, *threads))
        shared = distances, copies, bounds, k, invaded
        launch(_invade, threads, *shared, peers, radii, perimeters)
        launch(_add_own_triples, threads, *shared, block)
        out[:, rows] = block
    return out


@kernel()
def _invade(
    distances: Array,
    copies: Array,
    bounds: Array,
    k: int,
    invaded: Array,
    peers: Array,
    radii: Array,
    perimeters: Array,
) -> None:
    (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
    for c in range(y, len(bounds) - 1, ny):
        for q in range(x, len(invaded), nx):
            total = 0.0
            for i in range(bounds[c], bounds[c + 1]):
                if distances[i, q] < perimeters[i]:
                    total += _invasion(i, distances[i, q], copies[:, q], peers, radii, k)
            invaded[q, c] = total


@kernel()
def _add_own_triples(
    distances: Array, copies: Array, bounds: Array, k: int, invaded: Array, out: Array
) -> None:
    (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
    for c in range(y, len(bounds) - 1, ny):
        for q in range(x, len(invaded), nx):
            energy, out[1, q, c], out[2, q, c] = _own_triples(
                distances[:, q], copies[:, q], bounds[c], bounds[c + 1], k
            )
            for other in range(len(bounds) - 1):
                if other != c:
                    energy += invaded[q, other]
            out[0, q, c] = energy

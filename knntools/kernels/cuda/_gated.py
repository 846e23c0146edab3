"""The two passes of a tabular encoder's step that are not matrix products."""

from typing import Any

from numpy import float32

from ..._utils.arrays import Array, as_rows
from ..cpu import _gated as cpu
from ._launch import LANES, cuda, from_cpu, kernel, launch, xp

_silu_and_slope = from_cpu(cpu._silu_and_slope)


def silu_units(sums: Array, bias: Array, kept: Array) -> Array:
    slopes = xp.empty_like(sums)
    arrays = as_rows(sums, xp.ascontiguousarray(bias), kept, slopes)
    launch(_silu_units, arrays[0].shape[::-1], *arrays)
    return slopes


def through_gates(G: Array, W: Array, gates: Array, decay: float) -> Array:
    sums = xp.empty((len(G), LANES), G.dtype)
    launch(_through_gates, (LANES, len(G)), G, W, gates, G.dtype.type(decay), sums)
    return sums.sum(axis=1)


@kernel()
def _silu_units(sums: Array, bias: Array, kept: Array, slopes: Array) -> None:
    (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
    for i in range(y, sums.shape[0], ny):
        for j in range(x, sums.shape[1], nx):
            sums[i, j] += bias[i * len(bias) // len(sums), j]
            if j < kept.shape[1]:
                value, slope = _silu_and_slope(sums[i, j])
                sums[i, j], slopes[i, j] = kept[i, j] * value, kept[i, j] * slope


@kernel()
def _through_gates(G: Array, W: Array, gates: Array, decay: Any, sums: Array) -> None:
    """A warp for each row. Each lane leaves its part of the sum."""
    (lane, y), (_, ny) = cuda.grid(2), cuda.gridsize(2)
    for i in range(y, G.shape[0], ny):
        total = float32(0)
        for j in range(lane, G.shape[1], LANES):
            total += G[i, j] * W[i, j]
            G[i, j] = gates[i] * G[i, j] + decay * W[i, j]
        sums[i, lane] = total

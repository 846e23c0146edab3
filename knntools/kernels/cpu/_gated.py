"""The two passes of a tabular encoder's step that are not matrix products."""

from typing import Any

import numpy as np
from numpy import float32

from ..._utils.arrays import Array, as_rows
from ._launch import jit, launch


def silu_units(sums: Array, bias: Array, kept: Array) -> Array:
    """In place: add the bias, and pass the columns that `kept` has through SiLUs, times `kept`.

    Returns the slopes of those units, in the first columns of an array like `sums`. Given stacks
    of matrices, each has a bias of its own.

    >>> sums, bias, kept = np.float32([[-2, 1, 5]]), np.float32([1, 2, 3]), np.float32([[1, 2]])
    >>> u = (sums + bias)[:, :2]
    >>> logistic, slopes = 1 / (1 + np.exp(-u)), silu_units(sums, bias, kept)
    >>> np.allclose(sums, [[*(kept * u * logistic)[0], 8]])
    True
    >>> np.allclose(slopes[:, :2], kept * logistic * (1 + u * (1 - logistic)))
    True
    """
    slopes = np.empty_like(sums)
    arrays = as_rows(sums, np.ascontiguousarray(bias), kept, slopes)
    launch(_silu_units, len(arrays[0]), 4 * sums.shape[-1], *arrays)
    return slopes


def through_gates(G: Array, W: Array, gates: Array, decay: float) -> Array:
    """In place: turn G, the gradient at `gates` x W, into that at W, with `decay` x W added.

    Returns the gradient at the gates, of which each row has one.

    >>> G, W = np.random.default_rng(0).random((2, 3, 4), np.float32)
    >>> gates = np.float32([0, 1, 2])
    >>> at_gates, at_W = (G * W).sum(axis=1), gates[:, None] * G + 0.5 * W
    >>> np.allclose(through_gates(G, W, gates, 0.5), at_gates), np.allclose(G, at_W)
    (True, True)
    """
    sums = np.empty_like(gates)
    launch(_through_gates, len(G), G.shape[1], G, W, gates, G.dtype.type(decay), sums)
    return sums


@jit()
def _silu_and_slope(u: Any) -> tuple[Any, Any]:
    # exp(-|u|) as a short series for its 32nd root, which vectorises. At the clamp it is 2e-9.
    r = min(abs(u), float32(20)) * float32(-1 / 32)
    tail = float32(1 / 6) + r * (float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720)))
    small = float32(1) + r * (float32(1) + r * (float32(1 / 2) + r * tail))
    for _ in range(5):
        small *= small
    logistic = (float32(1) if u > 0 else small) / (float32(1) + small)
    return u * logistic, logistic + u * logistic * (float32(1) - logistic)


@jit()
def _silu_units(
    start: int, stop: int, sums: Array, bias: Array, kept: Array, slopes: Array
) -> None:
    for i in range(start, stop):
        row, own, factors, out = sums[i], bias[i * len(bias) // len(sums)], kept[i], slopes[i]
        for j in range(len(row)):
            row[j] += own[j]
        for j in range(len(factors)):
            value, slope = _silu_and_slope(row[j])
            row[j], out[j] = factors[j] * value, factors[j] * slope


@jit(reorder=True)
def _through_gates(
    start: int, stop: int, G: Array, W: Array, gates: Array, decay: Any, sums: Array
) -> None:
    for i in range(start, stop):
        g, w, gate, total = G[i], W[i], gates[i], float32(0)
        for j in range(len(g)):
            total += g[j] * w[j]
            g[j] = gate * g[j] + decay * w[j]
        sums[i] = total

"""kt-SNE's attraction on a 2-D embedding, in float64."""

import math
from typing import Any

from ..._utils.arrays import Array
from ._launch import LANES, cuda, kernel, launch, to_device, xp


class Attraction:
    def __init__(self, P: Any) -> None:
        S = (P + P.T).tocsr()
        self._table = to_device(S.indptr), to_device(S.indices), to_device(S.data, float)

    def __call__(self, codes: Array) -> tuple[float, Array]:
        sums = xp.empty((3, len(codes), LANES))
        launch(_attract, (LANES, len(codes)), *self._table, codes, sums)
        totals = sums.sum(axis=2)
        return float(totals[2].sum()) / 2, 2 * xp.ascontiguousarray(totals[:2].T)


@kernel()
def _attract(starts: Array, columns: Array, strengths: Array, codes: Array, sums: Array) -> None:
    """A warp for each row. Each lane leaves its part of the force, and of the value."""
    (lane, y), (_, ny) = cuda.grid(2), cuda.gridsize(2)
    for i in range(y, len(codes), ny):
        fx = fy = value = 0.0
        for s in range(starts[i] + lane, starts[i + 1], LANES):
            dx, dy = codes[i, 0] - codes[columns[s], 0], codes[i, 1] - codes[columns[s], 1]
            squared = dx * dx + dy * dy
            force = strengths[s] / (1 + squared)
            fx += force * dx
            fy += force * dy
            value += strengths[s] * math.log1p(squared)
        sums[0, i, lane], sums[1, i, lane], sums[2, i, lane] = fx, fy, value

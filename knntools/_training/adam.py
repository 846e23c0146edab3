"""Adam (Kingma and Ba, 2015), with decoupled weight decay (Loshchilov and Hutter, 2019).

Each step follows the gradient g of one small batch, scaled by its usual size:

    m <- 0.9 m + 0.1 g,    v <- beta2 v + (1 - beta2) g^2,    x <- x - rate (m / sqrt(v) + decay x).
"""

import math
from collections.abc import Callable, Iterator

from .. import kernels
from .._utils.arrays import Array

# From a step's number and the parameters x: the loss of that step's batch, and its gradient.
BatchGradient = Callable[[int, Array], tuple[float, Array]]


def adam(
    state: Array,
    gradient_at: BatchGradient,
    steps: range,
    rate_at: Callable[[int], float],
    decay: float = 0,
    beta2: float = 0.999,
) -> Iterator[float]:
    """Take those steps, and give the loss of each. `state` stacks x, m and v, and is changed."""
    device, x = kernels.active(), state[0]
    for step in steps:
        value, gradient = gradient_at(step, x)
        # m and v start at zero, so at first they are too small by these factors.
        correction = math.sqrt(1 - beta2 ** (step + 1)) / (1 - 0.9 ** (step + 1))
        device.adam_update(
            state, gradient, rate_at(step) * correction, rate_at(step) * decay, beta2
        )
        if not math.isfinite(value) or not float(device.xp.vdot(x, x)) < 1e10:
            raise ValueError("Training diverged. Use scale='auto', or a lower learning_rate.")
        yield value

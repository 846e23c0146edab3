"""Adam (Kingma and Ba, 2015), with decoupled weight decay (Loshchilov and Hutter, 2019).

Each step follows the gradient g of one small batch, scaled by its usual size:

    m <- 0.9 m + 0.1 g,    v <- 0.999 v + 0.001 g^2,    x <- x - rate (m / sqrt(v) + decay x).

The rate rises over the first 5% of the steps, and then falls in a line to zero. The last steps are
so small that they average away the noise of the batches.
"""

import math
from collections.abc import Callable

from . import kernels
from ._utils.arrays import Array
from .optimize import Minimum, Objective

WARM_UP = 0.05


class Adam:
    """Called as `conjugate_gradient` is. An iteration is an epoch of `steps` calls of f, which
    gives a new batch at each call.

    `state` stacks x, m and v. With the number of epochs `done`, it is all that resuming needs.
    """

    def __init__(
        self, x0: Array, rate: float, decay: float, steps: int, epochs: int, done: int = 0
    ) -> None:
        if rate * decay >= 1:
            raise ValueError(
                f"learning_rate x weight_decay must be below 1, not {rate * decay:g}, or each step "
                "would wipe out the weights."
            )
        self.state = kernels.active().xp.zeros((3, len(x0)), x0.dtype)
        self._rate, self._decay = rate, decay
        self._steps, self._total, self._taken = steps, steps * epochs, steps * done

    def __call__(
        self, f: Objective, x0: Array, max_iter: int, *, callback: Callable[[Array, float], object]
    ) -> Minimum:
        x, value, n_iter = self.state[0], math.nan, 0
        x[...] = x0
        while n_iter < max_iter:
            value, n_iter = sum(self._step(*f(x)) for _ in range(self._steps)), n_iter + 1
            if callback(x, value):
                break
        return Minimum(x, value, n_iter, n_iter * self._steps)

    def _step(self, value: float, gradient: Array) -> float:
        self._taken = t = self._taken + 1
        share = min(1, t / self._total / WARM_UP, (1 - (t - 1) / self._total) / (1 - WARM_UP))
        # m and v start at zero, so at first they are too small by these factors.
        correction = math.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        rate = share * self._rate
        device, x = kernels.active(), self.state[0]
        device.adam_update(self.state, gradient, rate * correction, rate * self._decay)
        if not math.isfinite(value) or not float(device.xp.vdot(x, x)) < 1e10:
            raise ValueError("Training diverged. Use scale='auto', or a lower learning_rate.")
        return value

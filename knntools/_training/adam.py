"""Adam (Kingma and Ba, 2015), with decoupled weight decay (Loshchilov and Hutter, 2019).

Each step follows the gradient g of one small batch, scaled by its usual size:

    m <- 0.9 m + 0.1 g,    v <- 0.999 v + 0.001 g^2,    x <- x - rate (m / sqrt(v) + decay x).

The rate rises over the first 5% of the steps, and then falls in a line to zero. The last steps are
so small that they average away the noise of the batches.
"""

import math
from collections.abc import Callable

from .. import kernels
from .._utils.arrays import Array
from ..optimize import Objective
from .early_stopping import EarlyStopping
from .run import Run
from .sparse_batches import UsedColumns

_WARM_UP = 0.05


def train_by_adam(
    run: Run,
    stage: str,
    parameters: Array,
    batch_objective: Callable[[int], Objective],
    n_batches: int,
    epochs: int,
    rate: float,
    decay: float,
    early_stopping: EarlyStopping | None = None,
    used_columns: Callable[[int], UsedColumns] | None = None,
) -> None:
    """Give each batch in turn one step, and report the loss of each epoch. Works in place.

    `batch_objective(step)` is the function whose gradient that step follows. For sparse rows, it
    is a function of only the parameters that `used_columns(step)` takes.
    """
    if rate * decay >= 1:
        raise ValueError(
            f"learning_rate x weight_decay must be below 1, not {rate * decay:g}, or each step "
            "would wipe out the weights."
        )
    device, n_steps = kernels.active(), epochs * n_batches
    state = run.keep("adam", device.xp.zeros((3, len(parameters)), parameters.dtype))  # x, m, v
    for epoch in run.steps(stage, epochs, parameters):
        if early_stopping and early_stopping.should_stop(grace=math.ceil(_WARM_UP * epochs)):
            break
        x, losses = state[0], []
        x[...] = parameters
        for step in range(epoch * n_batches, (epoch + 1) * n_batches):
            used = used_columns(step) if used_columns else None
            part = used.take(state) if used else state
            value, gradient = batch_objective(step)(part[0])
            t = step + 1
            now = rate * min(1, t / n_steps / _WARM_UP, (1 - step / n_steps) / (1 - _WARM_UP))
            # m and v start at zero, so at first they are too small by these factors.
            correction = math.sqrt(1 - 0.999**t) / (1 - 0.9**t)
            device.adam_update(part, gradient, now * correction, now * decay)
            if used:
                used.put_back(part, state)
            if not math.isfinite(value) or not float(device.xp.vdot(part[0], part[0])) < 1e10:
                raise ValueError("Training diverged. Use scale='auto', or a lower learning_rate.")
            losses.append(value)
        parameters[...] = x
        if not run.report(stage, sum(losses)) and early_stopping:
            early_stopping.score()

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

_WARM_UP = 0.05

# From a step's number, rate, correction and decay: its loss, and the parameters that Adam moved.
Step = Callable[[int, float, float, float], tuple[float, Array]]


def dense_steps(run: Run, parameters: Array, batch_objective: Callable[[int], Objective]) -> Step:
    """`batch_objective(step)` is the function whose gradient that step follows."""
    device = kernels.active()
    state = run.keep("adam", device.xp.zeros((3, len(parameters)), parameters.dtype))  # x, m, v

    def step(number: int, rate: float, correction: float, decay: float) -> tuple[float, Array]:
        state[0] = parameters
        value, gradient = batch_objective(number)(state[0])
        device.adam_update(state, gradient, rate * correction, rate * decay)
        parameters[...] = state[0]
        return value, parameters

    return step


def train_by_adam(
    run: Run,
    stage: str,
    parameters: Array,
    take_step: Step,
    n_batches: int,
    epochs: int,
    rate: float,
    decay: float,
    early_stopping: EarlyStopping | None = None,
) -> None:
    """Give each batch in turn one step, and report the loss of each epoch. Works in place."""
    if rate * decay >= 1:
        raise ValueError(
            f"learning_rate x weight_decay must be below 1, not {rate * decay:g}, or each step "
            "would wipe out the weights."
        )
    xp, n_steps = kernels.active().xp, epochs * n_batches
    for epoch in run.steps(stage, epochs, parameters):
        if early_stopping and early_stopping.should_stop(grace=math.ceil(_WARM_UP * epochs)):
            break
        losses = []
        for step in range(epoch * n_batches, (epoch + 1) * n_batches):
            t = step + 1
            now = rate * min(1, t / n_steps / _WARM_UP, (1 - step / n_steps) / (1 - _WARM_UP))
            # m and v start at zero, so at first they are too small by these factors.
            correction = math.sqrt(1 - 0.999**t) / (1 - 0.9**t)
            value, x = take_step(step, now, correction, decay)
            if not math.isfinite(value) or not float(xp.vdot(x, x)) < 1e10:
                raise ValueError("Training diverged. Use scale='auto', or a lower learning_rate.")
            losses.append(value)
        if not run.report(stage, sum(losses)) and early_stopping:
            early_stopping.score()

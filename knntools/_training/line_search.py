"""Training by line searches: conjugate gradient over batches, or L-BFGS on one."""

from collections.abc import Callable
from functools import partial

from .. import kernels
from .._utils.arrays import Array, ceil_div
from ..optimize import Minimum, Objective, conjugate_gradient, lbfgs
from .run import Run

# L-BFGS starts afresh after this many line searches, because only there can a checkpoint be made.
_ROUND = 100


def train_by_conjugate_gradient(
    run: Run,
    stage: str,
    parameters: Array,
    batch_objective: Callable[[int], Objective],
    n_batches: int,
    searches_per_batch: int,
    max_iter: int,
    should_stop: Callable[[], bool] = lambda: False,
    average: bool = False,
) -> None:
    """Give each batch in turn a few line searches, and `max_iter` in all. Works in place.

    `batch_objective(step)` is the function to minimise at that step. Training ends early after an
    epoch in which no batch could be improved, as when the loss reaches zero, or after which
    `should_stop()` is true.

    The weights lean toward whichever batch came last. To `average` is to end on their mean over
    the last epoch.
    """
    n_steps = ceil_div(max_iter, searches_per_batch)
    if average:  # the sum of the weights, and then how many were summed
        total = run.keep("average", kernels.active().xp.zeros(len(parameters) + 1))
    for step in run.steps(stage, n_steps, parameters, max_iter):
        searches = min(searches_per_batch, max_iter - step * searches_per_batch)
        search = partial(conjugate_gradient, batch_objective(step), parameters, searches)
        has_improved = _run_searches(run, stage, parameters, search) > 0
        run.notes["idle batches"] = 0 if has_improved else run.notes.get("idle batches", 0) + 1
        if average and step >= n_steps - n_batches:
            total[:-1] += parameters
            total[-1] += 1
        ends_epoch = (step + 1) % n_batches == 0 and not run.stopped
        if (ends_epoch and should_stop()) or run.notes["idle batches"] >= n_batches:
            run.finish_stage()
    if average and total[-1] and not run.stopped:
        parameters[...] = total[:-1] / total[-1]


def train_by_lbfgs(
    run: Run, parameters: Array, objective: Objective, max_iter: int, tol: float
) -> None:
    """Minimise one objective in place, until a line search gains less than the share `tol`."""
    for step in run.steps("fit", ceil_div(max_iter, _ROUND), parameters, max_iter):
        searches = min(_ROUND, max_iter - step * _ROUND)
        search = partial(lbfgs, objective, parameters, searches, tol=tol)
        if _run_searches(run, "fit", parameters, search) < _ROUND:
            run.finish_stage()


def _run_searches(run: Run, stage: str, parameters: Array, search: Callable[..., Minimum]) -> int:
    """Run an optimiser, report each of its line searches, and return how many it made."""

    def report(best: Array, value: float) -> bool:
        parameters[...] = best  # the last point tried is not always the best
        return run.report(stage, value)

    result = search(callback=report)
    parameters[...] = result.x
    if not run.iterations(stage):
        run.report(stage, result.value)  # a perfect start still gets its line in the history
    return result.n_iter

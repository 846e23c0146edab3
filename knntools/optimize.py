"""Nonlinear conjugate gradient, L-BFGS, and a check on gradients.

An objective is a function f(x) -> (value, gradient). Along a direction p, write
phi(t) = f(x + t p). The line search looks for a step t that meets the strong Wolfe conditions:

    phi(t) <= phi(0) + c1 t phi'(0)     the value falls by enough
    |phi'(t)| <= c2 |phi'(0)|           the slope has flattened by enough

In conjugate gradient, the next direction is -g + beta p, with Polak and Ribiere's
beta = max(0, g.(g - g0) / g0.g0), where g0 and g are the gradients before and after the step.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import kernels
from ._utils.arrays import Array
from ._utils.checks import check_integer, float_type

__all__ = ["Minimum", "check_gradient", "conjugate_gradient"]

Objective = Callable[[Array], tuple[float, Array]]
_Callback = Callable[[Array, float], object]

_C1 = 1e-4
_MAX_TRIALS = 30  # evaluations in one line search


@dataclass(frozen=True)
class Minimum:
    """The result of a minimisation, as `conjugate_gradient` returns it.

    Each parameter is also a read-only attribute.

    Parameters
    ----------
    x : ndarray
        The best point found, in the shape of the starting point.
    value : float
        The objective at `x`.
    n_iter : int
        The number of steps taken, each by one line search.
    n_evaluations : int
        The number of calls of the objective.

    Examples
    --------
    >>> conjugate_gradient(lambda x: (x @ x, 2 * x), [0.0], 10)  # starts at the minimum
    Minimum(x=array([0.]), value=0.0, n_iter=0, n_evaluations=1)
    """

    x: Array
    value: float
    n_iter: int
    n_evaluations: int


class _Point(NamedTuple):
    """A trial on the line: t, phi(t) and phi'(t), with the full position and gradient."""

    t: float
    value: float
    slope: float
    x: Array
    gradient: Array


def conjugate_gradient(
    f: Objective, x0: ArrayLike, max_iter: int, *, callback: _Callback | None = None
) -> Minimum:
    """Minimise a function by nonlinear conjugate gradient.

    Each iteration searches along a direction p for a step that meets the strong Wolfe conditions.
    With g0 and g the gradients before and after that step, the next direction is Polak and
    Ribiere's: -g + p max(0, g.(g - g0) / g0.g0). The search ends early if the gradient is zero or
    if no step lowers the value.

    Parameters
    ----------
    f : callable
        The objective: ``f(x)`` returns the value, and the gradient in the shape of x.
    x0 : array-like of any shape
        The starting point, which is never changed. If it is float32, so is every vector.
    max_iter : int
        The most line searches to make.
    callback : callable, default=None
        Called as ``callback(x, value)`` after each line search. If it returns true, the search
        ends.

    Returns
    -------
    Minimum
        The best point `x`, its `value`, and the counts `n_iter` and `n_evaluations`.

    Raises
    ------
    ValueError
        If the value or the gradient is not finite at x0, or the gradient has the wrong shape.

    References
    ----------
    Polak and Ribiere (1969). Note sur la convergence de methodes de directions conjuguees.

    Examples
    --------
    >>> result = conjugate_gradient(lambda x: (((x - 3) ** 2).sum(), 2 * (x - 3)), [0.0, 1.0], 10)
    >>> np.allclose(result.x, [3, 3])
    True
    """
    check_integer("max_iter", max_iter, 0)
    x = kernels.active().xp.asarray(x0)
    x = x.astype(float_type(x))
    counted, n_iter = _Counted(f), 0
    value, gradient = counted.start(x)
    length = _dot(gradient, gradient)
    direction, beta, fall = -gradient, 0.0, None
    while n_iter < max_iter and length > 0:
        start = _Point(0.0, value, _dot(gradient, direction), x, gradient)
        end = start
        if start.slope < 0:
            # First try a move of unit length; later, expect the same fall as the last step gave.
            t = length**-0.5 if fall is None else fall / start.slope
            end = _line_search(counted, start, direction, t, c2=0.4)
        if end is start:
            if beta == 0:
                break
            direction, beta, fall = -gradient, 0.0, None  # try again, straight downhill
            continue

        new_length = _dot(end.gradient, end.gradient)
        beta = max(0.0, (new_length - _dot(end.gradient, gradient)) / length)
        x, value, gradient, length = end.x, end.value, end.gradient, new_length
        direction *= beta
        direction -= gradient
        fall = end.t * start.slope
        n_iter += 1
        if callback is not None and callback(x, value):
            break
    return Minimum(x, value, n_iter, counted.calls)


def lbfgs(
    f: Objective, x0: Array, max_iter: int, *, tol: float, callback: _Callback = lambda *_: False
) -> Minimum:
    """Limited-memory BFGS (Nocedal, 1980), called as `conjugate_gradient` is.

    It ends early if a line search lowers the value by less than the share `tol`. SciPy's version
    would wake the threads of SciPy's own BLAS, which then take the cores from NumPy's.
    """
    counted = _Counted(f)
    x = x0.copy()  # f may write to the original
    value, gradient = counted.start(x)
    memory: deque[tuple[Array, Array]] = deque(maxlen=10)  # steps, and their changes of gradient
    n_iter = 0
    while n_iter < max_iter:
        direction = _inverse_hessian_times(-gradient, memory)
        start = end = _Point(0.0, value, _dot(gradient, direction), x, gradient)
        if start.slope < 0:
            t = 1.0 if memory else (-start.slope) ** -0.5
            end = _line_search(counted, start, direction, t, c2=0.9)
        if end is start:
            if not memory:
                break
            memory.clear()  # try again, straight downhill
            continue
        s, y = end.x - x, end.gradient - gradient
        if _dot(s, y) > 1e-100:  # only upward curvature keeps the directions downhill
            memory.append((s, y))
        x, value, gradient, n_iter = end.x, end.value, end.gradient, n_iter + 1
        if callback(x, value) or start.value - value <= tol * max(abs(value), 1):
            break
    return Minimum(x, value, n_iter, counted.calls)


def _inverse_hessian_times(vector: Array, memory: deque[tuple[Array, Array]]) -> Array:
    """In place, by the two-loop recursion over the remembered pairs (s, y)."""
    factors = []
    for s, y in reversed(memory):
        factors.append(_dot(s, vector) / _dot(s, y))
        vector -= factors[-1] * y
    if memory:
        s, y = memory[-1]
        vector *= _dot(s, y) / _dot(y, y)
    for (s, y), factor in zip(memory, reversed(factors), strict=True):
        vector += (factor - _dot(y, vector) / _dot(s, y)) * s
    return vector


class _Counted:
    """An objective that counts its calls."""

    def __init__(self, f: Objective) -> None:
        self.f, self.calls = f, 0

    def __call__(self, x: Array) -> tuple[float, Array]:
        self.calls += 1
        return _evaluate(self.f, x)

    def start(self, x0: Array) -> tuple[float, Array]:
        value, gradient = self(x0)
        if not math.isfinite(value + (length := _dot(gradient, gradient))):
            raise ValueError(f"f is not finite at x0: value {value}, squared gradient {length}.")
        return value, gradient


def _line_search(f: Objective, start: _Point, direction: Array, t: float, c2: float) -> _Point:
    """A Wolfe point or, failing that, the lowest one tried: `start` if none was lower.

    `low` is the best trial so far. Once `high` is known, a Wolfe point lies between the two.
    """
    low, high = start, None
    for _ in range(_MAX_TRIALS):
        x = t * direction
        x += start.x
        value, gradient = f(x)
        trial = _Point(t, value, _dot(gradient, direction), x, gradient)
        enough = value <= start.value + _C1 * t * start.slope and value < low.value
        if not enough or not math.isfinite(value + trial.slope):
            high = trial
        elif abs(trial.slope) <= -c2 * start.slope:
            return trial
        else:
            if trial.slope * (t - low.t) > 0:  # we have passed the minimum
                high = low
            previous, low = low, trial

        if high is None:
            t = _cubic_minimum(previous, low, 1.5 * t, 5 * t, otherwise=5 * t)
        else:
            left, gap = min(low.t, high.t), abs(high.t - low.t)
            if gap < 1e-3 * left:  # a kink, or rounding noise: no flatter point is to be had
                break
            near_low = low.t + 0.1 * (high.t - low.t)
            t = _cubic_minimum(low, high, left + 0.05 * gap, left + 0.95 * gap, otherwise=near_low)
    return low


def _cubic_minimum(a: _Point, b: _Point, least: float, most: float, otherwise: float) -> float:
    """The minimum of the cubic with the values and slopes of a and b, kept within limits."""
    try:
        d1 = a.slope + b.slope - 3 * (a.value - b.value) / (a.t - b.t)
        d2 = math.copysign(math.sqrt(d1 * d1 - a.slope * b.slope), b.t - a.t)
        t = b.t - (b.t - a.t) * (b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2)
    except (ValueError, ZeroDivisionError):  # the cubic has no minimum
        return otherwise
    return min(max(t, least), most) if math.isfinite(t) else otherwise


def check_gradient(f: Objective, x: ArrayLike) -> float:
    """Compare a function's gradient with central differences, in float64.

    It calls f twice for each element of x, so keep x small.

    Parameters
    ----------
    f : callable
        The objective: ``f(x)`` returns the value, and the gradient in the shape of x.
    x : array-like of any shape
        The point at which to check.

    Returns
    -------
    float
        The relative error: the norm of the difference between the two gradients, divided by the
        larger of their norms. Expect less than 1e-6 from a correct gradient, if f computes in
        float64.

    Examples
    --------
    >>> check_gradient(lambda x: ((x**3).sum(), 3 * x**2), [1.0, 2.0]) < 1e-6
    True
    >>> round(check_gradient(lambda x: ((x**3).sum(), 2 * x**2), [1.0, 2.0]), 3)  # a wrong gradient
    0.333
    """
    x = np.array(x, dtype=np.float64)
    numeric = np.empty_like(x)
    for index in np.ndindex(x.shape):
        step = np.zeros_like(x)
        step[index] = 1e-6 * max(1.0, abs(float(x[index])))
        numeric[index] = (f(x + step)[0] - f(x - step)[0]) / (2 * step[index])
    _, claimed = _evaluate(f, x)  # last, so that a model which f sets is left at x
    size = np.maximum(np.linalg.norm(numeric), np.linalg.norm(claimed))
    return float(np.linalg.norm(numeric - claimed) / size) if size else 0.0


def _evaluate(f: Objective, x: Array) -> tuple[float, Array]:
    value, gradient = f(x)
    gradient = kernels.active().xp.array(gradient, dtype=x.dtype)  # a copy: f may reuse its own
    if gradient.shape != x.shape:
        raise ValueError(f"f returned a gradient of shape {gradient.shape} for x of {x.shape}.")
    return float(value), gradient


def _dot(a: Array, b: Array) -> float:
    return float(kernels.active().xp.vdot(a, b))

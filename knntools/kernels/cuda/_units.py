"""Layers of units: activation, its derivative, sampling, and the updates of the weights."""

import math
from typing import Any

from numpy import float32, uint64

from ..._utils.arrays import Array
from ..cpu import _units as cpu
from ._launch import cuda, from_cpu, helper, kernel, launch

_uniform = from_cpu(cpu._uniform)  # so that both devices make the same draws
_adam_step = from_cpu(cpu._adam_step)


def activate(z: Array, bias: Array, logistic: bool) -> None:
    if logistic:
        limit = z.dtype.type(30 if z.dtype == float32 else 300)
        launch(_activate, (z.shape[1], len(z)), z, bias, limit)
    else:
        z += bias


def activate_and_sample(z: Array, bias: Array, logistic: bool, key: int, states: Array) -> None:
    sample = _sample_binary if logistic else _sample_gaussian
    launch(sample, (z.shape[1], len(z)), z, bias, uint64(key), states)


def logistic_backward(delta: Array, outputs: Array) -> None:
    launch(_logistic_backward, (delta.shape[1], len(delta)), delta, outputs)


def update_rbm(
    state: Array, v: Array, h: Array, dW: Array, errors: Array, factors: tuple[float, ...]
) -> None:
    """In one launch, since a batch is too small to hide the cost of several."""
    launch(_update_rbm, (dW.shape[1], len(dW)), state, v, h, dW, errors, *map(float32, factors))


def adam_update(state: Array, gradient: Array, rate: float, decay: float, beta2: float) -> None:
    sizes = float32(rate), float32(decay), float32(1 - beta2)
    launch(_adam_update, (len(gradient), 1), state, gradient, *sizes, tiled=True)


@helper
def _logistic(z: Any, limit: Any) -> Any:
    return float32(1) / (float32(1) + math.exp(min(max(-z, -limit), limit)))


@helper
def _flat_position() -> tuple[int, int]:
    """This thread's number in the whole grid, and the number of threads."""
    (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
    return y * nx + x, nx * ny


@kernel()
def _activate(z: Array, bias: Array, limit: Any) -> None:
    (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
    for i in range(y, z.shape[0], ny):
        for j in range(x, z.shape[1], nx):
            z[i, j] = _logistic(z[i, j] + bias[j], limit)


@kernel()
def _sample_binary(z: Array, bias: Array, key: Any, states: Array) -> None:
    (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
    for i in range(y, z.shape[0], ny):
        for j in range(x, z.shape[1], nx):
            z[i, j] = p = _logistic(z[i, j] + bias[j], float32(30))
            states[i, j] = float32(_uniform(key, i * z.shape[1] + j) < p)


@kernel(approximate=True)  # the exact cosine works in float64
def _sample_gaussian(z: Array, bias: Array, key: Any, states: Array) -> None:
    (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
    for i in range(y, z.shape[0], ny):
        for j in range(x, z.shape[1], nx):
            z[i, j] = mean = z[i, j] + bias[j]
            counter = 2 * (i * z.shape[1] + j)
            # abs, because the quick logarithm can have the wrong sign just below 1.
            radius = math.sqrt(float32(2) * abs(math.log(float32(1) - _uniform(key, counter))))
            states[i, j] = mean + radius * math.cos(float32(math.tau) * _uniform(key, counter + 1))


@kernel()
def _logistic_backward(delta: Array, outputs: Array) -> None:
    (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
    for i in range(y, delta.shape[0], ny):
        for j in range(x, delta.shape[1], nx):
            delta[i, j] *= outputs[i, j] * (float32(1) - outputs[i, j])


@helper
def _move(state: Array, position: int, momentum: Any, push: Any) -> None:
    state[1, position] = velocity = momentum * state[1, position] + push
    state[0, position] += velocity


@kernel()
def _update_rbm(
    state: Array, v: Array, h: Array, dW: Array, errors: Array, momentum: Any, rate: Any, decay: Any
) -> None:
    (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
    (n_visible, n_hidden), n = dW.shape, len(v) // 2
    for i in range(y, n_visible, ny):
        for j in range(x, n_hidden, nx):
            position = i * n_hidden + j
            _move(state, position, momentum, rate * dW[i, j] - decay * state[0, position])

    first, stride = _flat_position()
    for unit in range(first, n_visible + n_hidden, stride):
        total = float32(0)
        if unit < n_visible:
            squares = float32(0)
            for row in range(n):
                miss = v[row, unit] - v[n + row, unit]
                total += miss
                squares += miss * miss
            errors[unit] += squares
        else:
            for row in range(2 * n):
                total += h[row, unit - n_visible]
        _move(state, dW.size + unit, momentum, rate * total)


@kernel()
def _adam_update(state: Array, gradient: Array, rate: Any, decay: Any, news: Any) -> None:
    first, stride = _flat_position()
    for j in range(first, len(gradient), stride):
        state[0, j], state[1, j], state[2, j] = _adam_step(
            state[0, j], state[1, j], state[2, j], gradient[j], rate, decay, news
        )

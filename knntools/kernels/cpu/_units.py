"""Layers of units: activation, its derivative, sampling, and the updates of the weights."""

import math
from typing import Any

import numpy as np
from numpy import float32, int32, uint64

from ..._utils.arrays import Array
from ._launch import jit, launch

# The Taylor series of exp.
_TAYLOR = tuple(float32(1 / math.factorial(k)) for k in range(8))


def activate(z: Array, bias: Array, logistic: bool) -> None:
    """In place: z <- z + bias, through the logistic function if asked."""
    if logistic:
        launch(_activate, len(z), 4 * z.shape[1], z, bias)
    else:
        z += bias


def activate_and_sample(z: Array, bias: Array, logistic: bool, key: int, states: Array) -> None:
    """`activate` in float32, and draw `states`: Bernoulli if logistic, or else N(z, 1).

    The draws depend only on `key` and on the position in the array.
    """
    kernel = _sample_binary if logistic else _sample_gaussian
    launch(kernel, len(z), 8 * z.shape[1], z, bias, uint64(key), states)


def logistic_backward(delta: Array, outputs: Array) -> None:
    """In place: carry a gradient back through logistic units, whose slope is a(1 - a)."""
    launch(_logistic_backward, len(delta), 2 * delta.shape[1], delta, outputs)


def update_rbm(
    state: Array, v: Array, h: Array, dW: Array, errors: Array, factors: tuple[float, ...]
) -> None:
    """In place, on an RBM's `state`: velocity <- momentum velocity + rate gradient - decay W,
    and then parameters <- parameters + velocity.

    In v and h the data lie above their reconstructions, and the lower half of h is negated.
    Each visible unit's squared error is added to `errors`.
    """
    momentum, rate, decay = factors
    miss = v[: len(v) // 2] - v[len(v) // 2 :]
    errors += np.einsum("ij,ij->j", miss, miss)
    biases = np.append(miss.sum(axis=0), h.sum(axis=0))[None]
    for part, gradient, cost in (state[:, : dW.size], dW, decay), (state[:, dW.size :], biases, 0):
        arrays = part[0].reshape(gradient.shape), part[1].reshape(gradient.shape), gradient
        sizes = float32(momentum), float32(rate), float32(cost)
        launch(_momentum_update, len(gradient), 2 * gradient.shape[1], arrays, sizes)


def adam_update(state: Array, gradient: Array, rate: float, decay: float, beta2: float) -> None:
    """In place: one step of Adam. `state` stacks the parameters and the two running means."""
    sizes = float32(rate), float32(decay), float32(1 - beta2)
    launch(_adam_update, len(gradient), 2, state, gradient, *sizes)


@jit()
def _logistic32(z: Any) -> Any:
    """1 / (1 + exp(-z)) in a form that vectorises, which `math.exp` does not."""
    # The clamp costs 1e-13 at most, and keeps slow subnormal numbers out of the matrix products.
    x = min(max(-z, float32(-30)), float32(30))
    # exp(x) = 2^n exp(r), where r = x - n log 2 is small. log 2 comes in two parts, for accuracy.
    n = np.floor(x * float32(1.442695041) + float32(0.5))
    r = x - n * float32(0.693359375) + n * float32(2.12194440e-4)
    # The series in pairs of terms (Estrin's scheme), which the processor can work on at once.
    c, r2 = _TAYLOR, r * r
    low = (c[0] + c[1] * r) + r2 * (c[2] + c[3] * r)
    high = (c[4] + c[5] * r) + r2 * (c[6] + c[7] * r)
    series = low + r2 * r2 * high
    two_to_the_n = int32((int32(n) + 127) << 23).view(float32)
    return float32(1) / (float32(1) + series * two_to_the_n)


@jit()
def _random_bits(key: Any, counter: int) -> Any:
    """Output number `counter` of the SplitMix64 generator (Steele, Lea and Flood, 2014)."""
    bits = key + uint64(counter) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@jit()
def _uniform(key: Any, counter: int) -> Any:
    """A float32 in [0, 1)."""
    return float32(int32(_random_bits(key, counter) >> uint64(40))) * float32(2.0**-24)


@jit()
def _activate(start: int, stop: int, z: Array, bias: Array) -> None:
    for i in range(start, stop):
        row = z[i]
        for j in range(len(row)):
            if row.itemsize == 4:
                row[j] = _logistic32(row[j] + bias[j])
            else:
                row[j] = 1 / (1 + math.exp(min(-row[j] - bias[j], 300.0)))


@jit()
def _sample_binary(start: int, stop: int, z: Array, bias: Array, key: Any, states: Array) -> None:
    for i in range(start, stop):
        row, state = z[i], states[i]
        for j in range(len(row)):
            row[j] = _logistic32(row[j] + bias[j])
            state[j] = float32(_uniform(key, i * len(row) + j) < row[j])


@jit()
def _sample_gaussian(start: int, stop: int, z: Array, bias: Array, key: Any, states: Array) -> None:
    for i in range(start, stop):
        row, state = z[i], states[i]
        for j in range(len(row)):
            row[j] += bias[j]
            # The Box-Muller transform turns two uniform draws into a normal one.
            counter = 2 * (i * len(row) + j)
            radius = math.sqrt(float32(-2) * math.log(float32(1) - _uniform(key, counter)))
            state[j] = row[j] + radius * math.cos(float32(math.tau) * _uniform(key, counter + 1))


@jit()
def _logistic_backward(start: int, stop: int, delta: Array, outputs: Array) -> None:
    for i in range(start, stop):
        row, a = delta[i], outputs[i]
        for j in range(len(row)):
            row[j] *= a[j] * (float32(1) - a[j])


@jit()
def _momentum_update(
    start: int, stop: int, arrays: tuple[Array, ...], factors: tuple[Any, ...]
) -> None:
    (values, velocity, gradient), (momentum, rate, decay) = arrays, factors
    for i in range(start, stop):
        w, v, g = values[i], velocity[i], gradient[i]
        for j in range(len(w)):
            v[j] = momentum * v[j] + rate * g[j] - decay * w[j]
            w[j] += v[j]


@jit()
def _adam_step(
    value: Any, mean: Any, square: Any, gradient: Any, rate: Any, decay: Any, news: Any
) -> tuple[Any, Any, Any]:
    # The means of a unit that is never on would sink into the subnormal numbers, which are slow.
    mean = float32(0.9) * mean + float32(0.1) * gradient + float32(1e-25)
    square = (float32(1) - news) * square + news * gradient * gradient + float32(1e-25)
    step = rate * mean / (float32(math.sqrt(square)) + float32(1e-8))
    return value - step - decay * value, mean, square


@jit()
def _adam_update(
    start: int, stop: int, state: Array, gradient: Array, rate: Any, decay: Any, news: Any
) -> None:
    values, means, squares = state[0], state[1], state[2]
    for j in range(np.uintp(start), np.uintp(stop)):  # unsigned: no test for a negative index
        values[j], means[j], squares[j] = _adam_step(
            values[j], means[j], squares[j], gradient[j], rate, decay, news
        )

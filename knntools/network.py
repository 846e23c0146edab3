"""A fully connected network, with backpropagation written out by hand.

Layer l turns its input a into f(a W + b), where f is the logistic function, the rectifier
max(0, z) or, in a linear layer, the identity. If delta is the gradient of the loss with respect
to a W + b, then

    dW = a' delta,    db = the column sums of delta,    da = delta W',

and the layer below has delta = da f', where f' is a (1 - a), or [a > 0], or 1.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from . import kernels
from ._utils.arrays import BLOCK_ROWS, Array, blocks
from ._utils.checks import check_choice, check_integer, float_type

__all__ = ["Network"]


class Network:
    """Logistic or rectified hidden layers, and a linear last layer.

    Parameters
    ----------
    sizes : the width of the input, and then of each layer.
    activation : of the hidden layers: "logistic" or "relu".
    linear : the positions of any hidden layers that are linear too; the first layer is 0.
    parameters : a flat array to use as the parameters, without a copy. By default, weights are
        drawn from N(0, 1 / inputs) in float64, which gradient checks need.
    random_state : the seed of those draws.

    Attributes
    ----------
    parameters : one flat array, holding each layer's weights and then its biases. Write into it,
        or replace it with another of the same length: float32 is twice as fast.

    >>> network = Network([4, 8, 2], random_state=0)
    >>> codes = network.forward(np.ones((3, 4)))
    >>> codes.shape, network.backward(2 * codes).shape == network.parameters.shape
    ((3, 2), True)
    """

    def __init__(
        self,
        sizes: Sequence[int],
        *,
        activation: str = "logistic",
        linear: Sequence[int] = (),
        parameters: Array | None = None,
        random_state: int | None = None,
    ) -> None:
        if len(sizes) < 2:
            raise ValueError(f"sizes must give the input's width and a layer's, not {sizes!r}.")
        for size in sizes:
            check_integer("Each of sizes", size, 1)
        check_choice("activation", activation, "logistic", "relu")
        last = len(sizes) - 2
        if not set(linear) <= set(range(last + 1)):
            raise ValueError(f"linear must list layers from 0 to {last}, not {linear!r}.")

        self.sizes = tuple(map(int, sizes))
        self._kinds = ["linear" if i in (*linear, last) else activation for i in range(last + 1)]
        self._activations: list[Array] = []
        self.parameters = np.zeros(_count(self.sizes)) if parameters is None else parameters
        layers = self.layers  # checks the length
        if parameters is None:
            rng = np.random.default_rng(random_state)
            for W, _ in layers:
                W[...] = rng.normal(scale=len(W) ** -0.5, size=W.shape)

    @property
    def layers(self) -> list[tuple[Array, Array]]:
        """Each layer's weights (inputs, outputs) and biases, as views of `parameters`."""
        return _split(self.parameters, self.sizes)

    def forward(self, X: ArrayLike) -> Array:
        """The codes of the rows of X. Every layer's output is kept for `backward`.

        The arithmetic is in float32 if both X and the parameters are, or else in float64.
        """
        device = kernels.active()
        xp, X = device.xp, kernels.operand(X)
        if X.shape[1] != self.sizes[0]:
            raise ValueError(f"X has {X.shape[1]} columns, but the network takes {self.sizes[0]}.")
        dtype = np.result_type(float_type(X), self.parameters.dtype)
        hidden = self._activations[1:]
        if not hidden or len(hidden[0]) != len(X) or hidden[0].dtype != dtype:
            self._activations = hidden = []  # frees the old buffers before new ones are made
            hidden = [xp.empty((len(X), size), dtype) for size in self.sizes[1:-1]]
        codes = xp.empty((len(X), self.sizes[-1]), dtype)
        self._activations = [X.astype(dtype, copy=False), *hidden]

        layers = _split(self.parameters.astype(dtype, copy=False), self.sizes)
        for rows in blocks(len(X), BLOCK_ROWS * device.BLOCK_FACTOR):
            a = self._activations[0][rows]
            for (W, b), kind, out in zip(layers, self._kinds, [*hidden, codes], strict=True):
                a = apply_layer(a, W, b, kind == "logistic", out[rows])
                if kind == "relu":
                    xp.maximum(a, 0, out=a)
        return codes

    def backward(self, gradient: ArrayLike) -> Array:
        """Turn the gradient with respect to the last `forward`'s codes into a new flat array:
        the gradient with respect to `parameters`.

        Rows whose gradient is zero cost nothing. Under a hinge loss, that is soon most of them.
        """
        device, gradient = kernels.active(), self._checked(gradient)
        total = device.xp.zeros(len(self.parameters), gradient.dtype)
        layers = _split(self.parameters.astype(total.dtype, copy=False), self.sizes)
        sums = _split(total, self.sizes)
        active = device.xp.flatnonzero(gradient.any(axis=1))
        for block in blocks(len(active), BLOCK_ROWS * device.BLOCK_FACTOR):
            rows = block if len(active) == len(gradient) else active[block]  # a slice is no copy
            delta = gradient[rows]
            for layer in reversed(range(len(layers))):
                a, (W, _), (dW, db) = self._activations[layer][rows], layers[layer], sums[layer]
                if block.start == 0:
                    device.matmul(a.T, delta, dW)
                else:
                    dW += a.T @ delta
                db += delta.sum(axis=0)
                if layer > 0:
                    delta = _times_slope(delta @ W.T, a, self._kinds[layer - 1])
        return total

    def input_gradient(self, gradient: ArrayLike) -> Array:
        """As `backward`, but it gives the gradient with respect to the rows of X."""
        delta = self._checked(gradient)
        layers = _split(self.parameters.astype(delta.dtype, copy=False), self.sizes)
        kinds = ["linear", *self._kinds[:-1]]  # of each layer's input
        for (W, _), a, kind in reversed(list(zip(layers, self._activations, kinds, strict=True))):
            delta = _times_slope(delta @ W.T, a, kind)
        return delta

    def _checked(self, gradient: ArrayLike) -> Array:
        if not self._activations:
            raise ValueError("Call forward before backward.")
        X = self._activations[0]
        delta = kernels.active().xp.asarray(gradient, dtype=X.dtype)
        if delta.shape != (shape := (len(X), self.sizes[-1])):
            raise ValueError(f"gradient has shape {delta.shape}, but the codes had {shape}.")
        return delta


def apply_layer(a: Array, W: Array, b: Array, logistic: bool, out: Array | None = None) -> Array:
    """f(a W + b), in the float type of a."""
    device = kernels.active()
    out = device.matmul(a, W.astype(a.dtype, copy=False), out)
    device.activate(out, b.astype(a.dtype, copy=False), logistic)
    return out


def _times_slope(da: Array, a: Array, kind: str) -> Array:
    """In place: carry a gradient back through the units whose outputs were a."""
    if kind == "logistic":
        kernels.active().logistic_backward(da, a)
    elif kind == "relu":
        da *= a > 0
    return da


def _count(sizes: Sequence[int]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))


def _split(flat: Array, sizes: Sequence[int]) -> list[tuple[Array, Array]]:
    if flat.shape != (_count(sizes),):
        raise ValueError(f"parameters must have shape ({_count(sizes)},), not {flat.shape}.")
    layers, start = [], 0
    for inputs, outputs in pairwise(sizes):
        stop = start + (inputs + 1) * outputs
        table = flat[start:stop].reshape(inputs + 1, outputs)
        layers.append((table[:-1], table[-1]))
        start = stop
    return layers

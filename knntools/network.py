"""A fully connected network, with backpropagation written out by hand.

Layer l turns its input a into f(a W + b), where f is the logistic function, the rectifier
max(0, z) or, in a linear layer, the identity. If delta is the gradient of the loss with respect
to a W + b, then

    dW = a' delta,    db = the column sums of delta,    da = delta W',

and the layer below has delta = da f', where f' is a (1 - a), or [a > 0], or 1.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from . import kernels
from ._utils.arrays import BLOCK_ROWS, Array, Matrix, blocks
from ._utils.checks import check_choice, check_integer, float_type
from ._utils.sparse import as_rows, entry_rows, is_sparse, with_values
from .optimize import Objective

__all__ = ["Network"]

Loss = Callable[[Array], tuple[float, Array]]  # from codes to a value and its gradient


class Network:
    """A fully connected network with logistic or rectified hidden layers and a linear last layer.

    Parameters
    ----------
    sizes : sequence of int
        The width of the input, and then of each layer: ``[n_features, ..., n_components]``.
    activation : {"logistic", "relu"}, default="logistic"
        The function that the hidden layers apply.
    linear : sequence of int, default=()
        The positions of any hidden layers that are linear too. The first layer is 0.
    parameters : ndarray of shape (n_parameters,), default=None
        A flat array to use as the parameters, without a copy. None gives biases of zero and draws
        the weights from N(0, 1 / n_inputs), in float64, which gradient checks need.
    random_state : int, default=None
        The seed of those draws.

    Attributes
    ----------
    parameters : ndarray of shape (n_parameters,)
        Each layer's weights and then its biases, in one flat array. Write into it, or replace it
        with another of the same length: float32 is twice as fast as float64.
    sizes : tuple of int
        The width of the input, and then of each layer.
    layers : list of (ndarray, ndarray)
        Each layer's weights and biases, as views of `parameters`.

    Examples
    --------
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
        self._activations: list[Matrix] = []
        self.parameters = np.zeros(_count(self.sizes)) if parameters is None else parameters
        layers = self.layers  # checks the length
        if parameters is None:
            rng = np.random.default_rng(random_state)
            for W, _ in layers:
                W[...] = rng.normal(scale=len(W) ** -0.5, size=W.shape)

    @property
    def layers(self) -> list[tuple[Array, Array]]:
        """Each layer's weights and biases, as views of `parameters`.

        Returns
        -------
        list of (ndarray, ndarray)
            For each layer, the weights of shape (n_inputs, n_outputs) and the biases of shape
            (n_outputs,). Writing into them changes the network.

        Examples
        --------
        >>> [(W.shape, b.shape) for W, b in Network([4, 8, 2]).layers]
        [((4, 8), (8,)), ((8, 2), (2,))]
        """
        return _split(self.parameters, self.sizes)

    def forward(self, X: ArrayLike) -> Array:
        """Compute the codes of the rows of X, and keep every layer's output for `backward`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to encode. They may be sparse.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The output of the last layer. The arithmetic is in float32 if both X and the parameters
            are, or else in float64.

        Examples
        --------
        The forward pass in plain NumPy, for one hidden layer:

        >>> network = Network([4, 8, 2], random_state=0)
        >>> (W1, b1), (W2, b2) = network.layers
        >>> X = np.linspace(-1, 1, 12).reshape(3, 4)
        >>> hidden = 1 / (1 + np.exp(-(X @ W1 + b1)))
        >>> np.allclose(network.forward(X), hidden @ W2 + b2)
        True
        """
        device = kernels.active()
        xp = device.xp
        X = cast(Array, as_rows(X) if is_sparse(X) else kernels.operand(X))
        if X.shape[1] != self.sizes[0]:
            raise ValueError(f"X has {X.shape[1]} columns, but the network takes {self.sizes[0]}.")
        n, dtype = X.shape[0], np.result_type(float_type(X), self.parameters.dtype)
        hidden = self._activations[1:]
        if not hidden or len(hidden[0]) != n or hidden[0].dtype != dtype:
            self._activations = hidden = []  # frees the old buffers before new ones are made
            hidden = [xp.empty((n, size), dtype) for size in self.sizes[1:-1]]
        codes = xp.empty((n, self.sizes[-1]), dtype)
        self._activations = [X.astype(dtype, copy=False), *hidden]

        layers = _split(self.parameters.astype(dtype, copy=False), self.sizes)
        for rows in blocks(n, BLOCK_ROWS * device.BLOCK_FACTOR):
            a = self._activations[0][rows]
            for (W, b), kind, out in zip(layers, self._kinds, [*hidden, codes], strict=True):
                a = apply_layer(a, W, b, kind == "logistic", out[rows])
                if kind == "relu":
                    xp.maximum(a, 0, out=a)
        return codes

    def backward(self, gradient: ArrayLike) -> Array:
        """Compute the gradient of a loss with respect to `parameters`, by backpropagation.

        Call `forward` first. Rows whose gradient is zero are skipped and cost nothing. Under a
        hinge loss, that is soon most of them.

        Parameters
        ----------
        gradient : array-like of shape (n_samples, n_components)
            The gradient of the loss with respect to the codes from the last call of `forward`.

        Returns
        -------
        ndarray of shape (n_parameters,)
            A new flat array, in the same order as `parameters`.

        References
        ----------
        Rumelhart, Hinton and Williams (1986). Learning representations by back-propagating errors.

        Examples
        --------
        Backpropagation in plain NumPy, for one hidden layer. The loss is the sum of the squared
        codes, and each delta is its gradient with respect to a layer's weighted sums:

        >>> network = Network([4, 8, 2], random_state=0)
        >>> (W1, b1), (W2, b2) = network.layers
        >>> X = np.linspace(-1, 1, 12).reshape(3, 4)
        >>> hidden = 1 / (1 + np.exp(-(X @ W1 + b1)))
        >>> delta2 = 2 * (hidden @ W2 + b2)
        >>> delta1 = (delta2 @ W2.T) * hidden * (1 - hidden)
        >>> dW1, db1 = X.T @ delta1, delta1.sum(axis=0)
        >>> dW2, db2 = hidden.T @ delta2, delta2.sum(axis=0)
        >>> by_hand = np.concatenate([dW1.ravel(), db1, dW2.ravel(), db2])
        >>> np.allclose(network.backward(2 * network.forward(X)), by_hand)
        True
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
                if block.start == 0 and not is_sparse(a):
                    device.matmul(a.T, delta, dW)
                else:
                    dW += a.T @ delta
                db += delta.sum(axis=0)
                if layer > 0:
                    delta = _times_slope(delta @ W.T, a, self._kinds[layer - 1])
        return total

    def input_gradient(self, gradient: ArrayLike) -> Array:
        """Compute the gradient of a loss with respect to the rows of X, by backpropagation.

        Call `forward` on X first.

        Parameters
        ----------
        gradient : array-like of shape (n_samples, n_components)
            The gradient of the loss with respect to the codes from the last call of `forward`.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The gradient with respect to each cell of X. For a sparse X, it is a sparse matrix
            with only the cells that X stores.

        Examples
        --------
        >>> network = Network([4, 2], random_state=0)  # one linear layer
        >>> ((W, b),) = network.layers
        >>> codes = network.forward(np.ones((3, 4)))
        >>> np.allclose(network.input_gradient(2 * codes), 2 * codes @ W.T)
        True
        """
        delta = self._checked(gradient)
        layers = _split(self.parameters.astype(delta.dtype, copy=False), self.sizes)
        kinds = ["linear", *self._kinds[:-1]]  # of each layer's input
        for (W, _), a, kind in reversed(list(zip(layers, self._activations, kinds, strict=True))):
            if is_sparse(a):
                return with_values(a, np.einsum("ij,ij->i", delta[entry_rows(a)], W[a.indices]))
            delta = _times_slope(delta @ W.T, a, kind)
        return delta

    def _checked(self, gradient: ArrayLike) -> Array:
        if not self._activations:
            raise ValueError("Call forward before backward.")
        X = self._activations[0]
        delta = kernels.active().xp.asarray(gradient, dtype=X.dtype)
        if delta.shape != (shape := (X.shape[0], self.sizes[-1])):
            raise ValueError(f"gradient has shape {delta.shape}, but the codes had {shape}.")
        return delta


def backpropagation(network: Network, X: Array, loss: Loss, weight_decay: float = 0) -> Objective:
    """The loss of the codes of X, and its gradient, as a function of the network's parameters.

    Each row adds weight_decay |parameters|^2 / 2, so that its strength does not depend on n.
    """

    def objective(parameters: Array) -> tuple[float, Array]:
        network.parameters[...] = parameters
        value, code_gradient = loss(network.forward(X))
        gradient = network.backward(code_gradient)
        if weight_decay:
            value += X.shape[0] * weight_decay * float(parameters @ parameters) / 2
            gradient += X.shape[0] * weight_decay * parameters
        return value, gradient

    return objective


def zero_parameters(sizes: Sequence[int], dtype: type = np.float32) -> Array:
    """The parameters of a network of those sizes, on the device."""
    return kernels.active().xp.zeros(_count(sizes), dtype)


def set_layer(network: Network, layer: int, *arrays: Array) -> None:
    """Copy in a layer's weights and, if they are given, its biases."""
    for target, values in zip(network.layers[layer], arrays, strict=False):
        target[...] = kernels.active().to_device(values)


def apply_layer(a: Array, W: Array, b: Array, logistic: bool, out: Array | None = None) -> Array:
    """f(a W + b), in the float type of a."""
    device = kernels.active()
    if is_sparse(a) and out is not None:
        out[...] = a @ W
    else:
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

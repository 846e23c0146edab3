"""The encoder for tables: a gate on each input column, then a linear path beside a hidden layer.

Let s give each feature the gate of its input column. For a row of features x,

    [u, linear] = (s x) W + b,    hidden = u logistic(u),    code = linear + hidden V.

The hidden units are SiLUs. The gates scale the rows of W, which is cheaper than scaling a batch.
If delta is the gradient of the loss with respect to [u, linear], and G = x' delta, then

    dW = s G,    ds = the row sums of G W,    db = the column sums of delta,

where s G and G W are taken cell by cell. A gate's gradient is the sum of ds over its features.
"""

import math

import numpy as np

from ... import kernels
from ..._utils.arrays import Array
from ...network import apply_layer

_GATE_SCALE = 3  # a gate is this times its parameter, so Adam moves it this many times as fast


class GatedEncoder:
    """`sources` gives the input column of each feature, in an array on the host.

    `parameters` is one flat array on the device: the gates, W, b and V. It may be replaced.
    """

    def __init__(self, sources: Array, n_hidden: int, n_components: int) -> None:
        device, width = kernels.active(), n_hidden + n_components
        columns, gate_of = np.unique(sources, return_inverse=True)
        self.sources, self.n_hidden, self.n_components = sources, n_hidden, n_components
        self._gate_of, self._gate_on_host = device.to_device(gate_of), gate_of
        self._shapes = (len(columns),), (len(sources), width), (width,), (n_hidden, n_components)
        self.parameters = device.xp.zeros(sum(map(math.prod, self._shapes)), np.float32)

    def start_at_random(self, rng: np.random.Generator) -> None:
        """Open gates and small weights, so that at first every row has many neighbours."""
        gates, W, b, V = self._split(self.parameters)
        gates[...] = 1 / _GATE_SCALE
        for part, spread in (W, 0.25 / math.sqrt(len(W) or 1)), (b, 0.1), (V, 0.6 / len(V) ** 0.5):
            part[...] = kernels.active().to_device(rng.normal(0, spread, part.shape), part.dtype)

    def first_layer(self) -> tuple[Array, Array]:
        """The weights, with the gates applied, and the biases."""
        gates, W, b, _ = self._split(self.parameters)
        return _GATE_SCALE * gates[self._gate_of][:, None] * W, b

    def last_layer(self) -> Array:
        return self._split(self.parameters)[-1]

    def forward(self, features: Array, kept: Array | float = 1) -> Array:
        """The codes of some rows of features. It keeps what `backward` needs.

        For dropout, `kept` (rows, n_hidden) multiplies the hidden units.
        """
        self._features = features
        return self.codes_from_sums(
            apply_layer(features, *self.first_layer(), logistic=False), kept
        )

    def codes_from_sums(self, sums: Array, kept: Array | float = 1) -> Array:
        """The rest of `forward`, from the first layer's output [u, linear]."""
        device, V = kernels.active(), self.last_layer()
        u, linear = sums[:, : self.n_hidden], sums[:, self.n_hidden :]
        self._logistic = u.copy()
        device.activate(self._logistic, device.xp.zeros(self.n_hidden, u.dtype), True)
        self._passed = self._logistic * kept
        self._hidden = u * self._passed
        return linear + device.matmul(self._hidden, V)

    def backward(self, code_gradient: Array) -> Array:
        """The gradient of a loss with respect to `parameters`, after `forward`."""
        device = kernels.active()
        xp, (gates, W, _, V) = device.xp, self._split(self.parameters)
        gradient = xp.empty_like(self.parameters)
        dgates, dW, db, dV = self._split(gradient)

        device.matmul(self._hidden.T, code_gradient, dV)
        slope = self._passed + self._hidden * (1 - self._logistic)
        delta = xp.concatenate([slope * device.matmul(code_gradient, V.T), code_gradient], axis=1)
        db[...] = delta.sum(axis=0)
        device.matmul(self._features.T, delta, dW)
        # On the host, because a GPU would add them in any order.
        sums = np.bincount(self._gate_on_host, device.to_host(xp.einsum("ij,ij->i", dW, W)))
        dgates[...] = device.to_device(_GATE_SCALE * sums)
        dW *= _GATE_SCALE * gates[self._gate_of][:, None]
        return gradient

    def add_penalty(self, gradient: Array, l1: float, l2: float) -> None:
        """In place: add the gradient of l1 sum |gates| + l2 sum W^2, which shuts idle gates."""
        (gates, W, _, _), (dgates, dW, _, _) = self._split(self.parameters), self._split(gradient)
        dgates += l1 * _GATE_SCALE * kernels.active().xp.sign(gates)
        dW += 2 * l2 * W

    def _split(self, flat: Array) -> list[Array]:
        parts, start = [], 0
        for shape in self._shapes:
            parts.append(flat[start : start + math.prod(shape)].reshape(shape))
            start += math.prod(shape)
        return parts

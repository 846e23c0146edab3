"""The encoder for tables: a gate on each input column, then a linear path beside a hidden layer.

Let s give each feature the gate of its input column. For a row of features x,

    [u, linear] = (s x) W + b,    hidden = u logistic(u),    code = linear + hidden V.

The hidden units are SiLUs. The gates scale the rows of W, which is cheaper than scaling a batch.
If delta is the gradient of the loss with respect to [u, linear], and G = x' delta, then

    dW = s G,    ds = the row sums of G W,    db = the column sums of delta,

where s G and G W are taken cell by cell. A gate's gradient is the sum of ds over its features.
"""

import math
from itertools import accumulate

import numpy as np

from ... import kernels
from ..._utils.arrays import Array

_GATE_SCALE = 3  # a gate is this times its parameter, so Adam moves it this many times as fast


class GatedEncoder:
    """`sources` gives the input column of each feature, in an array on the host.

    `parameters` is one flat array on the device: the gates, W, b and V. It may be replaced.
    A matrix of such rows is a stack of encoders, whose other arrays have one more axis in front.
    """

    def __init__(self, sources: Array, n_hidden: int, n_components: int) -> None:
        device, width = kernels.active(), n_hidden + n_components
        columns, gate_of = np.unique(sources, return_inverse=True)
        self.n_hidden, self.n_components = n_hidden, n_components
        self._gate_of, self._by_gate = device.to_device(gate_of), np.argsort(gate_of, kind="stable")
        self._firsts = np.searchsorted(gate_of[self._by_gate], range(len(columns)))
        self._shapes = (len(columns),), (len(sources), width), (width,), (n_hidden, n_components)
        self._ends = list(accumulate(map(math.prod, self._shapes)))
        self.parameters = device.xp.zeros(self._ends[-1], np.float32)

    def start_at_random(self, rng: np.random.Generator) -> None:
        """Open gates and small weights, so that at first every row has many neighbours."""
        gates, W, b, V = self._split(self.parameters)
        gates[...] = 1 / _GATE_SCALE
        for part, spread in (W, 0.25 / math.sqrt(len(W) or 1)), (b, 0.1), (V, 0.6 / len(V) ** 0.5):
            part[...] = kernels.active().to_device(rng.normal(0, spread, part.shape), part.dtype)

    def first_layer(self) -> tuple[Array, Array]:
        """The weights, with the gates applied, and the biases."""
        gates, W, b, _ = self._split(self.parameters)
        return _GATE_SCALE * gates[..., self._gate_of, None] * W, b

    def last_layer(self) -> Array:
        return self._split(self.parameters)[-1]

    def forward(self, features: Array, kept: Array | None = None) -> Array:
        """The codes of some rows of features. It keeps what `backward` needs.

        For dropout, `kept` (rows, n_hidden) multiplies the hidden units.
        """
        self._features = features
        return self.codes_from_sums(features @ self.first_layer()[0], kept)

    def codes_from_sums(self, sums: Array, kept: Array | None = None) -> Array:
        """The rest of `forward`, from (s x) W, which it overwrites."""
        device, (_, _, b, V) = kernels.active(), self._split(self.parameters)
        if kept is None:
            kept = device.xp.ones((*sums.shape[:-1], self.n_hidden), sums.dtype)
        self._slopes, self._hidden = device.silu_units(sums, b, kept), sums[..., : self.n_hidden]
        return sums[..., self.n_hidden :] + self._hidden @ V

    def backward(self, code_gradient: Array, l1: float, l2: float) -> Array:
        """After `forward`: the gradient, at `parameters`, of a loss + l1 sum |gates| + l2 sum W^2.

        Together the two penalties shut idle gates.
        """
        device, (gates, W, _, V) = kernels.active(), self._split(self.parameters)
        xp, delta = device.xp, self._slopes
        dgates, dW, db, dV = self._split(gradient := xp.empty_like(self.parameters))

        xp.matmul(self._hidden.swapaxes(-1, -2), code_gradient, dV)
        delta[..., : self.n_hidden] *= code_gradient @ V.swapaxes(-1, -2)
        delta[..., self.n_hidden :] = code_gradient
        db[...] = xp.einsum("...ij->...j", delta)
        xp.matmul(self._features.swapaxes(-1, -2), delta, dW)
        s = _GATE_SCALE * gates.take(self._gate_of, -1)
        ds = xp.empty_like(s)
        for m in np.ndindex(s.shape[:-1]):
            ds[m] = device.through_gates(dW[m], W[m], s[m], 2 * l2)
        # On the host, because a GPU would add them in any order.
        sums = np.add.reduceat(device.to_host(ds)[..., self._by_gate], self._firsts, -1)
        dgates[...] = _GATE_SCALE * (device.to_device(sums) + l1 * xp.sign(gates))
        return gradient

    def _split(self, flat: Array) -> tuple[Array, Array, Array, Array]:
        (i, j, k, _), (_, of_W, _, of_V), stack = self._ends, self._shapes, flat.shape[:-1]
        W, V = flat[..., i:j].reshape(stack + of_W), flat[..., k:].reshape(stack + of_V)
        return flat[..., :i], W, flat[..., j:k], V

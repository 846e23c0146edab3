"""Restricted Boltzmann machines, trained by contrastive divergence.

With visible units v, hidden units h, weights W and biases b and c, the energy is

    E(v, h) = -v W h - b.v - c.h    (+ |v|^2 / 2 if v is Gaussian, + |h|^2 / 2 if h is)

so, given one layer, the units of the other are independent. A binary hidden unit is on with
probability logistic(v W + c), and a Gaussian one is N(v W + c, 1); visible units likewise.

CD-k moves W along <v h> under the data, less <v h> after k steps of Gibbs sampling from the data.
As in Hinton and Salakhutdinov (2006), only the hidden states that drive a reconstruction are
sampled. Everything else uses the means, which are less noisy.
"""

from dataclasses import dataclass

import numpy as np

from . import kernels
from ._rows import Rows, shuffled_batches
from ._utils.arrays import Array
from .network import apply_layer


@dataclass(frozen=True)
class Recipe:
    """The settings of contrastive divergence. The defaults are Hinton and Salakhutdinov's."""

    learning_rate: float | None = None  # None: whichever suits the units
    momentum: float = 0.9
    weight_decay: float = 0.0002
    batch_size: int = 100
    cd_steps: int = 1
    # If given, the rate falls to zero over the last 30% of this many epochs. The weights then
    # settle, where a constant rate leaves them wherever the last few batches threw them.
    anneal_over: int | None = None


class Machine:
    """One RBM, in float32.

    `state` holds all that training changes: W, b and c, and then the velocity of each.
    """

    def __init__(
        self, state: Array, n_visible: int, binary_visible: bool, binary_hidden: bool
    ) -> None:
        self.state = state
        self.binary_visible, self.binary_hidden = binary_visible, binary_hidden
        n_hidden = (state.shape[1] - n_visible) // (n_visible + 1)
        self.W = state[0, : n_visible * n_hidden].reshape(n_visible, n_hidden)
        self.b, self.c = state[0, self.W.size : -n_hidden], state[0, -n_hidden:]

    @classmethod
    def untrained(
        cls,
        n_visible: int,
        n_hidden: int,
        binary_visible: bool,
        binary_hidden: bool,
        rng: np.random.Generator,
    ) -> "Machine":
        xp = kernels.active().xp
        state = xp.zeros((2, n_visible * n_hidden + n_visible + n_hidden), dtype=np.float32)
        machine = cls(state, n_visible, binary_visible, binary_hidden)
        machine.W[...] = xp.asarray(0.1 * rng.standard_normal(machine.W.shape, dtype=np.float32))
        return machine

    def hidden_means(self, visible: Array, out: Array | None = None) -> Array:
        return apply_layer(visible, self.W, self.c, self.binary_hidden, out)

    def visible_means(self, hidden: Array, out: Array | None = None) -> Array:
        return apply_layer(hidden, self.W.T, self.b, self.binary_visible, out)

    def free_energy(self, visible: Array) -> Array:
        """-log of exp(-E(v, h)) summed over h, so p(v) is proportional to exp(-free energy)."""
        xp = kernels.active().xp
        z = apply_layer(visible, self.W, self.c, False)
        hidden_terms = xp.logaddexp(0, z) if self.binary_hidden else z * z / 2
        energy = -visible @ self.b - hidden_terms.sum(axis=1)
        return energy if self.binary_visible else energy + (visible * visible).sum(axis=1) / 2

    def sample(self, n: int, steps: int, rng: np.random.Generator) -> Array:
        """The visible states of n Gibbs chains, after `steps` steps from random hidden states."""
        xp = kernels.active().xp
        visible = xp.empty((n, len(self.b)), dtype=np.float32)
        hidden = xp.empty((n, len(self.c)), dtype=np.float32)
        _draw(xp.zeros_like(hidden), xp.zeros_like(self.c), self.binary_hidden, rng, hidden)
        for _ in range(steps):
            _draw(hidden @ self.W.T, self.b, self.binary_visible, rng, visible)
            _draw(visible @ self.W, self.c, self.binary_hidden, rng, hidden)
        return visible

    def train_epoch(self, X: Rows, epoch: int, recipe: Recipe, rng: np.random.Generator) -> float:
        """One pass over the rows in random order. Returns the mean squared reconstruction error."""
        device = kernels.active()
        xp = device.xp
        rate = self._safe_rate() if recipe.learning_rate is None else recipe.learning_rate
        if recipe.anneal_over:
            rate *= min(1, (1 - epoch / recipe.anneal_over) / 0.3)
        # The first gradients are large, and full momentum would overshoot.
        momentum = min(recipe.momentum, 0.5) if epoch < 5 else recipe.momentum
        size = min(recipe.batch_size, len(X))
        # Data rows lie above their reconstructions, so that one product gives both statistics.
        visible = xp.empty((2 * size, len(self.b)), dtype=np.float32)
        hidden = xp.empty((2 * size, len(self.c)), dtype=np.float32)
        states, dW = xp.empty_like(hidden[:size]), xp.empty_like(self.W)
        errors, decay = xp.zeros_like(self.b), rate * recipe.weight_decay

        for batch in shuffled_batches(X, size, rng):
            n = len(batch)
            v, h = visible[: 2 * n], hidden[: 2 * n]
            v[:n] = batch
            for step in range(recipe.cd_steps):
                half = slice(0, n) if step == 0 else slice(n, 2 * n)
                device.matmul(v[half], self.W, h[half])
                _draw(h[half], self.c, self.binary_hidden, rng, states[:n])
                self.visible_means(states[:n], out=v[n:])
            self.hidden_means(v[n:], out=h[n:])

            h[n:] *= -1
            device.matmul(v.T, h, dW)
            device.update_rbm(self.state, v, h, dW, errors, momentum, rate / n, decay)
        return float(errors.sum()) / (len(X) * len(self.b))

    def _safe_rate(self) -> float:
        """Gaussian units are unbounded, and diverge at the rate that suits binary ones."""
        return 0.1 if self.binary_visible and self.binary_hidden else 0.001


def _draw(z: Array, bias: Array, binary: bool, rng: np.random.Generator, states: Array) -> None:
    """Turn z into the units' means, and draw their states."""
    kernels.active().activate_and_sample(z, bias, binary, rng.bit_generator.random_raw(), states)

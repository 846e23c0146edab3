"""Restricted Boltzmann machines, trained by contrastive divergence.

With visible units v, hidden units h, weights W and biases b and c, the energy is

    E(v, h) = -v W h - b.v - c.h    (+ |v|^2 / 2 if v is Gaussian, + |h|^2 / 2 if h is)

so, given one layer, the units of the other are independent. A binary hidden unit is on with
probability logistic(v W + c), and a Gaussian one is N(v W + c, 1); visible units likewise.

CD-k moves W along <v h> under the data, less <v h> after k steps of Gibbs sampling from the data.
As in Hinton and Salakhutdinov (2006), only the hidden states that drive a reconstruction are
sampled. Everything else uses the means, which are less noisy.
"""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from . import kernels
from ._utils.arrays import Array
from ._utils.checks import as_matrix, check_choice, check_integer, check_number
from .network import apply_layer

__all__ = ["contrastive_divergence"]


def contrastive_divergence(
    X: ArrayLike,
    W: ArrayLike,
    b: ArrayLike,
    c: ArrayLike,
    *,
    learning_rate: float = 0.1,
    cd_steps: int = 1,
    visible: str = "binary",
    hidden: str = "binary",
    random_state: int | np.random.Generator | None = None,
) -> tuple[Array, Array, Array]:
    """Make one update of an RBM by contrastive divergence.

    `knntools.RBM` repeats this update over batches of rows, with momentum and weight decay.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_visible)
        A batch of rows. For binary visible units they must lie in [0, 1].
    W : array-like of shape (n_visible, n_hidden)
        The weights.
    b : array-like of shape (n_visible,)
        The visible biases.
    c : array-like of shape (n_hidden,)
        The hidden biases.
    learning_rate : float, default=0.1
        The size of the step. With Gaussian units, use about 0.001.
    cd_steps : int, default=1
        The steps of Gibbs sampling: the k of CD-k.
    visible, hidden : {"binary", "gaussian"}, default="binary"
        The kind of unit on each side. Gaussian units have a variance of 1.
    random_state : int or Generator, default=None
        The seed for sampling the hidden states.

    Returns
    -------
    W : ndarray of shape (n_visible, n_hidden)
        The new weights. All three results are new float32 arrays.
    b : ndarray of shape (n_visible,)
        The new visible biases.
    c : ndarray of shape (n_hidden,)
        The new hidden biases.

    References
    ----------
    Hinton (2002). Training products of experts by minimizing contrastive divergence.

    Min, Stanley, Yuan, Bonner and Zhang (2009). Large-margin kNN classification using a deep
    encoder network. Section 3, Eqs. 5 to 8.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, W, b, c = rng.random((100_000, 4)), rng.normal(size=(4, 3)), np.zeros(4), np.zeros(3)
    >>> new = contrastive_divergence(X, W, b, c, learning_rate=1, random_state=0)

    The same in plain NumPy. It draws other hidden states, so it agrees up to sampling noise:

    >>> from scipy.special import expit as logistic
    >>> h = logistic(X @ W + c)  # Eq. 6
    >>> v1 = logistic((rng.random(h.shape) < h) @ W.T + b)  # Eq. 5, from sampled states
    >>> h1 = logistic(v1 @ W + c)
    >>> plain = W + (X.T @ h - v1.T @ h1) / len(X), b + (X - v1).mean(0), c + (h - h1).mean(0)
    >>> [np.allclose(ours, theirs, atol=0.005) for ours, theirs in zip(new, plain)]
    [True, True, True]
    """
    X, W = as_matrix(X), as_matrix(W, "W")
    if (X.shape[1:], np.shape(b), np.shape(c)) != (W.shape[:1], W.shape[:1], W.shape[1:]):
        raise ValueError(
            f"X {X.shape}, b {np.shape(b)} and c {np.shape(c)} do not match W {W.shape}, which "
            "has a row for each visible unit and a column for each hidden unit."
        )
    check_number("learning_rate", learning_rate, 0, math.inf)
    check_integer("cd_steps", cd_steps, 1)
    check_choice("visible", visible, "binary", "gaussian")
    check_choice("hidden", hidden, "binary", "gaussian")
    if visible == "binary" and not 0 <= X.min() <= X.max() <= 1:
        raise ValueError("Binary units need X in [0, 1]. Scale it, or use visible='gaussian'.")

    values = np.concatenate([W.ravel(), *as_matrix([b], "b"), *as_matrix([c], "c")])
    state = np.array([values, np.zeros_like(values)], np.float32)
    rbm = RBMLayer(state, len(W), visible == "binary", hidden == "binary")
    trainer = ContrastiveDivergence(rbm, len(X), learning_rate, 0, 0, cd_steps)
    trainer.update(X, np.random.default_rng(random_state))
    return rbm.W, rbm.b, rbm.c


class RBMLayer:
    """The weights of one RBM, in float32, and what can be computed from them.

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
    def random(
        cls, n_visible: int, n_hidden: int, binary: tuple[bool, bool], rng: np.random.Generator
    ) -> Self:
        """Small random weights. `binary` gives the kinds of the visible and the hidden units."""
        xp = kernels.active().xp
        state = xp.zeros((2, n_visible * n_hidden + n_visible + n_hidden), dtype=np.float32)
        rbm = cls(state, n_visible, *binary)
        rbm.W[...] = xp.asarray(0.1 * rng.standard_normal(rbm.W.shape, dtype=np.float32))
        return rbm

    @property
    def safe_rate(self) -> float:
        """Gaussian units are unbounded, and diverge at the learning rate that suits binary ones."""
        return 0.1 if self.binary_visible and self.binary_hidden else 0.001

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


class ContrastiveDivergence:
    """Updates an RBM in place, with momentum and weight decay, reusing its buffers.

    `squared_errors` sums each visible unit's reconstruction error over the updates. The numbers of
    the equations are those of Min et al. (2009).
    """

    def __init__(
        self, rbm: RBMLayer, batch_size: int, rate: float, momentum: float, decay: float, steps: int
    ) -> None:
        xp = kernels.active().xp
        self.rbm, self.squared_errors = rbm, xp.zeros_like(rbm.b)
        self._rate, self._momentum, self._decay, self._steps = rate, momentum, decay, steps
        # The data lie above their reconstructions, so that one product gives both statistics.
        self._visible = xp.empty((2 * batch_size, len(rbm.b)), dtype=np.float32)
        self._hidden = xp.empty((2 * batch_size, len(rbm.c)), dtype=np.float32)
        self._states, self._dW = xp.empty_like(self._hidden[:batch_size]), xp.empty_like(rbm.W)

    def update(self, batch: Array, rng: np.random.Generator) -> None:
        device, rbm, n = kernels.active(), self.rbm, len(batch)
        v, h, states = self._visible[: 2 * n], self._hidden[: 2 * n], self._states[:n]
        data, model = slice(0, n), slice(n, 2 * n)

        # Gibbs sampling from the data: draw the hidden states, and reconstruct the visible units.
        v[data] = batch
        for side in [data] + [model] * (self._steps - 1):
            device.matmul(v[side], rbm.W, h[side])
            _draw(h[side], rbm.c, rbm.binary_hidden, rng, states)  # Eq. 6: h now holds the means
            rbm.visible_means(states, out=v[model])  # Eq. 5
        rbm.hidden_means(v[model], out=h[model])

        # Eq. 8: dW = <v h> under the data - <v h> under the model, and the biases likewise.
        h[model] *= -1
        device.matmul(v.T, h, self._dW)
        factors = self._momentum, self._rate / n, self._rate * self._decay
        # velocity <- momentum velocity + rate (dW / n - decay W), and then W <- W + velocity.
        device.update_rbm(rbm.state, v, h, self._dW, self.squared_errors, factors)


def _draw(z: Array, bias: Array, binary: bool, rng: np.random.Generator, states: Array) -> None:
    """Turn z into the units' means, and draw their states."""
    kernels.active().activate_and_sample(z, bias, binary, rng.bit_generator.random_raw(), states)

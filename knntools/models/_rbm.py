"""The restricted Boltzmann machine as an estimator. The mathematics is in `_boltzmann`."""

import math
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._boltzmann import Machine, Recipe
from .._rows import RowMap, Rows
from .._utils.arrays import Array, blocks
from .._utils.checks import check_choice, check_integer, check_memory, check_number, warn
from ..io._model_file import FilePath
from . import _scaling
from ._fields import Fields
from ._learner import (
    Learner,
    Seed,
    draw_seed,
    require_unit_range,
    warn_if_reconstruction_is_poor,
)
from ._run import Callback
from ._training import train_machine

_STAGE = "rbm"


class RBM(Learner):
    """A restricted Boltzmann machine, trained by contrastive divergence.

    Parameters
    ----------
    n_components : hidden units.
    visible, hidden : the kind of unit on each side, "binary" or "gaussian" (of variance 1).
    epochs : passes over the data. "auto" is 50, or more where that would be too few updates.
    batch_size : the most rows in one update.
    learning_rate : "auto" is 0.1 if both sides are binary, and 0.001 if not.
    momentum : held to 0.5 at most during the first five epochs.
    weight_decay : the L2 cost on the weights.
    cd_steps : the k of CD-k.
    scale : "columns", "global", None or "auto". Binary visible units get data in [0, 1], and
        Gaussian ones get standardised data.
    random_state, verbose, callback, device, n_jobs : as in every learner; see docs/api.md.

    Attributes
    ----------
    components_ : the weights (n_components, n_features), which act on the scaled data.
    intercept_visible_, intercept_hidden_ : the biases.

    >>> from knntools import datasets
    >>> X = datasets.load("digits").X
    >>> rbm = RBM(32, epochs=10, random_state=0).fit(X)
    >>> rbm.transform(X).shape, rbm.sample(3, random_state=0).shape
    ((1797, 32), (3, 64))
    """

    n_components: int
    _state: Array
    _binary: tuple[bool, bool]
    _fields: ClassVar[Fields] = {"_state": "f halves state", "_binary": tuple}

    def __init__(
        self,
        n_components: int = 256,
        *,
        visible: str = "binary",
        hidden: str = "binary",
        epochs: int | str = "auto",
        batch_size: int = 100,
        learning_rate: float | str = "auto",
        momentum: float = 0.9,
        weight_decay: float = 0.0002,
        cd_steps: int = 1,
        scale: str | None = "auto",
        random_state: Seed = None,
        verbose: bool = False,
        callback: Callback | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.visible = visible
        self.hidden = hidden
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.cd_steps = cd_steps
        self.scale = scale
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback
        self.device = device
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None, *, checkpoint: FilePath | None = None) -> Self:
        """Train on the rows X (n, d); y is ignored.

        With `checkpoint`, keep the progress in that file, and resume from it if it exists.
        """
        with self._draft() as model:
            rows = model._learn_columns(X)
            epochs = self.epochs
            if isinstance(epochs, str):
                epochs = auto_epochs(len(rows), self.batch_size)
            scaled = model._train(rows, epochs, checkpoint)
            if model.n_iter_ == epochs:
                machine = model._machine()
                warn_if_reconstruction_is_poor(
                    scaled,
                    lambda rows: machine.visible_means(machine.hidden_means(rows)),
                    "Try more epochs, another learning_rate, or scale='columns'.",
                )
        return self

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Train for one more epoch on these rows. The first call fixes the scaling."""
        with self._draft() as model:
            if self.__sklearn_is_fitted__():
                model._train_further(model._match_columns(X))
            else:
                model._train(model._learn_columns(X), 1, None)
        return self

    def inverse_transform(self, codes: ArrayLike) -> Array:
        """The means of the visible units given these hidden values, in the input's units."""
        with self._in_use():
            return self._from_codes(codes, self._machine().visible_means)

    def free_energy(self, X: ArrayLike) -> Array:
        """-log p(row) + a constant, for each row: lower is more probable."""
        with self._in_use():
            return self._map_scaled(self._machine().free_energy, self._match_columns(X))

    def sample(self, n_samples: int = 1, *, steps: int = 1000, random_state: Seed = None) -> Array:
        """Draw rows, in the input's units, each after `steps` of Gibbs sampling from noise.

        `random_state` defaults to the estimator's.
        """
        with self._in_use():
            check_integer("n_samples", n_samples, 1)
            check_integer("steps", steps, 1)
            check_memory(12 * n_samples * self.n_features_in_, "The sample", "Lower n_samples.")
            seed = draw_seed(self.random_state if random_state is None else random_state)
            rng, machine = np.random.default_rng(seed), self._machine()
            sizes, to_host = (b.stop - b.start for b in blocks(n_samples)), kernels.active().to_host
            parts = [to_host(machine.sample(size, steps, rng)) for size in sizes]
        return np.vstack(parts) * self._span + self._offset

    @property
    def components_(self) -> Array:
        return self._machine().W.T

    @property
    def intercept_visible_(self) -> Array:
        return self._machine().b

    @property
    def intercept_hidden_(self) -> Array:
        return self._machine().c

    def _train(self, X: Array, epochs: int, checkpoint: FilePath | None) -> Rows:
        """Train from scratch. Returns the scaled rows."""
        self.n_components_ = int(self.n_components)
        self._binary = self.visible == "binary", self.hidden == "binary"
        sizes = X.shape[1], self.n_components_
        check_memory(
            20 * math.prod(sizes) + 12 * min(self.batch_size, len(X)) * sum(sizes),
            f"An RBM of {sizes[0]:,} x {sizes[1]:,} units on {len(X):,} rows",
            "Lower n_components or batch_size.",
        )
        self._use_scaling(_scaling.for_density(X, self.scale, standardise=not self._binary[0]))
        scaled = self._scaled_rows(X)
        with self._running(checkpoint, X) as run:
            machine = Machine.untrained(*sizes, *self._binary, run.rng("weights"))
            self._state = machine.state
            recipe = self._recipe()
            train_machine(
                run, _STAGE, machine, scaled, range(epochs), recipe, lambda: self._to_codes(X)
            )
        return scaled

    def _train_further(self, X: Array) -> None:
        # A copy, because the original must survive an interruption.
        self._state = kernels.active().to_device(self._state.copy())
        scaled, epoch = self._scaled_rows(X), range(self.n_iter_, self.n_iter_ + 1)
        seed, history, machine = self._seed, self.history_, self._machine()
        with self._running(None) as run:
            run.continue_from(seed, history)
            recipe = self._recipe()
            train_machine(run, _STAGE, machine, scaled, epoch, recipe, lambda: self._to_codes(X))

    def _scaled_rows(self, X: Array) -> Rows:
        if self._binary[0] and self.scale_ is None:
            require_unit_range(X, self._scaling, "Use scale='columns', or visible='gaussian'.")
        elif self._binary[0] and np.abs(np.array(self._scaling.limits(X)) - 0.5).max() > 1:
            warn(
                "These rows lie far outside the range of the first rows, which fixed the scaling, "
                "and were clipped to it. Scale the data into [0, 1] yourself, with scale=None."
            )
        return self._training_rows(X, (0, 1) if self._binary[0] else None)

    def _recipe(self) -> Recipe:
        rate = None if isinstance(self.learning_rate, str) else self.learning_rate
        return Recipe(rate, self.momentum, self.weight_decay, self.batch_size, self.cd_steps)

    def _machine(self) -> Machine:
        self._check_fitted()
        return Machine(kernels.active().to_device(self._state), self.n_features_in_, *self._binary)

    def _encoder(self) -> RowMap:
        return self._machine().hidden_means

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in ("n_components", "batch_size", "cd_steps"):
            check_integer(name, getattr(self, name), 1)
        for name in ("visible", "hidden"):
            check_choice(name, getattr(self, name), "binary", "gaussian")
        check_integer("epochs", self.epochs, 1, "auto")
        check_number("learning_rate", self.learning_rate, 0, math.inf, "auto")
        check_number("momentum", self.momentum, 0, 1)
        check_number("weight_decay", self.weight_decay, 0, math.inf)

    def _check_loaded(self) -> None:
        machine = self._machine()
        if (len(machine.b), len(machine.c)) != (self.n_features_in_, self.n_components_):
            raise ValueError("state does not match n_components")


def auto_epochs(n_rows: int, batch_size: int) -> int:
    """The published 50, or on a small table as many as make 2,000 updates, up to 500."""
    return min(max(50, 2000 // -(-n_rows // batch_size)), 500)

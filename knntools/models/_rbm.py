"""The restricted Boltzmann machine as an estimator. The mathematics is in `knntools.rbm`."""

import math
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._base import Learner, Saved, Seed, all_or_nothing, uses_fitted_model, with_shared_entries
from .._base.learner import draw_seed
from .._prepare import prepare
from .._prepare.choosing import Form
from .._training.checks import warn_if_reconstruction_is_poor
from .._training.pretraining import auto_rbm_epochs, train_epoch
from .._training.rows import Rows
from .._training.run import Callback, Run
from .._utils.arrays import Array, blocks
from .._utils.checks import check_choice, check_integer, check_memory, check_number, warn
from ..io._model_file import FilePath
from ..rbm import RBMLayer


@with_shared_entries
@dataclass(eq=False, repr=False)
class RBM(Learner):
    """A restricted Boltzmann machine, trained by contrastive divergence.

    Its codes are the means of the hidden units. No labels are used.

    Parameters
    ----------
    n_components : int, default=256
        The number of hidden units.
    visible, hidden : {"binary", "gaussian"}, default="binary"
        The kind of unit on each side. Gaussian units have a variance of 1.
    epochs : int or "auto", default="auto"
        Passes over the data. "auto" is 50, or on a small table enough for 2,000 updates, up to 500.
    batch_size : int, default=100
        The most rows in one update.
    learning_rate : float or "auto", default="auto"
        "auto" is 0.1 if both sides are binary, and 0.001 if not.
    momentum : float, default=0.9
        It is held to 0.5 at most during the first five epochs.
    weight_decay : float, default=0.0002
        The L2 cost on the weights.
    cd_steps : int, default=1
        The steps of Gibbs sampling in each update: the k of CD-k.
    scale : {"auto", "columns", "global"} or None, default="auto"
        "columns" gives every column the same range, "global" uses one factor for all, and None
        leaves the data alone. Binary visible units get data in [0, 1], and Gaussian ones get
        standardised data. "auto" is None for data that already fill [0, 1], "global" if the
        columns have similar ranges, and otherwise "columns".
    $learner_parameters

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights, which act on the scaled data.
    intercept_visible_ : ndarray of shape (n_features,)
        The biases of the visible units.
    intercept_hidden_ : ndarray of shape (n_components,)
        The biases of the hidden units.
    $learner_attributes

    References
    ----------
    Hinton (2002). Training products of experts by minimizing contrastive divergence.

    Hinton and Salakhutdinov (2006). Reducing the dimensionality of data with neural networks.

    Examples
    --------
    >>> from knntools import datasets
    >>> X = datasets.load("digits").X
    >>> rbm = RBM(32, epochs=10, random_state=0).fit(X)
    >>> rbm.transform(X).shape, rbm.sample(3, random_state=0).shape
    ((1797, 32), (3, 64))
    """

    n_components: int = 256
    _: KW_ONLY
    visible: str = "binary"
    hidden: str = "binary"
    epochs: int | str = "auto"
    batch_size: int = 100
    learning_rate: float | str = "auto"
    momentum: float = 0.9
    weight_decay: float = 0.0002
    cd_steps: int = 1
    scale: str | None = "auto"
    random_state: Seed = None
    verbose: bool = False
    callback: Callback | None = None
    device: str = "cpu"
    n_jobs: int | None = None

    _state: Annotated[Array, "f halves state"] = field(init=False)
    _binary: Saved[tuple[bool, bool]] = field(init=False)

    @all_or_nothing
    def fit(self, X: ArrayLike, y: object = None, *, checkpoint: FilePath | None = None) -> Self:
        """Train from random weights.

        Parameters
        ----------
        $X
        y : object, default=None
            Ignored.
        $checkpoint

        $returns_self

        Examples
        --------
        >>> from knntools import datasets
        >>> X = datasets.load("iris").X
        >>> RBM(8, random_state=0).fit(X).components_.shape
        (8, 4)
        """
        X = self._learn_columns(X)
        tame = self._choose_units_and_scaling(X)
        rows, epochs = self._scaled_rows(tame), self.epochs
        if isinstance(epochs, str):
            epochs = auto_rbm_epochs(len(X), self.batch_size)

        # Start from small random weights, and train by contrastive divergence.
        with self._training(checkpoint, tame, X) as run:
            self._start(run)
            self._train(run, rows, range(epochs))

        if self.n_iter_ == epochs:
            rbm, advice = self._rbm(), "Try more epochs, another learning_rate, or scale='columns'."
            warn_if_reconstruction_is_poor(rows, rbm.hidden_means, rbm.visible_means, advice)
        return self

    @all_or_nothing
    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Train for one more epoch on these rows. The first call fixes the scaling.

        Parameters
        ----------
        $X
        y : object, default=None
            Ignored.

        $returns_self

        Examples
        --------
        >>> from knntools import datasets
        >>> X = datasets.load("iris").X
        >>> RBM(8, random_state=0).partial_fit(X).partial_fit(X).n_iter_
        2
        """
        done = self.n_iter_ if self.__sklearn_is_fitted__() else 0
        if done:
            X = prepare(self._match_columns(X), scale=self._scaling, columns=self.columns_).X
        else:
            X = self._choose_units_and_scaling(self._learn_columns(X))
        with self._training(None, X) as run:
            if done:
                run.continue_from(self._seed, self.history_)
                # A copy, because the original must survive an interruption.
                self._state = kernels.active().to_device(self._state.copy())
            else:
                self._start(run)
            self._train(run, self._scaled_rows(X), range(done, done + 1))
        return self

    @uses_fitted_model
    def inverse_transform(self, codes: ArrayLike) -> Array:
        """Reconstruct rows from values of the hidden units.

        Parameters
        ----------
        codes : array-like of shape (n_samples, n_components)
            Hidden values, as from `transform`.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The means of the visible units, in the units of the input.

        Examples
        --------
        >>> from knntools import datasets
        >>> X = datasets.load("iris").X
        >>> rbm = RBM(8, random_state=0).fit(X)
        >>> rbm.inverse_transform(rbm.transform(X)).shape
        (150, 4)
        """
        return self._scaling.decode(self._rbm().visible_means, codes, self.n_components_)

    @uses_fitted_model
    def free_energy(self, X: ArrayLike) -> Array:
        """Compute -log p(row), up to a constant.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples,)
            The free energies. Lower is more probable.

        Examples
        --------
        >>> from knntools import datasets
        >>> X = datasets.load("iris").X
        >>> RBM(8, random_state=0).fit(X).free_energy(X[:3]).shape
        (3,)
        """
        return self._scaling.encode(self._rbm().free_energy, self._match_columns(X))

    @uses_fitted_model
    def sample(self, n_samples: int = 1, *, steps: int = 1000, random_state: Seed = None) -> Array:
        """Draw rows from the model, by Gibbs sampling from noise.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows. Each has its own chain.
        steps : int, default=1000
            The length of each chain.
        random_state : int, Generator or RandomState, default=None
            The seed. None means the estimator's.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The rows, in the units of the input.

        Examples
        --------
        >>> from knntools import datasets
        >>> X = datasets.load("iris").X
        >>> RBM(8, random_state=0).fit(X).sample(2, steps=10).shape
        (2, 4)
        """
        check_integer("n_samples", n_samples, 1)
        check_integer("steps", steps, 1)
        check_memory(12 * n_samples * self._width, "The sample", "Lower n_samples.")
        seed = draw_seed(self.random_state if random_state is None else random_state)
        rng, rbm = np.random.default_rng(seed), self._rbm()
        sizes, to_host = (b.stop - b.start for b in blocks(n_samples)), kernels.active().to_host
        parts = [to_host(rbm.sample(size, steps, rng)) for size in sizes]
        return np.vstack(parts) * self._span + self._offset

    @property
    def components_(self) -> Array:
        """The weights, of shape (n_components, n_features), which act on the scaled data."""
        return self._rbm().W.T

    @property
    def intercept_visible_(self) -> Array:
        """The biases of the visible units, of shape (n_features,)."""
        return self._rbm().b

    @property
    def intercept_hidden_(self) -> Array:
        """The biases of the hidden units, of shape (n_components,)."""
        return self._rbm().c

    def _choose_units_and_scaling(self, X: Array) -> Array:
        """Returns the rows, with their wild values limited."""
        self.n_components_ = int(self.n_components)
        self._binary = self.visible == "binary", self.hidden == "binary"
        sizes = X.shape[1], self.n_components_
        check_memory(
            20 * math.prod(sizes) + 12 * min(self.batch_size, len(X)) * sum(sizes),
            f"An RBM of {sizes[0]:,} x {sizes[1]:,} units on {len(X):,} rows",
            "Lower n_components or batch_size.",
        )
        form: Form = "binary" if self._binary[0] else "gaussian"
        X, _, self._scaling, *_ = prepare(X, scale=self.scale, form=form, columns=self.columns_)
        return X

    def _scaled_rows(self, X: Array) -> Rows:
        if self._binary[0] and self.scale_ is None:
            self._scaling.require_unit_range(X, "Use scale='columns', or visible='gaussian'.")
        elif self._binary[0] and np.abs(np.array(self._scaling.limits(X)) - 0.5).max() > 1:
            warn(
                "These rows lie far outside the range of the first rows, which fixed the scaling, "
                "and were clipped to it. Scale the data into [0, 1] yourself, with scale=None."
            )
        return self._scaling.training_rows(X, (0, 1) if self._binary[0] else None)

    def _start(self, run: Run) -> None:
        sizes = self._width, self.n_components_
        self._state = RBMLayer.random(*sizes, self._binary, run.rng("weights")).state

    def _train(self, run: Run, rows: Rows, epochs: range) -> None:
        rbm = self._rbm()
        rate = rbm.safe_rate if isinstance(self.learning_rate, str) else self.learning_rate
        settings = rate, self.momentum, self.weight_decay, self.batch_size, self.cd_steps
        for step in run.steps("rbm", len(epochs), rbm.state, epochs.stop):
            epoch = epochs[step]
            run.report("rbm", train_epoch(rbm, rows, epoch, run.rng("rbm", epoch), *settings))

    def _rbm(self) -> RBMLayer:
        self._check_fitted()
        return RBMLayer(kernels.active().to_device(self._state), self._width, *self._binary)

    def _encode(self, X: Array) -> Array:
        return self._scaling.encode(self._rbm().hidden_means, X)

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
        rbm = self._rbm()
        if (len(rbm.b), len(rbm.c)) != (self._width, self.n_components_):
            raise ValueError("state does not match n_components")

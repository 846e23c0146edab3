"""The deep autoencoder (Hinton and Salakhutdinov, 2006), which is DNet-kNN's baseline.

The pretrained RBMs are unrolled: their weights make the encoder, and the same weights, transposed
and in reverse order, make the decoder. Fine-tuning then moves the two halves separately, to
lower the cross-entropy of the reconstruction.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache, partial
from typing import Annotated, Self

from numpy.typing import ArrayLike

from .. import kernels
from .._base import Learner, Saved, Seed, all_or_nothing, uses_fitted_model, with_shared_entries
from .._prepare import prepare
from .._training import deep
from .._training.checks import warn_if_reconstruction_is_poor
from .._training.line_search import train_by_conjugate_gradient
from .._training.pretraining import auto_rbm_epochs, pretrain
from .._training.rows import Rows
from .._training.run import Callback, Run
from .._utils.arrays import Array, ceil_div
from .._utils.checks import check_integer
from ..io._model_file import FilePath
from ..losses import cross_entropy
from ..network import Network, backpropagation, set_layer, zero_parameters
from ..optimize import Objective

_LINE_SEARCHES = 3  # for each batch in each epoch


@with_shared_entries
@dataclass(eq=False, repr=False)
class DeepAutoencoder(Learner):
    """Codes that keep what is needed to rebuild each row. No labels are used.

    Parameters
    ----------
    n_components : int, default=30
        The width of the codes.
    hidden_layers : tuple of int or "auto", default="auto"
        The widths of the encoder's logistic layers, which the decoder mirrors. "auto" is
        (500, 500, 2000) on 5,000 or more rows of 100 or more columns, and otherwise (200, 200).
    pretrain_epochs : int or "auto", default="auto"
        Passes over the data for each RBM. "auto" is 50, or more on a small table. 0 skips
        pretraining.
    epochs : int or "auto", default="auto"
        Passes of fine-tuning, with 3 line searches for each batch. "auto" is 15, or more on a
        small table. 0 leaves the RBMs' weights as they are.
    batch_size : int or "auto", default="auto"
        The most rows in a batch of fine-tuning. "auto" is the published 1,000, but 250 for codes
        narrower than 10, which need more updates.
    scale : {"auto", "columns", "global"} or None, default="auto"
        "columns" gives every column the same range, "global" uses one factor for all, and None
        leaves the data alone. The data must end up in [0, 1]. "auto" is None for data that already
        fill that range, "global" if the columns have similar ranges, and otherwise "columns".
    $learner_parameters

    Attributes
    ----------
    hidden_layers_ : tuple of int
        The widths of the hidden layers.
    $learner_attributes

    References
    ----------
    Hinton and Salakhutdinov (2006). Reducing the dimensionality of data with neural networks.

    Examples
    --------
    >>> from knntools import datasets
    >>> X = datasets.load("iris").X
    >>> model = DeepAutoencoder(2, random_state=0).fit(X)
    >>> error = model.inverse_transform(model.transform(X)) - X
    >>> bool(error.var() < 0.1 * X.var(axis=0).mean())
    True
    """

    n_components: int = 30
    _: KW_ONLY
    hidden_layers: Sequence[int] | str = "auto"
    pretrain_epochs: int | str = "auto"
    epochs: int | str = "auto"
    batch_size: int | str = "auto"
    scale: str | None = "auto"
    random_state: Seed = None
    verbose: bool = False
    callback: Callback | None = None
    device: str = "cpu"
    n_jobs: int | None = None

    hidden_layers_: Saved[tuple[int, ...]] = field(init=False)
    _encoder_parameters: Annotated[Array, "f encoder"] = field(init=False)
    _decoder_parameters: Annotated[Array, "f decoder"] = field(init=False)

    @all_or_nothing
    def fit(self, X: ArrayLike, y: object = None, *, checkpoint: FilePath | None = None) -> Self:
        """Pretrain, unroll and fine-tune.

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
        >>> model = DeepAutoencoder(2, hidden_layers=(40,), epochs=10, random_state=0).fit(X)
        >>> model.history_[0]["stage"], model.history_[-1]["stage"]
        ('pretrain 1', 'fine-tune')
        """
        X, layers, rbm_epochs = self._learn_columns(X), self.hidden_layers, self.pretrain_epochs
        layers = deep.auto_logistic_layers(*X.shape) if isinstance(layers, str) else layers
        rbm_epochs = auto_rbm_epochs(len(X)) if isinstance(rbm_epochs, str) else rbm_epochs
        self.n_components_, self.hidden_layers_ = int(self.n_components), tuple(map(int, layers))
        auto_size = 250 if self.n_components_ < 10 else 1000
        batch_size = auto_size if isinstance(self.batch_size, str) else self.batch_size
        deep.check_room(self._sizes, len(X), batch_size, copies=2)
        tame, _, self._scaling, *_ = prepare(
            X, scale=self.scale, form="binary", columns=self.columns_
        )
        self._scaling.require_unit_range(tame, "Use scale='auto'.")
        rows = self._scaling.training_rows(tame, (0, 1))

        # The encoder and the decoder are the two halves of one network.
        sizes, depth = self._sizes + self._sizes[-2::-1], len(self._sizes) - 1
        network = Network(sizes, linear=[depth - 1], parameters=zero_parameters(sizes))
        half = sum(W.size + b.size for W, b in network.layers[:depth])
        self._encoder_parameters = network.parameters[:half]
        self._decoder_parameters = network.parameters[half:]

        with self._training(checkpoint, tame, X) as run:
            rbms = pretrain(run, self._encoder(), rows, rbm_epochs, binary_input=True)
            for layer, rbm in enumerate(reversed(rbms), depth):  # unroll them into the decoder
                set_layer(network, layer, rbm.W.T, rbm.b)
            _fine_tune(run, network, rows, batch_size, self.epochs)

        if self.epochs != 0 and not run.stopped:
            advice = "Try more epochs or pretrain_epochs, or scale='columns'."
            warn_if_reconstruction_is_poor(rows, self._encoder().forward, self._decode, advice)
        return self

    @uses_fitted_model
    def inverse_transform(self, codes: ArrayLike) -> Array:
        """Rebuild rows from their codes.

        Parameters
        ----------
        codes : array-like of shape (n_samples, n_components)
            Codes, as from `transform`.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The decoder's output, in the units of the input.

        Examples
        --------
        >>> from knntools import datasets
        >>> X = datasets.load("iris").X
        >>> model = DeepAutoencoder(2, hidden_layers=(40,), epochs=10, random_state=0).fit(X)
        >>> model.inverse_transform([[0, 0]]).shape
        (1, 4)
        """
        return self._scaling.decode(self._decode, codes, self.n_components_)

    @property
    def _sizes(self) -> tuple[int, ...]:
        return self._width, *self.hidden_layers_, self.n_components_

    def _encoder(self) -> Network:
        return Network(self._sizes, parameters=kernels.active().to_device(self._encoder_parameters))

    def _encode(self, X: Array) -> Array:
        return self._scaling.encode(self._encoder().forward, X)

    def _decode(self, codes: Array) -> Array:
        device = kernels.active()
        decoder = Network(self._sizes[::-1], parameters=device.to_device(self._decoder_parameters))
        logits = decoder.forward(codes)
        device.activate(logits, device.xp.zeros_like(logits[0]), True)
        return logits

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_components", self.n_components, 1)
        deep.check_hidden_layers(self.hidden_layers)
        for name in ("pretrain_epochs", "epochs"):
            check_integer(name, getattr(self, name), 0, "auto")
        check_integer("batch_size", self.batch_size, 1, "auto")

    def _check_loaded(self) -> None:
        self._encoder()
        Network(self._sizes[::-1], parameters=self._decoder_parameters)


def _fine_tune(run: Run, network: Network, X: Rows, batch_size: int, epochs: int | str) -> None:
    """Lower the cross-entropy of the reconstruction, on batches that are redrawn in each epoch."""
    n_batches = ceil_div(len(X), batch_size)
    epochs = max(15, 80 // n_batches) if isinstance(epochs, str) else epochs

    @lru_cache(maxsize=1)
    def order(epoch: int) -> Array:
        return run.rng("batches", epoch).permutation(len(X))

    def objective(step: int) -> Objective:
        epoch, number = divmod(step, n_batches)
        batch = X[order(epoch)[number::n_batches]]
        return backpropagation(network, batch, partial(cross_entropy, X=batch))

    schedule = n_batches, _LINE_SEARCHES, epochs * n_batches * _LINE_SEARCHES
    train_by_conjugate_gradient(run, "fine-tune", network.parameters, objective, *schedule)

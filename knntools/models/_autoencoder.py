"""The deep autoencoder (Hinton and Salakhutdinov, 2006), which is DNet-kNN's baseline.

The pretrained RBMs are unrolled: their weights make the encoder, and the same weights, transposed
and in reverse order, make the decoder. Fine-tuning then moves the two halves separately, to
lower the cross-entropy of the reconstruction.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import ClassVar, Self

from numpy.typing import ArrayLike

from .. import kernels
from .._rows import RowMap, Rows
from .._utils.arrays import Array
from .._utils.checks import check_integer
from ..io._model_file import FilePath
from ..losses import cross_entropy
from ..network import Network
from ..optimize import Objective
from . import _scaling
from ._deep import DeepLearner
from ._fields import Fields
from ._learner import Seed, require_unit_range, warn_if_reconstruction_is_poor
from ._run import Callback, Run
from ._training import Plan, descend, join, objective

_LINE_SEARCHES = 3  # for each batch in each epoch


class DeepAutoencoder(DeepLearner):
    """Codes that keep what is needed to rebuild each row. No labels are used.

    Parameters
    ----------
    n_components : the width of the codes.
    hidden_layers : the widths of the encoder's logistic layers, which the decoder mirrors. "auto"
        chooses as `DNetKNN` does.
    pretrain_epochs : for each RBM. "auto" is 50, or more on a small table. 0 skips pretraining.
    epochs : passes of fine-tuning, with 3 line searches for each batch. "auto" is 15, or more on
        a small table. 0 leaves the RBMs' weights as they are.
    batch_size : the most rows in a batch.
    scale : "columns", "global", None or "auto". The data must end up in [0, 1].
    random_state, verbose, callback, device, n_jobs : as in every learner; see docs/api.md.

    >>> from knntools import datasets
    >>> X = datasets.load("iris").X
    >>> model = DeepAutoencoder(2, random_state=0).fit(X)
    >>> error = model.inverse_transform(model.transform(X)) - X
    >>> bool(error.var() < 0.1 * X.var(axis=0).mean())
    True
    """

    _decoder_parameters: Array
    _fields: ClassVar[Fields] = {"_decoder_parameters": "f decoder"}

    def __init__(
        self,
        n_components: int = 30,
        *,
        hidden_layers: Sequence[int] | str = "auto",
        pretrain_epochs: int | str = "auto",
        epochs: int | str = "auto",
        batch_size: int = 1000,
        scale: str | None = "auto",
        random_state: Seed = None,
        verbose: bool = False,
        callback: Callback | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.hidden_layers = hidden_layers
        self.pretrain_epochs = pretrain_epochs
        self.epochs = epochs
        self.batch_size = batch_size
        self.scale = scale
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback
        self.device = device
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None, *, checkpoint: FilePath | None = None) -> Self:
        """Learn from the rows X (n, d); y is ignored.

        With `checkpoint`, keep the progress in that file, and resume from it if it exists.
        """
        with self._draft() as model:
            model._train(model._learn_columns(X), checkpoint)
        return self

    def inverse_transform(self, codes: ArrayLike) -> Array:
        """The rows that the decoder builds from these codes, in the units of the input."""
        with self._in_use():
            return self._from_codes(codes, self._decoder())

    def _train(self, X: Array, checkpoint: FilePath | None) -> None:
        self._plan(len(X), copies=2)
        self._use_scaling(_scaling.for_density(X, self.scale))
        require_unit_range(X, self._scaling, "Use scale='auto'.")
        scaled = self._training_rows(X, (0, 1))

        with self._running(checkpoint, X) as run:
            machines = self._pretrain(run, scaled, X, binary_input=True)
            decoder = join((machine.W.T, machine.b) for machine in reversed(machines))
            both = join([(self._encoder_parameters, decoder)])
            self._encoder_parameters = both[: -len(decoder)]
            self._decoder_parameters = both[-len(decoder) :]
            self._fine_tune(run, both, scaled, X)
        if not run.stopped and self.epochs != 0:
            warn_if_reconstruction_is_poor(
                scaled,
                lambda rows: self._decoder()(self._encoder()(rows)),
                "Try more epochs or pretrain_epochs, or scale='columns'.",
            )

    def _fine_tune(self, run: Run, parameters: Array, scaled: Rows, X: Array) -> None:
        sizes = self._sizes + self._sizes[-2::-1]
        network = Network(sizes, linear=[len(self.hidden_layers_)], parameters=parameters)
        n_batches = -(-len(X) // self.batch_size)

        @lru_cache(maxsize=1)
        def order(epoch: int) -> Array:
            return run.rng("batches", epoch).permutation(len(X))

        def batch(visit: int) -> Objective:
            epoch, number = divmod(visit, n_batches)
            inputs = scaled[order(epoch)[number::n_batches]]
            return objective(network, inputs, partial(cross_entropy, X=inputs))

        epochs = max(15, 80 // n_batches) if isinstance(self.epochs, str) else self.epochs
        plan = Plan(epochs * n_batches * _LINE_SEARCHES, _LINE_SEARCHES, n_batches)
        descend(run, "fine-tune", network, batch, plan, lambda: self._to_codes(X))

    def _decoder(self) -> RowMap:
        device = kernels.active()
        network = Network(self._sizes[::-1], parameters=device.to_device(self._decoder_parameters))

        def decode(codes: Array) -> Array:
            logits = network.forward(codes)
            device.activate(logits, device.xp.zeros_like(logits[0]), True)
            return logits

        return decode

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("batch_size", self.batch_size, 1)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._decoder()

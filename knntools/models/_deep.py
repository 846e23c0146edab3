"""What DNet-kNN and the autoencoder share: an encoder, pretrained as a stack of RBMs."""

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar

import numpy as np

from .. import kernels
from .._boltzmann import Machine, Recipe
from .._rows import RowMap, Rows, training_rows
from .._utils.arrays import BLOCK_ROWS, Array
from .._utils.checks import check_integer, check_memory, is_integer
from ..network import Network
from ._fields import Fields
from ._learner import Learner
from ._rbm import auto_epochs
from ._run import Run
from ._training import join, train_machine

# For each activation: on a small table, and on a large one.
_AUTO_LAYERS: dict[str, list[tuple[int, ...]]] = {
    "logistic": [(200, 200), (500, 500, 2000)],
    "relu": [(512, 512, 512), (1024, 512, 512)],
}


class DeepLearner(Learner):
    n_components: int
    hidden_layers: Sequence[int] | str
    pretrain_epochs: int | str
    epochs: int | str
    batch_size: int

    hidden_layers_: tuple[int, ...]
    _encoder_parameters: Array
    _activation = "logistic"
    _fields: ClassVar[Fields] = {"hidden_layers_": tuple, "_encoder_parameters": "f encoder"}

    @property
    def _sizes(self) -> tuple[int, ...]:
        return self.n_features_in_, *self.hidden_layers_, self.n_components_

    def _network(self) -> Network:
        """A new one for each call, so that threads do not share its buffers."""
        parameters = kernels.active().to_device(self._encoder_parameters)
        return Network(self._sizes, activation=self._activation, parameters=parameters)

    def _encoder(self) -> RowMap:
        return self._network().forward

    def _plan(self, n_rows: int, copies: int = 1) -> None:
        """Choose the layers, and refuse a fit that cannot be held in memory.

        `copies` is the size of the network to be fine-tuned, in encoders.
        """
        self.n_components_ = int(self.n_components)
        if isinstance(self.hidden_layers, str):
            large = n_rows >= 5000 and self.n_features_in_ >= 100
            self.hidden_layers_ = _AUTO_LAYERS[self._activation][large]
        else:
            self.hidden_layers_ = tuple(map(int, self.hidden_layers))

        sizes = self._sizes
        weights = copies * sum(a * b for a, b in pairwise(sizes))
        batch = copies * sum(sizes) * (min(n_rows, int(self.batch_size)) + 2 * BLOCK_ROWS)
        # The RBMs, the optimiser and its line search hold about 16 copies of the weights.
        check_memory(
            4 * (16 * weights + batch + 4 * n_rows * sizes[-1]),
            f"Training layers of {sizes} units on {n_rows:,} rows",
            "Use smaller hidden_layers, a smaller batch_size, or fewer rows.",
        )

    def _pretrain(self, run: Run, scaled: Rows, X: Array, binary_input: bool) -> list[Machine]:
        """Train one RBM for each layer, each on the hidden means of the one below.

        `scaled` holds the rows to train on. X holds the raw rows, whose codes a callback gets.
        """
        depth = len(self._sizes) - 1
        machines = [
            Machine.untrained(*pair, i > 0 or binary_input, i < depth - 1, run.rng("weights", i))
            for i, pair in enumerate(pairwise(self._sizes))
        ]

        def stack() -> None:
            self._encoder_parameters = join((machine.W, machine.c) for machine in machines)

        def codes() -> Array:
            stack()
            return self._to_codes(X)

        epochs = self.pretrain_epochs
        if isinstance(epochs, str):
            epochs = auto_epochs(len(scaled), Recipe.batch_size)
        recipe = Recipe(anneal_over=epochs)
        for i, machine in enumerate(machines):
            if epochs == 0 or run.stopped:
                break
            if i > 0:
                scaled = training_rows(machines[i - 1].hidden_means, scaled)
            train_machine(run, f"pretrain {i + 1}", machine, scaled, range(epochs), recipe, codes)
        stack()
        return machines

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_components", self.n_components, 1)
        check_integer("pretrain_epochs", self.pretrain_epochs, 0, "auto")
        check_integer("epochs", self.epochs, 0, "auto")
        layers = self.hidden_layers
        if isinstance(layers, list | tuple) or np.ndim(layers) == 1:
            valid = all(is_integer(size) and int(size) > 0 for size in layers)
        else:
            valid = isinstance(layers, str) and layers == "auto"
        if not valid:
            raise ValueError(
                "hidden_layers must be 'auto' or a tuple of positive integers, such as (200, 200), "
                f"not {layers!r}."
            )

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._network()

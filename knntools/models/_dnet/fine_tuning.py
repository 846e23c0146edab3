"""What each step of DNet-kNN's fine-tuning minimises: the loss of one batch, through the encoder.

That is all that the paper has. `improved()` adds varied rows (tangents.py), adversarial rows
(penalties.py), and the votes of unlabelled rows (unlabeled.py).
"""

from collections.abc import Callable

import numpy as np

from ..._training.rows import Rows
from ..._training.run import Run
from ..._utils.arrays import Array, sample_rows
from ..._utils.sparse import is_sparse
from ...neighbors._targets import distance_between_classes
from ...network import Loss, Network, backpropagation
from ...optimize import Objective
from .penalties import adversarial_backpropagation
from .sparse_adam import narrowed
from .tangents import Tangents
from .unlabeled import with_unlabeled

_KEPT_ROWS = 2**17  # whose targets and impostors are kept between epochs: at most 0.5 GB

# From the encoder, a batch's rows, their labels and a generator: the loss of the batch's codes.
BatchLoss = Callable[[Network, Array, Array, np.random.Generator], Loss]


def batch_objectives(
    run: Run,
    new_encoder: Callable[[], Network],
    X: Rows,
    labels: Array,
    rows_of_step: Callable[[int], Array],
    n_steps: int,
    batch_loss: BatchLoss,
    adversarial: float,
    *,
    period: int = 0,
    all_rows: Rows | None = None,
    tangents: Tangents | None = None,
) -> Callable[[int], Objective]:
    """A function from a step's number to its loss and gradient, as a function of the weights.

    Every `new_encoder()` must share the same weights. If the losses repeat every `period` steps,
    they are kept. `all_rows` are the labelled and unlabelled rows, if both are to be used.
    """
    encoder, adversary = new_encoder(), new_encoder()  # the second encodes the moved rows
    some, losses = sample_rows(len(labels)), dict[int, Loss]()
    max_move = adversarial and float(adversarial) * distance_between_classes(X[some], labels[some])

    def objective(step: int) -> Objective:
        number, rows = step % period if period else step, rows_of_step(step)
        batch, y, networks = X[rows], labels[rows], (encoder, adversary)
        if is_sparse(X):
            batch, networks = narrowed(batch, encoder.sizes)
        loss = losses.get(number) or batch_loss(networks[0], batch, y, run.rng("ties", number))
        if period and number * len(rows) < _KEPT_ROWS:
            losses[number] = loss
        if tangents:
            batch = tangents.vary(batch, run.rng("amounts", step))
        if not max_move:
            return backpropagation(networks[0], batch, loss)

        # At full strength from the start, the move can crush narrow codes to a point.
        move = min(1, 2 * (step + 1) / n_steps) * max_move
        labeled = adversarial_backpropagation(*networks, batch, y, loss, move)
        if all_rows is None:
            return labeled
        rng = run.rng("unlabeled", step)
        drawn = all_rows[rng.integers(len(all_rows), size=len(rows))]
        return with_unlabeled(labeled, adversary, drawn, batch, y, move, rng)

    return objective

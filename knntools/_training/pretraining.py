"""Train an RBM for an epoch, and pretrain an encoder as a stack of RBMs.

The schedule and its defaults are those of Hinton and Salakhutdinov (2006).
"""

import math
from itertools import pairwise

import numpy as np

from .. import kernels
from .._utils.arrays import Array, ceil_div, sample_rows
from ..network import Network, set_layer
from ..rbm import ContrastiveDivergence, RBMLayer
from .batches import shuffled_batches
from .rows import Rows, training_rows
from .run import Run


def pretrain(
    run: Run, encoder: Network, X: Rows, epochs: int, binary_input: bool
) -> list[RBMLayer]:
    """Set each layer of the encoder from an RBM, trained on the hidden means of the one below.

    The top RBM has Gaussian hidden units, since the codes are linear.
    """
    rbms: list[RBMLayer] = []
    for i, sizes in enumerate(pairwise(encoder.sizes)):
        binary = i > 0 or binary_input, i < len(encoder.sizes) - 2
        rbms.append(RBMLayer.random(*sizes, binary, run.rng("weights", i)))
        set_layer(encoder, i, rbms[i].W, rbms[i].c)

    for i, rbm in enumerate(rbms):
        if epochs == 0 or run.stopped:
            break
        X = training_rows(rbms[i - 1].hidden_means, X) if i > 0 else X
        if rbm.binary_visible and not rbm.binary_hidden and len(rbm.c) < 10:
            _start_at_the_mean(rbm, X[sample_rows(len(X))])
        stage = f"pretrain {i + 1}"
        for epoch in run.steps(stage, epochs, rbm.state):
            # The rate falls to zero over the last 30% of the epochs. The weights then settle,
            # where a constant rate would leave them wherever the last few batches threw them.
            rate = rbm.safe_rate * min(1, (1 - epoch / epochs) / 0.3)
            error = train_epoch(rbm, X, epoch, run.rng(stage, epoch), rate)
            set_layer(encoder, i, rbm.W, rbm.c)
            run.report(stage, error)
        set_layer(encoder, i, rbm.W, rbm.c)  # in case a checkpoint had finished this stage
    return rbms


def _start_at_the_mean(rbm: RBMLayer, X: Array) -> None:
    """Set the biases to fit the mean row (Hinton, 2012).

    At the rate that Gaussian units need, the biases learn so slowly that a hidden unit takes on
    their job. A narrow code cannot spare one.
    """
    mean = X.mean(axis=0).clip(1e-3, 1 - 1e-3)
    rbm.b[...] = kernels.active().xp.log(mean / (1 - mean))
    rbm.c[...] = -mean @ rbm.W


def train_epoch(
    rbm: RBMLayer,
    X: Rows,
    epoch: int,
    rng: np.random.Generator,
    rate: float,
    momentum: float = 0.9,
    weight_decay: float = 0.0002,
    batch_size: int = 100,
    cd_steps: int = 1,
) -> float:
    """One pass of contrastive divergence. Returns the mean squared reconstruction error."""
    if epoch < 5:  # the first gradients are large, and full momentum would overshoot
        momentum = min(momentum, 0.5)
    size = min(batch_size, len(X))
    trainer = ContrastiveDivergence(rbm, size, rate, momentum, weight_decay, cd_steps)
    with np.errstate(over="ignore", invalid="ignore"):
        for batch in shuffled_batches(X, size, rng):
            trainer.update(batch, rng)
        error = float(trainer.squared_errors.sum()) / (len(X) * len(rbm.b))
    if not math.isfinite(error) or not float(abs(rbm.W).max()) < 1e6:
        raise ValueError(
            f"Training of the RBM diverged in epoch {epoch + 1}. Use scale='auto' or, with "
            "RBM itself, a lower learning_rate."
        )
    return error


def auto_rbm_epochs(n_rows: int, batch_size: int = 100) -> int:
    """The published 50, or on a small table as many as make 2,000 updates, up to 500."""
    return min(max(50, 2000 // ceil_div(n_rows, batch_size)), 500)

"""The loss of each batch, as a function of its codes: the paper's, or another `objective`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ... import kernels
from ..._training.run import Run
from ..._utils.arrays import Array, class_members
from ...affinities import find_affinities, max_perplexity
from ...losses import knca, mcml, triple_hinge
from ...losses._ktsne import exact_ktsne
from ...neighbors._index import FixedIndex
from ...neighbors._targets import targets_and_impostors
from ...network import Loss, Network
from .settings import Settings

_MAX_IMPOSTORS = 500  # for each row, however many classes there are
_KEPT_ROWS = 2**17  # whose targets and impostors are kept between epochs: at most 0.5 GB
_PERPLEXITY = 30


def batch_losses(
    run: Run, settings: Settings, n_batches: int
) -> Callable[[int, Network, Array, Array], Loss]:
    """A function from a step's number, the encoder, and the batch's rows and labels to its loss."""
    repeats = settings.mining == "input" and not settings.redraw_batches  # in every epoch
    kept: dict[int, Loss] = {}

    def loss_at(step: int, encoder: Network, X: Array, y: Array) -> Loss:
        number = step % n_batches if repeats else step
        loss = kept.get(number) or _batch_loss(encoder, X, y, settings, run.rng("ties", number))
        if repeats and number * len(y) < _KEPT_ROWS:
            kept[number] = loss
        return loss

    return loss_at


def _batch_loss(
    encoder: Network, X: Array, y: Array, settings: Settings, rng: np.random.Generator
) -> Loss:
    loss: Loss
    k, m = settings.n_neighbors, settings.n_impostors
    if settings.objective == "margin":
        # The paper's step 2: find the targets and the impostors.
        space = encoder.forward(X) if settings.mining == "code" else X
        lists = targets_and_impostors(
            space, y, k, m, max_impostors=_MAX_IMPOSTORS, random_state=rng
        )
        targets, impostors = map(kernels.active().to_device, lists)
        # Step 3: the hinge on every triple of a row, a target and an impostor.
        loss = partial(triple_hinge, targets=targets, impostors=impostors)
    elif settings.objective == "mcml":
        loss = partial(mcml, y=y)
    else:
        loss = partial(_knca_until_certain, y=y, k=k, objective=settings.objective)
    return with_tsne(loss, X, y, settings.tsne_weight, rng) if settings.tsne_weight else loss


def _knca_until_certain(codes: Array, y: Array, k: int, objective: str) -> tuple[float, Array]:
    """This loss only tends to zero. Once it is as good as zero, a zero gradient ends the fit."""
    value, gradient = knca(codes, y, k, objective)
    if value <= 1e-9 * len(codes):
        gradient[...] = 0
    return value, gradient


def with_tsne(loss: Loss, X: Array, labels: Array, weight: float, rng: np.random.Generator) -> Loss:
    """`loss`, plus `weight` times the KL divergence of t-SNE within each class of the rows X.

    That keeps the structure within the classes, to which the other losses are blind.
    """
    classes = []
    for rows in class_members(labels):
        if len(rows) > 2:  # in a pair, each row has no choice of neighbour
            P = find_affinities(
                FixedIndex(X[rows], rng=rng), 1, min(_PERPLEXITY, max_perplexity(len(rows)))
            )
            classes.append((rows, exact_ktsne(P.to_sparse(), 1), P.entropy))

    def both(codes: Array) -> tuple[float, Array]:
        value, gradient = loss(codes)
        for rows, cross_entropy, entropy in classes:
            part, part_gradient = cross_entropy(codes[rows], 1)
            value += weight * (part - entropy)
            gradient[rows] += weight * part_gradient
        return value, gradient

    return both

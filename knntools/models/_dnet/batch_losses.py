"""The loss of each batch, as a function of its codes: the paper's, or another `objective`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ... import kernels
from ..._training.run import Run
from ..._utils.arrays import Array, class_members
from ...affinities import find_affinities, max_perplexity
from ...losses import triple_hinge
from ...losses._knca import knca_unchecked
from ...losses._ktsne import exact_ktsne
from ...losses._mcml import mcml_unchecked
from ...neighbors._index import FixedIndex
from ...neighbors._targets import find_targets, targets_and_impostors
from ...network import Loss, Network
from .settings import Settings

_MAX_IMPOSTORS = 500  # for each row, however many classes there are
_KEPT_ROWS = 2**17  # whose targets and impostors are kept between epochs: at most 0.5 GB
_PERPLEXITY = 30


def batch_losses(
    run: Run, settings: Settings, n_batches: int
) -> Callable[[int, Network, Array, Array, Array | None], Loss]:
    """From a step's number, the encoder, and the batch's rows, labels and groups to its loss."""
    repeats = settings.mining == "input" and not settings.redraw_batches  # in every epoch
    kept: dict[tuple[int, int], Loss] = {}

    def loss_at(step: int, encoder: Network, X: Array, y: Array, groups: Array | None) -> Loss:
        number = step % n_batches if repeats else step
        key, rng = (number, len(y)), run.rng("ties", number)  # a batch grows if held rows join
        loss = kept.get(key) or _batch_loss(encoder, X, y, groups, settings, rng)
        if repeats and number * len(y) < _KEPT_ROWS:
            kept[key] = loss
        return loss

    return loss_at


def _batch_loss(
    encoder: Network,
    X: Array,
    y: Array,
    groups: Array | None,
    settings: Settings,
    rng: np.random.Generator,
) -> Loss:
    loss: Loss
    k, m = settings.n_neighbors, settings.n_impostors
    if settings.objective == "margin":
        # The paper's step 2: find the targets and the impostors.
        space = encoder.forward(X) if settings.mining == "code" else X
        lists = targets_and_impostors(
            space, y, k, m, max_impostors=_MAX_IMPOSTORS, random_state=rng
        )
        if groups is not None:
            members = [rows for rows in class_members(y, rng.permutation(len(y))) if len(rows)]
            is_apart = groups[lists[1]] != groups[:, None]
            lists = find_targets(space, members, k, groups), np.where(is_apart, lists[1], -1)
        targets, impostors = map(kernels.active().to_device, lists)
        # Step 3: the hinge on every triple of a row, a target and an impostor.
        loss = partial(triple_hinge, targets=targets, impostors=impostors)
    elif settings.objective == "mcml":
        loss = partial(mcml_unchecked, labels=y, groups=groups)
    else:
        loss = partial(_knca_until_certain, y=y, groups=groups, k=k, objective=settings.objective)
    return with_tsne(loss, X, y, settings.tsne_weight, rng) if settings.tsne_weight else loss


def _knca_until_certain(
    codes: Array, y: Array, groups: Array | None, k: int, objective: str
) -> tuple[float, Array]:
    """This loss only tends to zero. Once it is as good as zero, a zero gradient ends the fit."""
    value, gradient = knca_unchecked(codes, y, k, objective, groups=groups)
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

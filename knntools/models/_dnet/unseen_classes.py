"""Keep, in the codes, what tells apart classes that training has not seen.

A loss keeps only what separates the training classes. Two steps after training give some of the
rest back, so that classes which are added later can be told apart too.

1. The codes spread far along a few axes, which drown the others. They are partly whitened.
2. A sparse row's code gets a count sketch of the row beside it (Charikar et al., 2002): each column
   is added, with a random sign, to one of a few hundred slots. That keeps distances roughly as they
   are, so texts that share a word stay alike, even if the word was of no use in training.
"""

import numpy as np

from ... import kernels
from ..._prepare import Prepared
from ..._utils.arrays import Array, Matrix, sample_rows
from ..._utils.sparse import dense, is_sparse
from ...kernels.rows import apply_in_blocks
from ...network import Network, set_layer
from .settings import Settings

SKETCH_WIDTH = 384
_WHITENING = 0.35  # 0 would leave the spreads of the axes as they are, and 1 would make them equal
_SKETCH_SPREAD = 0.35  # as a share of the codes'


def allow_for_them(
    encoder: Network, data: Prepared, settings: Settings, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Take both steps, if the settings ask. Returns the slots and factors of any sketch."""
    if settings.for_unseen_classes and settings.epochs:
        sample = data.X[sample_rows(data.X.shape[0])]
        whiten_partly(encoder, data.scaling.encode(encoder.forward, sample))
        if is_sparse(sample):
            codes = data.scaling.encode(encoder.forward, sample)
            return draw_sketch(sample, data.scaling.span, codes, rng)
    return np.empty(0, np.int64), np.empty(0)


def whiten_partly(encoder: Network, codes: Array) -> None:
    """Change the last layer, given some of its codes. Their total variance stays the same."""
    variances, axes = np.linalg.eigh(np.cov(codes, rowvar=False))
    if variances[-1] > 0:
        factors = np.maximum(variances / variances[-1], 1e-8) ** (-_WHITENING / 2)
        factors *= np.sqrt(variances.sum() / (variances @ factors**2))
        last = map(kernels.active().to_host, encoder.layers[-1])
        set_layer(encoder, -1, *(part @ (axes * factors) for part in last))


def draw_sketch(
    X: Matrix, spans: Array, codes: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each column's slot and signed factor, given some rows and their codes.

    The factors include the division by `spans`, so they apply to rows that are not yet scaled.
    """
    slots = rng.integers(SKETCH_WIDTH, size=len(spans))
    factors = rng.choice([-1.0, 1.0], len(spans)) / spans
    variance = sketch(X, slots, factors).var(axis=0).sum() or 1
    return slots, factors * _SKETCH_SPREAD * np.sqrt(codes.var(axis=0).sum() / variance)


def sketch(X: Matrix, slots: Array, factors: Array) -> Array:
    from scipy.sparse import csr_array

    S = csr_array((factors, slots, np.arange(len(slots) + 1)), shape=(len(slots), SKETCH_WIDTH))
    with kernels.on_host():
        return apply_in_blocks(lambda rows: dense(rows @ S), X)


def with_sketch(codes: Array, X: Matrix, slots: Array, factors: Array) -> Array:
    return np.hstack([codes, sketch(X, slots, factors)], dtype=codes.dtype) if len(slots) else codes


def added_width(slots: Array) -> int:
    return SKETCH_WIDTH if len(slots) else 0


def check_slots(slots: Array, n_columns: int) -> None:
    """SciPy trusts these numbers as indices."""
    if len(slots) not in (0, n_columns) or ((slots < 0) | (slots >= SKETCH_WIDTH)).any():
        raise ValueError("the sketch does not match the columns")

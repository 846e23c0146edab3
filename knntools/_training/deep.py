"""The shape of a deep encoder, the memory that it needs, and its start."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from .._utils.arrays import BLOCK_ROWS, Array, Matrix
from .._utils.checks import check_memory, is_integer
from .._utils.sparse import is_sparse
from ..network import Network, set_layer

# For each activation: on a small table, and on a large one.
_AUTO_LAYERS: dict[str, list[tuple[int, ...]]] = {
    "logistic": [(200, 200), (500, 500, 2000)],
    "relu": [(512, 512, 512), (1024, 512, 512)],
}


def check_hidden_layers(layers: Any) -> None:
    if isinstance(layers, list | tuple) or np.ndim(layers) == 1:
        valid = all(is_integer(size) and int(size) > 0 for size in layers)
    else:
        valid = isinstance(layers, str) and layers == "auto"
    if not valid:
        raise ValueError(
            "hidden_layers must be 'auto' or a tuple of positive integers, such as (200, 200), "
            f"not {layers!r}."
        )


def one_layer_if_better(X: Matrix, rows_per_class: float, n_components: int) -> tuple[int] | str:
    """The one hidden layer that a rectified encoder should have, or else "auto".

    With few rows for each class, a deeper one loses the structure that the input already has.
    Very narrow codes need the depth all the same.
    """
    if is_sparse(X):
        return (512,)
    is_few = rows_per_class <= (250 if X.shape[1] >= 100 else 20)
    return (1024,) if is_few and n_components >= 10 else "auto"


def choose_hidden_layers(
    layers: Sequence[int] | str, n_rows: int, n_features: int, activation: str = "logistic"
) -> tuple[int, ...]:
    if isinstance(layers, str):
        return _AUTO_LAYERS[activation][n_rows >= 5000 and n_features >= 100]
    return tuple(map(int, layers))


def auto_epochs(
    optimizer: str, n_batches: int, shallow: bool, sparse: bool, unlabeled_batches: int = 0
) -> int:
    if optimizer == "cg":
        return max(5, 12 // n_batches)
    epochs, least_steps = (12, 200) if sparse else (30, 400) if shallow else (150, 400)
    steps = max(epochs * n_batches, least_steps, 30 * unlabeled_batches)
    return math.ceil(min(steps, 15_000) / n_batches)


def check_room(
    sizes: Sequence[int], n_rows: int, batch_size: int, copies: int = 1, sparse: bool = False
) -> None:
    """Refuse a fit that cannot be held in memory. An autoencoder is two `copies` of its encoder."""
    weights = copies * sum(a * b for a, b in pairwise(sizes))
    batch = copies * sum(sizes[sparse:]) * (min(n_rows, int(batch_size)) + 2 * BLOCK_ROWS)
    # The RBMs, the optimiser and its line search hold about 16 copies of the weights.
    # On sparse rows, there are 3 at most.
    check_memory(
        4 * ((3 if sparse else 16) * weights + batch + 4 * n_rows * sizes[-1]),
        f"Training layers of {sizes} units on {n_rows:,} rows",
        "Use smaller hidden_layers, a smaller batch_size, or fewer rows.",
    )


def check_unchanged(**old_and_new: tuple[object, object]) -> None:
    """A warm start cannot change the encoder's shape."""
    for name, (old, new) in old_and_new.items():
        if old != new:
            raise ValueError(
                f"warm_start cannot change {name} from {old!r} to {new!r}. Set warm_start=False "
                "to start again."
            )


def start_at_random(encoder: Network, rng: np.random.Generator, sparse: bool = False) -> None:
    """Each ReLU layer keeps the spread of its input (He et al., 2015), but codes start small."""
    for i, shape in enumerate(pairwise(encoder.sizes)):
        inputs = 50 if sparse and i == 0 else shape[0]  # a sparse row has a length of about 1
        set_layer(encoder, i, rng.standard_normal(shape, np.float32) * math.sqrt(2 / inputs))
    encoder.layers[-1][0][...] *= 0.1


def shrink_codes(encoder: Network, X: Array) -> None:
    """Scale the last layer down, until the codes of these rows have a total variance of 1.

    Pretrained codes are so wide that a margin of 1 means nothing. The first line searches would
    shrink them by bending the hidden layers, and undo much of the pretraining.
    """
    spread = math.sqrt(float(encoder.forward(X).var(axis=0).sum()))
    for part in encoder.layers[-1]:
        part /= max(spread, 1)

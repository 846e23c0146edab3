"""The linear scorer: logistic regression or least squares, on the encoders' features.

It finds what many weak columns say together, which an encoder would miss for lack of rows. It has
no penalty, but stops early on the path of conjugate gradients. For numbers, that is partial least
squares (Wold et al., 1984).
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from ..._utils.arrays import Array, blocks
from .scoring import N_FOLDS, Rows, Sources, Task, guesses

_MOST_STEPS, _PATIENCE = 30, 3
_MOST_CELLS = 2**24  # of the features


class Linear(NamedTuple):
    coefficients: Array  # (fits, features, outputs)
    intercepts: Array  # (outputs,)

    @classmethod
    def fit(cls, rows: Rows, task: Task, rng: np.random.Generator) -> Self | None:
        """None if no step does better on the folds than a constant."""
        task = task.sample(max(_MOST_CELLS // rows.features.shape[1], 1000))
        F, scores = rows.features[task.rows], task.first_scores()
        weights = (task.weights * (task.fold_of != np.arange(N_FOLDS)[:, None]))[..., None]
        path = [np.zeros((N_FOLDS, F.shape[1], scores.shape[2]), np.float32)]

        def steps() -> Iterator[None]:
            direction = last = path[0]
            for _ in range(_MOST_STEPS):
                P = guesses(scores)
                descent = _times(F.T, weights * (task.Y - P))
                direction = (
                    descent + _ratio(descent * (descent - last), last**2).clip(0) * direction
                )
                # Newton's step along the direction
                change, last = _times(F, direction), descent
                curvature = change**2
                if P.shape[2] > 1:
                    curvature = (P + 0.01) * (change - (P * change).sum(axis=2, keepdims=True)) ** 2
                length = _ratio(descent * direction, weights * curvature)
                scores[...] += length * change
                path.append(path[-1] + length * direction)
                yield

        best = task.best_length(scores, steps(), _PATIENCE)
        return cls(path[best], task.start) if best else None

    def scores(self, rows: Rows, fits: slice = slice(None)) -> Array:
        mean = self.coefficients[fits].mean(axis=0, dtype=np.float64)
        return rows.features @ mean + self.intercepts

    def changes(self, fit: int, rows: Rows, others: Rows, sources: Sources) -> Array:
        changes = np.zeros((sources.n_inputs, len(rows.X), len(self.intercepts)), np.float32)
        differences = (others.features - rows.features).T
        for part in blocks(len(differences), 64):
            terms = differences[part, :, None] * self.coefficients[fit, part, None]
            np.add.at(changes, sources.of_features[part], terms)
        return changes

    def check(self, n_columns: int) -> None:
        """NumPy checks its shapes in `scores`."""


def _times(matrix: Array, stack: Array) -> Array:
    """matrix @ stack, as one product."""
    return np.tensordot(matrix, stack, (1, 1)).transpose(1, 0, 2).copy()


def _ratio(above: Array, below: Array) -> Array:
    """Of each fit's sums, or 0."""
    above, below = (each.sum(axis=(1, 2), keepdims=True) for each in (above, below))
    return above / np.where(below > 1e-20, below, np.inf)

"""Train a network on sparse rows, at a cost that does not grow with the number of columns.

A batch uses few of the columns, and so few of the rows of the first layer's weights. Each step of
Adam takes those rows out, with the later layers, as a narrower network, and then puts them back.
The other rows neither move nor decay. So a word that training never saw keeps its random weights,
and still makes texts that share it alike.
"""

import numpy as np

from .._utils.arrays import Array, Matrix
from ..network import Network, zero_parameters


class UsedColumns:
    """The columns that the sparse rows X use. `rows` is X without the others."""

    def __init__(self, X: Matrix, encoder: Network) -> None:
        # Column 0 is always kept, since a batch of empty rows would leave no network at all.
        self._columns = np.union1d(X.indices, [0])
        shape, indices = (X.shape[0], len(self._columns)), self._columns.searchsorted(X.indices)
        self.rows = type(X)((X.data, indices, X.indptr), shape=shape)
        self._inputs, self._width = encoder.sizes[:2]
        self.sizes = len(self._columns), *encoder.sizes[1:]

    def take(self, whole: Array) -> Array:
        """From a stack of arrays like the flat parameters, those of the narrower network."""
        size = whole.shape[1] - (self._inputs - self.sizes[0]) * self._width
        part = np.empty((len(whole), size), whole.dtype)
        for (first, rest), (used, same) in self._pairs(whole, part):
            np.take(first, self._columns, axis=0, out=used, mode="clip")  # "raise" would buffer
            same[...] = rest
        return part

    def put_back(self, part: Array, whole: Array) -> None:
        for (first, rest), (used, same) in self._pairs(whole, part):
            first[self._columns], rest[...] = used, same

    def _pairs(self, whole: Array, part: Array) -> list[list[tuple[Array, Array]]]:
        """For each array of the stack: views of its first weights and its rest, in both."""

        def split(flat: Array, inputs: int) -> tuple[Array, Array]:
            return flat[: inputs * self._width].reshape(inputs, -1), flat[inputs * self._width :]

        pairs = zip(whole, part, strict=True)
        return [[split(a, self._inputs), split(b, self.sizes[0])] for a, b in pairs]


def narrowed(X: Matrix, encoder: Network) -> tuple[Matrix, tuple[Network, Network]]:
    """X without its unused columns, and two rectified networks for it that share their weights."""
    used = UsedColumns(X, encoder)
    parameters = zero_parameters(used.sizes)
    first, second = (Network(used.sizes, activation="relu", parameters=parameters) for _ in "12")
    return used.rows, (first, second)

"""A fitted tabular ensemble: its features, its members, and their codes of the training rows."""

from collections.abc import Iterator
from dataclasses import fields
from functools import cached_property

import numpy as np

from ... import kernels
from ..._base.saving import Arrays
from ..._decisions.weights import Reference, Weights
from ..._prepare.repeats import first_repeats
from ..._training.projections import principal_axes
from ..._utils.arrays import Array, blocks, sample_rows
from .encoder import GatedEncoder
from .features import ColumnFeatures
from .weights import MemberIndexes, Weighting, member_weights


class Ensemble:
    """A view of the arrays that `assemble` makes, which are all that a model keeps and saves.

    Each member has codes of its own. A row's "full" codes are its shared codes, followed by each
    member's. The shared codes are the principal components of the members', and are what
    `transform` gives.
    """

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self._members: MemberIndexes | None = None
        self._features = ColumnFeatures(*(arrays[field.name] for field in fields(ColumnFeatures)))
        self._n_hidden, self.width = map(int, arrays["sizes"])

    def member_codes(self, X: Array) -> Array:
        """Side by side. In float64, so that they do not depend on the other rows of X."""
        device, (W, b, V), n_hidden = kernels.active(), self._layers, self._n_hidden
        codes = np.empty((len(X), len(V), self.width))
        for rows in blocks(len(X), 512 * device.BLOCK_FACTOR):
            # `GatedEncoder.forward`, for all the members at once.
            sums = device.matmul(device.to_device(self._features(X[rows]), np.float64), W) + b
            sums = sums.reshape(-1, len(V), n_hidden + self.width).transpose(1, 0, 2)
            half = sums[..., :n_hidden] / 2
            found = sums[..., n_hidden:] + (half + half * device.xp.tanh(half)) @ V  # the SiLU
            codes[rows] = device.to_host(found).transpose(1, 0, 2)
        return codes.reshape(len(X), -1)

    def full_codes(self, X: Array | None = None) -> Array:
        """Those of X, or else of the training rows."""
        if X is None:
            return self.arrays["codes"]
        codes = self.member_codes(X)
        return np.hstack([codes @ self.arrays["projection"], codes])

    def weights(
        self, reference: Reference, queries: Array, left_out: Array, copies: Array
    ) -> Iterator[Weights]:
        """Of the training rows that have any `copies`, given the queries' full codes."""
        if self._members is None:
            rows = np.flatnonzero(copies)[reference.index.points]
            self._members = MemberIndexes(self.split(self.full_codes()[rows]))
        return member_weights(
            reference, self._members, self.split(queries), left_out, self.weighting
        )

    @property
    def weighting(self) -> Weighting:
        k, temperature, prior_share, tilted = self.arrays["weighting"].tolist()
        return Weighting(int(k), temperature, prior_share, bool(tilted))

    def check(self, n_rows: int, n_columns: int) -> None:
        """Raise ValueError, or a lookup error, if arrays from a file do not fit together."""
        k, temperature, prior_share, _ = self.weighting
        width = self.full_codes(np.zeros((1, n_columns))).shape[1]
        if self.full_codes().shape != (n_rows, width) or width != self.width * (
            len(self.arrays["members"]) + 1
        ):
            raise ValueError("the members do not match their codes")
        if not (k > 0 and temperature > 0 and 0 <= prior_share < 1):
            raise ValueError("the weighting makes no sense")

    @cached_property
    def _layers(self) -> tuple[Array, Array, Array]:
        """The members' gated W and their b, side by side, and their V, in a stack."""
        device, layers = kernels.active(), []
        encoder = GatedEncoder(self._features.sources, self._n_hidden, self.width)
        for encoder.parameters in device.to_device(self.arrays["members"], np.float64):
            layers.append((*encoder.first_layer(), encoder.last_layer()))
        W, b, V = zip(*layers, strict=True)
        return device.xp.hstack(W), device.xp.hstack(b), device.xp.stack(V)

    def split(self, full_codes: Array) -> Array:
        """Each member's codes, as (members, rows, width)."""
        parts = full_codes.reshape(len(full_codes), -1, self.width).transpose(1, 0, 2)
        return parts[1:].copy()


def assemble(
    features: ColumnFeatures, members: list[GatedEncoder], X: Array, train: Array
) -> Arrays:
    """The arrays of an `Ensemble` of the rows X, but for its weighting. It trained on X[train]."""
    sizes = members[0].n_hidden, members[0].n_components
    parameters = [kernels.active().to_host(member.parameters) for member in members]
    arrays = vars(features) | {"members": np.array(parameters), "sizes": np.array(sizes)}
    codes = Ensemble(arrays).member_codes(X)
    sample = codes[train[sample_rows(len(train), 5000)]]
    # Divided so that a shared distance is about the root mean square of the members' distances.
    projection = principal_axes(sample - sample.mean(axis=0), sizes[1]) / np.sqrt(len(members))
    full = np.hstack([codes @ projection, codes]).astype(np.float32)
    return arrays | {"projection": projection, "codes": full[first_repeats(X)]}

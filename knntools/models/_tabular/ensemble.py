"""A fitted tabular ensemble: its features, its members, and their codes of the training rows."""

from collections.abc import Iterator
from dataclasses import fields
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from ... import kernels
from ..._base.saving import Arrays
from ..._decisions.weights import Reference, Weights
from ..._prepare.repeats import first_repeats
from ..._training.projections import principal_axes
from ..._utils.arrays import Array, blocks, sample_rows
from ...kernels.rows import gather
from ...neighbors._duplicates import row_keys
from ...neighbors._index import FixedIndex
from .encoder import GatedEncoder
from .features import ColumnFeatures
from .scorers import KINDS, Scored
from .scoring import Rows, Scorer, as_codes
from .weights import SCORER_REACH, Member, Weighting, member_weights


class Ensemble:
    """A view of the arrays that `assemble` makes, which are all that a model keeps and saves.

    Each member has codes of its own. A row's "full" codes are its shared codes, followed by each
    encoder's and then each scorer's. The shared codes are the principal components of the
    encoders', and are what `transform` gives.
    """

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self._members: list[Member] = []
        self.features = ColumnFeatures(*(arrays[field.name] for field in fields(ColumnFeatures)))
        self._n_hidden, self.width = map(int, arrays["sizes"])
        self._scorers: dict[str, Scorer] = {
            name: kind(*(arrays[f"{name}.{part}"] for part in kind._fields))
            for name, kind in KINDS.items()
            if f"{name}.weighting" in arrays
        }

    def encoder_codes(self, features: Array) -> Array:
        """Side by side. In float64, so that they do not depend on the other rows."""
        device, (W, b, V), n_hidden = kernels.active(), self._layers, self._n_hidden
        # `GatedEncoder.forward`, for all the encoders at once.
        sums = device.matmul(device.to_device(features, np.float64), W) + b
        sums = sums.reshape(-1, len(V), n_hidden + self.width).transpose(1, 0, 2)
        half = sums[..., :n_hidden] / 2
        found = sums[..., n_hidden:] + (half + half * device.xp.tanh(half)) @ V  # the SiLU
        return device.to_host(found).transpose(1, 0, 2).reshape(len(features), -1)

    def full_codes(self, X: Array | None = None, dtype: type = np.float64) -> Array:
        """Those of X, or else of the training rows."""
        if X is None:
            return self.arrays["codes"]

        def encode(part: slice) -> Array:
            rows = Rows(X[part], self.features(X[part]))
            codes = self.encoder_codes(rows.features)
            scored = [as_codes(scorer.scores(rows)) for scorer in self._scorers.values()]
            return np.hstack([codes @ self.arrays["projection"], codes, *scored])

        device = kernels.active()
        parts = list(blocks(len(X), 512 * device.BLOCK_FACTOR))
        return gather(parts, (device.in_order if len(parts) > 1 else map)(encode, parts), dtype)

    def weights(
        self, reference: Reference, queries: Array, left_out: Array, copies: Array
    ) -> Iterator[Weights]:
        """Of the training rows that have any `copies`, given the queries' full codes."""
        if not self._members:
            codes, rows = self.full_codes(), np.flatnonzero(copies)[reference.index.points]
            # An order that mixes the rows, since the first win a member's ties.
            points = np.argsort(np.sin(1e4 * row_keys(codes[rows, : self.width])))
            rows = rows[points]
            self._members = [
                Member(columns, k, temperature, share, FixedIndex(codes[rows, columns]), points)
                for columns, k, temperature, share in self.layout
            ]
        return member_weights(reference, self._members, queries, left_out, self.weighting.n_tilts)

    @cached_property
    def layout(self) -> list[tuple[slice, int, float, float]]:
        """Each member's columns of the full codes, neighbours, temperature and share."""
        (k, temperature, *_), count = self.weighting, len(self.arrays["members"])
        members = [
            (self.width, k, temperature, (1 - sum(self.scorer_shares.values())) / count)
        ] * count
        for name in self._scorers:
            width, temperature, share = self.arrays[f"{name}.weighting"].tolist()
            members.append((int(width), SCORER_REACH * k, temperature, share))
        ends = accumulate([member[0] for member in members], initial=self.width)
        return [(slice(*part), *m[1:]) for part, m in zip(pairwise(ends), members, strict=True)]

    @property
    def scorer_shares(self) -> dict[str, float]:
        return {name: float(self.arrays[f"{name}.weighting"][2]) for name in self._scorers}

    @property
    def weighting(self) -> Weighting:
        k, temperature, prior_share, n_tilts = self.arrays["weighting"].tolist()
        return Weighting(int(k), temperature, prior_share, int(n_tilts))

    def check(self, n_rows: int, n_columns: int) -> None:
        """Raise ValueError, or a lookup error, if arrays from a file do not fit together."""
        for scorer in self._scorers.values():
            scorer.check(n_columns)
        width = self.full_codes(np.zeros((1, n_columns))).shape[1]
        if self.full_codes().shape != (n_rows, width) or width != self.layout[-1][0].stop:
            raise ValueError("the members do not match their codes")
        are_positive = all(min(member[1:]) > 0 for member in self.layout)
        _, _, prior_share, n_tilts = self.weighting
        if not (are_positive and 0 <= prior_share < 1 and 0 <= n_tilts <= 2):
            raise ValueError("the weighting makes no sense")

    @cached_property
    def _layers(self) -> tuple[Array, Array, Array]:
        """The members' gated W and their b, side by side, and their V, in a stack."""
        device, layers = kernels.active(), []
        encoder = GatedEncoder(self.features.sources, self._n_hidden, self.width)
        for encoder.parameters in device.to_device(self.arrays["members"], np.float64):
            layers.append((*encoder.first_layer(), encoder.last_layer()))
        W, b, V = zip(*layers, strict=True)
        return device.xp.hstack(W), device.xp.hstack(b), device.xp.stack(V)


def assemble(
    features: ColumnFeatures, encoders: list[GatedEncoder], X: Array, train: Array
) -> Arrays:
    """The arrays of an `Ensemble` of the rows X, but for its weighting. It trained on X[train]."""
    sizes = encoders[0].n_hidden, encoders[0].n_components
    parameters = [kernels.active().to_host(encoder.parameters) for encoder in encoders]
    arrays = vars(features) | {"members": np.array(parameters), "sizes": np.array(sizes)}
    sample = Ensemble(arrays).encoder_codes(features(X[train[sample_rows(len(train), 1000)]]))
    # Divided so that a shared distance is about the root mean square of the encoders' distances.
    axes = principal_axes(sample - sample.mean(axis=0), sizes[1])
    arrays["projection"] = axes / np.sqrt(len(encoders))
    return arrays | {"codes": Ensemble(arrays).full_codes(X, np.float32)[first_repeats(X)]}


def with_scorer(
    arrays: Arrays, scored: Scored, temperature: float, share: float, X: Array, train: Array
) -> Arrays:
    """Those that `assemble` gave, with one more member."""
    (name, scorer, held_out, _), features = scored, Ensemble(arrays).features
    originals, codes = first_repeats(X), np.empty((len(X), held_out.shape[1]), np.float32)
    codes[originals[train]] = held_out
    unseen = np.setdiff1d(originals, originals[train])
    for rows in (unseen[part] for part in blocks(len(unseen))):
        codes[rows] = as_codes(scorer.scores(Rows(X[rows], features(X[rows]))))
    own = scorer._asdict() | {"weighting": np.array([codes.shape[1], temperature, share])}
    added = {f"{name}.{part}": array for part, array in own.items()}
    return arrays | added | {"codes": np.hstack([arrays["codes"], codes[originals]])}

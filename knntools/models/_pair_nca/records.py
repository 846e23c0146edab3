"""Records as blocks of unit length, and the squared distances between their blocks.

Each column of text, and all of them joined, has two blocks for each view (tokens.py): its tokens
are weighted by their IDF, or by its square, which leaves little but the rarest. Beside text, each
column of numbers has a block for each precision. An empty block has an axis of its own, so it is
at 0 from another empty one, and as far from a full one as two unrelated texts are.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ... import kernels
from ..._base.saving import Arrays
from ..._utils.arrays import Array, Matrix, blocks
from ..._utils.checks import check_memory
from ..._utils.sparse import entry_rows, with_values
from ...io._sheet import Text
from .tokens import LONGEST, N_SLOTS, PRECISIONS, VIEWS, count_tokens, number_tokens, plain

POWERS = 1, 2  # of the IDF


class Tokens(NamedTuple):
    """Those of one view of one column. They make a block for each of the `weightings`."""

    counts: Matrix
    weightings: list[Array]
    first: int  # the number of the first of those blocks

    def lengths(self, weighting: Array) -> Array:
        return np.sqrt(with_values(self.counts, self.counts.data**2) @ weighting**2)


class Records:
    """`numbers` are the input of the linear encoder. `scores` are those that have blocks.

    Without `frequencies`, they are learned: for each view, the tokens that several records have.
    """

    def __init__(
        self, numbers: Array, texts: list[Text], scores: Array, frequencies: Arrays | None = None
    ) -> None:
        self.numbers, self.frequencies = numbers, dict(frequencies or {})
        self.tokens: list[Tokens] = []
        self.n_blocks, self._words = 0, None
        size = sum(np.minimum(list(map(len, v)), LONGEST)[codes].sum() for v, codes, _ in texts)
        check_memory(80 * int(size), f"Spelling {len(numbers):,} records", "Use fewer of them.")

        values = [list(map(plain, text.values)) for text in texts]
        for view in VIEWS if texts else ():
            counts = [count_tokens(v, view)[t.codes] for v, t in zip(values, texts, strict=True)]
            counts += [sum(counts[1:], counts[0])] if len(counts) > 1 else []
            if frequencies is None:
                found = np.bincount(counts[-1].indices, minlength=N_SLOTS)
                common = np.flatnonzero(found > 1)
                self.frequencies[view] = np.array([common, found[common]], np.int32)
                self.frequencies["records"] = np.array(len(numbers))
            if view == "words":
                self._words = counts[-1]
            idf = self._idf(view)
            weightings = [idf**power for power in POWERS]
            for each in counts:
                self._keep(each, weightings)
        even = [np.ones(N_SLOTS, np.float32)] if texts else []
        for column in scores.T if texts else ():
            for precision in PRECISIONS:
                self._keep(number_tokens(column, precision), even)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def are_blank(self) -> Array:
        """Those that have no token, where there is text. They could be anything."""
        counts = [np.diff(tokens.counts.indptr) for tokens in self.tokens]
        return np.sum(counts, axis=0) == 0 if counts else np.zeros(len(self), bool)

    @property
    def are_telling(self) -> Array:
        """Those whose words are so rare that an equal record is no namesake, but a copy."""
        if self._words is None:
            return np.ones(len(self), bool)
        surprise = with_values(self._words, np.ones(self._words.nnz)) @ (self._idf("words") - 1)
        return surprise > np.log(10 * float(self.frequencies["records"]))

    def _keep(self, counts: Matrix, weightings: list[Array]) -> None:
        self.tokens.append(Tokens(counts, weightings, self.n_blocks))
        self.n_blocks += len(weightings)

    def _idf(self, view: str) -> Array:
        found, (slots, counts) = np.ones(N_SLOTS, np.float32), self.frequencies[view]
        found[slots] = counts
        return 1 + np.log((1 + float(self.frequencies["records"])) / (1 + found))


def block_distances(
    left: Records, right: Records, rows: Array, others: Array, weights: Array | None = None
) -> Iterator[tuple[int, Array]]:
    """Each block's number, and the squared distances from each row to its list of others.

    Blocks whose `weights` are 0 are skipped.
    """
    for ours, theirs in zip(left.tokens, right.tokens, strict=True):
        numbers = range(ours.first, ours.first + len(ours.weightings))
        if weights is not None and not weights[numbers].any():
            continue
        squares = [weighting**2 for weighting in ours.weightings]

        def products(
            part: slice,
            A: Matrix = ours.counts,
            B: Matrix = theirs.counts,
            squares: list[Array] = squares,
        ) -> Array:
            shared = A[rows[part].repeat(others.shape[1])].multiply(B[others[part].ravel()])
            return np.array([shared @ each for each in squares])

        size = 2**21 // (others.shape[1] * (theirs.counts.nnz // len(right) + 1))
        found = np.hstack(list(kernels.host().in_order(products, list(blocks(len(rows), size)))))
        for number, dots, weighting in zip(numbers, found, ours.weightings, strict=True):
            a, b = ours.lengths(weighting)[rows, None], theirs.lengths(weighting)[others]
            cosines = dots.reshape(others.shape) / np.maximum(a * b, 1e-30) + (a + b == 0)
            yield number, np.maximum(2 - 2 * cosines, 0)


def joined_codes(records: Records, weights: Array, width: int, rows: Array | slice) -> Matrix:
    """Those rows' blocks, times the roots of their weights, as a count sketch of that width.

    Each token goes to a random column with a random sign (Charikar et al., 2002). Blocks share
    columns only by chance, so the sketch keeps the distances but for a little noise.
    """
    from scipy.sparse import csr_array

    parts = []
    for tokens in records.tokens:
        own = tokens._replace(counts=tokens.counts[rows])
        counts, owners = own.counts, entry_rows(own.counts)
        for number, weighting in enumerate(own.weightings, own.first):
            if weights[number]:
                lengths = own.lengths(weighting)
                empty = np.flatnonzero(lengths == 0)
                values = counts.data * weighting[counts.indices] / lengths[owners]
                slots = np.append(counts.indices, np.full(len(empty), N_SLOTS)).astype(np.uint64)
                hashes = (slots + np.uint64(number << 21)) * np.uint64(0x9E3779B97F4A7C15)
                hashes = (
                    (hashes ^ hashes >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
                    >> np.uint64(24)
                ).astype(np.int64)
                values = np.append(values, np.ones(len(empty))) * np.sqrt(weights[number])
                parts.append(
                    (
                        values * (1 - 2 * (hashes & 1)),
                        np.append(owners, empty),
                        (hashes >> 1) % width,
                    )
                )
    values, owners, columns = map(np.concatenate, zip(*parts, strict=True))
    cells = values.astype(np.float32), (owners.astype(np.int32), columns.astype(np.int32))
    return csr_array(cells, shape=(len(records.numbers[rows]), width))

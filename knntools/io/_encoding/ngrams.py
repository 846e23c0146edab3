"""TF-IDF of short texts, over three kinds of token: runs of characters, words, and the whole text.

A token is its kind and a 32-bit hash. Saved models hold tokens, so the hashes must never change.
"""

import re
from itertools import pairwise
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np

from ..._utils.arrays import Array, Matrix, blocks
from ..._utils.checks import check_memory
from .._sheet import key

_LENGTHS = 2, 3, 4  # of the runs
_SPELT = 300  # characters of a text give runs. The rest give only words.
_KIND_WEIGHTS = np.array([0.75, 0.53, 0.39])  # whose squares sum to 1
TOKEN_BITS = 34
_WORD = re.compile(r"\w+")


class Weighted(NamedTuple):
    """The entries of a TF-IDF matrix, by text. `places` are in the vocabulary, or -1."""

    texts: Array
    tokens: Array
    places: Array
    weights: Array


class Vocabulary(NamedTuple):
    tokens: Array  # sorted
    idf: Array  # with one more at the end, for a token that is not among them

    @classmethod
    def learn(cls, values: list[str], most: int = 2**18, words: bool = True) -> tuple[Self, Matrix]:
        """The `most` commonest tokens of distinct values, and those values' TF-IDF."""
        size = sum(3 * min(len(value), _SPELT) + len(value) // 3 for value in values)
        check_memory(50 * size, f"Spelling {len(values):,} texts", "Use fewer rows, or drop them.")
        found = _counted_tokens(values, words)
        tokens, counts = np.unique(found[1], return_counts=True)
        kept = np.sort(np.argsort(-counts, kind="stable")[:most])
        idf = 1 + np.log((1 + len(values)) / (1 + np.append(counts[kept], 0)))
        vocabulary = cls(tokens[kept], idf.astype(np.float32))
        return vocabulary, vocabulary.as_matrix(vocabulary._weighted(*found, words), len(values))

    def entries(self, values: list[str], words: bool = True) -> Weighted:
        return self._weighted(*_counted_tokens(values, words), words)

    def weigh(self, values: list[str], words: bool = True) -> Matrix:
        return self.as_matrix(self.entries(values, words), len(values))

    def as_matrix(self, found: Weighted, n_texts: int) -> Any:
        from scipy.sparse import csr_array

        known = found.places >= 0
        starts = np.searchsorted(found.texts[known], np.arange(n_texts + 1))
        cells = found.weights[known], found.places[known], starts
        return csr_array(cells, shape=(n_texts, len(self.tokens)))

    def _weighted(self, texts: Array, tokens: Array, counts: Array, words: bool) -> Weighted:
        """Each kind of token has a fixed share of a text's unit length."""
        places = self.tokens[:-1].searchsorted(tokens)
        places[self.tokens[places] != tokens] = -1
        weights = (1 + np.log(counts, dtype=np.float32)) * self.idf[places]
        kinds = tokens >> 32
        lengths = np.sqrt(np.bincount(part := 3 * texts + kinds, weights**2))
        weights *= (_KIND_WEIGHTS[kinds] if words else 1) / lengths[part]
        return Weighted(texts, tokens, places, weights)


def _counted_tokens(values: list[str], words: bool) -> tuple[Array, Array, Array]:
    """For each distinct token of each text, by text: the text's number, the token and its count."""
    parts = []
    for some in blocks(len(values), 4096):
        texts = [key(value) for value in values[some]]
        found = np.concatenate(letter_runs(texts) + ([_words(texts)] if words else []))
        pairs, counts = np.unique(found, return_counts=True)
        parts.append((some.start + (pairs >> TOKEN_BITS), pairs % 2**TOKEN_BITS, counts))
    owners, tokens, counts = map(np.concatenate, zip(*parts, strict=True))
    return owners, tokens, counts


def letter_runs(texts: list[str]) -> list[Array]:
    """By length. Here and in `_words`, a token has the number of its text in its high bits."""
    padded = [f" {text[:_SPELT]} " for text in texts]
    letters = np.frombuffer("".join(padded).encode("utf-32-le", "surrogatepass"), "<u4")
    owners = np.repeat(np.arange(len(texts)) << TOKEN_BITS, list(map(len, padded)))
    hashes, found = letters.astype(np.uint64), []
    for length in _LENGTHS:  # each hash goes on from that of the run one letter shorter
        hashes = (hashes[:-1] * np.uint64(0x100000001B3) ^ letters[length - 1 :]) * np.uint64(
            0x9E3779B97F4A7C15
        )
        starts = owners[: len(hashes)]
        tokens = starts + (hashes >> np.uint64(32)).astype(np.int64)
        found.append(tokens[starts == owners[length - 1 :]])
    return found


def _words(texts: list[str]) -> Array:
    """Words and pairs of words are of kind 1, and the whole text of kind 2."""
    found = []
    for number, text in enumerate(texts):
        words, first = _WORD.findall(text), (number << TOKEN_BITS) + 2**32
        found += [
            first + crc32(word.encode()) for word in [*words, *map(" ".join, pairwise(words))]
        ]
        found.append(first + 2**32 + crc32(text.encode(errors="surrogatepass")))
    return np.array(found, np.int64)

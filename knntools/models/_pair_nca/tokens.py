"""The tokens of a text under each view of it, and those of a number at each precision.

A token is a slot in a sparse row. Saved models hold slots, so the hashes must never change.
"""

import re
import unicodedata
from collections.abc import Callable
from typing import Any
from zlib import crc32

import numpy as np

from ..._utils.arrays import Array, Matrix, blocks
from ...io._encoding.ngrams import TOKEN_BITS, letter_runs

N_SLOTS = 2**20
LONGEST = 300  # characters of a cell that count
_GRIDS = 8
# Those that writers often leave out: Latin, Hebrew and Arabic. An Indian vowel sign is a letter.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]")
_NO_LETTER = re.compile(r"[^\w\s]|_")
_PIECES, _NUMBERS = re.compile(r"[^\s\d-]+|\d+"), re.compile(r"\d+")
_CODES = re.compile(r"(?<!\S)[^\s\d]*\d\S*")


def _words(text: str) -> list[str]:
    return text.replace("-", "").split()


def _codes(text: str) -> list[str]:
    """The words that have a digit, such as a model number."""
    return _CODES.findall(text.replace("-", ""))


# Each gives words, or one string whose runs of letters are the tokens. For "Sony PS-LX350 deck":
VIEWS: dict[str, Callable[[str], Any]] = {
    "letters": lambda text: "".join(_words(text)),  # sonypslx350deck
    "words": _words,  # sony, pslx350, deck
    "pieces": _PIECES.findall,  # sony, ps, lx, 350, deck
    "code letters": lambda text: " ".join(_codes(text)),
    "codes": _codes,  # pslx350
    "numbers": _NUMBERS.findall,  # 350
}
PRECISIONS = 0.0, 0.05, 0.3, 1.5  # in the column's spread. 0 is the exact value.


def plain(text: str) -> str:
    """Without capitals or accents, and with a hyphen for any punctuation."""
    text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text[:LONGEST]).casefold())
    return _NO_LETTER.sub(lambda m: m[0] if unicodedata.category(m[0])[0] == "M" else "-", text)


def count_tokens(texts: list[str], view: str) -> Matrix:
    """A row of 1 + log(count) for each plain text."""
    from scipy.sparse import vstack

    parts = []
    for some in blocks(len(texts), 4096):
        viewed = list(map(VIEWS[view], texts[some]))
        if isinstance(viewed[0], str):
            tokens = np.concatenate(letter_runs(viewed)[1:])  # of three letters, and of four
            owners = tokens >> TOKEN_BITS
        else:
            tokens = np.array(
                [crc32(word.encode()) for words in viewed for word in words], np.int64
            )
            owners = np.arange(len(viewed)).repeat(list(map(len, viewed)))
        parts.append(_as_rows(owners, tokens, len(viewed)))
    return vstack(parts, format="csr")


def number_tokens(scores: Array, precision: float) -> Matrix:
    """A number's cell in each of several staggered grids. Near numbers share more of them."""
    known = np.flatnonzero(~np.isnan(scores))
    steps = np.round(scores[known] * (_GRIDS / precision if precision else 1e9)).astype(np.int64)
    grids = np.arange(_GRIDS if precision else 1)
    cells = (steps[:, None] + grids) // len(grids) * _GRIDS + grids
    hashes = cells.ravel().astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)
    return _as_rows(known.repeat(len(grids)), hashes.astype(np.int64), len(scores))


def _as_rows(owners: Array, tokens: Array, n_rows: int) -> Matrix:
    from scipy.sparse import csr_array

    pairs, counts = np.unique(owners * N_SLOTS + tokens % N_SLOTS, return_counts=True)
    starts = np.searchsorted(pairs, N_SLOTS * np.arange(n_rows + 1)).astype(np.int32)
    cells = 1 + np.log(counts, dtype=np.float32), (pairs % N_SLOTS).astype(np.int32), starts
    return csr_array(cells, shape=(n_rows, N_SLOTS))

"""The page: a map to explore, as one HTML file. Its markup, style and scripts are in page/.

The data go in as one block, gzipped and in base 64, so no cell is ever parsed as markup. The block
is a 4-byte length, that much JSON, and then arrays, to which the JSON points.
"""

import base64
import gzip
import hashlib
import html
import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from numbers import Real
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import Array, blocks, sample_rows
from .._utils.checks import as_matrix, is_missing
from ..io._atomic import atomic_write, check_destination
from ..io._model_file import FilePath
from ..io._sheet import Text
from ..neighbors._index import FixedIndex
from ._cells import Cells, Shape, Shown, cells_of, shown
from ._scatter import are_measurements

_SCRIPTS = "data.js", "colours.js", "map.js", "lists.js", "detail.js", "main.js"
_EXACT_BYTES = 18e6  # beyond this, numbers are rounded to float32
_MOST_BYTES = 3e8  # a browser holds no longer string than about twice this
_MOST_CELLS = 2**24


class Listing(NamedTuple):
    """A list of findings, with the rows that are the evidence for each."""

    title: str
    rows: Array
    evidence: Array
    facts: list[Shown]


@dataclass(frozen=True, eq=False, repr=False)
class Page:
    """A map to explore. `save` writes it, and a notebook shows it."""

    title: str
    summary: str
    embedding: Array
    cells: Cells
    neighbors: Array
    target: Shown | None = None
    names: Shown | None = None
    scores: Sequence[Shown] = ()
    listings: Sequence[Listing] = ()

    def save(self, path: FilePath) -> None:
        """Write one HTML file, which works offline and contains the data."""
        self.check_path(path)
        text = self._html()
        with atomic_write(Path(path)) as file:
            file.write(text.encode())

    @staticmethod
    def check_path(path: FilePath) -> None:
        if not is_page(Path(path)):
            raise ValueError(f"The name of a page must end in .html, unlike {path}.")
        check_destination(Path(path))

    def __repr__(self) -> str:
        return f"A map of {len(self.embedding):,} rows. Call save('map.html') to see it."

    def _repr_html_(self) -> str:
        """In a frame, which keeps its style and its scripts from the notebook's."""
        return (
            f'<iframe srcdoc="{html.escape(self._html())}" title="Map" style="width: 100%; height: '
            '760px; border: 0" sandbox="allow-scripts allow-downloads"></iframe>'
        )

    def _html(self) -> str:
        def read(name: str) -> str:
            return files("knntools.plot").joinpath("page", name).read_text(encoding="utf-8")

        if len(block := self._block(np.float64)) > _EXACT_BYTES:
            block = min(block, self._block(np.float32), key=len)
        if len(block) > _MOST_BYTES:
            raise MemoryError(
                f"The page would hold {len(block) / 1e6:,.0f} MB of data, and the limit is "
                f"{_MOST_BYTES / 1e6:,.0f} MB. Use fewer rows or columns, or smaller images."
            )
        script = "\n".join(['"use strict";', *map(read, _SCRIPTS)])
        return Template(read("page.html")).substitute(
            style=read("page.css"),
            script=script,
            digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            data=base64.b64encode(block).decode(),
        )

    def _block(self, widest: type) -> bytes:
        packer, (n, columns, images) = _Packer(widest), self.cells
        kept = columns[: max(_MOST_CELLS // n, 1)]
        places = self.embedding - np.median(self.embedding, axis=0)
        content = {
            "title": self.title,
            "summary": self.summary,
            "places": packer.array((places / (np.abs(places).max() or 1)).astype(np.float32)),
            "neighbors": packer.array(self.neighbors),
            "target": self.target and packer.column(self.target),
            "names": self.names and packer.column(self.names),
            "scores": list(map(packer.column, self.scores)),
            "columns": list(map(packer.column, kept)),
            "omitted": len(columns) - len(kept),
            "images": None if images is None else packer.array(_as_bytes(images)),
            "listings": [
                {
                    "title": each.title,
                    "rows": packer.array(each.rows),
                    "evidence": packer.array(each.evidence),
                    "facts": list(map(packer.column, each.facts)),
                }
                for each in self.listings
            ],
        }
        return packer.finish(content)


class _Packer:
    def __init__(self, widest: type) -> None:
        self._widest, self._parts, self._size = widest, list[bytes](), 0
        self._has_rounded = False

    def array(self, values: Array) -> dict[str, Any]:
        """In the smallest type that holds it."""
        if values.dtype.kind in "iu" and np.abs(values).max(initial=0) < 2**31:
            fits_a_byte = values.min(initial=0) >= 0 and values.max(initial=0) < 256
            values = values.astype("u1" if fits_a_byte else "<i4")
        elif values.dtype.kind == "f" and values.itemsize <= 4:
            values = values.astype("<f4")
        else:
            largest = np.abs(np.nan_to_num(values)).max(initial=0)
            rounds = self._widest is np.float32 and largest < 1e38 and np.nansum(values % 1) > 0
            values = values.astype("<f4" if rounds else "<f8")
            self._has_rounded |= bool(rounds)
        start, data = self._size, values.tobytes()
        self._parts.append(data + bytes(-len(data) % 8))
        self._size += len(self._parts[-1])
        return {"type": values.dtype.name, "start": start, "shape": values.shape}

    def column(self, column: Shown) -> dict[str, Any]:
        name, cells = column
        if isinstance(cells, Text):
            return {"name": name, "values": cells.values, "cells": self.array(cells.codes)}
        return {"name": name, "cells": self.array(cells)}

    def finish(self, content: dict[str, Any]) -> bytes:
        header = json.dumps(content | {"rounded": self._has_rounded}).encode()
        header += b" " * (-(4 + len(header)) % 8)
        whole = b"".join([len(header).to_bytes(4, "little"), header, *self._parts])
        return gzip.compress(whole, 3, mtime=0)


def _as_bytes(images: Array) -> Array:
    """From black to white over the usual range, which a few wild pixels do not set."""
    if images.dtype == np.uint8 and images.max() > 127:
        return images
    sample = images[sample_rows(len(images), 200)].astype(np.float64)
    low, high = np.nanquantile(sample, [0.001, 0.999])
    scaled = np.empty(images.shape, np.uint8)
    for rows in blocks(len(images)):
        scaled[rows] = (
            np.nan_to_num((images[rows] - np.float64(low)) * (255 / (high - low or 1)))
            .clip(0, 255)
            .round()
        )
    return scaled


def is_page(path: Path) -> bool:
    return path.suffix.lower() in (".html", ".htm")


def interactive(
    embedding: ArrayLike,
    y: ArrayLike | None = None,
    rows: Any = None,
    *,
    shape: Shape | None = None,
) -> Page:
    """Make a page on which to explore 2-D codes: zoom, search, colour by any column, and select.

    A click on a dot shows its row beside the five that are nearest on the map.

    Parameters
    ----------
    embedding : array-like of shape (n_samples, 2)
        The place of each row.
    y : array-like of shape (n_samples,), default=None
        Their classes or numbers, by which the dots are first coloured. Some may be missing.
    rows : array-like or table of shape (n_samples, n_features), default=None
        What to show of each row: a frame, an array, a list of texts, or images of shape
        (n_samples, height, width), with or without a last axis of colours.
    shape : tuple of int, default=None
        The height and width, and any 3 for colours, with which to show flat `rows` as images.

    Returns
    -------
    Page
        Its `save(path)` writes one HTML file, which works offline and contains the rows. A
        notebook shows it in place.

    Examples
    --------
    >>> interactive([[0, 0], [0, 1], [5, 5]], ["cat", "cat", "dog"], ["Tom", "Tib", "Rex"])
    A map of 3 rows. Call save('map.html') to see it.
    """
    places = as_matrix(embedding, "embedding").astype(np.float64)
    if places.shape[1] != 2:
        raise ValueError(f"embedding must have 2 columns, not {places.shape[1]}.")
    n = len(places)
    cells = Cells(n, []) if rows is None else cells_of(rows, shape)
    labels = None if y is None else np.array(y, object if isinstance(y, list | tuple) else None)
    for name, size in ("rows", (cells.n_rows,)), ("y", (n,) if labels is None else labels.shape):
        if size != (n,):
            raise ValueError(
                f"{name} must have one entry for each of the {n:,} places, not {size}."
            )
    target = None if labels is None else as_target(getattr(y, "name", None) or "label", labels)
    return map_of(places, cells, target)


def map_of(places: Array, cells: Cells, target: Shown | None, names: Shown | None = None) -> Page:
    n = len(places)
    neighbors = FixedIndex(places).query(k=min(5, n - 1))[1] if n > 1 else np.empty((1, 0), int)
    return Page("Map", f"{n:,} rows.", places, cells, neighbors, target, names)


def as_target(name: object, labels: Array, are_classes: bool | None = None) -> Shown:
    """Unless it is known, numbers are classes if they do not look like measurements."""
    cells = [None if is_missing(cell) else cell for cell in labels.tolist()]
    if all(
        cell is None or (isinstance(cell, Real) and not isinstance(cell, bool)) for cell in cells
    ):
        numbers = np.array(cells, float)
        if are_classes is False or (are_classes is None and are_measurements(numbers)):
            return Shown(str(name), numbers)
        cells = [
            cell if cell is None else f"{cell:.0f}" if isinstance(cell, float) else cell
            for cell in cells
        ]
    return shown(str(name), np.array(cells, object))

"""What an audit gives its caller."""

from functools import cached_property
from html import escape

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import quietly
from ..io._model_file import FilePath
from ..models import KTSNE
from ..plot._cells import Cells, Shown, shown
from ..plot._page import Listing, Page, as_target
from .findings import Findings, list_findings, summary
from .labels import Judged
from .outliers import Strangeness

_TITLES = {"label": "Suspect labels", "outlier": "Outliers", "repeat": "Repeats"}


class Audit:
    """What `audit` found. Print it for a summary. Rows are numbered from 0.

    Attributes
    ----------
    label_scores : ndarray of shape (n_samples,) or None
        Higher is more suspect. For a class, it is one less its probability. For a number, it is the
        distance from the suggestion, in standard deviations. It is 0 where there is no label.
    suggested : ndarray of shape (n_samples,) or None
        The class or the number that each row's neighbours give.
    label_evidence : ndarray of shape (n_samples, 5) or None
        The rows that count most in that suggestion. These three are None without y.
    outlier_scores : ndarray of shape (n_samples,)
        Higher is stranger. A usual row has about 0, and one of 5 or more is reported.
    neighbors : ndarray of shape (n_samples, 5)
        The nearest rows in the unlearned distance, which are the evidence about an outlier. If
        one cell makes it strange, they are the nearest in its other cells.
    duplicate_of : ndarray of shape (n_samples,)
        An earlier row that this one repeats or nearly repeats, or -1.
    suspects, outliers : ndarray of int
        The rows that are reported for their labels, and for being strange, worst first.
    embedding : ndarray of shape (n_samples, 2)
        The map, which is made on first use. Given y, it is mostly of the learned distance.
    """

    def __init__(
        self,
        source: str,
        cells: Cells,
        labels: Judged | None,
        rows: Strangeness,
        duplicate_of: Array,
        unlearned: Array,
        seed: int,
    ) -> None:
        self.label_scores = labels.scores if labels else None
        self.suggested = labels.suggested if labels else None
        self.label_evidence = labels.evidence if labels else None
        self.outlier_scores, self.neighbors = rows.scores, rows.evidence
        self.duplicate_of = duplicate_of
        self._findings = list_findings(labels, rows, duplicate_of)
        self.suspects, self.outliers = (self._findings[kind].rows for kind in ("label", "outlier"))
        self._source, self._cells, self._labels, self._seed = source, cells, labels, seed
        self._codes = labels.codes if labels else unlearned

    @cached_property
    def embedding(self) -> Array:
        with quietly():  # of the perplexity, on a few rows
            return KTSNE(scale=None, max_iter=500, random_state=self._seed).fit_transform(
                self._codes
            )

    def save(self, path: FilePath, *, shape: tuple[int, ...] | None = None) -> None:
        """Write the page: one HTML file that works offline, and contains the data.

        Parameters
        ----------
        path : str or path-like
            The file to write. Its name must end in .html.
        shape : tuple of int, default=None
            The height and width, and any 3 for colours, with which to show each row as an image.

        Examples
        --------
        >>> import tempfile
        >>> from knntools import audit, datasets
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     audit(datasets.load("iris").X, random_state=0).save(f"{folder}/iris.html")
        """
        Page.check_path(path)
        self._page(shape).save(path)

    def __repr__(self) -> str:
        return "\n".join(self._summary())

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore mathjax_ignore">{escape(repr(self))}</pre>'

    def _summary(self, names: Array | None = None) -> list[str]:
        return summary(self._cells.n_rows, self._findings, self._labels, names)

    def _page(
        self, shape: tuple[int, ...] | None, names: Shown | None = None, label: str = "label"
    ) -> Page:
        cells, labels = self._cells.as_images(shape), self._labels
        scores = [Shown("outlier score", self.outlier_scores.round(2))]
        target = None
        if labels:
            y, is_known, _ = labels.labelled
            target = as_target(
                label, np.where(is_known, y.astype(object), np.nan), labels.labelled.are_classes
            )
            suggested = as_target("suggested", labels.suggested, labels.labelled.are_classes)
            scores += [Shown("label score", labels.scores.round(3)), suggested]
        source = self._source
        return Page(
            "Audit" if source == "X" else f"Audit of {source.rpartition('/')[2]}",
            self._summary()[0],
            self.embedding,
            cells,
            self.neighbors,
            target,
            names,
            scores,
            [
                _listing(k, found, names)
                for k, found in self._findings.items()
                if labels or k != "label"
            ],
        )


def _listing(kind: str, found: Findings, names: Shown | None) -> Listing:
    facts = [shown(name, values) for name, values in found.facts.items()]
    if kind == "repeat":
        earlier = found.evidence[:, 0]
        facts.insert(0, shown("repeats", names.all()[earlier] if names else earlier))
    return Listing(_TITLES[kind], found.rows, found.evidence, facts)

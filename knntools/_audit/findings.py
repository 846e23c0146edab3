"""The rows that an audit reports: as lists, as one table, and in a few sentences."""

from typing import NamedTuple

import numpy as np

from .._utils.arrays import Array
from .._utils.text import short
from .labels import UNCHECKED, Judged
from .outliers import STRANGE, Strangeness

_NAMED = 3  # rows of each kind, in a summary


class Findings(NamedTuple):
    """Those of one kind, worst first."""

    rows: Array
    evidence: Array  # a few rows for each
    facts: dict[str, Array]


def list_findings(
    labels: Judged | None, strangeness: Strangeness, duplicate_of: Array
) -> dict[str, Findings]:
    scores, columns, neighbors = strangeness
    found = {"label": Findings(np.empty(0, np.intp), neighbors[:0], {})}
    if labels:
        rows, (y, _, are_classes) = _worst_first(labels.scores, labels.is_suspect), labels.labelled
        kind = object if are_classes else float
        given, suggested = (
            _tidy(each[rows], are_classes).astype(kind) for each in (y, labels.suggested)
        )
        facts = {"label": given, "suggested": suggested, "score": labels.scores[rows].round(3)}
        found["label"] = Findings(rows, labels.evidence[rows], facts)

    rows = _worst_first(scores, scores >= STRANGE)
    facts = {"column": columns[rows], "score": scores[rows].round(2)}
    found["outlier"] = Findings(rows, neighbors[rows], facts)

    rows, facts = np.flatnonzero(duplicate_of >= 0), {}
    if labels and labels.labelled.are_classes:
        y, is_known, _ = labels.labelled
        conflicts = (y != y[duplicate_of]) & is_known & is_known[duplicate_of]
        rows = _worst_first(conflicts.astype(float), duplicate_of >= 0)
        facts = {"note": np.where(conflicts[rows], "labels differ", "").astype(object)}
    found["repeat"] = Findings(rows, duplicate_of[rows, None], facts)
    return found


def _tidy(labels: Array, are_classes: bool) -> Array:
    """A gap in a column of classes turns the class 3 into 3.0."""
    return labels.astype(np.int64) if are_classes and labels.dtype.kind == "f" else labels


def _worst_first(scores: Array, is_chosen: Array) -> Array:
    rows = np.flatnonzero(is_chosen)
    return rows[np.argsort(-scores[rows], kind="stable")]


def as_columns(findings: dict[str, Findings], names: Array | None) -> list[tuple[str, Array]]:
    """A line for each finding. `names` are those of the rows, if they have any."""
    lines = []
    for kind, (rows, evidence, facts) in findings.items():
        evidence = evidence if names is None else names[evidence]
        listed = {name: values.tolist() for name, values in facts.items()}
        for i, row in enumerate(rows.tolist()):
            line = {"finding": kind, "row": row, "evidence": evidence[i].tolist()}
            line["id"] = None if names is None else str(names[row])
            lines.append(line | {name: values[i] for name, values in listed.items()})
    header = ["finding", "row", *["id"] * (names is not None)]
    header += ["score", "label", "suggested", "column", "note", "evidence"]
    return [
        (name, np.fromiter((line.get(name) for line in lines), object, len(lines)))
        for name in header
    ]


def summary(
    n_rows: int, findings: dict[str, Findings], labels: Judged | None, names: Array | None
) -> list[str]:
    """The first line stands alone."""

    def name(row: int) -> str:
        return f"row {row}" if names is None else short(names[row])

    def describe(kind: str, i: int) -> str:
        rows, evidence, facts = findings[kind]
        if kind == "label":
            return f"{name(rows[i])} ({short(facts['label'][i])} -> {short(facts['suggested'][i])})"
        if kind == "repeat":
            return f"{name(rows[i])} (of {name(evidence[i, 0])})"
        return name(rows[i]) + (f" ({short(column)})" if (column := facts["column"][i]) else "")

    nouns = {"label": "suspect label", "outlier": "outlier", "repeat": "repeat"}
    counts = {
        kind: len(found.rows) for kind, found in findings.items() if labels or kind != "label"
    }
    phrases = [f"{n:,} {nouns[kind]}{'s' * (n != 1)}" for kind, n in counts.items()]
    lines = [f"{n_rows:,} rows: {', '.join(phrases)}."]
    if not any(counts.values()):
        has_labels = labels and labels.explained >= UNCHECKED
        checked = "suspect labels, outliers or repeats" if has_labels else "outliers or repeats"
        lines = [f"{n_rows:,} rows. The data look clean: no {checked}."]
    if labels:
        lines[0] += _caveat(labels)
    for kind, n in counts.items():
        if n:
            examples = ", ".join(describe(kind, i) for i in range(min(n, _NAMED)))
            lines.append(f"  {nouns[kind].capitalize()}s: {examples}{', ...' * (n > _NAMED)}")
    return lines


def _caveat(labels: Judged) -> str:
    """Where the columns leave much unexplained, a wrong label looks just like a hard row."""
    if labels.explained < UNCHECKED:
        return " The columns hardly predict the labels, so those could not be checked."
    if labels.explained < 0.5 and labels.is_suspect.any():
        return " The columns predict the labels only in part, so a suspect may be just a hard row."
    return ""

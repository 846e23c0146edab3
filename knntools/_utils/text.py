"""Users' values as short text, and small tables of them."""

import html
import re

import numpy as np

_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(label: object) -> str:
    """A label as text. A control character has no glyph, and would make an SVG file invalid."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(label))


def short(value: object, most: int = 30) -> str:
    """On one line. A number keeps its whole part, or four digits. A gap is empty."""
    if isinstance(value, float | np.floating):
        number = float(value)
        is_plain = 1000 <= abs(number) < 1e12
        return "" if np.isnan(number) else f"{number:.0f}" if is_plain else f"{number:.4g}"
    text = printable(" ".join(str(value).split()))
    return text if len(text) <= most else f"{text[: most - 3]}..."


def as_plain_table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows)


def as_html_table(rows: list[list[str]], caption: str) -> str:
    """The first row is the header. The classes stop a notebook from taking $ for mathematics."""
    lines = [f"<caption>{html.escape(caption)}</caption>"]
    for number, row in enumerate(rows):
        tag = "td" if number else "th"
        lines.append(f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in row)}</tr>")
    return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(lines)}</table>'

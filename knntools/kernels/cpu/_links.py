"""The inner loops of a search along links. `neighbors/_graph.py` explains the method.

Points are numbered by their columns in the `Panels`, so that near points are near in memory.
"""

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Array
from .. import Candidates
from ._cells import Panels
from ._launch import call, jit
from ._prefetch import prefetch
from ._scans import PANEL

_SEEN = 1024  # slots in the table of a query's candidates


class LinkGraph(NamedTuple):
    """Column p lists listed[starts[p] : starts[p + 1]], and its links are laid out likewise."""

    points: Array  # of each column
    cells: Array  # of each column
    starts: Array
    listed: Array
    link_starts: Array
    links: Array
    limits: Array  # a score above its limit cannot be among a column's nearest
    width: int  # every list has at least this many entries


def link(panels: Panels, counts: Array, listed: Array, limits: Array, width: int) -> LinkGraph:
    """Link each point, in both directions, to those of its first `width` in other cells."""
    cells = np.arange(len(panels.sizes), dtype=np.uint16).repeat(PANEL * np.diff(panels.starts))
    starts = np.append(0, counts.cumsum())
    links = call(_link, cells, starts, listed, width)
    return LinkGraph(panels.points, cells, starts, listed, *links, limits, width)


def follow_links(graph: LinkGraph, queries: Array, lifted: Array) -> Candidates:
    """Pairs as from `shortlist`: what each query lists, and the links of those within its limit.

    The queries are given as columns, and the points are returned under their own numbers.
    """
    counts, points = call(_follow, graph, queries, lifted)
    return np.arange(len(queries)).repeat(counts), points


@jit()
def _link(cells: Array, starts: Array, listed: Array, width: int) -> tuple[Array, Array]:
    """A counting sort, which fills each point's links from their end."""
    pairs, n = np.empty((len(listed) + 1, 2), np.uint32), 0
    for p in range(len(cells)):
        for at in range(np.uintp(starts[p]), np.uintp(min(starts[p + 1], starts[p] + width))):
            pairs[np.uintp(n), 0], pairs[np.uintp(n), 1] = p, listed[at]
            n += cells[listed[at]] != cells[p]
    ends = np.zeros(len(cells) + 1, np.int64)
    for either in pairs[:n].ravel():
        ends[either] += 1
    ends, links = ends.cumsum(), np.empty(2 * n, np.uint32)
    for i in range(n):
        a, b = pairs[i, 0], pairs[i, 1]
        ends[a], ends[b] = ends[a] - 1, ends[b] - 1
        links[ends[a]], links[ends[b]] = b, a
    return ends, links


@jit()
def _gather(
    graph: LinkGraph, query: int, stamp: int, searched: Array, seen: Array, found: Array
) -> int:
    """Put the query's candidates in `found`, and count them. A clash in `seen` may repeat one.

    What is `searched` and `seen` is marked with the stamp, so that neither need be cleared.
    """
    own = graph.listed[graph.starts[query] : graph.starts[query + 1]]
    for j, x in enumerate(own):
        found[j], searched[graph.cells[x]] = x, stamp
        prefetch(graph.links, graph.link_starts[x])
    n = len(own)
    for near in own[: graph.width]:
        first = graph.link_starts[near]
        last = min(graph.link_starts[near + 1], first + 2 * graph.width)  # a hub has thousands
        # No branch, since it could not be predicted. Unsigned: no test for a negative index.
        for at in range(np.uintp(first), np.uintp(last)):
            x = graph.links[at]
            found[np.uintp(n)] = x
            slot, key = x & np.uint32(_SEEN - 1), (stamp << 32) + np.intp(x)
            n += (searched[graph.cells[x]] != stamp) & (seen[slot] != key)
            seen[slot] = key
    return n


@jit(reorder=True)
def _score(lifted: Array, q: np.uintp, points: Array, start: int, stop: int, out: Array) -> None:
    """|x|^2 - 2 q.x for points[start:stop], four at a time. The next three must be points too."""
    last = np.uintp(lifted.shape[1] - 1)
    for j in range(start, stop, 4):
        a, b, c, d = points[j], points[j + 1], points[j + 2], points[j + 3]
        with_a = with_b = with_c = with_d = np.float32(0)
        for feature in range(last):
            value = lifted[q, feature]
            with_a += value * lifted[a, feature]
            with_b += value * lifted[b, feature]
            with_c += value * lifted[c, feature]
            with_d += value * lifted[d, feature]
        out[j], out[j + 1], out[j + 2], out[j + 3] = with_a, with_b, with_c, with_d
    for j in range(np.uintp(start), np.uintp(stop)):
        out[j] = lifted[points[j], last] - np.float32(2) * out[j]


@jit()
def _write_sorted(values: Array, out: Array) -> int:
    """Each distinct value, in order. For so few, counting the smaller ones beats a real sort."""
    out[: len(values)] = -1
    for value in values:
        rank = np.uint32(0)
        for j in range(len(values)):
            rank = np.uint32(rank + (values[j] < value))
        out[rank] = value
    n = 0
    for j in range(len(values)):
        out[n] = out[j]
        n += out[j] >= 0
    return n


@jit()
def _follow(graph: LinkGraph, queries: Array, lifted: Array) -> tuple[Array, Array]:
    """How many points each query keeps, and those points."""
    n_listed = graph.starts[queries + 1] - graph.starts[queries]
    room = n_listed + 2 * graph.width**2 + 3  # for the list, its links, and `_score`'s last four
    counts, kept, end = np.empty(len(queries), np.intp), np.empty(room.sum(), np.intp), 0
    found, scores = np.zeros(room.max(), np.uint32), np.empty(room.max(), np.float32)
    searched, seen = np.full(graph.cells[-1] + 1, -1), np.full(_SEEN, -1)
    for i, query in enumerate(queries):
        n = _gather(graph, query, i, searched, seen, found)
        for j in range(np.uintp(n)):
            found[j] = graph.points[found[j]]  # from columns to points
        found[n : n + 3] = 0
        within, new = n_listed[i], range(np.uintp(n_listed[i]), np.uintp(n))
        for j in new:
            prefetch(lifted, found[j])
        _score(lifted, np.uintp(graph.points[query]), found, within, n, scores)
        for j in new:
            found[np.uintp(within)] = found[j]
            within += scores[j] <= graph.limits[query]
        counts[i] = _write_sorted(found[:within], kept[end:])
        end += counts[i]
    return counts, kept[:end].copy()

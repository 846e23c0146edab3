"""The sizes at which each way of searching pays, and the sizes of its pieces.

`n` counts the points, `m` the queries and `d` the columns.
"""

import math

MAX_CANDIDATES = 2**22  # for one block of queries
# NumPy handles a search of so few pairs, or among so few cells. So a small fit compiles no search.
PLAIN_PAIRS, PLAIN_CELLS = 2**15, 2**12
PRODUCT_BLOCK = 8192  # queries
SPARSE_PAIRS = 2**21  # of a query and a point, in one block. Every one of them may be a tie.
PARTS = 32  # in a block of queries, for the threads to share
# Queries that one thread searches for at a time.
TREE_PART, CELL_PART, GRAPH_PART = 2048, 1024, 2048
REACH_STEPS = 0.5, 1.0  # a query visits the cells in rings, out to these shares of its reach
LONGEST_LIST = 1024  # in a graph, with ties. Each duplicate row sorts it again, in quadratic time.
_TREE_COLUMNS = 3
_SHORT_CELLS = 10  # the most cells that a short search may scan, on average

# The check of an approximate search
SAMPLE, LEAST_SAMPLE = 1000, 100  # queries, and never more than a quarter of them
RECALL = 0.975  # the share of their true neighbours that a search must find
FIRST_RECALL = 0.84  # the same, for the short search from which a graph is made
LEAST_REACH = 0.1  # a shorter reach would save next to nothing

# The scan of an `Index`, which takes its queries one at a time
SCAN_MOST_K = 1024
SCAN_RECALL, SCAN_SAMPLE, SCAN_K = 0.97, 240, 10

# k-means
ROUNDS = 5
SAMPLE_PER_CELL = 32


def partition_pays(n: int, d: int, k: int) -> bool:
    """Against a scan, which is quick only if it keeps few of the points."""
    return n <= min(48 * k, 2**14) and d <= 128


def scan_pays(n: int, m: int, d: int, approximate: bool, has_product: bool) -> bool:
    """Against a matrix product, which may have to be built first.

    An approximate answer must not depend on what happens to have been built.
    """
    most = max(4 * LEAST_SAMPLE - 1, n // 100) if approximate else 4 if has_product else 32
    return n * d > PLAIN_CELLS and m <= most


def measuring_all_pays(m: int, n_searches: int) -> bool:
    """Building anything costs as much as measuring every point for a few queries."""
    return m == 1 and n_searches < 3


def sweep_pays(n: int, m: int, d: int) -> bool:
    """Where it skips nothing, a sweep is slower than a product, and more so on longer rows."""
    return m == 1 and d <= 64 and n <= 2**17


def tree_pays(n: int, m: int, d: int, built: bool) -> bool:
    """A small search is over before SciPy's tree is imported and built."""
    return d <= _TREE_COLUMNS and (built or (n >= 4096 and m >= 1024 and n * m >= 2**27))


def cells_pay(n: int, m: int, d: int, built: bool) -> bool:
    """For an exact search. Building the cells costs as much as a few queries for each."""
    return d <= 128 and n >= 8192 and m >= (256 if built else 16 * cell_count(n))


def approximation_pays(n: int, m: int, d: int, asked: bool) -> bool:
    """Unless it was `asked` for, only a large search is approximate."""
    return d > _TREE_COLUMNS and (n >= 4096 if asked else n >= 100_000 and n * m >= 10**10)


def cell_count(n: int) -> int:
    return min(math.isqrt(2 * n), 4096)


def cells_around(count: int) -> int:
    """How many cells near each home a short search considers."""
    return min(count, 128)


def graph_width(k: int) -> int:
    """The neighbours that each point lists in a graph. Fewer would make too few links."""
    return max(k, 16)


def graph_pays(n: int, d: int, k: int, short: float, full: float) -> bool:
    """Given the points that a query scans in a short search, and in a full one.

    The saving must pay for following the links. And if the short search needs many cells, or is
    not much shorter, then the rows fill so many dimensions that links would find too little.
    """
    # The links cost about as much as scanning 500 points, plus 350 products for each pair.
    saves = (full - short - 500) * (d + 8) >= 350 * graph_width(k) ** 2
    return saves and k <= 32 and short <= min(_SHORT_CELLS * n / cell_count(n), 0.45 * full)


def graph_part(n: int, d: int) -> int:
    return queries_per_part(_SHORT_CELLS * n // cell_count(n), d, GRAPH_PART)


def queries_per_part(n: int, d: int, most: int) -> int:
    """A thread finishes its part even after Ctrl-C, so a part should take under a second."""
    return max(min(most, 2**35 // (n * d)), 32)

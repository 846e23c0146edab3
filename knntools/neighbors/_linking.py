"""Groups of rows that pairs join."""

import numpy as np

from .. import kernels
from .._utils.arrays import Array


def linked_groups(rows: Array, others: Array, n_rows: int) -> Array:
    """A number for each row, which is shared by rows that a chain of those pairs joins."""
    edges = np.ones(len(rows), bool), (rows, others)
    links = kernels.import_slow("scipy.sparse").csr_array(edges, shape=(n_rows, n_rows))
    components = kernels.import_slow("scipy.sparse.csgraph").connected_components
    return kernels.sheltered(components, links, False)[1]

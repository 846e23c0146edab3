"""The CPU back end. Every back end has these names, and their docstrings here define them.

The exceptions are the kernels that are reached through `kernels.host()`.
"""

import numpy as xp
from numpy import matmul

from .._threads import in_order
from ._attraction import Attraction
from ._boosting import add_trees, grow_trees
from ._bytes import BytePanels, compile_for, put_rows, scan_bytes
from ._cells import Panels, narrow_gaps, take_visits, to_cell_distances
from ._distances import (
    cosine_distances,
    euclidean_distances,
    largest_in,
    nearest_among,
    sparse_bounds,
    sparse_distances,
)
from ._energy import class_energies
from ._gated import silu_units, through_gates
from ._hinge import triple_hinge
from ._launch import BLOCK_FACTOR, call, holds, to_device, to_host
from ._links import follow_links, link
from ._pairs import gaussian_log_weights, pair_gradient, student_weights
from ._repulsion import FAST_DIMENSIONS, repulsion
from ._scans import sweep
from ._search import least_positions
from ._shortlist import Shortlist, in_parts, shortlist
from ._soft_neighbors import soft_losses
from ._subsets import Polynomials, draw_subsets, log, log_total, log_wins, queries_per_block
from ._units import activate, activate_and_sample, adam_update, logistic_backward, update_rbm

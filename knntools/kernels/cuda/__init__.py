"""The CUDA back end. It has the names of `kernels.cpu`, but for `draw_subsets`, which no fit uses,
and for those that are reached through `kernels.host()`.

CuPy owns the arrays and the matrix products. `numba.cuda` kernels do the rest.
"""

from ._attraction import Attraction
from ._energy import class_energies
from ._gated import silu_units, through_gates
from ._hinge import triple_hinge
from ._launch import (
    BLOCK_FACTOR,
    SIMULATED,
    holds,
    in_order,
    matmul,
    missing,
    session,
    to_device,
    to_host,
    xp,
)
from ._pairs import gaussian_log_weights, pair_gradient, student_weights
from ._repulsion import FAST_DIMENSIONS, repulsion
from ._search import euclidean_distances, least_positions, shortlist
from ._soft_neighbors import soft_losses
from ._subsets import Polynomials, log, log_total, log_wins, queries_per_block
from ._units import activate, activate_and_sample, adam_update, logistic_backward, update_rbm

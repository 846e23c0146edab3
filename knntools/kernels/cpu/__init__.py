"""The CPU back end. Every back end has these names, and their docstrings here define them."""

import numpy as xp
from numpy import matmul

from .._threads import in_order
from ._attraction import Attraction
from ._energy import class_energies
from ._hinge import triple_hinge
from ._memory import BLOCK_FACTOR, holds, to_device, to_host
from ._pairs import gaussian_log_weights, pair_gradient, student_weights
from ._repulsion import FAST_DIMENSIONS, repulsion
from ._search import near_smallest, nearest_by_differences
from ._soft_neighbors import soft_means
from ._subsets import Polynomials, draw_subsets, log, log_total, log_wins, queries_per_block
from ._units import activate, activate_and_sample, adam_update, logistic_backward, update_rbm

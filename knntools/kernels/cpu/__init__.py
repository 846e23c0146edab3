"""The CPU back end. Another back end provides the same names, with the same arguments."""

import numpy as xp

from .._threads import in_order
from ._energy import class_energies
from ._hinge import triple_hinge
from ._pairs import attraction, gaussian_log_weights, pair_gradient, student_weights
from ._repulsion import repulsion
from ._search import keep_smallest, nearest_by_differences
from ._subsets import Polynomials, draw_subsets, log, log_total, log_wins, queries_per_block
from ._units import activate, activate_and_sample, logistic_backward, momentum_update

__all__ = [
    "Polynomials",
    "activate",
    "activate_and_sample",
    "attraction",
    "class_energies",
    "draw_subsets",
    "gaussian_log_weights",
    "in_order",
    "keep_smallest",
    "log",
    "log_total",
    "log_wins",
    "logistic_backward",
    "momentum_update",
    "nearest_by_differences",
    "pair_gradient",
    "queries_per_block",
    "repulsion",
    "student_weights",
    "triple_hinge",
    "xp",
]

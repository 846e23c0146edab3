"""The CPU back end. Another back end provides the same names, with the same arguments."""

import numpy as xp

from .._threads import in_order
from ._energy import class_energies
from ._hinge import triple_hinge
from ._pairs import gaussian_log_weights, pair_gradient
from ._search import keep_smallest, nearest_by_differences
from ._subsets import Polynomials, draw_subsets, log_total, log_wins, queries_per_block
from ._units import activate, activate_and_sample, logistic_backward, momentum_update

__all__ = [
    "Polynomials",
    "activate",
    "activate_and_sample",
    "class_energies",
    "draw_subsets",
    "gaussian_log_weights",
    "in_order",
    "keep_smallest",
    "log_total",
    "log_wins",
    "logistic_backward",
    "momentum_update",
    "nearest_by_differences",
    "pair_gradient",
    "queries_per_block",
    "triple_hinge",
    "xp",
]

"""The CPU back end. Its docstrings define what each name does, on any device."""

import numpy as xp
from numpy import matmul

from .._threads import in_order
from ._energy import class_energies
from ._hinge import triple_hinge
from ._memory import BLOCK_FACTOR, holds, to_device, to_host
from ._pairs import attraction, gaussian_log_weights, pair_gradient, student_weights
from ._repulsion import repulsion
from ._search import keep_smallest, nearest_by_differences
from ._subsets import Polynomials, draw_subsets, log, log_total, log_wins, queries_per_block
from ._units import activate, activate_and_sample, adam_update, logistic_backward, update_rbm

__all__ = [
    "BLOCK_FACTOR",
    "Polynomials",
    "activate",
    "activate_and_sample",
    "adam_update",
    "attraction",
    "class_energies",
    "draw_subsets",
    "gaussian_log_weights",
    "holds",
    "in_order",
    "keep_smallest",
    "log",
    "log_total",
    "log_wins",
    "logistic_backward",
    "matmul",
    "nearest_by_differences",
    "pair_gradient",
    "queries_per_block",
    "repulsion",
    "student_weights",
    "to_device",
    "to_host",
    "triple_hinge",
    "update_rbm",
    "xp",
]

"""The CPU back end. Another back end provides the same names, with the same arguments."""

import numpy as xp

from ._energy import class_energies
from ._hinge import triple_hinge
from ._search import keep_smallest, nearest_by_differences
from ._units import activate, activate_and_sample, logistic_backward, momentum_update

__all__ = [
    "activate",
    "activate_and_sample",
    "class_energies",
    "keep_smallest",
    "logistic_backward",
    "momentum_update",
    "nearest_by_differences",
    "triple_hinge",
    "xp",
]

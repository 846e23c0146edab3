"""Nearest neighbours, and the targets and impostors of the large-margin loss.

Inside the package, `_index` finds the neighbours, `_weights` says how much each one counts, and
`_vote` and `_energy` turn them into a class.
"""

from ._kneighbors import kneighbors
from ._public import Index
from ._targets import targets_and_impostors

__all__ = ["Index", "kneighbors", "targets_and_impostors"]

"""Nearest neighbours, and the targets and impostors of the large-margin loss."""

from ._kneighbors import kneighbors
from ._public import Index
from ._targets import targets_and_impostors

__all__ = ["Index", "kneighbors", "targets_and_impostors"]

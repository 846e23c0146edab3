"""The data sets of the papers, and three small ones that come with the package."""

from dataclasses import dataclass, field

from .._utils.arrays import Array
from .._utils.checks import check_choice
from ._catalogue import READERS

__all__ = ["Dataset", "load"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows X (n, d), their labels y (n,), and the names of the d columns."""

    X: Array
    y: Array
    feature_names: list[str] = field(repr=False)


def load(name: str) -> Dataset:
    """Load a data set by name.

    "digits", "wine" and "iris" come with the package. "usps", "mnist", "ionosphere", "balance"
    and "letter" are read from the folder that the environment variable KNNTOOLS_DATA names, or
    else downloaded once into the user's cache. USPS and MNIST are upright images in [0, 1]. USPS
    is sorted by digit, and MNIST's last 10,000 rows are its test set.

    >>> load("wine").X.shape
    (178, 13)
    """
    check_choice("name", name, *READERS)
    return Dataset(*READERS[name]())

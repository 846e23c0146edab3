"""The data sets of the papers, one of text, and three small ones that come with the package."""

from dataclasses import dataclass, field

from .._utils.arrays import Array
from .._utils.checks import check_choice
from ._catalogue import READERS

__all__ = ["Dataset", "load"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """A labelled data set, as `load` returns it.

    Each parameter is also a read-only attribute.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        The rows.
    y : ndarray of shape (n_samples,)
        The class of each row.
    feature_names : list of str
        The names of the n_features columns.

    Examples
    --------
    >>> iris = load("iris")
    >>> iris.X.shape, iris.y.shape, iris.feature_names[0]
    ((150, 4), (150,), 'sepal_length_cm')
    """

    X: Array
    y: Array
    feature_names: list[str] = field(repr=False)


def load(name: str) -> Dataset:
    """Load a data set by name.

    "digits", "wine" and "iris" come with the package. The others are read from the folder that the
    environment variable KNNTOOLS_DATA names, or else downloaded once into the user's cache.

    Parameters
    ----------
    name : str
        "digits", "wine", "iris", "usps", "mnist", "ionosphere", "balance", "letter" or "banking77".
        USPS (16 x 16) and MNIST (28 x 28) are upright images, one to a row, with pixels in [0, 1].
        USPS is sorted by digit, and MNIST's last 10,000 rows are its test set. Banking77's `X` is a
        1-D array of customers' questions, as text, and its last 3,080 are its test set.

    Returns
    -------
    Dataset
        The rows `X` of shape (n_samples, n_features), their classes `y` of shape (n_samples,), and
        the `feature_names`.

    Raises
    ------
    OSError
        If a file under KNNTOOLS_DATA fails its checksum, or a download fails. The message says
        which file to put where.

    Notes
    -----
    The data were made by Alpaydin and Kaynak (digits); Forina et al. (wine); Fisher and Anderson
    (iris); CEDAR and the US Postal Service, in a file by Roweis (USPS); LeCun, Cortes and Burges
    (MNIST); Sigillito, Wing, Hutton and Baker (ionosphere); Siegler (balance); Frey and Slate
    (letter); and Casanueva et al. at PolyAI (Banking77, under CC BY 4.0). All but USPS, MNIST and
    Banking77 come from the UCI Machine Learning Repository.

    Examples
    --------
    >>> load("wine").X.shape
    (178, 13)
    """
    check_choice("name", name, *READERS)
    return Dataset(*READERS[name]())

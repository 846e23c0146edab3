"""`read_table`: from a file to X and y."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from .._utils.arrays import Array
from ._columns import Columns
from ._model_file import FilePath
from ._request import Request
from ._sheet import Reference


@dataclass(frozen=True, eq=False)
class Table:
    """The rows X (n, d), their labels y (n,) or None, and the names of the d columns.

    `columns` is how the file's columns were encoded. `X_unlabeled` holds the rows that were kept
    out of X for having no label.
    """

    X: Array
    y: Array | None
    feature_names: list[str] = field(repr=False)
    columns: Columns = field(repr=False)
    X_unlabeled: Array = field(repr=False)


def read_table(
    path: FilePath,
    label: Reference | None = None,
    columns: Columns | None = None,
    *,
    label_file: FilePath | None = None,
    drop: Reference | Sequence[Reference] = (),
    text: Reference | Sequence[Reference] = (),
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    variable: str | None = None,
) -> Table:
    """Read delimited text, LIBSVM, .npy, .npz, .mat or IDX, gzipped or not; "-" is standard input.

    Missing values are filled, text columns are one-hot encoded, and identifiers are left out,
    each with a warning. A file that is damaged or ambiguous raises ValueError. Its message names
    options as the command line does: --header is `header=` here. docs/files.md has the rules.

    Parameters
    ----------
    label : the column of the labels, by name or position; or their array in an .npz or .mat file.
    columns : the `.columns` of a training table, to encode this file in the same way. Every row
        is then kept, with "" for a missing label.
    label_file : a second file that holds the labels, in place of `label`.
    drop, text : columns to leave out, and columns to treat as categories whatever they hold.
    delimiter, decimal, header, encoding : for text files in which they cannot be worked out.
    variable : the array that holds the rows, in an .npz or .mat file of several.
    """
    if columns is not None and not isinstance(columns, Columns):
        raise ValueError(f"columns must be the .columns of another table, not {columns!r}.")
    request = Request(
        label, columns, label_file, drop, text, delimiter, decimal, header, encoding, variable
    )
    data = request.read(path)
    X, found = data.encode()
    if columns is not None or data.labelled.all() or data.y is None:
        return Table(X, data.y, found.feature_names, found, X[:0])
    data.warn_of_unlabelled()
    return Table(
        X[data.labelled], data.y[data.labelled], found.feature_names, found, X[~data.labelled]
    )

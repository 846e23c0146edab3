"""`read_table`: from a file or a frame to X and y."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import looks_continuous
from ._columns import Columns
from ._data import Data, read_data
from ._matching import NameOrPosition
from ._request import File, Request


@dataclass(frozen=True, eq=False)
class Table:
    """A table as numbers, ready for an estimator. `read_table` returns one.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_features)
        The rows, with no missing values.
    y : ndarray of shape (n_rows,) or None
        Their labels, or None if there are none. Classes from a text file or a frame are text.
        Measurements, such as prices, are floats.
    feature_names : list of str
        A name for each column of `X`. A category is named like "colour=red".
    columns : Columns
        How the columns were encoded. Print it to see that, or pass it to `read_table` to encode
        another table in the same way.
    X_unlabeled : ndarray of shape (n_unlabeled, n_features)
        The rows that were kept out of `X` because they have no label.

    See Also
    --------
    read_table : Read a data file or a frame.
    """

    X: Array
    y: Array | None
    feature_names: list[str] = field(repr=False)
    columns: Columns = field(repr=False)
    X_unlabeled: Array = field(repr=False)


def read_table(
    path: File | Any,
    label: NameOrPosition | None = None,
    columns: Columns | None = None,
    *,
    label_file: File | None = None,
    drop: NameOrPosition | Sequence[NameOrPosition] = (),
    text: NameOrPosition | Sequence[NameOrPosition] = (),
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    variable: str | None = None,
    day_first: bool | None = None,
    sparse: bool = False,
) -> Table:
    """Read a data file or a frame as a table of numbers.

    A file may be delimited text, Parquet, Arrow, a workbook, JSON, JSON Lines, ARFF, LIBSVM, .npy,
    .npz, .mat or IDX, gzipped or not. Its format is told from its content. Missing values are
    filled with the median or the commonest category, categories are one-hot encoded, free text
    becomes a block of numbers, dates become days since 1970, and identifiers are left out.

    An estimator learns more from a frame than from `X`: it can use the gaps, the hour of a
    timestamp, and what a text says of the target.

    Parameters
    ----------
    path : str, path-like, file object or frame
        The file; "-" is standard input. An open file is read to its end, and left open. A
        pandas, polars or Arrow table is read without its index.
    label : str or int, default=None
        The column of the labels, by name or position (-1 is the last). In an .npz or .mat file,
        it may name an array; the default there is "y", "label(s)" or "target(s)".
    columns : Columns, default=None
        The `columns` of a training table, or a model's `columns_`, to encode this file in the
        same way. Every row is then kept, with "" or NaN for a missing label.
    label_file : str, path-like or file object, default=None
        A second file that holds the labels: one array, or text with one label a line.
    drop : str, int or list of them, default=()
        Columns to leave out.
    text : str, int or list of them, default=()
        Columns to treat as categories, whatever they hold.
    delimiter : str, default=None
        One character, "tab" or "space". None works it out.
    decimal : {".", ","}, default=None
        The decimal mark. None works it out.
    header : bool, default=None
        Whether the first row holds names. None works it out.
    encoding : str, default=None
        Any encoding that Python knows. None chooses among UTF-8, UTF-16, UTF-32 and Windows-1252.
    variable : str, default=None
        The sheet of a workbook, or the array of the rows in an .npz or .mat file. None takes the
        only one, or the array named "X", "data" or "features".
    day_first : bool, default=None
        Whether 01/02/2024 is the first of February. None works it out from the column's other
        dates, or else from `columns`.
    sparse : bool, default=False
        Whether a LIBSVM file, or a sparse matrix in an .npz or .mat file, gives a SciPy CSR array.
        It is still made dense if it has gaps, or columns of categories.

    Returns
    -------
    Table
        It has the rows `X`, the labels `y`, `feature_names`, `columns` and `X_unlabeled`.

    Raises
    ------
    ValueError
        If the file is damaged or ambiguous. The message names options as the command line does:
        --header is `header` here.
    OSError
        If the file cannot be opened.
    MemoryError
        If the table would not fit in memory.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "plants.csv")
    ...     _ = path.write_text("width;height;kind\\n1,5;2;fern\\n2,5;4;oak\\n")
    ...     train = read_table(path, label="kind")
    ...     _ = path.write_text("Height,Width\\n3,2\\n")
    ...     test = read_table(path, columns=train.columns)
    >>> train.X.tolist(), train.y.tolist()
    ([[1.5, 2.0], [2.5, 4.0]], ['fern', 'oak'])
    >>> test.X.tolist()
    [[2.0, 3.0]]
    """
    options = delimiter, decimal, header, encoding, variable, day_first, sparse
    data = read_data(path, Request(label, columns, label_file, drop, text, *options))
    if data.y is not None and (columns.has_numeric_label if columns else _are_numbers(data)):
        data = data.with_numeric_labels()
    if columns is not None:
        X = data.encode(columns)
        return Table(X, data.y, columns.feature_names, columns, X[:0])
    kept = data.labelled
    X, found = data.learn(np.flatnonzero(kept))
    data.warn_of_odd_labels()
    if data.y is None or kept.all():
        return Table(X, data.y, found.feature_names, found, X[:0])
    return Table(X[kept], data.y[kept], found.feature_names, found, X[~kept])


def _are_numbers(data: Data) -> bool:
    """Labels stay text if they may be numbered classes, which float() would also read aright."""
    if data.y is None or data.y.dtype.kind not in "UO":
        return False
    try:
        numbers = data.targets()
    except ValueError:
        return False
    try:
        are_plain = np.array_equal(data.y[data.labelled].astype(float), numbers[data.labelled])
    except ValueError:
        are_plain = False
    values = np.unique(numbers[~np.isnan(numbers)])
    are_measured = looks_continuous(values) and (
        10 * len(values) > len(numbers) or (values % 1).any()
    )
    return len(values) > 1 and (are_measured or not are_plain)

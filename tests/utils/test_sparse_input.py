import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from knntools._utils.sparse import as_rows, is_sparse

DENSE = np.array([[0, 2, 0], [0, 0, 0], [3, 0, 4]])


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_every_layout_becomes_csr(layout, kind):
    rows = as_rows(getattr(sparse, f"{layout}_{kind}")(DENSE))
    assert type(rows) is sparse.csr_array
    assert rows.data.tolist() == [2, 3, 4]
    assert_array_equal(rows.toarray(), DENSE)


@pytest.mark.parametrize("dtype", [bool, np.uint8, int, np.float32, np.float64])
def test_only_float32_stays_float32(dtype):
    rows = as_rows(sparse.csr_array(DENSE.astype(dtype)))
    assert rows.dtype == (np.float32 if dtype is np.float32 else np.float64)


def test_a_copy_is_tidied_and_the_original_is_left_alone():
    X = sparse.csr_array(([1.0, 5, 2, 0, 3, -3], [2, 0, 2, 1, 0, 0], [0, 4, 6]), shape=(2, 3))
    for array in X.data, X.indices, X.indptr:
        array.flags.writeable = False
    rows = as_rows(X)
    assert (rows.data.tolist(), rows.indices.tolist()) == ([5, 3], [0, 2])
    assert X.data.tolist() == [1, 5, 2, 0, 3, -3]


def test_dense_rows_stay_dense():
    assert as_rows(DENSE) is DENSE
    assert not is_sparse(DENSE)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (
            sparse.csc_array([[0, 1], [0, 0], [0, np.nan]]),
            "queries contains NaN at row 2, column 1",
        ),
        (sparse.csr_array(np.float32([[0, 0], [-np.inf, 1]])), "-inf at row 1, column 0"),
        (sparse.csr_array([[0, 1e200]]), r"1e\+200 at row 0, column 1"),
        (sparse.csr_array([[1j]]), "Complex"),
        (sparse.csr_array((0, 3)), "0 sample"),
        (sparse.coo_array(np.ones(3)), "must be 2-D"),
        (sparse.csr_array(([1.0], [7], [0, 1]), shape=(1, 3)), "not a valid sparse matrix"),
    ],
)
def test_bad_rows_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        as_rows(X, "queries")

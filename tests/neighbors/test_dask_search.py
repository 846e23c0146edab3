import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from knntools.neighbors import kneighbors

da = pytest.importorskip("dask.array")

# Tenths give ties, duplicates, and distances that differ only by rounding.
X, QUERIES = np.split(np.random.default_rng(0).integers(0, 5, (230, 4)) / 10, [200])


@pytest.mark.parametrize(
    ("chunks", "metric"), [(-1, "cosine"), ((21, 3), "euclidean"), (((2, 0, 197, 1), 4), "cosine")]
)
def test_chunks_give_the_local_result(chunks, metric):
    chunked = da.from_array(X, chunks)
    expected = kneighbors(X, 12, QUERIES, metric=metric)
    for queries in QUERIES, da.from_array(QUERIES, (20, 2)), sparse.csr_array(QUERIES):
        assert_array_equal(kneighbors(chunked, 12, queries, metric=metric), expected)
    assert_array_equal(kneighbors(chunked, 3, metric=metric), kneighbors(X, 3, metric=metric))


def test_chunks_of_unknown_size_and_float32():
    chunked = da.from_array(np.float32(X), (50, 4))
    distances, indices = kneighbors(chunked[chunked[:, 0] > 0], 3)
    assert distances.dtype == np.float32
    assert_array_equal(indices, kneighbors(np.float32(X[X[:, 0] > 0]), 3)[1])


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        (
            np.vstack([X, [[0, np.nan, 0, 0]]]),
            (1,),
            r"X\[150:201\] contains NaN at row 50, column 1",
        ),
        (X, (200,), "199 rows to choose from"),
        (X, (1, np.eye(2)), "queries has 2 columns"),
        (X[0], (1,), "must be 2-D"),
        (X[:0], (1,), "0 sample"),
    ],
)
def test_bad_input_is_refused(rows, arguments, message):
    with pytest.raises(ValueError, match=message):
        kneighbors(da.from_array(rows, 150), *arguments)


@pytest.mark.jit
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_cluster_gives_the_local_result_even_if_a_worker_dies(tmp_path):
    distributed = pytest.importorskip("distributed")
    expected, died = kneighbors(X, 5, QUERIES), str(tmp_path / "died")

    def load(chunk, block_id=None):
        """The first worker to load this chunk ends at once, and its results are lost."""
        if block_id[0] == 6 and not os.path.exists(died):
            os.mkdir(died)
            os._exit(1)
        return chunk

    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster),
    ):
        chunked = da.from_array(X, (15, 4))
        assert_array_equal(kneighbors(chunked.persist(), 5, QUERIES), expected)
        assert_array_equal(kneighbors(chunked.map_blocks(load, meta=X[:0]), 5, QUERIES), expected)
    assert os.path.exists(died)

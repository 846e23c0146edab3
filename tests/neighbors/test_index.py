import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from knntools import KNNClassifier
from knntools.neighbors import Index, kneighbors

ROWS = np.random.default_rng(0).integers(0, 3, (50, 6)).astype(float)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("first", [np.asarray, sparse.csc_matrix])
@pytest.mark.parametrize("later", [np.ndarray.tolist, np.uint8, sparse.coo_array])
def test_added_rows_count_as_if_given_at_once(first, later, metric):
    index = Index(first(ROWS[:10]), metric=metric)
    index.query()
    assert index.add(later(ROWS[10:11])).add(later(ROWS[11:])) is index
    assert len(index) == 50
    for queries in None, ROWS[:7] + 1:
        distances, indices = kneighbors(ROWS, 5, queries, metric=metric)
        assert_allclose(index.query(queries)[0], distances)
        assert_array_equal(index.query(queries)[1], indices)


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_the_index_keeps_its_own_rows_and_pickles(layout):
    X = layout(ROWS)
    index = Index(X).add(X)
    X *= 0
    expected = kneighbors(np.vstack([ROWS, ROWS]), 5)
    assert_array_equal(index.query(), expected)
    assert_array_equal(pickle.loads(pickle.dumps(index)).query(), expected)


@pytest.mark.parametrize(
    ("rows", "message"), [(np.eye(2), "X has 2 columns"), ([[0] * 6, [np.inf] * 6], "inf at row 1")]
)
def test_a_failed_add_changes_nothing(rows, message):
    index = Index(ROWS)
    with pytest.raises(ValueError, match=message):
        index.add(rows)
    assert_array_equal(index.query(), kneighbors(ROWS, 5))


def test_float32_queries_give_float32_distances():
    assert Index(ROWS).query(np.float32(ROWS))[0].dtype == np.float32
    assert Index(np.float32(ROWS)).query()[0].dtype == np.float32
    assert Index(np.uint8(ROWS)).query()[0].dtype == np.float64


@pytest.mark.parametrize("seed", [None, 3, np.random.default_rng(0), np.random.RandomState(0)])
def test_an_exact_search_ignores_the_seed(seed):
    assert_array_equal(Index(ROWS, method="exact", random_state=seed).query(), kneighbors(ROWS, 5))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Index(ROWS, method="tree"), "method must be 'auto' or"),
        (lambda: Index(ROWS, metric="l1"), "metric must be 'euclidean' or 'cosine'"),
        (lambda: kneighbors(ROWS, 1, metric="l1"), "metric must be"),
        (lambda: Index(ROWS, random_state=-1), "random_state must be"),
        (lambda: Index([1, 2]), "must be 2-D"),
        (lambda: Index(ROWS).query(k=0), "k must be"),
        (lambda: Index(ROWS).query(k=50), "49 rows to choose from"),
        (lambda: Index(ROWS).query(sparse.eye_array(2)), "queries has 2 columns"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_no_row_is_lost_when_threads_add_and_query_at_once():
    index = Index(ROWS[:2])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: index.add([row]).query(k=1), ROWS[2:]))
    assert len(index) == len(ROWS)
    assert not index.query(ROWS, 1)[0].any()


@pytest.mark.parametrize("names", [["east", "north"], [("price", "mean"), ("price", "max")]])
def test_the_columns_of_frames_must_match(names):
    frame = pd.DataFrame(np.arange(12.0).reshape(6, 2) ** 2, columns=pd.Index(names))
    index, model = pickle.loads(pickle.dumps(Index(frame))), KNNClassifier(1).fit(frame, range(6))
    for search in index.query, index.add, partial(kneighbors, frame, 1), model.predict:
        with pytest.raises(ValueError, match="order"):
            search(frame.iloc[:, ::-1])
    for same in frame, frame.to_numpy():
        assert index.query(same, 1)[1].ravel().tolist() == list(range(6))

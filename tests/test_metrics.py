import numpy as np
import pytest
from sklearn import manifold

from knntools import KNNClassifier, metrics

import naive
from support import blobs


def test_knn_accuracy_is_the_leave_one_out_score():
    X, y = blobs(apart=0.5)
    assert metrics.knn_accuracy(X, y, 4) == KNNClassifier(4).fit(X, y).score() < 1


def test_recall_matches_sets():
    X = blobs(60)[0]
    lists = zip(naive.kneighbors(X, 7)[1], naive.kneighbors(X[:, :2], 7)[1], strict=True)
    expected = np.mean([len(set(a) & set(b)) / 7 for a, b in lists])
    assert metrics.neighbor_recall(X, X[:, :2], 7) == pytest.approx(expected)


@pytest.mark.parametrize("n", [30, 2000])
@pytest.mark.jit
def test_trustworthiness_is_scikit_learns_wherever_the_data_lie(n):
    X = blobs(n)[0]
    expected = manifold.trustworthiness(X, X[:, :2], n_neighbors=6)
    for moved in (X, X + 1e7, X * 1e140):
        assert metrics.trustworthiness(moved, X[:, :2], 6) == pytest.approx(expected, abs=1e-8)


def test_data_with_ties_are_a_perfect_map_of_themselves():
    X = np.random.default_rng(0).integers(0, 4, (100, 3))
    assert metrics.trustworthiness(X, X) == metrics.neighbor_recall(X, X) == 1


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="X has 9 rows, but codes has 8"):
        metrics.neighbor_recall(np.eye(9), np.eye(8))
    with pytest.raises(ValueError, match="less than half"):
        metrics.trustworthiness(np.eye(9), np.eye(9))
    with pytest.raises(ValueError, match="less than the 2 rows"):
        metrics.knn_accuracy(np.eye(2), [0, 1])


def plain_retrieval(codes, y, queries, query_y, leave_out):
    scores = []
    for i, (query, label) in enumerate(zip(queries, query_y, strict=True)):
        order = [
            j for j in np.linalg.norm(codes - query, axis=1).argsort() if not leave_out or j != i
        ]
        if R := int(np.sum(y[order] == label)):
            right = y[order][:R] == label
            precisions = [right[: rank + 1].mean() for rank in range(R) if right[rank]]
            scores.append((right[0], right.mean(), sum(precisions) / R))
    return np.mean(scores, axis=0)


@pytest.mark.parametrize(("n", "leave_out"), [(40, True), (40, False), (1800, True)])  # in blocks
def test_retrieval_matches_a_loop(n, leave_out):
    (codes, y), (queries, query_y) = blobs(n, apart=0.7), blobs(50, classes=4, seed=1, apart=0.7)
    y[:5] = 7, 8, 8, 9, 9
    given = () if leave_out else (queries, query_y)
    expected = plain_retrieval(codes, y, *given or (codes, y), leave_out)
    assert metrics.retrieval(codes, y, *given) == pytest.approx(expected)


def test_retrieval_gains_nothing_from_ties_and_refuses_what_it_cannot_score():
    y = np.arange(400) // 40
    assert metrics.retrieval(np.zeros((400, 2)), y, [[0, 0]], [0]).r_precision < 0.3
    with pytest.raises(ValueError, match="No query has"):
        metrics.retrieval([[0], [1]], [0, 1], [[0]], ["0"])
    with pytest.raises(ValueError, match="both"):
        metrics.retrieval([[0], [1]], [0, 0], [[0]])

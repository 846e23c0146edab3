import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.estimator_checks import check_estimator

from knntools import KNNRegressor, load
from knntools._decisions.conformal import place_of

import naive
from support import blobs


def problem(n=80, seed=0):
    X = blobs(n, seed=seed)[0]
    return X, X[:, 0] ** 2 + np.random.default_rng(seed).normal(size=n)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_it_matches_scikit_learn_without_ties(weights):
    (X, y), (queries, truth) = problem(), problem(seed=1)
    ours, theirs = (
        cls(4, weights=weights).fit(X, y) for cls in (KNNRegressor, KNeighborsRegressor)
    )
    assert_allclose(ours.predict(queries), theirs.predict(queries))
    assert_allclose(ours.predict(), theirs.predict(None))
    assert ours.score(queries, truth, y**2) == pytest.approx(theirs.score(queries, truth, y**2))
    assert ours.score() == pytest.approx(r2_score(y, theirs.predict(None)))


def test_tied_rows_share_the_weight_in_means_quantiles_and_explanations():
    rng = np.random.default_rng(0)
    X, y, queries = rng.integers(0, 4, (50, 2)), rng.normal(size=50), rng.integers(0, 4, (9, 2))
    model, levels = KNNRegressor(6).fit(X, y), [0.07, 0.33, 0.91]
    why = model.explain(queries, 50)
    for i, query in enumerate(queries):
        weights = naive.vote(X, range(50), query, 6)
        assert model.predict([query]) == pytest.approx(weights @ y)
        assert_allclose(why.weights[i], weights[why.indices[i]])
        expected = np.quantile(y, levels, weights=weights, method="inverted_cdf")
        expected += model._shifts()[place_of(levels)]
        assert_allclose(model.predict_quantiles(queries, levels)[i], expected)
    refits = [KNNRegressor(6).fit(X, y, np.arange(50) != i).predict(X[[i]])[0] for i in range(50)]
    assert_allclose(model.predict(), refits)


def test_the_ends_of_the_quantiles_lie_beyond_the_neighbours_extremes():
    X, y = problem(3000)
    model = KNNRegressor().fit(X, y)
    targets = np.sort(y[model.kneighbors(X)[1]])
    low, high = model.predict_quantiles(X, [0, 1]).T
    assert ((low < targets[:, 0]) & (targets[:, 4] < high)).all()
    assert_array_equal(model.predict_quantiles(X, 0.5), targets[:, 2])


def test_a_constant_target_is_predicted_exactly():
    X = problem()[0]
    model = KNNRegressor(7).fit(X, np.full(80, 0.1))
    assert (model.predict(X) == 0.1).all()
    assert model.score() == 1


def test_a_saved_model_is_the_same(tmp_path):
    X, y = problem()
    model = KNNRegressor(weights="distance").fit(X, y, y > 1)
    model.save(tmp_path / "model.npz")
    assert_array_equal(load(tmp_path / "model.npz").predict(X + 1), model.predict(X + 1))


@pytest.mark.parametrize(
    ("y", "message"),
    [([1, np.nan], "NaN at row 1"), ([1, "two"], "'two' at row 1"), ([[1, 2], [3, 4]], "1d")],
)
def test_bad_targets_are_located(y, message):
    with pytest.raises(ValueError, match=message):
        KNNRegressor(1).fit([[0], [1]], y)


@pytest.mark.parametrize("q", [95, -0.1, np.nan, "median", [[0.5]]])
def test_bad_levels_are_refused(q):
    with pytest.raises(ValueError, match="q must be"):
        KNNRegressor(1).fit([[0], [1]], [0, 1]).predict_quantiles([[0]], q)


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit")
@pytest.mark.jit
def test_check_estimator():
    results = check_estimator(KNNRegressor(), on_skip=None, on_fail=None)
    assert len(results) > 30
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from knntools import KNCA, LMNN, DNetKNN, KNNClassifier, TabularKNNRegressor

from support import (
    ESTIMATORS,
    LEARNERS,
    SUPERVISED_LEARNERS,
    blobs,
    brief,
    each,
    hidden_classes,
    may_not_learn,
    quick,
    untrained,
)

# The checks fit some hundred times, and ask that a few of those fits be accurate.
ENOUGH = {
    KNCA: {"regularization": "auto"},
    LMNN: {"regularization": None, "decision": "vote"},
    DNetKNN.improved: {"epochs": 15},
}


@each([*ESTIMATORS, TabularKNNRegressor, DNetKNN.improved])
@may_not_learn
@pytest.mark.filterwarnings(
    "ignore:Estimator .* does not inherit",
    "ignore:.* (rows or fewer|only one row)",
    "ignore:There are only",
)
@pytest.mark.jit
def test_check_estimator(cls):
    results = estimator_checks.check_estimator(
        brief(cls, **ENOUGH.get(cls, {})), on_skip=None, on_fail=None
    )
    assert len(results) > 30
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@each(LEARNERS)
@may_not_learn
@pytest.mark.filterwarnings("ignore:.* rows or fewer", "ignore:There are only")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_global_output_transform_pandas",
        "check_set_output_transform_pandas",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
@pytest.mark.jit
def test_the_checks_that_check_estimator_leaves_out(cls, check):
    getattr(estimator_checks, check)(cls.__name__, brief(cls, **ENOUGH[cls] if cls is LMNN else {}))


@each(LEARNERS)
@pytest.mark.jit
def test_grid_search_over_a_pipeline(cls):
    def best_score(model, data, routing=True):
        pipeline = make_pipeline(StandardScaler(), model, KNNClassifier())
        search = GridSearchCV(pipeline, {f"{cls.__name__.lower()}__n_components": [2, 4]}, cv=2)
        with sklearn.config_context(enable_metadata_routing=routing):
            return search.fit(*data).best_score_

    if cls in SUPERVISED_LEARNERS:
        assert best_score(untrained(quick(cls)), hidden_classes(240), routing=False) < 0.8
        assert best_score(quick(cls), hidden_classes(240)) > 0.9
    else:
        assert best_score(quick(cls), blobs(180)) > 0.9


@each(LEARNERS)
@may_not_learn
@pytest.mark.jit
def test_set_output_survives_clone_and_keeps_the_index(cls):
    X, y = blobs()
    frame = pd.DataFrame(X, index=np.arange(len(X)) * 2)
    model = clone(brief(cls).set_output(transform="pandas"))
    codes = model.fit_transform(frame, y)
    assert_array_equal(codes.index, frame.index)
    assert_array_equal(codes.columns, model.get_feature_names_out())


def test_the_not_fitted_error_is_scikit_learns_and_pickles():
    with pytest.raises(NotFittedError, match="Call fit first") as caught:
        KNNClassifier().predict([[0]])
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), NotFittedError)


def test_parameters():
    assert (
        repr(KNNClassifier().set_params(weights="distance")) == "KNNClassifier(weights='distance')"
    )
    with pytest.raises(ValueError, match="no parameter 'k'"):
        KNNClassifier().set_params(k=3)


def test_requests_decide_what_the_router_passes():
    (X, y), weights = blobs(), np.arange(90) % 3 > 0  # class 0 has no weight

    def accuracy(model, **params):
        return cross_val_score(clone(model), X, y, cv=3, params=params).mean()

    with sklearn.config_context(enable_metadata_routing=True):
        assert accuracy(KNNClassifier(), sample_weight=weights) == 1
        model = KNNClassifier().set_score_request(sample_weight=False)
        assert accuracy(model, sample_weight=weights) == pytest.approx(2 / 3)
        assert accuracy(model.set_fit_request(sample_weight="w"), w=weights) == pytest.approx(2 / 3)
        with pytest.raises(TypeError, match="no argument 'weight'"):
            model.set_fit_request(weight=True)


def test_a_grid_search_can_score_by_log_loss():
    search = GridSearchCV(KNNClassifier(), {"n_neighbors": range(5, 20)}, scoring="neg_log_loss")
    assert np.isfinite(search.fit(*blobs(200)).cv_results_["mean_test_score"]).all()

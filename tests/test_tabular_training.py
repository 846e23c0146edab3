import numpy as np
import pytest
from knntools._training.neighbor_weights import Weighting, neighbor_weights
from numpy.testing import assert_allclose, assert_array_equal

from knntools import kernels
from knntools._training.checkpoint import Checkpoint
from knntools._training.run import Run
from knntools._training.tabular import fit_ensemble
from knntools._training.tabular.encoder import GatedEncoder
from knntools._training.tabular.features import learn_features
from knntools._training.tabular.members import Settings, held_out_folds
from knntools._training.tabular.thresholds import standardised_targets, thresholds
from knntools.losses import soft_neighbors
from knntools.neighbors._index import Index
from knntools.optimize import check_gradient

QUICK = Settings(n_components=4, n_estimators=3, max_iter=4, n_hidden=16, batch_size=64)


def table(n=300, columns=5, seed=0):
    """Only the first two columns matter."""
    X = np.random.default_rng(seed).normal(size=(n, columns))
    return X, (X[:, 0] + X[:, 1] > 0).astype(int)


def features_of(X, y):
    return learn_features(X, np.arange(X.shape[1]), y)


def fit(X, y, callback=None, checkpoint=None):
    return fit_ensemble(Run(0, False, callback, checkpoint), X, np.arange(X.shape[1]), y, QUICK)


@pytest.mark.parametrize(("scale", "offset"), [(1e6, 0), (1e-200, 0), (1, 1e8)])
def test_features_do_not_depend_on_units(scale, offset):
    X, y = table()
    moved = scale * X + offset
    assert_allclose(features_of(moved, y)(moved), features_of(X, y)(X), atol=1e-3)


def test_gaps_constants_and_categories():
    X, y = table(columns=6)
    X[:, 2], X[:, 3], X[:, 4], X[:, 5] = 7, np.nan, y, 1 - y
    X[:30, [1, 4, 5]] = np.nan
    features = learn_features(X, np.array([0, 1, 2, 3, 4, 4]), y)
    assert set(features.groups) == {0, 1, 4}
    assert features.flagged.tolist() == [1, 4]
    assert_allclose(features(X).mean(axis=0), 0, atol=1e-5)
    new = np.array([[np.nan] * 6, [1e30] * 6, [-1e30] * 6])
    assert np.abs(features(new)).max() < 10


def test_a_wild_value_barely_moves_the_scores_of_other_rows():
    X, y = table()
    wild = X.copy()
    wild[0, 0] = 1e9
    assert_allclose(features_of(wild, y)(X)[:, 0], features_of(X, y)(X)[:, 0], atol=0.05)


def test_a_wide_table_gets_few_features_for_each_column():
    X, y = table(40, 1500)
    assert features_of(X, y)(X).shape[1] < 2 * 1500


def test_thresholds_are_found_where_there_are_any():
    x = np.random.default_rng(0).permutation(500)
    band = standardised_targets(((x > 100) & (x <= 430)).astype(int))
    assert thresholds(x, band, 4) == [(100, 101), (430, 431)]
    assert thresholds(x, standardised_targets(x % 2), 4) == []


@pytest.mark.jit
@pytest.mark.parametrize("dtype", [int, float])
def test_encoder_gradient_with_its_penalty(dtype):
    (X, y), encoder = table(12), GatedEncoder(np.array([4, 0, 4, 7, 0]), 6, 3)
    start = np.random.default_rng(0).normal(size=len(encoder.parameters)) / 2

    def objective(parameters):
        encoder.parameters = parameters
        value, slopes = soft_neighbors(encoder.forward(X), y.astype(dtype))
        gradient = encoder.backward(slopes)
        encoder.add_penalty(gradient, 0.1, 0.2)
        gates, W = 3 * parameters[:3], parameters[3 : 3 + 5 * 9]
        return value + 0.1 * np.abs(gates).sum() + 0.2 * W @ W, gradient

    assert check_gradient(objective, start) < 1e-6


def test_folds_are_apart_and_stratified():
    y = (np.arange(100) < 20).astype(int)
    folds = held_out_folds(y, 5, np.random.default_rng(0))
    assert_array_equal(np.sort(np.concatenate(folds)), np.arange(100))
    assert [y[fold].sum() for fold in folds] == [4] * 5


@pytest.mark.jit
@pytest.mark.parametrize("classes", [True, False])
def test_it_learns_and_says_from_which_columns(classes):
    (X, y), (new, truth) = table(columns=12), table(columns=12, seed=1)
    targets = y if classes else y + 1e8
    ensemble, codes, weighting, shares = fit(X, targets)
    _, indices, weights = neighbor_weights([*map(Index, codes)], ensemble.encode(new), weighting)
    assert weights.min() >= 0
    assert_allclose(weights.sum(axis=1) + weighting.prior_share, 1)
    assert np.mean(((weights * y[indices]).sum(axis=1) > 0.5) == truth) > 0.92
    assert shares.sum() == pytest.approx(1)
    assert shares[:2].sum() > 0.9


def test_tilting_lessens_the_bias_at_the_edge():
    codes = np.linspace(0, 5, 50, dtype=np.float32)[:, None]
    answers = []
    for tilted in False, True:
        _, indices, w = neighbor_weights([Index(codes)], [codes[2:3]], Weighting(50, 1, 0, tilted))
        answers.append((w * codes[indices, 0]).sum() - codes[2, 0])
    assert abs(answers[1]) < answers[0] / 2


@pytest.mark.jit
@pytest.mark.parametrize("y", [[0, 1, 2], [0.0, 1.0, 5.0], [2.0] * 30, [0] * 29 + [1]])
def test_tiny_and_degenerate_targets(y):
    X = table(len(y))[0]
    ensemble, codes, weighting, shares = fit(X, np.array(y))
    weights = neighbor_weights([*map(Index, codes)], ensemble.encode(X), weighting)[2]
    assert np.isfinite(weights).all()
    assert shares.sum() == pytest.approx(1)


@pytest.mark.jit
def test_an_interrupted_fit_resumes_to_the_same_result(tmp_path, monkeypatch):
    X, y = table()
    monkeypatch.setattr(Checkpoint, "is_due", lambda self: True)
    checkpoint = Checkpoint(tmp_path / "run.npz", {"estimator": "", "parameters": {}}, {}, [X])

    def stop(step):
        assert step.codes().shape == (300, 4)
        return (step.stage, step.iteration) == ("member 2", 3)

    assert len(fit(X, y, stop, checkpoint)[1]) == 2
    with kernels.using("cpu", 3):
        resumed = fit(X, y, checkpoint=checkpoint)
    for found, expected in zip(resumed[1:], fit(X, y)[1:], strict=True):
        assert_array_equal(found, expected)

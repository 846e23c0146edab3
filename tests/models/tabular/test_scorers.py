"""The trees and the linear model beside plain versions, and what they add to the ensemble."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from knntools import KNNClassifier, TabularKNNClassifier, TabularKNNRegressor, kernels, load
from knntools.models import _tabular
from knntools.models._tabular.linear import Linear
from knntools.models._tabular.scoring import Rows, Sources, held_out_codes, make_task
from knntools.models._tabular.trees import Trees, binned

from support import output

pytestmark = pytest.mark.jit
both_kinds = pytest.mark.parametrize("kind", [Linear, Trees])


def fit(kind, X, y):
    rng, rows = np.random.default_rng(0), Rows(X, np.nan_to_num(X).astype(np.float32))
    return kind.fit(rows, make_task(y, np.ones(len(y)), np.arange(len(y)) % 5, rng), rng), rows


def plain_tree(bins, Y, weights, scores, rows, output, penalty, depth):
    """Its columns, its cuts, and each leaf's Newton step."""
    P = softmax(scores, axis=1) if Y.shape[1] > 1 else scores
    g = (weights[:, None] * (Y - P))[rows]
    h = (weights[:, None] * (P * (1 - P) if Y.shape[1] > 1 else np.ones_like(P)))[rows]
    node, levels = np.zeros(len(rows), int), []
    steps = g.sum(axis=0, keepdims=True) / (h.sum(axis=0) + penalty)

    def split(level):
        return 2 * node + (bins[level[0], rows] > level[1])

    def gain(level):
        G, H = (np.bincount(split(level), each[:, output]) for each in (g, h))
        return (G**2 / (H + penalty)).sum()

    for _ in range(depth):
        levels.append(max(np.ndindex(len(bins), bins.max()), key=gain))
        node = split(levels[-1])
        members = np.arange(2 * len(steps))[:, None] == node
        steps = (members @ g + penalty * steps.repeat(2, axis=0)) / (members @ h + penalty)
    return *zip(*levels, strict=True), steps


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_trees_are_those_of_a_plain_search(n_outputs):
    rng = np.random.default_rng(0)
    bins, weights = rng.integers(12, size=(4, 300), dtype=np.uint8), rng.random(300, np.float32)
    Y = np.eye(3, dtype=np.float32)[(bins[0] // 4 + (bins[2] > 7)) % 3]
    Y = Y if n_outputs == 3 else rng.random((300, 1), np.float32) + Y[:, :1]
    rows = np.array([rng.permutation(300)[:200] for _ in range(2)], np.uint32)
    outputs, offered = np.array([0, n_outputs - 1]), np.tile(np.arange(4), (2, 3, 1))
    trees = np.zeros((2, 3), int), np.zeros((2, 3), np.uint8), np.zeros((2, 8, n_outputs), "f")
    scores, expected = np.zeros_like(Y), np.zeros(Y.shape)
    data, draws = (bins, np.full(4, 12), Y, weights), (rows, outputs, offered, trees[0] + 3)
    kernels.host().grow_trees(data, draws, 0.5, 2.0, trees, scores)

    for t in range(2):
        columns, cuts, steps = plain_tree(bins, Y, weights, expected, rows[t], outputs[t], 2, 3)
        assert_array_equal([trees[0][t], trees[1][t]], [columns, cuts])
        expected += 0.5 * steps[(cuts < bins[list(columns)].T) @ [4, 2, 1]]
    assert_allclose(scores, expected, atol=1e-5)


def test_a_value_is_above_a_cut_just_when_its_bin_is():
    X = np.random.default_rng(0).normal(size=(2000, 3)) * [1, 1e-200, 1] + [1e8, 0, 0]
    X[:, 2], X[:50, 1:] = X[:, 2].round(), np.nan
    edges, bins = binned(X)
    assert_array_equal(bins.T, (X[..., None] > edges).sum(axis=2))
    assert bins.max(axis=1).tolist() == [254, 255, len(np.unique(X[50:, 2]))]
    assert bins[1:, 50:].min() == 1  # the gaps have a bin to themselves


def test_the_linear_scorer_reaches_least_squares_if_there_is_no_noise():
    X = np.random.default_rng(0).normal(size=(200, 4)) * [1, 2, 3, 4]
    scorer, _ = fit(Linear, X := X - X.mean(axis=0), X @ [1.0, -2, 0, 3])
    assert_allclose(scorer.coefficients[..., 0], np.tile([1, -2, 0, 3], (5, 1)), atol=1e-3)


def test_the_linear_scorer_finds_the_true_probabilities():
    rng = np.random.default_rng(0)
    P = softmax((X := rng.normal(size=(5000, 4))) @ rng.normal(size=(4, 3)), axis=1)
    scorer, rows = fit(Linear, X, (rng.random((5000, 1)) > P.cumsum(axis=1)).sum(axis=1))
    assert np.abs(softmax(scorer.scores(rows), axis=1) - P).mean() < 0.02


@both_kinds
def test_a_training_rows_code_knows_nothing_of_its_own_noise(kind):
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(400, 150)), rng.normal(size=400)
    scorer, rows = fit(kind, X, 3 * X[:, 0] + noise)
    codes = held_out_codes(scorer, rows, np.arange(400) % 5)

    def share_of_noise(guesses):
        return np.linalg.lstsq(np.c_[noise, X[:, 0], np.ones(400)], guesses)[0][0, 0]

    assert abs(share_of_noise(codes)) < 0.15 < share_of_noise(scorer.scores(rows))


@both_kinds
def test_changes_are_those_of_swapping_each_input(kind):
    X, inputs = np.random.default_rng(0).normal(size=(300, 4)), np.array([0, 1, 1, 3])
    scorer, rows = fit(kind, X, X[:, :3].argmax(axis=1))
    own, others = rows.take(np.arange(20)), rows.take(np.arange(20, 40))
    changes = scorer.changes(2, own, others, Sources(inputs, inputs, 4))
    for source, found in enumerate(changes):
        swapped = Rows(
            *(np.where(inputs == source, *pair) for pair in zip(others, own, strict=True))
        )
        after, before = (scorer.scores(each, slice(2, 3)) for each in (swapped, own))
        assert_allclose(found, after - before, atol=1e-4)


def rules(n, seed):
    """Each cell of a grid has its own class. The last two columns are noise."""
    X, cells = np.random.default_rng(seed).random((n, 5)), np.random.default_rng(9).random((3,) * 3)
    return X, (4 * cells[*(3 * X[:, :3].T).astype(int)]).astype(int)


@pytest.fixture(scope="module")
def ruled():
    return TabularKNNClassifier(n_estimators=2, max_iter=2, random_state=0).fit(*rules(1000, 0))


def test_trees_follow_sharp_rules_and_the_answer_is_still_a_vote(ruled):
    X, y = rules(500, 1)
    assert ruled.settings_["scorers"]["trees"] > 0.5
    assert ruled.score(X, y) > 0.93
    assert ruled.feature_importances_[3:].sum() < 0.02
    why = ruled.explain(X[:10], 1000)
    votes = [(why.weights * (why.targets == label)).sum(axis=1) for label in range(4)]
    assert_allclose(np.transpose(votes), ruled.predict_proba(X[:10]), atol=1e-8)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("columns", lambda array: array + 5),
        ("columns", lambda array: array - 5),
        ("cuts", lambda array: array[:, :3]),
        ("leaves", lambda array: array[:, :, :5]),
        ("weighting", lambda array: array * [1, 1, 9]),
    ],
)
def test_trees_are_saved_and_spoilt_ones_are_refused(ruled, name, spoil, tmp_path):
    ruled.save(path := tmp_path / "model.npz")
    assert_array_equal(output(load(path), X := rules(20, 1)[0]), output(ruled, X))
    with np.load(path) as file:
        arrays = dict(file)
    (key,) = (key for key in arrays if key.endswith(f"trees.{name}"))
    np.savez(path, **arrays | {key: spoil(arrays[key])})
    with pytest.raises(ValueError, match=r"trees do not match|weighting"):
        load(path)


def test_many_weak_columns_are_heard_together():
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    X = rng.normal(size=(600, 1500)) + 0.2 * y[:, None]
    model = TabularKNNClassifier(n_estimators=2, random_state=0).fit(X[:100], y[:100])
    assert model.score(X[100:], y[100:]) > 0.95


def test_many_small_classes_get_the_linear_models_help():
    rng, y = np.random.default_rng(0), np.arange(1800) % 30
    X = 0.83 * rng.normal(size=(30, 20))[y] + rng.normal(size=(1800, 20))
    model, plain = TabularKNNClassifier(n_estimators=2, random_state=0), KNNClassifier(10)
    scores = [each.fit(X[:240], y[:240]).score(X[240:], y[240:]) for each in (model, plain)]
    assert scores[0] > scores[1] + 0.02


def test_a_few_huge_targets_do_not_spoil_their_neighbours_answers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1400, 4))
    y = 10 * X[:, 0] + rng.normal(size=1400)
    y[:4] = 120, 300, 900, 2500  # a tail with no wide gap
    with pytest.warns(UserWarning, match="moves the mean"):
        model = TabularKNNRegressor(n_estimators=3, random_state=0).fit(X[:400], y[:400])
    assert np.sqrt(np.mean((model.predict(X[400:]) - y[400:]) ** 2)) < 8  # the mean alone has 14


@pytest.mark.filterwarnings("ignore:y has")
def test_a_long_tail_that_the_columns_explain_is_kept():
    X = np.random.default_rng(0).normal(size=(500, 2))
    y = np.exp(2.5 * X[:, 0])
    model = TabularKNNRegressor(random_state=0).fit(X, y)
    assert model.predict(X[[y.argmax()]]) > 0.6 * y.max()


@pytest.mark.parametrize("cls", [TabularKNNClassifier, TabularKNNRegressor])
def test_a_large_table_trains_on_a_sample_but_every_row_answers(cls, monkeypatch):
    monkeypatch.setattr(_tabular, "most_rows", lambda _: 500)
    X, y = rules(2000, 0)
    model = cls(n_estimators=2, max_iter=2, random_state=0).fit(X, y)
    assert model.score(*rules(500, 1)) > 0.85
    assert len(np.unique(model.explain(X, 20).indices)) > 1500

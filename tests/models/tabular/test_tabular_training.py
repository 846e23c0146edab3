import numpy as np
import pytest
from numpy.testing import assert_allclose

from knntools._decisions.weights import Reference
from knntools.losses import soft_neighbors
from knntools.losses._soft_neighbors import soft_neighbors_unchecked
from knntools.models._tabular.encoder import GatedEncoder
from knntools.models._tabular.ensemble import Ensemble, assemble
from knntools.models._tabular.features import learn_features
from knntools.models._tabular.importances import as_shares, sure_gains
from knntools.models._tabular.settings import Sizes
from knntools.models._tabular.tails import huber_losses, reach_of
from knntools.models._tabular.thresholds import standardised_targets, thresholds
from knntools.models._tabular.weights import Member, member_weights
from knntools.neighbors._index import FixedIndex
from knntools.optimize import check_gradient

SIZES = Sizes(3, 3, 6, n_ramps=32, n_steps=8, whitened_size=0.8, held_out_one_in=5)


def table(n=300, columns=5, seed=0):
    """Only the first two columns matter."""
    X = np.random.default_rng(seed).normal(size=(n, columns))
    return X, (X[:, 0] + X[:, 1] > 0).astype(int)


def features_of(X, y):
    return learn_features(X, np.arange(X.shape[1]), y, SIZES)


@pytest.mark.parametrize(("scale", "offset"), [(1e6, 0), (1e-200, 0), (1, 1e8)])
def test_features_do_not_depend_on_units(scale, offset):
    X, y = table()
    moved = scale * X + offset
    assert_allclose(features_of(moved, y)(moved), features_of(X, y)(X), atol=1e-3)


def test_gaps_constants_and_categories():
    X, y = table(columns=6)
    X[:, 2], X[:, 3], X[:, 4], X[:, 5] = 7, np.nan, y, 1 - y
    X[:30, [1, 4, 5]] = np.nan
    features = learn_features(X, np.array([0, 1, 2, 3, 4, 4]), y, SIZES)
    assert set(features.sources) == {0, 1, 4}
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
    kept = np.random.default_rng(1).integers(2, size=(12, 6)) * 2.0

    def objective(parameters):
        encoder.parameters = parameters
        value, slopes = soft_neighbors(encoder.forward(X, kept), y.astype(dtype))
        gradient = encoder.backward(slopes, 0.1, 0.2)
        gates, W = 3 * parameters[:3], parameters[3 : 3 + 5 * 9]
        return value + 0.1 * np.abs(gates).sum() + 0.2 * W @ W, gradient

    assert check_gradient(objective, start) < 1e-6


@pytest.mark.jit
@pytest.mark.parametrize("dtype", [int, float])
def test_a_stack_of_encoders_gets_the_gradients_that_each_gets_alone(dtype):
    rng, encoder = np.random.default_rng(0), GatedEncoder(np.array([4, 0, 4, 7, 0]), 6, 3)
    X, kept = rng.normal(size=(3, 12, 5)), rng.integers(2, size=(3, 12, 6)) * 2.0
    y, weights = rng.integers(3, size=(3, 12)).astype(dtype), rng.random((3, 12))
    groups = np.array([np.arange(12) // 3, np.zeros(12, int), np.arange(12)])
    parameters = rng.normal(size=(3, len(encoder.parameters)))

    def gradient(which):
        encoder.parameters = parameters[which]
        codes = encoder.forward(X[which], kept[which])
        _, slopes = soft_neighbors_unchecked(codes, y[which], weights[which], groups[which])
        return encoder.backward(slopes, 0.1, 0.2)

    assert_allclose(gradient(slice(None)), [gradient(m) for m in range(3)], atol=1e-10)


def test_the_ensemble_encodes_as_its_members_do():
    X, y = table()
    features = features_of(X, y)
    members = [GatedEncoder(features.sources, 6, 3) for _ in range(3)]
    for seed, member in enumerate(members):
        member.start_at_random(np.random.default_rng(seed))
        member.parameters[:5] *= np.arange(5)  # the gates
    expected = [member.forward(features(X)) for member in members]
    ensemble = Ensemble(assemble(features, members, X, np.arange(len(X))))
    assert_allclose(ensemble.full_codes(X)[:, 3:], np.hstack(expected), atol=1e-5)


@pytest.mark.parametrize("n_tilts", [0, 1, 2])
def test_member_weights_match_a_plain_loop(n_tilts):
    rng = np.random.default_rng(0)
    codes, queries, expected = rng.normal(size=(40, 5)), rng.normal(size=(5, 5)), np.zeros((5, 40))
    layout = [(slice(0, 3), 10, 0.7, 0.25), (slice(3, 5), 20, 2.0, 0.75)]
    for columns, k, temperature, share in layout:
        for i, q in enumerate(queries[:, columns]):
            r = np.linalg.norm((Z := codes[:, columns]) - q, axis=1)
            w = np.exp(-r / temperature) * (r <= np.sort(r)[k - 1])
            for _ in range(n_tilts):
                m, C = np.average(Z, 0, w), np.cov(Z.T, aweights=w, bias=True)
                ridge = (0.03 * np.trace(C) + 1e-3) * np.eye(len(q))
                w *= np.maximum(1 + (Z - m) @ np.linalg.solve(C + ridge, q - m), 0)
            expected[i] += share * w / w.sum()

    members = [Member(*each, FixedIndex(codes[:, each[0]]), np.arange(40)) for each in layout]
    reference = Reference(FixedIndex(codes), np.ones(40))
    (found,) = member_weights(reference, members, queries, np.full(5, -1), n_tilts)
    table = np.bincount(40 * found.query + found.point, found.weight, 200).reshape(5, 40)
    assert_allclose(table, expected, atol=1e-12)


@pytest.mark.parametrize("gains", [(1.0, 4.0), (0.0, 4.0)])
def test_a_large_gain_outweighs_a_tiny_one_that_the_members_agree_on(gains):
    assert as_shares(sure_gains(np.array([[0.001, gain] for gain in gains])))[1] > 0.95


@pytest.mark.parametrize("spread", [0, 1e-3, 1])
def test_a_query_far_from_tight_neighbours_still_gets_weights_that_sum_to_one(spread):
    rng = np.random.default_rng(0)
    codes = (300 + spread * rng.normal(size=(40, 16))).astype(np.float32)
    queries = 300 + 50 * rng.normal(size=(200, 16))
    reference = Reference(FixedIndex(np.arange(40.0)[:, None]), np.ones(40))
    member = Member(slice(None), 10, 0.01, 1, FixedIndex(codes), np.arange(40))
    (found,) = member_weights(reference, [member], queries, np.full(200, -1), 2)
    assert_allclose(np.bincount(found.query, found.weight), 1)


def test_the_reach_cuts_off_only_a_few_targets_that_hold_most_of_the_variance():
    rng = np.random.default_rng(0)
    for y in rng.normal(size=500), rng.exponential(size=500), 100.0 * (np.arange(500) < 10):
        assert reach_of(y) > np.abs(y - y.mean()).max()
    y = np.append(rng.normal(size=500), [300, 500])
    assert 4 < (reach := reach_of(y)) < 30
    assert np.minimum((y - y.mean()) ** 2, reach**2).sum() == pytest.approx(reach**2 * np.log(502))
    assert reach_of(1e200 * y) == pytest.approx(1e200 * reach)
    assert_allclose(huber_losses(np.array([-1.0, 2, 6]), 2), [0.25, 1, 5])

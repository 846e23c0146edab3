import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import log_loss

from knntools import KNCA, LMNN, DNetKNN, KNNClassifier, losses
from knntools.models._knca import in_parts
from knntools.models._linear.regularization import GroupLasso
from knntools.network import Network, backpropagation
from knntools.optimize import check_gradient

from support import assert_learned, blobs, each, hidden_classes, quick, untrained

both = each([KNCA, LMNN])
pytestmark = pytest.mark.jit


def mostly_noise(n, seed):
    """Three columns of 100 bear on the class."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    return rng.normal(size=(n, 100)) + 1.3 * y[:, None] * (np.arange(100) < 3), y


@both
def test_the_default_overfits_less_than_the_plain_objective(cls):
    train, (X, y) = mostly_noise(200, 0), mostly_noise(2000, 1)
    plain, default = (
        cls(decision="soft", regularization=r, random_state=0).fit(*train) for r in (None, "auto")
    )
    assert default.score(X, y) > max(plain.score(X, y), 0.78)
    assert log_loss(y, default.predict_proba(X)) < min(log_loss(y, plain.predict_proba(X)), 0.5)
    assert {step["stage"] for step in plain.history_} == {"fit"}


def test_the_gradient_of_the_penalty_and_of_the_parts():
    X, y = blobs(1600, columns=3, apart=1)
    encoder, seen = Network([3, 2], random_state=0), []

    def among(rows):
        seen.append(rows)
        network = Network([3, 2], parameters=encoder.parameters)
        return backpropagation(network, X[rows], lambda z: losses.knca(z, y[rows], 2))

    penalty = GroupLasso(encoder, X, unit=0.7)
    penalty.strength = 5
    f = penalty.added_to(in_parts(among, y, 2), len(X))
    assert check_gradient(f, encoder.parameters) < 1e-6
    assert sorted(map(len, seen)) == [800, 800]
    assert sorted(np.concatenate(seen)) == list(range(1600))


@both
@pytest.mark.filterwarnings("ignore:.* rows or fewer")
def test_classes_of_two_rows_are_still_learned(cls):
    train, test = (hidden_classes(n, classes=27, seed=n) for n in (54, 270))
    model = cls(n_neighbors=1, random_state=0).fit(*train)
    assert_learned(model, train, test, least=0.7)


def test_a_fit_of_one_batch_needs_no_seed():
    first, second = (KNCA().fit(*blobs(apart=1)).components_ for _ in range(2))
    assert_array_equal(first, second)


@each([KNCA, LMNN, DNetKNN])
@pytest.mark.parametrize("kind", ["one loud column", "a drowned category"])
def test_columns_that_are_plainly_in_different_units_are_scaled_apart(cls, kind):
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    signal = 100 * (6 * y[:, None] + rng.normal(size=(120, 1 if kind == "one loud column" else 3)))
    noise = (
        rng.integers(2, size=(120, 60)) if kind == "a drowned category" else rng.random((120, 60))
    )
    model = untrained(quick(cls)).fit(np.hstack([signal, noise]), y)  # "global" would score best
    assert model.scale_ == "columns"


def test_a_few_wide_rows_in_one_unit_are_not_rescaled_by_column():
    rng = np.random.default_rng(0)
    y = np.arange(40) % 4
    X = rng.random((40, 100))
    X[:, :20] = 0.01 * y[:, None]  # so "columns" would score best
    assert KNCA(max_iter=0).fit(X, y).scale_ == "global"
    assert KNCA(max_iter=0).fit(X[:, 10:45], y).scale_ == "columns"


def test_no_penalty_is_chosen_where_every_column_counts_a_little():
    train, test = (blobs(n, 120, classes=12, seed=n, apart=0.5) for n in (72, 600))
    model = KNCA().fit(*train)
    assert model.settings_["penalty"] == 0
    assert model.score(*test) > 0.03 + KNNClassifier().fit(*train).score(*test)


def test_lmnn_is_not_held_to_three_neighbours_of_noisy_labels():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    y = (X[:, 0] > 0) ^ (rng.random(3000) < 0.2)
    model = LMNN(random_state=0).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > KNNClassifier().fit(X[:600], y[:600]).score(
        X[600:], y[600:]
    )

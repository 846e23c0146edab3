import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import DNetKNN, KNNClassifier
from knntools._training.batches import StratifiedBatches, stratified_split
from knntools._training.run import Run
from knntools.losses import triple_hinge
from knntools.neighbors import targets_and_impostors

from support import assert_learned, blobs, each, hidden_classes, quick, untrained

pytestmark = pytest.mark.jit


def rings(n, seed):
    """Two rings, which no linear map separates, beside two columns of noise."""
    rng = np.random.default_rng(seed)
    y, angle = np.arange(n) % 2, rng.uniform(0, 2 * np.pi, n)
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    return np.hstack([circle * (1 + y[:, None]), rng.uniform(-2, 2, (n, 4))]), y


def test_the_rings_defeat_plain_knn_and_the_starting_weights():
    train, test = rings(300, 0), rings(300, 1)
    starts = [
        untrained(DNetKNN(5, hidden_layers=(40,), activation=activation, random_state=0))
        for activation in ("logistic", "relu")
    ]
    for model in KNNClassifier(), *starts:
        assert model.fit(*train).score(*test) < 0.85


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mining": "code"},
        {"batch_size": 150},
        {"batch_size": 150, "redraw_batches": True},
        {"objective": "all"},
        {"objective": "majority"},
        {"objective": "mcml"},
        {"activation": "relu", "adversarial": 0.2},
        {"activation": "relu", "optimizer": "adam", "batch_size": 100, "learning_rate": 0.01},
    ],
)
def test_it_beats_plain_knn(options):
    train, test = rings(300, 0), rings(300, 1)
    model = DNetKNN(5, hidden_layers=(40,), random_state=0, **options).fit(*train)
    assert model.score(*test) > 0.9
    assert model.set_params(decision="energy").score(*test) > 0.9


@pytest.mark.parametrize("decision", ["vote", "energy"])
def test_it_decides_as_plain_knn_does_on_its_codes(decision):
    (X, y), (queries, _) = blobs(apart=0.7), blobs(seed=1, apart=0.7)
    model = quick(DNetKNN).fit(X, y).set_params(decision=decision)
    plain = KNNClassifier(decision=decision).fit(model.transform(X), y)
    plain._margin = 1.0  # which the encoder was trained to
    assert_allclose(model.predict_proba(queries), plain.predict_proba(model.transform(queries)))
    assert_allclose(model.kneighbors(queries), plain.kneighbors(model.transform(queries)))


def test_the_history_ends_with_the_loss_of_the_model():
    X, y = blobs(apart=0.5)
    model = quick(DNetKNN, scale="global").fit(X, y)
    value, _ = triple_hinge(model.transform(X), *targets_and_impostors(X, y, 5, 30))
    assert model.history_[-1]["loss"] == pytest.approx(value, rel=1e-3)


def test_training_stops_at_zero_loss():
    model = quick(DNetKNN, epochs=10**6).fit(*blobs(apart=10))
    assert model.history_[-1]["loss"] == 0
    assert np.isfinite(model.transform(blobs()[0])).all()


def test_unlabelled_rows_join_pretraining_and_nothing_else():
    X, y = blobs()
    extra = X[:40] / 2 + X[40:80] / 2
    pretrained = quick(DNetKNN, epochs=0, scale="global")
    on_both = pretrained.fit(np.vstack([X, extra]), np.append(y, y[:40])).transform(X)
    assert_array_equal(pretrained.fit(X, y, X_unlabeled=extra).transform(X), on_both)
    assert len(pretrained.predict()) == len(X)
    with pytest.raises(ValueError, match="X_unlabeled has 4 features"):
        pretrained.fit(X, y, extra[:, 1:])


@pytest.mark.parametrize(
    ("n", "columns", "layers"),
    [(5000, 100, (500, 500, 2000)), (4999, 100, (200, 200)), (5000, 99, (200, 200))],
)
def test_the_automatic_network_follows_the_size_of_the_data(n, columns, layers):
    model = DNetKNN(pretrain_epochs=0, epochs=0).fit(*blobs(n, columns))
    assert model.hidden_layers_ == layers


@pytest.mark.parametrize(
    "options", [{"pretrain_epochs": 0}, {"hidden_layers": ()}, {"scale": None}]
)
def test_other_recipes_learn(options):
    train, test = hidden_classes(), hidden_classes(seed=1)
    assert_learned(quick(DNetKNN, **options).fit(*train), train, test)


def test_many_classes():
    train, test = (hidden_classes(600, classes=60, seed=seed) for seed in (0, 1))
    model = quick(DNetKNN, n_components=8, hidden_layers=(40,))
    assert_learned(model.fit(*train), train, test)


def test_batches_share_out_every_row_and_class():
    labels = np.repeat([0, 1, 2], [60, 22, 18])
    fixed, redrawn = (StratifiedBatches(Run(0), labels, 25, r).__getitem__ for r in (False, True))
    assert_array_equal(fixed(5), fixed(1))
    assert not np.array_equal(redrawn(5), redrawn(1))
    batches = [redrawn(visit) for visit in range(4, 8)]
    assert sorted(np.concatenate(batches)) == list(range(100))
    assert all(len(rows) == 25 and 4 <= np.sum(labels[rows] == 2) <= 5 for rows in batches)


@each([DNetKNN, DNetKNN.improved])
def test_an_outlier_does_not_squash_its_column(cls):
    (X, y), test = hidden_classes(240), hidden_classes(seed=1)
    X[:4, 1] = 12, 40, 120, 360  # a long tail, with no gap that would make it wild
    assert_learned(quick(cls).fit(X, y), (X, y), test)


@pytest.mark.parametrize("sizes", [[6] * 300, [3000, 2, 9, 30, 1]])
def test_rows_of_small_classes_stay_together(sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    batches = stratified_split(labels, 31, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(len(labels)))
    assert np.ptp([len(rows) for rows in batches]) <= 1
    alone = sum(np.sum(np.bincount(labels[rows]) == 1) for rows in batches)
    assert alone <= 31  # where one batch ends and the next begins


def test_more_classes_than_rows_in_a_batch():
    train, test = (hidden_classes(320, classes=20, seed=seed) for seed in (0, 1))
    model = quick(DNetKNN.improved, n_components=4, batch_size=16, learning_rate=0.01)
    assert_learned(model.fit(*train), train, test, least=0.7)

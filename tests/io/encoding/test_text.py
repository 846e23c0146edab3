"""Free text and categories: their spelling, its answers, and values that come later."""

import pickle
import re
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from knntools import (
    KNCA,
    KTSNE,
    LMNN,
    DNetKNN,
    KNNClassifier,
    KNNRegressor,
    TabularKNNClassifier,
    TabularKNNRegressor,
    load,
    read_table,
)
from knntools.io._encoding import answers
from knntools.io._encoding.ngrams import _KIND_WEIGHTS, Vocabulary

from support import REGRESSORS, each, may_not_learn, quick

pytestmark = pytest.mark.jit


def reviews(n, seed):
    """Two words of five give the class. The other column is noise, in large units."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    cues = [["late", "broken", "rude"], ["quick", "kind", "lovely"]]
    filler = ["".join(word) for word in np.random.default_rng(0).choice(list("abcdefgh"), (200, 5))]
    notes = [
        " ".join(rng.permutation([*rng.choice(filler, 3), *rng.choice(cues[c], 2)])) for c in y
    ]
    return pd.DataFrame({"note": notes, "noise": 1000 * rng.normal(size=n)}), y


def naive_tf_idf(texts):
    def tokens(text):
        padded, words = f" {text.lower()} ", re.findall(r"\w+", text.lower())
        runs = [padded[i : i + n] for n in (2, 3, 4) for i in range(len(padded) - n + 1)]
        pairs = [" ".join(words[i : i + 2]) for i in range(len(words) - 1)]
        return Counter(
            [*((0, r) for r in runs), *((1, w) for w in words + pairs), (2, text.lower())]
        )

    counts = pd.DataFrame([dict(tokens(text)) for text in texts])
    weights = ((1 + np.log(counts)) * (1 + np.log((1 + len(texts)) / (1 + counts.count())))).fillna(
        0
    )
    kinds, weights = np.array([kind for kind, _ in counts.columns]), weights.to_numpy(copy=True)
    for kind, share in enumerate(_KIND_WEIGHTS):
        weights[:, kinds == kind] *= (
            share / np.linalg.norm(weights[:, kinds == kind], axis=1)[:, None]
        )
    return weights


def test_tf_idf_is_that_of_a_plain_loop():
    texts = ["Red wine, red WINE", "white wine", "ü", "wine white", "红酒 2019", "re"]
    ours, plain = Vocabulary.learn(texts)[1], naive_tf_idf(texts)
    assert ours.shape == plain.shape
    assert_allclose((ours @ ours.T).toarray(), plain @ plain.T, atol=1e-6)


def test_the_hashes_that_saved_models_hold_never_change():
    assert Vocabulary.learn(["a"])[0].tokens.tolist() == [
        2475182079,
        2707896979,
        4054275487,
        8199323203,
        12494290499,
    ]


def test_each_folds_ridge_is_the_solution_of_its_normal_equations(monkeypatch):
    monkeypatch.setattr(answers, "_TOLERANCE", 1e-6)
    rng, folds = np.random.default_rng(0), np.arange(60) % answers._FOLDS
    A, Y, weights = rng.normal(size=(60, 9)).astype("f4"), rng.normal(size=(60, 2)), rng.random(60)
    for fold, slopes in enumerate(
        answers._ridge(sparse.csr_array(A), Y.astype("f4"), weights, folds)
    ):
        seen = (fold + 1 + np.arange(answers._SEEN)) % answers._FOLDS
        weighted = A.T * weights * (np.isin(folds, seen) if fold < answers._FOLDS else 1)
        expected = np.linalg.solve(weighted @ A + answers._PENALTY * np.eye(9), weighted @ Y)
        assert_allclose(slopes, expected, atol=1e-3)


@each([KNCA, LMNN, DNetKNN.improved, TabularKNNClassifier])
def test_a_learner_learns_from_free_text_and_keeps_it(cls, tmp_path):
    (X, y), (queries, truth) = reviews(200, 0), reviews(200, 1)
    model = quick(cls).fit(X, y)
    assert model.score(queries, truth) > 0.93
    model.save(tmp_path / "m.npz")
    expected = model.predict_proba(queries)
    for again in load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(again.predict_proba(queries), expected)
    assert_allclose(model.predict_proba(queries[:1]), expected[:1], atol=1e-6)
    assert_allclose(model.predict_proba(read_table(queries, columns=model.columns_).X), expected)


def test_plain_knn_and_maps_see_the_spelling():
    (X, y), (queries, truth) = reviews(300, 0), reviews(100, 1)
    assert KNNClassifier().fit(X[["note"]], y).score(queries[["note"]], truth) > 0.9
    assert KNNClassifier().fit(KTSNE(random_state=0).fit_transform(X), y).score() > 0.85


@may_not_learn
@pytest.mark.parametrize("copies", [1, 3])
def test_no_rows_own_target_leaks_into_its_answers(copies):
    """The labels are noise, so the best log loss is 0.693. With all nine other folds, it is 0.8."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.integers(300, size=3000), "x": rng.normal(size=3000)})
    X, y, rows = X.astype({"shop": "category"}), rng.integers(2, size=3000), np.arange(1500)
    model = TabularKNNClassifier(n_estimators=2, random_state=0)
    model.fit(X.iloc[rows.repeat(copies)], y[rows.repeat(copies)])
    assert -np.log(model.predict_proba(X[1500:])[rows, y[1500:]]).mean() < 0.74


def test_read_table_learns_nothing_from_the_labels():
    X, y = reviews(100, 0)
    assert_array_equal(read_table(X.assign(y=y), "y").X, read_table(X.assign(y=y[::-1]), "y").X)


def test_many_categories_are_learned_in_little_memory():
    rng = np.random.default_rng(0)
    shop, effect = rng.integers(1500, size=8000), rng.normal(size=1500)
    X, y = pd.DataFrame({"shop": pd.Categorical(shop), "x": rng.normal(size=8000)}), effect[shop]
    model = quick(TabularKNNRegressor, max_iter=3).fit(X[:200], y[:200])  # to compile
    tracemalloc.start()
    try:
        model.fit(X[:7000], y[:7000])
        assert tracemalloc.get_traced_memory()[1] < 7000 * 1500 * 8
    finally:
        tracemalloc.stop()
    assert model.score(X[7000:], y[7000:]) > 0.7
    assert model.feature_importances_.round().tolist() == [1, 0]


@each(REGRESSORS)
@pytest.mark.parametrize("others", [0, 150], ids=["few values", "many"])
def test_an_unseen_value_is_placed_by_its_spelling(cls, others):
    towns = {"London": 9.0, "Glasgow": -9.0, "Cardiff": 0.0} | {
        f"ward {i}": 0 for i in range(others)
    }
    X = pd.DataFrame({"town": [*towns] * 3 + ["London", "Glasgow", "Cardiff"] * 20})
    X["x"] = np.random.default_rng(0).random(len(X)) / 10
    model = quick(cls).fit(X, X["town"].map(towns))
    found = model.predict(
        pd.DataFrame({"town": ["Londn", "Glasgow City", "Cardiff", "Cardiff"], "x": 0.05})
    )
    assert found[0] > 2 > -2 > found[1]


def shops(levels, n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"shop": rng.choice(list(levels), n), "x": rng.normal(size=n)})
    return X, X["shop"].map(levels).to_numpy() + X["x"].to_numpy()


@each(REGRESSORS)
@pytest.mark.parametrize("known", [2, 150], ids=["few values", "many"])
def test_added_categories_stay_distinct(cls, known, tmp_path):
    old, new = {f"shop {i}": 10 * (i % 2) for i in range(known)}, {"e": -30, "f": 60, "g": 20}
    model = quick(cls).fit(*shops(old, 3000, 0)).add(*shops(new, 150, 1))
    model.save(tmp_path / "m.npz")
    assert load(tmp_path / "m.npz").score(*shops(new, 90, 2)) > 0.9
    assert model.score(*shops(old, 90, 2)) > 0.5


def test_added_categories_that_make_no_difference_cost_nothing():
    old, new = dict.fromkeys("ab", 0), dict.fromkeys("cdefghijkl", 0)
    model = quick(TabularKNNRegressor).fit(*shops(old, 300, 0)).add(*shops(new, 30, 1))
    assert model.score(*shops(new, 200, 2)) > 0.97


@each([KNCA, TabularKNNClassifier])
def test_a_column_of_vectors_is_one_block(cls):
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    vectors = rng.normal(size=(300, 20)) + y[:, None] * rng.choice([-0.8, 0.8], 20)
    X = pd.DataFrame({"embedding": list(vectors), "noise": 1000 * rng.normal(size=300)})
    model = quick(cls).fit(X[:200], y[:200])
    assert model.n_features_in_ == 2
    assert model.score(X[200:], y[200:]) > 0.93
    written = X[200:].assign(embedding=[str(vector.tolist()) for vector in vectors[200:]])
    assert_array_equal(model.predict_proba(written), model.predict_proba(X[200:]))
    with pytest.raises(ValueError, match="row 0, column 'embedding': it must hold 20"):
        model.predict(X.assign(embedding=list(vectors[:, :5])))


def test_a_damaged_spelling_is_refused(tmp_path):
    KNNRegressor().fit(*reviews(30, 0)).save(path := tmp_path / "m.npz")
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {"columns.0.idf": arrays["columns.0.idf"][1:]})
    with pytest.raises(ValueError, match=r"damaged.*spelling of 'note'"):
        load(path)


@may_not_learn
def test_neither_fit_transform_nor_a_warm_start_sees_a_rows_own_label_in_its_text():
    X, y = reviews(300, 0)[0][["note"]], np.random.default_rng(5).integers(2, size=300)
    only_the_answer = KNCA(1, init=np.eye(49)[-1:], max_iter=0)
    assert abs(np.corrcoef(only_the_answer.fit_transform(X, y)[:, 0], y)[0, 1]) < 0.2
    assert abs(np.corrcoef(only_the_answer.transform(X)[:, 0], y)[0, 1]) > 0.6
    deep = quick(DNetKNN, pretrain_epochs=0, epochs=0, warm_start=True).fit(X, y)
    first = deep._codes
    assert_allclose(deep.fit(X, y)._codes, first, atol=1e-5)

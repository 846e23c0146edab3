import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from knntools import PairNCA, load, metrics
from knntools.losses._pair_nca import picking_losses
from knntools.models._pair_nca import calibration, chances, distance, lists, pairs, records
from knntools.optimize import check_gradient

from support import blobs, hidden_classes

pytestmark = pytest.mark.jit


def words(rng, count, length=6):
    return np.array(["".join(rng.choice(list("abcdefghijkl"), length)) for _ in range(count)])


def two_lists(n=150, seed=0):
    """Row i of each is one thing. Its code is garbled, and a random column is louder."""
    rng = np.random.default_rng(seed)
    codes, stock = words(rng, n, 8), words(rng, 12)
    left, right = (
        pd.DataFrame({"code": own, "noise": [" ".join(rng.choice(stock, 3)) for _ in range(n)]})
        for own in (
            codes,
            [f"{code[:4]}{end}" for code, end in zip(codes, words(rng, n, 4), strict=True)],
        )
    )
    left["price"] = rng.lognormal(3, 1, n)
    right["price"] = np.where(rng.random(n) < 0.2, np.nan, left["price"] * rng.normal(1, 0.02, n))
    return left, right


@pytest.fixture(scope="module")
def matcher():
    return PairNCA(random_state=0).fit(pd.concat(two_lists()), [(i, 150 + i) for i in range(100)])


def accuracy(model, left, right):
    return np.mean(model.match(left, right)[1][:, 0] == np.arange(len(left)))


def test_on_text_it_learns_which_columns_count(matcher):
    new = two_lists(seed=1)
    assert accuracy(PairNCA().fit(pd.concat(new)), *new) < 0.7
    assert accuracy(matcher, *new) > 0.88
    changes = matcher.feature_importances_ / PairNCA().fit(pd.concat(new)).feature_importances_
    assert changes[1] < 0.5 < 1 < changes[2]


def test_a_record_with_no_partner_gets_a_low_probability(matcher):
    left, right = two_lists(seed=1)
    found, indices = matcher.match(left, right[:100], k=3)
    assert (np.diff(found, axis=1) <= 0).all()
    assert np.median(found[:100, 0]) > 0.8
    assert np.mean(found[100:, 0] < 0.5) > 0.9
    assert np.mean((indices[:, 0] == np.arange(150))[found[:, 0] > 0.9]) > 0.9


def test_copies_do_not_share_out_their_probability(matcher):
    left = two_lists(seed=1)[0]
    for asked, among in (
        (left[:20], left.iloc[[*range(150)] * 2]),
        (left.iloc[[*range(20)] * 5], left),
    ):
        found, indices = matcher.match(asked, among)
        assert_array_equal(indices[:, 0] % 150, np.arange(len(asked)) % 20)
        assert found.min() > 0.9
    found, indices = matcher.match(left.iloc[[*range(150), 0, 0]], k=3)
    assert (set(indices[0, :2]), (found[0] > 0.9).tolist()) == ({150, 151}, [True, True, False])


def test_namesakes_share_their_probability_and_blanks_have_none():
    left, right = ["John Smith", "", "---", None], ["John Smith"] * 3 + ["", "Bob Ray"]
    model = PairNCA().fit(left + right)
    assert_allclose(model.match(left, right, k=3)[0][0], 1 / 3, atol=0.01)
    assert not model.match(left, right)[0][1:].any()
    assert not model.match(left)[0].any()


@pytest.mark.parametrize("count", [20, 60])
def test_copies_that_no_pair_lists_are_still_likely(count):
    rng = np.random.default_rng(0)
    names = [" ".join(words(rng, 4)) for _ in range(100)]
    texts = [name[:i] + name[i + 1 :] for i in (1, 8, 15, 22) for name in names]
    known = [(i, 100 * rng.integers(1, 4) + i) for i in range(count)]
    model = PairNCA(random_state=0).fit(texts, known)
    for found, indices in model.match(texts, k=4), model.match(texts[:100], texts[100:], k=4):
        assert np.mean(found[:, :3] > 0.5) > 0.95
        assert found[:, 3].max() < 0.5
        assert_array_equal(indices[:100, 2] % 100, range(100))


def test_vowel_signs_are_letters_but_accents_are_not():
    left, right = ["रीमा कुमारी", "José Muñoz"], ["राम कुमार", "कुमारी रीमा", "jose munoz"]
    assert PairNCA().fit(left + right).match(left, right)[1].ravel().tolist() == [1, 2]


def test_without_pairs_a_number_counts_if_near_records_agree_on_it():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"name": rng.choice(words(rng, 250), 400), "born": 1 + rng.random(400)})
    both = pd.concat([table[:250], table[100:]])
    model = PairNCA().fit(both.assign(noise=rng.random(550)))
    name, born, noise = model.feature_importances_
    assert born > 3 * noise
    assert born > name / 5


def test_wrong_pairs_are_not_used():
    both = pd.concat(lists := two_lists())
    with pytest.warns(UserWarning, match="pairs were not used"):
        model = PairNCA(random_state=0).fit(both, [(i, 151 + i) for i in range(100)])
    assert_allclose(model.match(*lists), PairNCA().fit(both).match(*lists))


def test_a_candidate_goes_to_the_record_with_the_better_claim():
    squared, others = np.array([[1.0, 9], [5, 5.5]]), np.array([[0, 1], [0, 2]])
    assert chances.with_claims(squared, others).argmin(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize("width", [2, 3])
def test_on_numbers_it_finds_hidden_classes(width):
    X, rng = hidden_classes(300)[0], np.random.default_rng(0)
    firsts = rng.integers(290, size=200)
    known = np.column_stack([firsts, (firsts + 3 * rng.integers(1, 90, 200)) % 300, firsts + 1])
    new, truth = hidden_classes(seed=1)
    assert metrics.knn_accuracy(PairNCA().fit(X).transform(new), truth) < 0.7
    model = PairNCA(random_state=0).fit(X * 1e6 + 1e12, known[:, :width])
    assert metrics.knn_accuracy(model.transform(new * 1e6 + 1e12), truth) > 0.9


def test_beside_text_it_still_learns_a_linear_encoder():
    (X, y), rng = hidden_classes(300), np.random.default_rng(0)
    table = pd.DataFrame(X).add_prefix("x").assign(note=words(rng, 300))
    model = PairNCA(random_state=0).fit(table, np.column_stack([np.arange(297), np.arange(3, 300)]))
    assert np.mean(y[model.match(table)[1][:, 0]] == y) > 0.85


def test_pairs_that_mean_nothing_leave_the_distance_unlearned():
    X, rng = blobs(400, columns=20)[0], np.random.default_rng(0)
    models = [PairNCA(random_state=0).fit(X, rng.permutation(400).reshape(-1, 2)) for _ in range(8)]
    kept = [model for model in models if model.settings_["distance"] == "unlearned"]
    assert len(kept) >= 6
    assert_allclose(kept[0].transform(X), PairNCA().fit(X).transform(X))


def test_among_numbers_only_a_far_nearer_row_is_a_likely_copy():
    X = blobs(300, columns=4)[0]
    X = np.vstack([X, X[:5] + 0.002])
    found, indices = PairNCA().fit(X).match(X)
    assert_array_equal(indices[300:, 0], range(5))
    assert found[300:].min() > 0.9 > found[5:300].max()


def test_the_candidates_and_the_codes_agree_with_measuring_every_pair(matcher, monkeypatch):
    left, right = two_lists(60, seed=2)
    ours, theirs = (matcher._records(each, "X") for each in (left, right))
    rows, every = np.arange(60), np.tile(np.arange(60), (60, 1))
    squared = matcher._distance.squared(ours, theirs, rows, every)
    A, B = (matcher.transform(each).astype(float) for each in (left, right))
    lengths = [np.asarray(each.multiply(each).sum(axis=1)) for each in (A, B)]
    assert_allclose(
        lengths[0][:, None] + lengths[1] - 2 * (A @ B.T).toarray(), squared, rtol=0.05, atol=0.3
    )
    for most in 4e9, 20_000:
        monkeypatch.setattr(distance, "_MOST_PRODUCTS", most)
        nearest = matcher._distance.nearest(ours, theirs, rows, rows, 10)[1][:, 0]
        assert np.mean(nearest == squared.argmin(axis=1)) > 0.95


def test_a_block_is_the_cosine_of_weighted_tokens():
    texts = ["red fox", "Red hen", "réd fox!", "", "", "owl"]
    model = PairNCA().fit(texts)
    own, rows = model._records(texts, "X"), np.arange(6)
    words = dict(records.block_distances(own, own, rows, np.tile(rows, (6, 1))))[2]
    red, fox, hen = 1 + np.log(7 / np.array([4, 3, 2]))
    assert_allclose(
        words[0],
        [0, 2 - 2 * red**2 / np.hypot(red, fox) / np.hypot(red, hen), 0, 2, 2, 2],
        atol=1e-5,
    )
    assert words[3, 4] == 0


def test_the_gradients_of_the_calibration():
    rng = np.random.default_rng(0)
    x, is_partner, slopes = rng.normal(size=(9, 5, 4)), rng.random((9, 5)) < 0.2, rng.normal(size=4)
    assert check_gradient(partial(calibration.alone_loss, x, is_partner, 0.7), slopes) < 1e-6
    assert check_gradient(partial(calibration.competing_loss, x, is_partner), slopes) < 1e-6


def test_the_gradient_of_the_penalised_loss(matcher):
    own, known = (
        matcher._records(pd.concat(two_lists(20)), "X"),
        pairs.study(np.array([[0, 20], [1, 21]]), 40),
    )
    some = lists.measured(own, known, lists.nearest_lists(own, known, matcher._distance)[0])
    parameters = matcher._parameters(matcher._block_weights, own, 2)
    f = parameters.objective(some._replace(blocks=some.blocks.astype(float)), 0.3)
    x = 0.3 * parameters.origin + np.random.default_rng(0).normal(0, 0.05, len(parameters.origin))
    assert check_gradient(f, x) < 1e-5
    expected = picking_losses(some.squared(parameters.distance(x)))[0].sum()
    assert f(x)[0] == pytest.approx(expected + 0.3 * np.sum((x - parameters.origin) ** 2))


def test_it_saves_pickles_and_takes_any_frame(matcher, tmp_path):
    left, right = two_lists(30, seed=1)
    matcher.save(tmp_path / "model.npz")
    for model in load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(matcher)):
        assert_allclose(
            model.match(pl.from_pandas(left), right.iloc[:, ::-1]), matcher.match(left, right)
        )
    assert clone(matcher).get_params() == matcher.get_params()
    with pytest.raises(ValueError, match="lacks the column"):
        matcher.match(left.drop(columns="code"))


def test_a_fit_can_be_watched_and_resumed(tmp_path):
    X, known, steps = hidden_classes()[0], [(i, i + 3) for i in range(100)], []
    whole = PairNCA(2, random_state=0, callback=steps.append).fit(X, known)
    assert {step.stage for step in steps} == {"validation", "fit"}
    assert_allclose(steps[-1].codes(), whole.transform(X), atol=1e-9)

    def fail(step):
        if step.iteration == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        clone(whole).set_params(callback=fail).fit(X, known, checkpoint=tmp_path / "run.npz")
    resumed = clone(whole).fit(X, known, checkpoint=tmp_path / "run.npz")
    assert_allclose(resumed.components_, whole.components_)
    assert PairNCA(callback=lambda _: True).fit(X, known).n_iter_ == 1


def test_ids_that_start_again_in_the_second_list_are_left_out():
    both = pd.concat([each.assign(id=range(30)) for each in two_lists(30)])
    with pytest.warns(UserWarning, match="left out 'id'"):
        assert PairNCA().fit(both).feature_importances_[-1] == 0


def test_a_key_that_both_lists_share_is_kept():
    keys = np.random.default_rng(0).integers(10**7, size=150)
    lists = [each[["noise"]].assign(tax_id=keys) for each in two_lists()]
    model = PairNCA(random_state=0).fit(pd.concat(lists), [(i, 150 + i) for i in range(50)])
    assert accuracy(model, *lists) > 0.9


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ([[0, 1], [2, 9]], r"pairs\[1\] is \[2, 9\].*0 to 4"),
        ([[0, 1], [-1, 2]], r"pairs\[1\]"),
        ([[0, 1.5]], r"pairs\[0\]"),
        ([[0, 1, 2], [3, 4, 3]], r"pairs\[1\].*twice"),
        ([[2, 3, 1], [3, 4, 0]] * 3, "like labels"),
        ([0, 1], "two columns"),
        ([[0, 1, 2, 3]], "two columns"),
        ([["a", "b"]], "row numbers"),
    ],
)
def test_bad_pairs_are_named(known, message):
    with pytest.raises(ValueError, match=message):
        PairNCA().fit(np.eye(5), known)

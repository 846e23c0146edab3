"""DNet-kNN's options beyond the paper's recipe."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import DNetKNN, KNNClassifier, datasets, load, metrics
from knntools._training import line_search, validation
from knntools._training.run import Run
from knntools.models._dnet import batch_losses, paper

from support import assert_learned, blobs, each, may_not_learn, quick

RECIPES = [DNetKNN, DNetKNN.improved]


def held_out(y, share):
    (fold,) = validation.held_out_folds(y, 1, 1 / share, Run(0).rng("validation"))
    return np.isin(np.arange(len(y)), fold)


def script_scores(monkeypatch, scores):
    """Make these the validation scores. Returns a list, which gains the codes behind each."""
    seen = []

    def accuracy(codes, *_):
        seen.append(codes.copy())
        return scores[len(seen) - 1]

    monkeypatch.setattr(validation, "vote_accuracy", accuracy)
    return seen


@pytest.mark.jit
def test_the_improved_recipe_beats_the_pixels():
    # On clean digits it wins by only a few rows, so these lie on backgrounds that it must ignore.
    digits, rng = datasets.load("digits"), np.random.default_rng(0)
    X = digits.X + 4 * rng.normal(size=(len(digits.X), 8)) @ rng.normal(size=(8, 64))
    train, test = (X[::2], digits.y[::2]), (X[1::2], digits.y[1::2])
    model = DNetKNN.improved(hidden_layers=(128, 128), epochs=60, random_state=0).fit(*train)
    assert KNNClassifier().fit(*train).score(*test) < 0.5
    assert_learned(model, train, test, least=0.75)


@pytest.mark.jit
def test_the_tsne_penalty_keeps_the_structure_within_classes():
    digits = datasets.load("digits")
    X, y = digits.X[digits.y < 3], digits.y[digits.y < 3]

    def recall(weight):
        model = quick(DNetKNN, n_components=2, hidden_layers=(40,), epochs=4, tsne_weight=weight)
        codes = model.fit(X[::2], y[::2]).transform(X)
        own = [np.flatnonzero(y[1::2] == c) * 2 + 1 for c in range(3)]
        return np.mean([metrics.neighbor_recall(X[rows], codes[rows]) for rows in own])

    assert recall(10) > recall(0) + 0.1


@each(RECIPES)
@pytest.mark.jit
def test_early_stopping_keeps_the_best_weights(cls, monkeypatch):
    # A tie does not renew the patience, but its weights are the ones kept.
    scores = 0.5, 0.7, 0.6, 0.7, 0.6
    seen, (X, y) = script_scores(monkeypatch, scores), blobs(200, apart=0.5)
    model = quick(cls, early_stopping=True, n_iter_no_change=3, epochs=20).fit(X, y)
    assert model.validation_scores_ == scores
    kept = [np.array_equal(codes, model.transform(X)) for codes in seen]
    assert kept == [False, False, False, True, False]


@each(RECIPES)
@pytest.mark.jit
def test_the_validation_score_is_a_vote_on_the_held_out_rows(cls):
    X, y = blobs(200, apart=0.5)
    model = quick(cls, early_stopping=True, validation_fraction=0.3, epochs=4).fit(X, y)
    scores = model.validation_scores_
    held, codes = held_out(y, 0.3), model.transform(X)
    assert KNNClassifier().fit(codes[~held], y[~held]).score(codes[held], y[held]) == max(scores)
    assert len(model.predict()) == len(X)


@pytest.mark.jit
def test_held_out_rows_do_not_train():
    X, y = blobs(apart=0.5)
    held = held_out(y, 0.2)
    options = {"pretrain_epochs": 0, "scale": None, "epochs": 1}
    stopped = quick(DNetKNN, early_stopping=True, validation_fraction=0.2, **options).fit(X, y)
    without = quick(DNetKNN, **options).fit(X[~held], y[~held])
    assert_array_equal(stopped.transform(X), without.transform(X))


def test_a_fraction_that_holds_out_no_rows_is_refused():
    with pytest.raises(ValueError, match="holds out no rows"):
        quick(DNetKNN, early_stopping=True, validation_fraction=0.01).fit(*blobs())


@pytest.mark.jit
def test_two_warm_fits_are_one_long_one(tmp_path):
    X, y = blobs(apart=0.5)
    quick(DNetKNN, epochs=1, warm_start=True).fit(X, y).save(tmp_path / "half.npz")
    model = load(tmp_path / "half.npz")
    half = model.transform(X)
    assert not np.allclose(model.fit(X, y).transform(X), half)
    assert_allclose(model.transform(X), quick(DNetKNN, epochs=2).fit(X, y).transform(X))
    assert {step["stage"] for step in model.history_} == {"fine-tune"}


@each(RECIPES)
def test_a_warm_start_keeps_the_scaling_and_refuses_another_network(cls):
    X, y = blobs()
    model = quick(cls, warm_start=True).fit(X, y)
    before = model.transform(X)
    assert_array_equal(model.set_params(epochs=0).fit(X[:50] * 2, y[:50]).transform(X), before)
    with pytest.raises(ValueError, match="has 4 features"):
        model.fit(X[:, :4], y)
    with pytest.raises(ValueError, match="cannot change n_components from 3 to 2"):
        model.set_params(n_components=2).fit(X, y)


@pytest.mark.jit
def test_an_interrupted_warm_start_leaves_the_last_model():
    X, y = blobs(apart=0.5)
    model = quick(DNetKNN, warm_start=True).fit(X, y)
    before = model.transform(X)
    with pytest.raises(ZeroDivisionError):
        model.set_params(callback=lambda step: 1 / 0).fit(X, y)
    assert_array_equal(model.transform(X), before)


def test_rectified_units_are_not_pretrained():
    X, y = blobs()
    with pytest.raises(ValueError, match="pretrain_epochs must be 0 or 'auto'"):
        DNetKNN.improved(pretrain_epochs=3).fit(X, y)
    with pytest.warns(UserWarning, match="X_unlabeled is ignored"):
        quick(DNetKNN.improved, adversarial=0).fit(X, y, X)


@may_not_learn
@pytest.mark.parametrize("objective", ["margin", "all", "mcml"])
def test_batches_with_fewer_rows_than_classes(objective):
    X, y = blobs(70, classes=10)
    model = quick(DNetKNN.improved, batch_size=3, epochs=1, objective=objective, tsne_weight=1)
    assert np.isfinite(model.fit(X, y).transform(X)).all()


def test_a_saved_model_keeps_the_units_that_it_was_fitted_with(tmp_path):
    X, y = blobs()
    model = quick(DNetKNN.improved).fit(X, y)
    expected = model.transform(X)
    model.set_params(activation="logistic").save(tmp_path / "model.npz")
    assert_array_equal(load(tmp_path / "model.npz").transform(X), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"learning_rate": 1e6, "weight_decay": 0}, "diverged"), ({"weight_decay": 1e4}, "below 1")],
)
def test_wild_rates_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        quick(DNetKNN.improved, **options).fit(*blobs())


def test_patience_waits_for_adams_warm_up():
    model = quick(DNetKNN.improved, early_stopping=True, epochs=200).fit(*blobs(apart=10))
    assert len(model.validation_scores_) == 10 + 5


def test_early_stopping_can_keep_the_weights_of_a_warm_start(monkeypatch):
    X, y = blobs(apart=1)
    model = quick(DNetKNN.improved, warm_start=True).fit(X, y)
    before, seen = model.transform(X), script_scores(monkeypatch, [0.9, 0.8])
    model.set_params(early_stopping=True, epochs=1).fit(X, y)
    assert [np.array_equal(codes, before) for codes in seen] == [True, False]
    assert_array_equal(model.transform(X), before)


@may_not_learn
@pytest.mark.parametrize(("kept_rows", "searches"), [(2**17, 12), (50, 12 + 7 + 7)])
@pytest.mark.jit
def test_fixed_batches_are_mined_once_as_far_as_memory_allows(kept_rows, searches, monkeypatch):
    calls, mine = [], batch_losses.targets_and_impostors
    monkeypatch.setattr(batch_losses, "_KEPT_ROWS", kept_rows)
    monkeypatch.setattr(
        batch_losses, "targets_and_impostors", lambda *a, **k: calls.append(1) or mine(*a, **k)
    )
    quick(DNetKNN, optimizer="adam", batch_size=10, redraw_batches=False, epochs=3).fit(*blobs(120))
    assert len(calls) == searches


@may_not_learn
@pytest.mark.jit
def test_codes_that_validate_worse_than_the_input_give_way_to_it():
    X, y = blobs(600, classes=12)
    model = quick(DNetKNN.improved, n_components=1, epochs=1, learning_rate=0, early_stopping=True)
    model.set_params(validation_fraction=0.3).fit(X, y)
    assert model.settings_["distance"] == "unlearned"


def test_the_margin_starts_on_the_scale_of_the_codes(monkeypatch):
    monkeypatch.setattr(paper, "fine_tune", lambda *_: None)
    (X, y), wide = blobs(columns=100), {"n_components": 100, "hidden_layers": (1000,)}
    pretrained, started = (
        quick(DNetKNN, **wide, pretrain_epochs=0, epochs=n).fit(X, y).transform(X) for n in (0, 1)
    )
    spread = np.sqrt(pretrained.var(axis=0).sum())
    assert spread > 1.2
    assert_allclose(started, pretrained / spread, atol=1e-5)


@may_not_learn
def test_several_batches_end_on_the_mean_of_the_last_epoch(monkeypatch):
    def move_to_the_number_of_the_step(run, stage, parameters, search):
        parameters[...] = run.iterations(stage)
        return 1 + run.report(stage, 0.0)

    monkeypatch.setattr(line_search, "_run_searches", move_to_the_number_of_the_step)
    for batch_size, mean in (30, 4), (90, 1):  # of steps 3 to 5, and of step 1 alone
        model = quick(DNetKNN, batch_size=batch_size, epochs=2).fit(*blobs(90))
        assert_array_equal(model._encoder_parameters, mean)

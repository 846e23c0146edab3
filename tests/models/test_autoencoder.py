import numpy as np
import pytest

from knntools import DeepAutoencoder, datasets

from support import blobs, quick


@pytest.mark.jit
def test_fine_tuning_cuts_the_reconstruction_error_of_new_rows():
    X = datasets.load("digits").X
    errors = []
    for epochs in (0, 20):
        model = DeepAutoencoder(8, hidden_layers=(64,), epochs=epochs, random_state=0).fit(X[::2])
        errors.append(np.mean((model.inverse_transform(model.transform(X[1::2])) - X[1::2]) ** 2))
    assert errors[1] < 0.67 * errors[0]
    assert errors[0] < X.var(axis=0).mean()


@pytest.mark.jit
def test_the_history_ends_with_the_cross_entropy_of_the_reconstruction():
    X = np.random.default_rng(0).random((50, 4))
    model = quick(DeepAutoencoder).fit(X)
    p = model.inverse_transform(model.transform(X))
    expected = -np.sum(X * np.log(p) + (1 - X) * np.log(1 - p))
    assert model.history_[-1]["loss"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.jit
def test_misuse_is_named():
    X = blobs()[0]
    with pytest.raises(ValueError, match="codes has 5 columns"):
        quick(DeepAutoencoder).fit(X).inverse_transform(X)
    with pytest.raises(ValueError, match=r"need data in \[0, 1\]"):
        quick(DeepAutoencoder, scale=None).fit(X)


def test_no_column_of_a_narrow_code_is_spent_on_the_mean():
    X = datasets.load("digits").X
    options = {"hidden_layers": (300,), "pretrain_epochs": 30, "epochs": 0, "random_state": 0}
    model = DeepAutoencoder(2, **options).fit(X)
    codes = model.transform(X)
    assert (np.abs(codes.mean(axis=0)) < codes.std(axis=0)).all()
    assert ((model.inverse_transform(codes) - X) ** 2).mean() < X.var(axis=0).mean()

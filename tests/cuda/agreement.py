"""The same work on both devices. The simulator, a real card and the GPU benchmark all run it.

A check takes a number of rows and a device, and returns results that must agree.
"""

import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

import knntools
from knntools import affinities, kernels, losses, neighbors, subsets
from knntools._utils.arrays import class_members
from knntools.losses._knca import knca_unchecked
from knntools.losses._ktsne import exact_ktsne, fast_ktsne
from knntools.losses._lmnn import LMNNLoss
from knntools.losses._mcml import mcml_unchecked
from knntools.losses._soft_neighbors import soft_neighbors_unchecked
from knntools.models._dnet import tangents
from knntools.models._linear import regularization
from knntools.models._tabular.encoder import GatedEncoder
from knntools.neighbors._targets import find_targets
from knntools.network import Network

CHECKS = {}


def check(tolerance, *variants):
    def register(function):
        for variant in variants or [()]:
            name = "-".join([function.__name__, *(getattr(v, "__name__", str(v)) for v in variant)])
            CHECKS[name] = function, variant, tolerance
        return function

    return register


def disagreement(name, n):
    """The largest relative difference between the devices, as a share of the check's tolerance."""
    function, variant, tolerance = CHECKS[name]
    results = []
    for device in "cpu", "cuda":
        with kernels.using(device), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Training learned nothing")
            parts = function(n, device, *variant)
            results.append([np.array(kernels.active().to_host(part), float) for part in parts])
    worst = 0.0
    for expected, found in zip(*results, strict=True):
        assert found.shape == expected.shape
        assert np.isfinite([expected, found]).all()
        worst = max(worst, np.linalg.norm(found - expected) / (np.linalg.norm(expected) or 1))
    return worst / tolerance


def data(n, columns, dtype=np.float64, classes=3):
    rng, y = np.random.default_rng(n), np.arange(n) % classes
    return (rng.normal(size=(n, columns)) + rng.normal(size=(classes, columns))[y]).astype(dtype), y


def there(*arrays):
    return [kernels.active().to_device(array) for array in arrays]


@check(1e-4, ("logistic", np.float32), ("logistic", np.float64), ("relu", np.float32))
def network(n, device, activation, dtype):
    X, sizes = data(n, 7, dtype)[0], (7, 9, 5, 3)
    (parameters,) = there(Network(sizes, random_state=0).parameters.astype(dtype))
    model = Network(sizes, activation=activation, parameters=parameters)
    codes = model.forward(X)
    slopes = codes.copy()
    slopes[::3] = 0
    return codes, model.backward(codes), model.backward(slopes), model.input_gradient(codes)


@check(1e-4, (True,), (False,))
def sampling(n, device, binary):
    z = data(n, 11, np.float32)[0]
    z, bias, states = there(z, z[0].copy(), np.empty_like(z))
    kernels.active().activate_and_sample(z, bias, binary, 2**63 + 5, states)
    return z, states.mean(axis=0) if binary else states  # a draw on the edge may fall either way


@check(1e-4, (np.float32,), (np.float64,))
def cross_entropy(n, device, dtype):
    logits = 10 * data(n, 7, dtype)[0]
    return losses.cross_entropy(*there(logits, np.random.default_rng(0).random((n, 7), dtype)))


@check(1e-5)
def updates(n, device):
    rng, shapes = np.random.default_rng(0), [(2, 11 * n + 11 + n), (6, 11), (6, n), (11, n), (3, n)]
    state, v, h, dW, adam = there(*(rng.random(shape, np.float32) for shape in shapes))
    (errors,) = there(np.ones(11, np.float32))
    kernels.active().update_rbm(state, v, h, dW, errors, (0.9, 0.1, 0.01))
    kernels.active().adam_update(adam, h[0], 0.1, 0.01, 0.95)
    return state, errors, adam


@check(1e-12, (np.float32,), (np.float64,))
def search(n, device, dtype):
    X, y = data(n, 5, dtype)
    X[-10:] = X[0]  # more ties than a shortlist holds
    targets, impostors = neighbors.targets_and_impostors(X, y, 2, 3, max_impostors=4)
    by_angle = neighbors.kneighbors(X, 2, metric="cosine")
    return *neighbors.kneighbors(X, 2), *by_angle, targets, impostors


@check(1e-3, (np.float32,), (np.float64,))
def hinge(n, device, dtype):
    codes, y = data(n, 5, dtype)
    y[0] = 3  # a class of one, which pads the lists
    targets, impostors = neighbors.targets_and_impostors(codes, y, 3, 4)
    return *losses.triple_hinge(codes, targets, impostors), *losses.lmnn(codes, y, targets)


@check(1e-9, (np.float32,), (np.float64,))
def energy(n, device, dtype):
    X, y = data(n, 5, dtype)
    model = knntools.KNNClassifier(3, decision="energy", device=device)
    model.fit(X / 2, y, sample_weight=np.arange(n) % 5 / 2)
    return model.predict_proba(X[:9] / 3), model.predict_proba()


@check(1e-9, (1, 1), (5, 1), (5, 1000))
def programme(n, device, k, spread):
    log_weights = spread * data(5, n)[0]
    log_weights[0, 8:], log_weights[1, :7], log_weights[2] = -np.inf, 3, 0
    wins = subsets.majority_probability(log_weights, np.arange(n) % 3, k)
    return subsets.log_partition(log_weights, k), subsets.marginals(log_weights, k), wins


@check(1e-9, (1, "all", 1), (5, "all", 1), (5, "majority", 1), (5, "majority", 100))
def knca(n, device, k, objective, spread):
    codes, y = data(n, 5)
    y[:3] = 3, 4, 4  # classes that are smaller than k
    return losses.knca(spread * codes + 1000, y, k, objective)


@check(1e-5, ("classes", 1), ("numbers", 1), ("classes", 100))
def soft_neighbors(n, device, task, spread):
    codes, y = data(n, 5)
    return losses.soft_neighbors(spread * codes + 1000, y if task == "classes" else y / 2)


@check(1e-5)
def groups_and_weights(n, device):
    (codes, y), groups, weights = data(n, 3), np.arange(n) // 4, np.linspace(0.5, 2, n)
    (codes,) = there(codes)
    targets = find_targets(codes, class_members(y), 2, groups)
    return (
        *knca_unchecked(codes, y, 2, "all", weights, groups),
        *soft_neighbors_unchecked(codes, y, weights, groups),
        *mcml_unchecked(codes, y, groups),
        *LMNNLoss(y, targets, 0.5, groups)(codes),
    )


@check(1e-4, (int,), (float,))
def stacked_encoders(n, device, dtype):
    rng, encoder = np.random.default_rng(0), GatedEncoder(np.array([1, 0, 1]), 4, 2)
    shapes = (2, len(encoder.parameters)), (2, n, 3), (2, n, 4)
    encoder.parameters, X, kept = there(*(rng.random(shape, np.float32) for shape in shapes))
    y, groups = rng.integers(3, size=(2, 2, n))
    values, slopes = soft_neighbors_unchecked(
        encoder.forward(X, kept), y.astype(dtype), None, groups
    )
    return values, encoder.backward(slopes, 0.1, 0.2)


@check(0.05, ("classes",), ("numbers",))
def tabular(n, device, task):
    X, y = data(n, 4)
    X[0, 0] = np.nan
    cls = knntools.TabularKNNClassifier if task == "classes" else knntools.TabularKNNRegressor
    model = cls(2, n_estimators=1, max_iter=1, random_state=0, device=device)
    codes = model.fit_transform(X, y)
    answers = model.predict_proba(X[:5]) if task == "classes" else model.predict(X[:5])
    # Moving all the codes together changes no distance, so only rounding decides where they lie.
    return codes - codes.mean(axis=0), answers, model.history_[0]["loss"]


@check(1e-4, (1, 1), (5, 1), (5, 100))
def forces(n, device, k, spread):
    P, codes = affinities.data_marginals(data(n, 5)[0], k, 3), spread * data(n, 2)[0]
    return *exact_ktsne(P, k)(codes, 2), *fast_ktsne(P, k)(codes, 2, angle=0)


@check(0.05)
@mock.patch.multiple(regularization, LINE_SEARCHES=1, _STRENGTHS=(1, 2))
def cross_validation(n, device):
    X, y = data(n, 3)
    model = knntools.KNCA(2, n_neighbors=1, max_iter=1, device=device).fit(X, y)
    return model.components_, [step["loss"] for step in model.history_]


@check(0.01)
@kernels.using("cpu")
def three_dimensions(n, device):
    """The CPU's method is "fast", and the GPU falls back on "exact"."""
    model = knntools.KTSNE(3, perplexity=3, max_iter=3, random_state=0, device=device)
    with warnings.catch_warnings(action="ignore"):  # so short a fit learns nothing
        return (model.fit(data(n, 4)[0]).kl_divergence_,)


@check(0.01)
@mock.patch.multiple(tangents, _LEAST_PAIRS=0, _LEAST_GAIN=-np.inf, _ROUNDS=3)
def varied_rows(n, device):
    (X, y), rng = data(3 * n, 50, np.float32), np.random.default_rng(0)
    (X,) = there(X)
    return (tangents.learn_tangents(X, y, np.arange(3 * n), rng).vary(X, rng) - X,)


_DEEP = {"n_components": 2, "hidden_layers": (5,), "epochs": 1}
_FITS = {
    "KNNClassifier": lambda: knntools.KNNClassifier(3, weights="distance"),
    "RBM": lambda: knntools.RBM(5, epochs=2, cd_steps=2, visible="gaussian"),
    "DeepAutoencoder": lambda: knntools.DeepAutoencoder(**_DEEP, pretrain_epochs=1),
    "DNetKNN": lambda: knntools.DNetKNN(**_DEEP, n_neighbors=2, n_impostors=2, pretrain_epochs=1),
    "improved": lambda: knntools.DNetKNN.improved(
        **_DEEP, n_neighbors=1, tsne_weight=0.1, early_stopping=True, validation_fraction=0.2
    ),
    "KNCA": lambda: knntools.KNCA(
        2, n_neighbors=1, regularization=None, decision="vote", max_iter=2, weight_decay=0.01
    ),
    "LMNN": lambda: knntools.LMNN(2, regularization=None, decision="vote", max_iter=2),
    "KTSNE": lambda: knntools.KTSNE(n_neighbors=1, perplexity=3, max_iter=3),
}

# Later ones gain so little that rounding in the loss decides their steps.
_LINE_SEARCHES = {"DeepAutoencoder": 1, "DNetKNN": 2}


@check(0.05, ("RBM",))  # of its many draws, one on the edge may fall either way
@check(0.01, *((name,) for name in _FITS if name != "RBM"))
@kernels.using("cpu")  # an estimator must choose its own device
def fit(n, device, name):
    """Fits are short, because training magnifies the differences in rounding."""
    (X, y), model, seen = data(n, 4, np.float32), _FITS[name](), []
    X[1] = X[0]

    def callback(step):
        seen.append(step.codes())
        assert isinstance(losses.cross_entropy([[0.0]], [[1.0]])[1], np.ndarray)
        return step.stage == "fine-tune" and step.iteration == _LINE_SEARCHES.get(name)

    with tempfile.TemporaryDirectory() as folder:
        if name == "KNNClassifier":
            model.set_params(device=device).fit(X, y)
        else:
            model.set_params(device=device, random_state=0, callback=callback)
            model.fit(X, y, checkpoint=Path(folder, "run.npz"))
        model.save(Path(folder, "model.npz"))
        moved = knntools.load(Path(folder, "model.npz"))
    moved.set_params(device="cpu" if device == "cuda" else "cuda")

    methods = [m for m in ("transform", "free_energy") if hasattr(model, m)] or ["predict_proba"]
    results = [getattr(each, method)(X) for each in (model, moved) for method in methods]
    if hasattr(model, "transform") and hasattr(model, "predict_proba"):
        # Rounding can swap two neighbours, so each vote is checked against its own codes.
        voter = knntools.KNNClassifier(model.n_neighbors).fit(results[0], y)
        for each, codes in zip((model, moved), results, strict=True):
            votes = each.set_params(decision="vote").predict_proba(X)
            np.testing.assert_allclose(votes, voter.predict_proba(codes), atol=1e-6)
    if hasattr(model, "inverse_transform"):
        results.append(model.inverse_transform(results[0]))
    if name == "RBM":
        results += [model.sample(3, steps=1), model.partial_fit(X).components_]
    assert all(isinstance(result, np.ndarray) for result in results + seen)
    results += seen[-1:]
    if name == "DeepAutoencoder":
        results.append(seen[-1] - seen[-2])  # the step is small beside the codes
    if name == "improved":
        # No loss sees where the codes are centred, so Adam moves that by the sign of the rounding.
        return [codes - codes.mean(axis=0) for codes in results]
    return results

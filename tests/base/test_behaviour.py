"""What every estimator promises about parameters, seeds, threads, callbacks and failures."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import KTSNE, RBM, DeepAutoencoder, DNetKNN, TabularKNNRegressor, load
from knntools.kernels.cpu import _launch

import support
from support import blobs, brief, each, fitted, has_gpu, may_not_learn, output, quick

ESTIMATORS = [*support.ESTIMATORS, *support.REGRESSORS]
LEARNERS = [*support.LEARNERS, TabularKNNRegressor]


@pytest.mark.parametrize(
    ("cls", "name"), [(cls, name) for cls in ESTIMATORS for name in cls().get_params()]
)
def test_a_bad_parameter_is_named_at_fit(cls, name):
    bad = ["nonsense", -2.5, [[0]], np.nan] + [-3] * (name not in ("n_jobs", "verbose"))
    for value in bad:
        with pytest.raises(ValueError, match=f"^{name} must be"):
            quick(cls, **{name: value}).fit(*blobs())


@pytest.mark.skipif(has_gpu(), reason="needs a machine without a GPU")
@each(ESTIMATORS)
@pytest.mark.jit
def test_without_a_gpu(cls, tmp_path):
    X, y = blobs()
    on_cpu = output(fitted(cls), X)
    assert_array_equal(output(quick(cls, device="auto").fit(X, y), X), on_cpu)
    with pytest.raises(ValueError, match=r"knntools\[cuda\].*device='cpu'"):
        quick(cls, device="cuda").fit(X, y)
    fitted(cls).set_params(device="cuda").save(tmp_path / "from-a-gpu.npz")
    assert_array_equal(output(load(tmp_path / "from-a-gpu.npz"), X), on_cpu)


@each(ESTIMATORS)
@pytest.mark.jit
def test_the_result_does_not_depend_on_n_jobs(cls, monkeypatch):
    monkeypatch.setattr(_launch, "_BLOCK_WORK", 300)  # so that even small arrays are shared out
    X, y = blobs(apart=1)
    one, three = (output(quick(cls, n_jobs=n).fit(X, y), X) for n in (1, 3))
    assert_array_equal(one, three)


@each([RBM, DNetKNN, DeepAutoencoder, KTSNE])
@pytest.mark.parametrize("seed", [int, np.random.default_rng, np.random.RandomState])
@may_not_learn
@pytest.mark.jit
def test_the_seed_decides_the_result(cls, seed):
    X, y = blobs()
    first, again, other = (output(brief(cls, random_state=seed(s)).fit(X, y), X) for s in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


@each(ESTIMATORS)
@may_not_learn
@pytest.mark.jit
def test_threads_can_fit_at_once_and_share_a_model(cls):
    X, y = blobs(300, apart=1)
    shared = brief(cls, n_jobs=2).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        results = [
            *pool.map(lambda _: output(brief(cls, n_jobs=2).fit(X, y), X), range(2)),
            *pool.map(lambda _: output(shared, X), range(20)),
        ]
    for result in results:
        assert_array_equal(result, output(shared, X))


@each(LEARNERS)
@pytest.mark.jit
def test_an_interrupted_fit_leaves_the_last_model(cls):
    def interrupt(step):
        if step.iteration == 2:
            raise KeyboardInterrupt

    X, y = blobs()
    model = fitted(cls).set_params(callback=interrupt)
    before = output(model, X)
    for method in {"fit", "partial_fit"} & set(dir(model)):
        model.callback = interrupt if method == "fit" else lambda _: sys.exit()
        with pytest.raises((KeyboardInterrupt, SystemExit)):
            getattr(model, method)(X[::-1] * 0.9, y)
        assert_array_equal(output(model, X), before)


@each(LEARNERS)
@pytest.mark.jit
def test_the_callback_sees_the_history(cls):
    steps = []
    model = quick(cls, callback=steps.append).fit(*blobs(apart=1))
    fields = "stage", "iteration", "loss", "seconds"
    assert [{name: getattr(step, name) for name in fields} for step in steps] == model.history_
    assert model.n_iter_ == steps[-1].iteration > 1


@each(LEARNERS)
@pytest.mark.jit
def test_the_callback_stops_the_fit_at_the_codes_it_saw(cls):
    X, y = blobs(apart=1)
    total, codes = len(quick(cls).fit(X, y).history_), []
    for count in max(1, total // 10), 9 * total // 10:
        codes.clear()
        model = quick(cls, callback=lambda s, n=count: codes.append(s.codes()) or len(codes) == n)
        assert_allclose(model.fit_transform(X, y), codes[-1], atol=1e-9)
        assert len(model.history_) == count


@each(LEARNERS)
@may_not_learn
@pytest.mark.jit
def test_progress_goes_to_standard_error_and_only_when_asked(cls, capsys):
    brief(cls).fit(*blobs())
    assert capsys.readouterr() == ("", "")
    model = brief(cls, verbose=True).fit(*blobs())
    printed = capsys.readouterr()
    assert printed.out == ""
    assert all(f"{step['stage']}: " in printed.err for step in model.history_)


@each([RBM, DNetKNN, DeepAutoencoder, KTSNE])
def test_a_model_too_large_for_memory_is_refused(cls):
    with pytest.raises(MemoryError, match=r"needs about [\d,.]+ GB.*(n_components|hidden_layers)"):
        quick(cls, n_components=10**12).fit(*blobs())

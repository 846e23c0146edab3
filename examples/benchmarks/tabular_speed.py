"""How long tabular kNN keeps you waiting, at both ends of its range. Needs the `bench` extra.

    python examples/benchmarks/tabular_speed.py [first] [small] [large]

first   a script that imports, fits wine and predicts, with nothing compiled yet
small   a fit on 200 rows, in a process that has fitted before
large   a fit on 1,000,000 rows x 30 columns, and 100,000 predictions; and a tenth of both
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
from sklearn import datasets

from knntools import TabularKNNClassifier, TabularKNNRegressor

from timing import race, report_limit, run, seconds

SCRIPT = """
from sklearn.datasets import load_wine
from {} import {} as Model
X, y = load_wine(return_X_y=True)
Model().fit(X, y).predict(X)
"""


def compare(work: str, peer: str, limit: float, times: list[float]) -> None:
    ours, theirs = times
    report_limit(work, ours / theirs, limit, "times", f"{ours:.3f} s; {peer}, {theirs:.3f} s")


def run_script(module: str, name: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", SCRIPT.format(module, name)]
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        subprocess.run(command, env=environment, check=True, capture_output=True)


def first() -> None:
    ours = partial(run_script, "knntools", "TabularKNNClassifier")
    peer = partial(run_script, "sklearn.ensemble", "HistGradientBoostingClassifier")
    compare("The first fit of wine", "scikit-learn's boosting", 3, race(ours, peer))


def small() -> None:
    from lightgbm import LGBMClassifier, LGBMRegressor

    for name, ours, peer in [
        ("breast_cancer", TabularKNNClassifier, LGBMClassifier),
        ("digits", TabularKNNClassifier, LGBMClassifier),
        ("diabetes", TabularKNNRegressor, LGBMRegressor),
    ]:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        rows = np.random.default_rng(0).permutation(len(X))[:200]
        fits = [partial(model.fit, X[rows], y[rows]) for model in (ours(), peer(verbose=-1))]
        compare(f"200 rows of {name}", "one LightGBM", 10, race(*fits, rounds=15))


def large() -> None:
    X, y = datasets.make_classification(1_100_000, 30, n_informative=15, random_state=0)
    TabularKNNClassifier().fit(X[:9000], y[:9000]).predict(X[:9000])  # compiles
    for n in 100_000, 1_000_000:
        model, test = TabularKNNClassifier(random_state=0), slice(-n // 10, None)
        fit = seconds(partial(model.fit, X[:n], y[:n]))
        start = time.perf_counter()
        error = 1 - model.score(X[test], y[test])
        predict = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts in kB
        times = f"fit {fit:.0f} s, predict {predict:.0f} s"
        print(f"{n:,} rows: {times}, {peak:.1f} GB, error {error:.2%}", flush=True)


if __name__ == "__main__":
    run([first, small, large])

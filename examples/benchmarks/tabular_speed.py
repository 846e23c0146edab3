"""How long tabular kNN keeps you waiting, at both ends of its range. Needs the `bench` extra.

    python examples/benchmarks/tabular_speed.py [first] [small] [large]

first   a script that imports, fits wine and predicts, with nothing compiled yet
small   a fit on 200 rows, in a process that has fitted before
large   a fit on 1,000,000 rows x 30 columns, and 100,000 predictions; and a tenth of both
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn import datasets

from knntools import TabularKNNClassifier, TabularKNNRegressor

SCRIPT = """
from sklearn.datasets import load_wine
from {} import {} as Model
X, y = load_wine(return_X_y=True)
Model().fit(X, y).predict(X)
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def side_by_side(title: str, ours: Callable, peer: Callable, repeats: int) -> None:
    # One after the other, because LightGBM's threads and ours slow each other for a while.
    times = np.array([[seconds(work) for _ in range(repeats)] for work in (ours, peer)]).T
    ratios, (own, peers) = times[:, 0] / times[:, 1], np.median(times, axis=0)
    spread = f"{np.median(ratios):.1f} times ({ratios.min():.1f} to {ratios.max():.1f})"
    print(f"{title}: {own:.3f} s against {peers:.3f}, {spread}", flush=True)


def run_script(module: str, name: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", SCRIPT.format(module, name)]
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        subprocess.run(command, env=environment, check=True, capture_output=True)


def first() -> None:
    ours = partial(run_script, "knntools", "TabularKNNClassifier")
    peer = partial(run_script, "sklearn.ensemble", "HistGradientBoostingClassifier")
    side_by_side("The first fit of wine, beside scikit-learn's boosting", ours, peer, 5)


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
        for fit in fits:
            fit()
        side_by_side(f"200 rows of {name}, beside one LightGBM", *fits, 15)


def large() -> None:
    X, y = datasets.make_classification(1_100_000, 30, n_informative=15, random_state=0)
    TabularKNNClassifier().fit(X[:9000], y[:9000]).predict(X[:9000])  # compiles
    for n in 100_000, 1_000_000:
        model, test = TabularKNNClassifier(random_state=0), slice(-n // 10, None)
        fit, start = seconds(partial(model.fit, X[:n], y[:n])), time.perf_counter()
        error = 1 - model.score(X[test], y[test])
        predict = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts in kB
        times = f"fit {fit:.0f} s, predict {predict:.0f} s"
        print(f"{n:,} rows: {times}, {peak:.1f} GB, error {error:.2%}", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (first, small, large)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()

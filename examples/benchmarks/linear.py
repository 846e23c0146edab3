"""k-NCA and LMNN beside scikit-learn and pylmnn. Needs the `bench` extra.

    python examples/benchmarks/linear.py [gradient | cores | mnist | lmnn ...]

pylmnn needs old libraries, so `lmnn` runs it with the interpreter that PYLMNN_PYTHON names.
docs/performance.md says how to make that one. Run this on an otherwise idle machine.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
from sklearn.decomposition import PCA
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from threadpoolctl import threadpool_limits

from knntools import KNCA, LMNN, datasets, losses
from knntools.neighbors import targets_and_impostors

from timing import in_new_process, race, report_limit, report_speed, run

PYLMNN = """
import time, numpy as np, pylmnn
X, y = np.load("X.npy"), np.load("y.npy")
start = time.perf_counter()
model = pylmnn.LargeMarginNearestNeighbor(n_neighbors=3, n_components=30, init="pca", n_jobs=-1)
np.save("components.npy", model.fit(X, y).components_)
print(time.perf_counter() - start)
"""


def gradient() -> None:
    mnist = datasets.load("mnist")
    for n in (2000, 10_000):
        X, y = PCA(30, random_state=0).fit_transform(mnist.X[:n].astype(float)), mnist.y[:n]
        A = np.eye(2, 30) / X[:, :2].std(axis=0)[:, None]
        peer = NeighborhoodComponentsAnalysis(2)
        peer.n_iter_ = 1

        def ours(k, objective, X=X, y=y, A=A):
            value, slopes = losses.knca(X @ A.T, y, k, objective)
            return value, slopes.T @ X

        cases = (1, "all"), (5, "all"), (5, "majority")
        theirs, *times = race(
            partial(peer._loss_grad_lbfgs, A, X, y[:, None] == y),
            *(partial(ours, *case) for case in cases),
        )
        for (k, objective), time in zip(cases, times, strict=True):
            work = f"{k}-NCA {objective}, {n:,} rows"
            report_speed(work, time, "scikit-learn", theirs, 6 if k == 1 else 3)


def cores() -> None:
    usps, train = datasets.load("usps"), np.arange(11_000) % 1100 < 800

    def fit(threads: int) -> None:
        with threadpool_limits(threads):
            KNCA(30, n_jobs=threads).fit(usps.X[train], usps.y[train])

    one, two = race(partial(fit, 1), partial(fit, 2), rounds=3)
    report_speed("`KNCA(30)` on USPS, two cores", two, "one core", one, 1.7)


def mnist() -> None:
    (seconds, error), peak = in_new_process("""
        import time
        from knntools import KNCA, datasets
        data, start = datasets.load("mnist"), time.perf_counter()
        model = KNCA(30, regularization=None, decision="vote", random_state=0)
        model.fit(data.X[:60_000], data.y[:60_000])
        print(time.perf_counter() - start, 1 - model.score(data.X[60_000:], data.y[60_000:]))
    """)
    report_limit("`KNCA(30)` on MNIST: time", seconds, 900, "s")
    report_limit("`KNCA(30)` on MNIST: peak memory", peak, 1.5, "GB")
    report_limit("`KNCA(30)` on MNIST: test error", 100 * error, 2.3, "%")


def lmnn() -> None:
    if "PYLMNN_PYTHON" not in os.environ:
        sys.exit("Set PYLMNN_PYTHON to an interpreter that has pylmnn.")
    usps, train = datasets.load("usps"), np.arange(11_000) % 1100 < 800
    X, y = PCA(100, random_state=0).fit_transform(usps.X[train].astype(float)), usps.y[train]
    model = LMNN(30, regularization=None, decision="vote", scale=None)
    (ours,) = race(lambda: model.fit(X, y), rounds=3)
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/X.npy", X)
        np.save(f"{folder}/y.npy", y)
        command = [os.path.abspath(os.environ["PYLMNN_PYTHON"]), "-c", PYLMNN]
        theirs = float(subprocess.check_output(command, cwd=folder, text=True).split()[-1])
        their_map = np.load(f"{folder}/components.npy")

    targets, _ = targets_and_impostors(X, y, 3, 1)
    loss, their_loss = (losses.lmnn(X @ A.T, y, targets)[0] for A in (model.components_, their_map))
    report_speed("LMNN on USPS", ours, "pylmnn", theirs, 3)
    report_limit("LMNN on USPS: loss", loss, their_loss, against="pylmnn")


if __name__ == "__main__":
    run([gradient, cores, mnist, lmnn])

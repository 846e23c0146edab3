"""kt-SNE beside openTSNE, on MNIST after PCA to 50. Needs the `bench` extra.

    python examples/benchmarks/ktsne.py [small | large | million | three_d ...]

Both use all the cores. Each fit is timed once. Run it on an otherwise idle machine.
"""

import itertools
import math
import tempfile
import time

import numpy as np
import openTSNE
from sklearn.decomposition import PCA

from knntools import KTSNE, KNNClassifier, datasets, metrics

from timing import in_new_process, report_floor, report_limit, report_speed, run


def mnist():
    data = datasets.load("mnist")
    return PCA(50, random_state=0).fit_transform(data.X), data.y


def shifted_mnist(n):
    """The first n of MNIST's images and of their copies, shifted by a pixel or two, after PCA."""
    images = datasets.load("mnist").X.astype(np.float32)
    pca = PCA(50, random_state=0).fit(images)
    shifts = sorted(itertools.product(range(-2, 3), repeat=2), key=np.linalg.norm)
    padded, parts = np.pad(images.reshape(-1, 28, 28), [(0, 0), (2, 2), (2, 2)]), []
    for down, right in shifts[: math.ceil(n / len(images))]:
        moved = padded[:, 2 - down : 30 - down, 2 - right : 30 - right]
        parts.append(pca.transform(moved.reshape(-1, 784)))
    return np.vstack(parts)[:n]


def timed(fit, X):
    start = time.perf_counter()
    return fit(X), time.perf_counter() - start


def compare(X, y, peers, targets, width=2):
    """Returns openTSNE's map from its faster setting, and our model for each k."""
    KTSNE(width, max_iter=60).fit(X[:500])  # compiles
    settings = {"n_components": width, "n_jobs": -1, "random_state": 0}
    fits = {m: timed(openTSNE.TSNE(negative_gradient_method=m, **settings).fit, X) for m in peers}
    method = min(fits, key=lambda m: fits[m][1])
    (theirs, their_time), models = fits[method], {}
    scores = {
        "5-NN accuracy": lambda places: metrics.knn_accuracy(places, y),
        "10-neighbour recall": lambda places: metrics.neighbor_recall(X, places),
    }
    their_scores = {name: score(np.array(theirs)) for name, score in scores.items()}
    for k, target in targets.items():
        models[k], our_time = timed(KTSNE(width, n_neighbors=k, random_state=0).fit, X)
        work = f"{len(X):,} rows in {width}-D, k = {k}"
        report_speed(work, our_time, f"openTSNE ({method})", their_time, target)
        for name, score in scores.items():
            ours = score(models[k].embedding_)
            report_floor(f"{work}: {name}", ours, "openTSNE", their_scores[name], 0.01)
    return theirs, models


def small():
    X, y = mnist()
    (X, y), (new, new_y) = ((X[rows], y[rows]) for rows in (slice(10_000), slice(-10_000, None)))
    theirs, models = compare(X, y, ["bh", "fft"], {1: 3, 5: 1.5})
    their_score = KNNClassifier().fit(np.array(theirs), y).score(theirs.transform(new), new_y)
    for k, model in models.items():
        score = KNNClassifier().fit(model.embedding_, y).score(model.transform(new), new_y)
        report_floor(
            f"10,000 new rows, k = {k}: 5-NN accuracy", score, "openTSNE", their_score, 0.01
        )


def large():
    X, y = mnist()
    compare(X, y, ["fft"], {1: 4, 5: 3})  # openTSNE's own choice at this size


def fit_in_new_process(X):
    """The seconds of a whole fit at k = 5, and the process's peak memory in GB."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/X.npy", X)
        (seconds,), peak = in_new_process(f"""
            import time, numpy, knntools
            X = numpy.load("{folder}/X.npy")
            for method in "exact", "approximate":  # compiles
                knntools.KTSNE(neighbors=method, max_iter=60).fit(X[:5000])
            start = time.perf_counter()
            knntools.KTSNE(random_state=0).fit(X)
            print(time.perf_counter() - start)
        """)
    return seconds, peak


def million(sizes=(70_000, 1_000_000)):
    X = shifted_mnist(sizes[1])
    (few, few_peak), (many, peak) = (fit_in_new_process(X[:n]) for n in sizes)
    work, against = f"{sizes[1]:,} rows, k = 5", f"{sizes[0]:,} rows {few:.3g} s"
    report_limit(f"{work}: {many:,.0f} s", many / few, 20, "times", against)
    report_limit(f"{work}: peak memory", peak, 4, "GB")
    report_limit(f"{sizes[0]:,} rows, k = 5: peak memory", few_peak, 2, "GB")


def three_d():
    X, y = mnist()
    compare(X[:10_000], y[:10_000], ["bh"], {5: 3}, width=3)  # openTSNE has no FFT in 3-D


if __name__ == "__main__":
    run([small, large, million, three_d])

"""kt-SNE beside openTSNE, on MNIST after PCA to 50. Needs the `bench` extra.

    python examples/benchmarks/ktsne.py [small | large ...]

Both use all the cores. Each fit is timed once. Run it on an otherwise idle machine.
"""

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


def timed(fit, X):
    start = time.perf_counter()
    return fit(X), time.perf_counter() - start


def compare(X, y, peers, targets):
    """Returns openTSNE's map from its faster setting, and our model for each k."""
    KTSNE(max_iter=60).fit(X[:500])  # compiles
    settings = {"n_jobs": -1, "random_state": 0}
    fits = {m: timed(openTSNE.TSNE(negative_gradient_method=m, **settings).fit, X) for m in peers}
    method = min(fits, key=lambda m: fits[m][1])
    (theirs, their_time), models = fits[method], {}
    scores = {
        "5-NN accuracy": lambda places: metrics.knn_accuracy(places, y),
        "10-neighbour recall": lambda places: metrics.neighbor_recall(X, places),
    }
    their_scores = {name: score(np.array(theirs)) for name, score in scores.items()}
    for k, target in targets.items():
        models[k], our_time = timed(KTSNE(n_neighbors=k, random_state=0).fit, X)
        work = f"{len(X):,} rows, k = {k}"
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
    compare(X, y, ["fft"], {1: 1, 5: 0.67})  # openTSNE's own choice at this size
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/X.npy", X)
        # Every step needs the same memory, so a short fit has the peak of a long one.
        _, peak = in_new_process(f"""
            import numpy, knntools
            knntools.KTSNE(max_iter=60).fit(numpy.load("{folder}/X.npy"))
        """)
    report_limit("70,000 rows, k = 5: peak memory", peak, 2, "GB")


if __name__ == "__main__":
    run([small, large])

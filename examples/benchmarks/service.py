"""An index that is kept running, beside faiss and hnswlib. Needs the `bench` extra.

    python examples/benchmarks/service.py [lone | changes | approximate | replacing | classifier]

The real rows are patches of MNIST's images: 500,000 of 5 x 10 pixels, or of 16 x 24.
"""

import tempfile
import tracemalloc

import faiss
import numpy as np

import knntools
from knntools.neighbors import Index, kneighbors

from timing import race, report_floor, report_limit, report_speed, run, seconds

SIZES = [(n, d) for n in (5000, 500_000) for d in (50, 384)]


def noise(n: int, d: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal((n, d), np.float32)


def patches(n: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows, and 500 queries from other images. A blank patch would have thousands of copies."""
    images = knntools.datasets.load("mnist").X.reshape(-1, 28, 28).astype(np.float32)
    shape, rng, found = {50: (5, 10), 384: (16, 24)}[d], np.random.default_rng(0), []
    for some, count in (images[:-2000], n), (images[-2000:], 500):
        windows = np.lib.stride_tricks.sliding_window_view(some, shape, (1, 2))
        places = rng.choice(
            np.flatnonzero(windows.mean(axis=(3, 4)) > 0.15 * images.max()), count, replace=False
        )
        found.append(windows[np.unravel_index(places, windows.shape[:3])].reshape(count, d))
    return found[0], found[1]


def flat(X: np.ndarray) -> faiss.IndexFlatL2:
    index = faiss.IndexFlatL2(X.shape[1])
    index.add(X)
    return index


def one_by_one(search, queries: np.ndarray) -> np.ndarray:
    return np.vstack([search(queries[i : i + 1], 10)[1] for i in range(len(queries))])


def recall(found: np.ndarray, truth: np.ndarray) -> float:
    return float((found[:, :, None] == truth[:, None]).any(axis=2).mean())


def lone() -> None:
    for n, d in SIZES:
        X, queries = noise(n, d), noise(2000 if n < 10_000 else 20, d, 1)
        searches = Index(X, method="exact").query, flat(X).search
        ours, theirs = race(*(lambda s=s, q=queries: one_by_one(s, q) for s in searches))
        report_speed(
            f"One exact query, {n:,} x {d}", ours / len(queries), "faiss", theirs / len(queries), 1
        )


def changes() -> None:
    for n, d in SIZES:
        X, new = noise(n, d), noise(1000, d, 1)
        Index(X[:5000]).query(new[:1])  # so that the time includes building, but not compiling

        def work(add, search, new=new) -> None:
            for i in range(len(new)):
                add(new[i : i + 1])
                search(new[i - 1 : i] if i else new[-1:], 10)

        times = []
        for _ in range(5 if n < 10_000 else 1):
            ours, theirs = Index(X, method="exact"), flat(X)
            contestants = (ours.add, ours.query), (theirs.add, theirs.search)
            times.append([seconds(lambda c=c: work(*c)) for c in contestants])
        ours, theirs = np.median(times, axis=0)
        report_speed(f"Add and query, 1,000 times, {n:,} x {d}", ours, "faiss", theirs, 0.8)


def approximate() -> None:
    import hnswlib

    for d in 50, 384:
        X, queries = patches(500_000, d)
        truth, ours, exact = (
            kneighbors(X, 10, queries)[1],
            Index(X, method="approximate", random_state=0),
            flat(X),
        )
        graph = hnswlib.Index("l2", d)
        graph.init_index(len(X), M=16, ef_construction=100)
        building = (
            seconds(lambda o=ours, q=queries: o.query(q[:1])),
            seconds(lambda g=graph, X=X: g.add_items(X)),
        )
        for ef in 16, 24, 32, 48, 64, 96, 128:
            graph.set_ef(ef)
            if (theirs := recall(graph.knn_query(queries, 10)[0], truth)) >= 0.95:
                break
        searches = [
            (ours.query, 500),
            (exact.search, 20),
            (lambda q, k, g=graph: g.knn_query(q, k)[::-1], 500),
        ]
        times = np.divide(
            race(
                *(lambda s=s, m=m, q=queries: one_by_one(s, q[:m]) for s, m in searches), rounds=3
            ),
            [500, 20, 500],
        )
        report_floor(
            f"Recall, {d} columns",
            recall(one_by_one(ours.query, queries), truth),
            "hnswlib",
            theirs,
            theirs - 0.95,
        )
        report_speed(f"One approximate query, {d} columns", times[0], "faiss", times[1], 10)
        report_speed("The same", times[0], "hnswlib", times[2], None)
        report_speed("Building", building[0], "hnswlib", building[1], None)
        with tempfile.TemporaryDirectory() as folder:
            ours.save(path := f"{folder}/index.npz")
            loading = seconds(lambda p=path, q=queries: knntools.load(p).query(q[:1]))
        report_speed("Loading, and one query", loading, "building", building[0], 1)


def replacing() -> None:
    """Half of the rows, one at a time, with a query now and then."""
    for n, d in SIZES:
        X, queries = patches(n + n // 2, d)
        numbers = np.random.default_rng(0).permutation(n)[: n // 2].tolist()
        for method in "exact", "approximate":
            Index(X[:5000], method=method).query(queries[:1])
            tracemalloc.start()
            index = Index(X[:n], method=method, random_state=0)
            index.query(queries[:1])
            fresh = most = tracemalloc.get_traced_memory()[0]
            for step, number in enumerate(numbers):
                index.remove(number).add(X[n + step : n + step + 1])
                if step % (n // 100) == 0 or step == len(numbers) - 1:
                    index.query(queries[:1])
                    most = max(most, tracemalloc.get_traced_memory()[0])
            tracemalloc.stop()
            truth = index.indices[kneighbors(X[index.indices], 10, queries)[1]]
            found, least = (
                recall(one_by_one(index.query, queries), truth),
                1 if method == "exact" else 0.95,
            )
            report_floor(f"Recall, {method}, {n:,} x {d}", found, "target", least, 0)
            report_limit("The most memory between calls, over a fresh index's", most / fresh, 1.5)


def classifier() -> None:
    for n in 5000, 500_000:
        X = noise(n, 50)
        model = knntools.KNNClassifier().fit(X, X[:, 0] > 0).add(X[:1], [True])

        def change(first: int, count: int, model=model, X=X, predicts: bool = False) -> None:
            for row in range(first, first + count):
                model.remove(row).add(X[row : row + 1], [True])
                if predicts:
                    model.predict(X[:1])

        change(0, 1, predicts=True)
        report_limit(f"Remove and add a row, {n:,} x 50", seconds(lambda: change(1, 1000)), 1, "ms")
        ours = seconds(lambda: change(1001, 10, predicts=True)) / 10
        steady = race(lambda m=model, X=X: m.predict(X[:1]))[0]
        report_speed("The same, and predict", ours, "predict alone", steady, None)


if __name__ == "__main__":
    run([lone, changes, approximate, replacing, classifier])

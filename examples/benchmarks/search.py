"""Search beside faiss, pynndescent, SciPy and scikit-learn. Needs the `bench` extra.

    python examples/benchmarks/search.py [sparse_cosine | graph | graph_million | exact | plane ...]

Every library uses all the cores. Run it on an otherwise idle machine. To try it quickly, set SHRINK
in the environment to a number that divides every count of rows.
"""

import os
import tempfile
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from knntools import DNetKNN, datasets
from knntools.neighbors import Index, kneighbors

from timing import in_new_process, race, report_floor, report_limit, report_speed, run

SHRINK = int(os.environ.get("SHRINK", "1"))


def sparse_cosine() -> None:
    rng = np.random.default_rng(0)
    X = sparse.random_array((20_000 // SHRINK, 100_000), density=0.001, random_state=rng).tocsr()
    peer = NearestNeighbors(n_neighbors=5, metric="cosine", n_jobs=-1)
    assert np.allclose(kneighbors(X, 5, metric="cosine")[0], peer.fit(X).kneighbors()[0])
    ours, theirs = race(
        lambda: kneighbors(X, 5, metric="cosine"), lambda: peer.fit(X).kneighbors(), rounds=3
    )
    report_speed("Sparse cosine 5-NN", ours, "scikit-learn", theirs, 2)
    with tempfile.TemporaryDirectory() as folder:
        sparse.save_npz(path := str(Path(folder, "X.npz")), X, compressed=False)
        _, peak = in_new_process(f"""
            from scipy.sparse import load_npz
            from knntools.neighbors import kneighbors
            kneighbors(load_npz({path!r}), 5, metric="cosine")
        """)
    report_limit("Sparse cosine 5-NN, memory", peak, 1, "GB")


def shifted_images(n: int, columns: int) -> np.ndarray:
    """Principal components of MNIST's images, and then of copies shifted by a pixel or two."""
    pixels = datasets.load("mnist").X.astype(np.float32)
    mean = pixels.mean(axis=0)
    axes = np.linalg.eigh((pixels - mean).T @ (pixels - mean))[1][:, -columns:]
    shifts = sorted(product(range(-2, 3), repeat=2), key=lambda shift: np.hypot(*shift))
    images, parts = pixels.reshape(-1, 28, 28), []
    for shift in shifts[: -(-n // len(images))]:
        parts.append((np.roll(images, shift, (1, 2)).reshape(-1, 784) - mean) @ axes)
    return np.vstack(parts)[:n]


def neighbour_graph(n: int) -> None:
    import faiss
    from pynndescent import NNDescent

    X, work = shifted_images(n, 50), f"15-neighbour graph, {n:,} rows"
    sample = np.random.default_rng(0).permutation(n)[:2000]
    nearest = kneighbors(X, 16, X[sample])[1][:, 1:]

    def with_knntools(X: np.ndarray) -> np.ndarray:
        return Index(X, method="approximate", random_state=0).query(k=15)[1]

    # The peers count a row as its own first neighbour.
    def with_pynndescent(X: np.ndarray) -> np.ndarray:
        return NNDescent(X, n_neighbors=16, n_jobs=-1, random_state=0).neighbor_graph[0]

    def with_faiss(X: np.ndarray) -> np.ndarray:
        index = faiss.IndexHNSWFlat(50, 16)
        index.hnsw.efSearch = 32
        index.add(X)
        return index.search(X, 16)[1]

    recalls = {}

    def scored(search: Callable[[np.ndarray], np.ndarray]) -> Callable[[], None]:
        def search_and_score() -> None:
            recalls[search] = (search(X)[sample, :, None] == nearest[:, None]).any(axis=1).mean()

        return search_and_score

    ours, *theirs = race(*map(scored, [with_knntools, with_pynndescent, with_faiss]), rounds=3)
    report_floor(f"{work}, recall", recalls[with_knntools], "wanted", 0.97, 0)
    peers = ("pynndescent", with_pynndescent, 2), ("faiss HNSW", with_faiss, 5)
    for (peer, search, target), time in zip(peers, theirs, strict=True):
        report_speed(work, ours, f"{peer} (recall {recalls[search]:.3f})", time, target)
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := str(Path(folder, "X.npy")), X)
        _, peak = in_new_process(f"""
            import numpy
            from knntools.neighbors import Index
            X = numpy.load({path!r})
            Index(X, method="approximate", random_state=0).query(k=15)
        """)
    report_limit(f"{work}, memory", peak, 2, "GB")


def graph() -> None:
    neighbour_graph(350_000 // SHRINK)


def graph_million() -> None:
    neighbour_graph(1_000_000 // SHRINK)


def against_flat(name: str, rows: np.ndarray, target: float) -> None:
    import faiss

    X, queries = np.split(np.ascontiguousarray(rows, np.float32), [len(rows) * 6 // 7])

    def with_faiss() -> np.ndarray:
        index = faiss.IndexFlatL2(30)
        index.add(X)
        return index.search(queries, 5)[1]

    assert np.mean(kneighbors(X, 5, queries)[1] == with_faiss()) > 0.99
    ours, theirs = race(lambda: kneighbors(X, 5, queries), with_faiss)
    report_speed(f"Exact 5-NN, {name}", ours, "faiss", theirs, target)


def exact() -> None:
    mnist, n = datasets.load("mnist"), 70_000 // SHRINK
    model = DNetKNN.improved(n_components=30, epochs=4, random_state=0)
    model.fit(mnist.X[: n * 6 // 7], mnist.y[: n * 6 // 7])
    against_flat("learned codes", model.transform(mnist.X[:n]), 3)
    against_flat("principal components", shifted_images(n, 30), 2)
    against_flat("Gaussian noise", np.random.default_rng(0).normal(size=(n, 30)), 1)


def plane() -> None:
    X = np.random.default_rng(0).normal(size=(350_000 // SHRINK, 2))

    def with_scipy() -> np.ndarray:
        return KDTree(X).query(X, 6, workers=-1)[1][:, 1:]

    assert np.array_equal(kneighbors(X, 5)[1], with_scipy())
    ours, theirs = race(lambda: kneighbors(X, 5), with_scipy)
    report_speed("Exact 5-NN in 2-D", ours, "SciPy", theirs, round(1 / 1.3, 2))


if __name__ == "__main__":
    run([sparse_cosine, graph, graph_million, exact, plane])

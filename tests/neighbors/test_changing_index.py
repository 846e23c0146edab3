import pickle
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.neighbors import KNeighborsClassifier

from knntools import load
from knntools._utils import checks
from knntools.kernels import search_sizes
from knntools.neighbors import Index, kneighbors

from support import HARD_DATA, blobs, needs_posix, python_command, run_python

pytestmark = pytest.mark.jit


@pytest.fixture
def small_cells(monkeypatch):
    """So that a small index approximates."""
    monkeypatch.setattr(search_sizes, "approximation_pays", lambda *sizes: bool(sizes[-1]))


class PlainList:
    """What an index should hold. A row is `certain` from the end of its add to the start of its
    removal, and `possible` from the start of the one to the end of the other.
    """

    def __init__(self, count):
        self.certain, self.gone, self.count = set(range(count)), set(), count
        self.lock, self.adding = threading.Lock(), threading.Lock()

    def now(self):
        with self.lock:
            return set(self.certain), set(self.gone)


@pytest.mark.usefixtures("small_cells")
@pytest.mark.parametrize("kind", ["dense", "sparse", "cosine", "approximate"])
def test_threads_that_change_search_save_and_load_agree_with_a_plain_list(kind, tmp_path):
    metric, method = "cosine" if kind == "cosine" else "euclidean", "exact"
    method = "approximate" if kind == "approximate" else method
    form = sparse.csr_array if kind == "sparse" else np.array
    X, plain, recalls = blobs(2500, columns=6, classes=20)[0], PlainList(600), []
    index = Index(form(X[:600]), metric=metric, method=method, random_state=0)

    def check(searched, queries, before):
        distances, found = searched.query(form(queries), 5)
        (certain, gone), truth = before, cdist(queries, X, metric)
        assert_allclose(distances, np.take_along_axis(truth, found, 1), atol=1e-9)
        assert not gone & set(found.ravel())
        assert (np.diff(np.sort(found), axis=1) > 0).all()
        fifth = np.sort(truth[:, list(certain & plain.now()[0])])[:, 4:5]
        recalls.append(np.mean(distances <= fifth + 1e-9))

    def work(seed):
        rng, path = np.random.default_rng(seed), tmp_path / f"{seed}.npz"
        for action in rng.choice(["add", "remove", "query", "save"], 150, p=[0.3, 0.3, 0.37, 0.03]):
            size, before = rng.choice([1, 1, 1, 12]), plain.now()
            queries = X[rng.integers(len(X), size=size)] + 0.1
            if action == "add":
                with plain.adding:
                    index.add(form(X[plain.count : plain.count + size]))
                    with plain.lock:
                        plain.certain |= set(range(plain.count, plain.count + size))
                        plain.count += size
            elif action == "remove":
                with plain.lock:
                    chosen = set(rng.choice(sorted(plain.certain), size).tolist())
                    plain.certain -= chosen
                index.remove(chosen)
                with plain.lock:
                    plain.gone |= chosen
            elif action == "query":
                check(index, queries, before)
            else:
                index.save(path)
                for twin in load(path), pickle.loads(pickle.dumps(index)):
                    assert before[0] & plain.now()[0] <= set(twin.indices) - before[1]
                    check(twin, queries, before)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert (index.indices.tolist(), index.next_index) == (sorted(plain.certain), plain.count)
    assert np.mean(recalls) > 0.93 if kind == "approximate" else min(recalls) == 1


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", HARD_DATA)
def test_one_query_at_a_time_equals_a_batch_on_hard_rows(kind, metric):
    X = HARD_DATA[kind](np.random.default_rng(0), (420, 7))
    index = Index(X[:200], metric=metric)
    for row in range(200, 400):
        index.add(X[[row]]).remove(row - 200)
        if row % 10 == 9:
            asked = X[[400 + row // 10 - 20]]
            distances, found = kneighbors(X[row - 199 : row + 1], 6, asked, metric=metric)
            assert_array_equal(index.query(asked, 6)[1], found + row - 199)
            assert_allclose(index.query(asked, 6)[0], distances, rtol=1e-6)


@pytest.mark.usefixtures("small_cells")
def test_recall_holds_when_the_rows_move_elsewhere_and_a_loaded_index_is_not_built(
    tmp_path, monkeypatch
):
    X = blobs(6100, columns=8, classes=30)[0]
    X[3000:] = 3 * X[3000:, ::-1] + 5
    index = Index(X[:3000], method="approximate", random_state=0)
    for row in range(3000):
        index.add(X[[3000 + row]]).remove(row)
        if row % 100 == 0:
            index.query(X[[row]])
    index.save(tmp_path / "index.npz")
    monkeypatch.setattr("knntools.neighbors._scanner.k_means", None)
    loaded, truth = load(tmp_path / "index.npz"), kneighbors(X[3000:6000], 10, X[6000:])[1] + 3000
    assert loaded._live.is_approximate
    for searched in index, loaded:
        found = np.vstack([searched.query(X[[row]], 10)[1] for row in range(6000, 6100)])
        assert np.mean(found[:, :, None] == truth[:, None]) * 10 > 0.93


@pytest.mark.parametrize("count", [400, 3000])
def test_added_rows_of_another_kind_are_found(count, tmp_path):
    rng = np.random.default_rng(0)
    old, new = (
        rng.choice(3 * rng.normal(size=(30, 32)), n) + rng.normal(size=(n, 32))
        for n in (8000, count + 100)
    )
    index = Index(old, method="approximate", random_state=0)
    index.query(old[:1])
    index.add(new[100:]).save(tmp_path / "index.npz")
    truth = kneighbors(np.vstack([old, new[100:]]), 10, new[:100])[1]
    for searched in index, load(tmp_path / "index.npz"):
        assert np.mean(searched.query(new[:100], 10)[1][:, :, None] == truth[:, None]) > 0.095


@needs_posix
def test_a_forked_child_does_not_wait_for_a_thread_of_its_parent():
    code = """
        import os, signal, threading
        from knntools.neighbors import Index
        index, is_held = Index([[0.0], [1.0]]), threading.Event()
        hold = lambda: (index._live.lock().acquire(), is_held.set(), threading.Event().wait())
        threading.Thread(target=hold, daemon=True).start()
        is_held.wait()
        if not os.fork():
            signal.alarm(200)
            os._exit(len(index.add([[2.0]])))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(code) == "3"


@pytest.mark.usefixtures("small_cells")
@pytest.mark.parametrize("method", ["exact", "approximate"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_removed_row_is_in_no_file_or_pickle(form, method, tmp_path):
    X = blobs(500)[0]
    index, secret = Index(form(X), method=method), X[7, 2].tobytes()
    index.query(form(X[:1]))
    assert secret in pickle.dumps(index)
    index.remove(7).save(tmp_path / "index.npz")
    with np.load(tmp_path / "index.npz") as file:
        assert secret not in b"".join([pickle.dumps(index), *(file[n].tobytes() for n in file)])


def test_an_index_may_be_emptied_saved_and_filled_again(tmp_path):
    Index([[0], [1]]).remove([0, 1]).save(tmp_path / "index.npz")
    index = load(tmp_path / "index.npz")
    with pytest.raises(ValueError, match="0"):
        index.query([[0]], 1)
    with pytest.raises(ValueError, match="0"):
        index.graph(1)
    assert index.query_radius([[0]], 9).nnz == 0
    with pytest.raises(ValueError, match="already been removed"):
        index.remove(1)
    assert index.add([[5]]).query([[0]], 1)[1] == 2


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("count", [1, 60])
def test_a_radius_gives_every_row_within_it(metric, count):
    X = blobs(400)[0]
    truth = cdist(X[10 : 10 + count], X, metric)
    radius = np.quantile(truth, 0.2) + 1e-7
    found = Index(X, metric=metric).remove(range(5)).query_radius(X[10 : 10 + count], radius)
    truth[:, :5] = np.inf
    assert found.nnz == np.sum(truth <= radius)
    assert_allclose(found.toarray(), np.where(truth <= radius, truth, 0), atol=1e-9)


@pytest.mark.parametrize(("count", "how"), [(2000, "at least"), (5000, "about")])
def test_a_radius_that_gives_too_many_pairs_is_refused_with_their_number(count, how, monkeypatch):
    X = blobs(count)[0]
    monkeypatch.setattr(checks, "memory_limit", lambda: checks.memory_in_use() + 10**8)
    assert Index(X).query_radius(X, 0.3).nnz >= count
    with pytest.raises(MemoryError, match=f"radius of 99 gives {how} [0-9,]+ pairs"):
        Index(X).query_radius(X, 99)


def test_scikit_learn_takes_both_graphs():
    X, y = blobs(200, apart=1.0)
    index = Index(X)
    ours = KNeighborsClassifier(metric="precomputed").fit(index.graph(5), y)
    assert_array_equal(ours.predict(None), KNeighborsClassifier().fit(X, y).predict(None))
    found = DBSCAN(1.3, metric="precomputed").fit_predict(index.query_radius(X, 1.3))
    assert_array_equal(found, DBSCAN(1.3).fit_predict(X))
    graph = index.remove([0, 1]).graph(5)
    assert_allclose(graph[2:][:, 2:].toarray(), Index(X[2:]).graph(5).toarray())


@needs_posix
def test_a_process_that_is_killed_while_it_saves_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "index.npz"
    Index([[1, 2], [3, 4]]).save(path)
    old = path.read_bytes()
    # The system kills a process whose file passes this limit, so it dies halfway through the rows.
    code = f"""
        import resource, signal, numpy as np
        from knntools.neighbors import Index
        index = Index(np.random.default_rng(0).random((10_000, 25)))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))
        index.save({str(path)!r})
    """
    assert subprocess.run(**python_command(code)).returncode == -signal.SIGXFSZ
    assert (path.read_bytes(), len(load(path))) == (old, 2)


@pytest.mark.usefixtures("small_cells")
@pytest.mark.parametrize("name", ["numbers", "rows", "cells.homes", "cells.centres", "cells.frame"])
def test_a_damaged_file_is_refused(name, tmp_path):
    Index(blobs(500)[0], method="approximate").save(path := tmp_path / "index.npz")
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path, **arrays | {name: arrays[name][:1]})
    with pytest.raises(ValueError, match="damaged"):
        load(path)

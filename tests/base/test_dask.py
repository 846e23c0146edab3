import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knntools import KNCA, KNNClassifier, PairNCA

from support import ESTIMATORS, REGRESSORS, blobs, each, fitted, quick

da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")

METHODS = "predict", "predict_proba", "transform", "score_samples"
X, y = blobs(seed=1)


@each(ESTIMATORS + REGRESSORS)
def test_an_array_gives_a_lazy_array_of_the_local_result(cls):
    model, chunked = fitted(cls), da.from_array(np.float32(X), ((40, 0, 49, 1), 3))
    for method in (getattr(model, name) for name in METHODS if hasattr(model, name)):
        lazy, local = method(X=chunked), method(np.float32(X))
        assert (type(lazy), lazy.shape) == (da.Array, local.shape)
        assert_allclose(found := lazy.compute(), local, atol=1e-4)
        assert found.dtype == lazy.dtype == local.dtype


def test_a_frame_keeps_its_index_and_is_encoded_as_a_local_one():
    table = pd.DataFrame(X, index=range(100, 190)).add_prefix("x").assign(c=["u", "v"] * 45)
    model = quick(KNCA).fit(table, np.array(["a", "bb", "c"])[y])
    parts = dd.from_pandas(table.assign(n=table.index), npartitions=4)
    parts, table = parts[parts.n > 130].drop(columns="n"), table.loc[131:]  # the first is empty
    for name in METHODS:
        found, local = getattr(model, name)(parts).compute(), getattr(model, name)(table)
        assert_array_equal(found.index, table.index)
        (assert_array_equal if name == "predict" else assert_allclose)(found.to_numpy(), local)
    assert list(model.predict_proba(parts).columns) == ["a", "bb", "c"]
    assert model.score(parts, model.predict(table)) == 1
    assert_array_equal(model.predict_set(parts), model.predict_set(table))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(parts.drop(columns="x0"))


def test_nothing_runs_until_it_is_asked_for_and_then_by_the_model_as_it_was():
    model, loaded = fitted(KNNClassifier), []
    rows = da.from_array(X, 30).map_blocks(lambda part: loaded.append(1) or part, meta=X[:0])
    lazy, local = model.predict(rows[rows[:, 0] < 99]), model.predict(X)
    assert not loaded
    model.fit(X, y + 10)
    assert_array_equal(lazy.compute(), local)
    with pytest.raises(ValueError, match="5 features"):
        model.predict(rows[:, :4])
    with pytest.raises(ValueError, match="not fitted"):
        KNNClassifier().predict(rows)


@pytest.mark.jit
def test_texts_need_dense_codes():
    texts = pd.Series(["oak tree", "ash", "oaks", "elm wood"])
    parts, model = dd.from_pandas(texts, npartitions=2), PairNCA(8).fit(texts)
    assert_allclose(model.transform(parts).compute(), model.transform(texts))
    with pytest.raises(ValueError, match="n_components"):
        PairNCA().fit(texts).transform(parts)


@pytest.mark.jit
def test_a_matcher_gathers_a_frame_of_text():
    table = pd.DataFrame(
        {"name": ["oak tree", "ash", "oak trees", "elm wood", "yew"], "n": range(5)}
    )
    parts = dd.from_pandas(table, npartitions=2)
    assert_allclose(PairNCA().fit(parts).match(parts), PairNCA().fit(table).match(table))


@pytest.mark.jit
def test_a_cluster_gets_the_model_once_and_survives_a_lost_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    model, died, arrivals = fitted(KNCA), str(tmp_path / "died"), tmp_path / "arrivals"
    arrivals.mkdir()

    class Counted(KNCA):
        def __setstate__(self, state):
            with open(arrivals / str(os.getpid()), "a") as file:
                file.write(".")
            super().__setstate__(state)

    model.__class__ = Counted

    def load(chunk, block_id=None):
        if block_id[0] == 12 and not os.path.exists(died):
            os.mkdir(died)
            os._exit(1)
        return chunk

    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        chunked, workers = da.from_array(X, (5, 5)), client.run(os.getpid).values()
        for rows in chunked, dd.from_pandas(pd.DataFrame(X), npartitions=18):
            assert_allclose(model.predict_proba(rows).compute(), model.predict_proba(X))
            files = [path for path in arrivals.iterdir() if int(path.name) in workers]
            assert {path.read_text() for path in files} == {"."}
            for path in files:
                path.unlink()
        lazy = model.predict(chunked.map_blocks(load, meta=X[:0]))
        assert_array_equal(lazy.compute(), model.predict(X))
    assert os.path.exists(died)

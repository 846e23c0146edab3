"""Spread a parameter search and a bulk `transform` over a Dask cluster.

    pip install "dask[array,distributed]" scikit-learn
    python examples/dask_cluster.py [tcp://scheduler:8786]

Without an address it starts two workers on this machine. Every worker needs knntools installed.
"""

import sys

import dask.array as da
import joblib
import numpy as np
from dask.distributed import Client
from sklearn.model_selection import GridSearchCV

from knntools import KNCA, datasets


def search(X, y):
    """Each fit is one task. Dask gives it one thread, so it should take no more."""
    grid = {"n_components": [2, 10], "n_neighbors": [1, 5]}
    with joblib.parallel_config(backend="dask"):
        model = KNCA(regularization=None, max_iter=15, n_jobs=1)
        return GridSearchCV(model, grid, cv=3, n_jobs=-1).fit(X, y)


def main(address=None):
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(address) if address else Client(**local):
        digits = datasets.load("digits")
        found = search(digits.X[:600], digits.y[:600])
        print(f"Best: {found.best_params_}, with accuracy {found.best_score_:.3f}")

        # A real table would come from da.from_zarr or da.from_npy_stack, and go to .to_zarr.
        rows = da.tile(da.from_array(digits.X, chunks=500), (10, 1))
        codes = found.best_estimator_.transform(rows).compute()  # it is lazy until then
        difference = np.abs(codes - found.transform(rows.compute())).max()
        print(f"Codes: {codes.shape}, within {difference:.0e} of those made here")


if __name__ == "__main__":
    main(*sys.argv[1:])

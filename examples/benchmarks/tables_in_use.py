"""Importances, latency, memory and noisy labels on tables. Needs the `bench` extra.

    python examples/benchmarks/tables_in_use.py FOLDER [NAME ...]

FOLDER and the splits are those of tables.py.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import knntools

from tables import LARGE, fit_plain_knn, has_classes, read, scores, splits
from timing import in_new_process, race, report_limit, run

FOLDER = Path(sys.argv.pop(1))
TASKS = pd.read_csv(FOLDER / "index.csv", index_col="name")["task"]


def tabular(y):
    cls = knntools.TabularKNNClassifier if has_classes(y) else knntools.TabularKNNRegressor
    return cls(random_state=0)


def first_split(name, most=3000):
    X, y = read(FOLDER, name, TASKS[name])
    train, test = next(splits(y, most))
    return X.iloc[train], y[train], X.iloc[test], y[test]


def importances() -> None:
    shares = pd.Series(0.0, TASKS.index)
    for name in TASKS.index:
        X, y, *_ = first_split(name)
        noise = np.random.default_rng(0).normal(size=(10, len(X)))
        X = X.assign(**{f"noise{i}": column for i, column in enumerate(noise)})
        shares[name] = 100 * tabular(y).fit(X, y).feature_importances_[-10:].sum()
    against = f"mean {shares.mean():.1f}%; worst on {shares.idxmax()}"
    report_limit("Importance of ten noise columns", shares.max(), 10, "%", against)


def latency() -> None:
    for name in "adult", "diamonds":
        X, y = read(FOLDER, name, TASKS[name])
        model = tabular(y).set_params(max_iter=10).fit(X[:30_000], y[:30_000])
        (many,) = race(lambda X=X, model=model: model.predict(X[-10_000:]), rounds=3)
        times = []
        for row in (X.iloc[[-i]] for i in range(1, 201)):
            start = time.perf_counter()
            model.predict(row)
            times.append(time.perf_counter() - start)
        report_limit(f"{name}: a frame of one row", 1000 * np.median(times), 3, "ms")
        report_limit(f"{name}: 10,000 rows against 30,000", many, 3, "s")


def memory() -> None:
    """Two iterations reach the peak. The process also holds the libraries of these benchmarks."""
    for name in LARGE:
        _, peak = in_new_process(f"""
            import sys
            sys.path.insert(0, {str(Path(__file__).parent)!r})
            sys.argv.append({str(FOLDER)!r})
            from tables_in_use import first_split, tabular
            X, y, X_test, _ = first_split({name!r}, 30_000)
            tabular(y).set_params(max_iter=2).fit(X, y).predict(X_test)
        """)
        report_limit(f"{name}, up to 30,000 rows", peak, 2, "GB")


def noisy() -> None:
    """`improved()` on tables whose labels the columns decide only in part."""
    warnings.filterwarnings("ignore", "X: one-hot")
    for name in "credit-g", "churn", "bank-marketing":
        (X, y), ours, plain = read(FOLDER, name, TASKS[name]), [], []
        for train, test in splits(y, 3000):
            fitted, tested = (X.iloc[train], y[train]), (X.iloc[test], y[test])
            plain.append(scores(fit_plain_knn(*fitted)(tested[0]), tested[1])["error"])
            models = [knntools.DNetKNN.improved(random_state=seed) for seed in range(3)]
            ours.append([100 - 100 * model.fit(*fitted).score(*tested) for model in models])
        by_seed = np.mean(ours, axis=0)
        spread = f"from {by_seed.min():.1f} to {by_seed.max():.1f}; 5-NN {np.mean(plain):.1f}"
        report_limit(f"{name}: `improved()`'s error", by_seed.mean(), np.mean(plain), "%", spread)


if __name__ == "__main__":
    run([importances, latency, memory, noisy])

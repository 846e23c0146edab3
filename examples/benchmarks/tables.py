"""Nearest neighbours beside gradient boosting, on tables. Needs the `bench` extra.

    python examples/benchmarks/tables.py FOLDER [--large] [--tables NAME ...]

FOLDER holds NAME.csv.gz for each table, with the label in a column called "target", and index.csv,
whose columns "name" and "task" list the tables as "classification" or "regression".

Each method trains on 70% of the rows, at most 3,000 (with --large, 30,000), and is tested on the
rest, at most 5,000. Tables of fewer than 2,000 rows are split three times. The summary gives
geometric means, over the tables, of a method's score over LightGBM's. Run this on an otherwise
idle machine.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import knntools

LARGE = ["adult", "bank-marketing", "letter", "california", "diamonds"]
# Added before taking ratios, so that a nearly perfect table cannot decide the mean.
OFFSETS = pd.Series({"error": 1, "log loss": 0.03, "RMSE": 0, "seconds": 0})

Predict = Callable[[pd.DataFrame], np.ndarray]  # gives probabilities, or numbers


def has_classes(y: np.ndarray) -> bool:
    return y.dtype.kind != "f"


def predictor(model, y: np.ndarray) -> Predict:
    return model.predict_proba if has_classes(y) else model.predict


def filled_and_one_hot():
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        (one_hot, make_column_selector(dtype_exclude="number")),
    )


def fit_lightgbm(X: pd.DataFrame, y: np.ndarray) -> Predict:
    """The mean of five models, each stopped early on its own fold."""
    encoder, models = filled_and_one_hot(), []
    matrix = encoder.fit_transform(X)
    settings = {"learning_rate": 0.05, "colsample_bytree": 0.8, "min_child_samples": 10}
    settings |= {"verbose": -1, "objective": "l2"}
    if has_classes(y):
        multiclass = {"objective": "multiclass", "num_class": int(y.max()) + 1}
        settings |= {"objective": "binary"} if y.max() == 1 else multiclass
    folds = (StratifiedKFold if has_classes(y) else KFold)(5, shuffle=True, random_state=0)
    for fold in folds.split(matrix, y):
        train, held = (lightgbm.Dataset(matrix[rows], y[rows]) for rows in fold)
        stop = lightgbm.early_stopping(30, verbose=False)
        models.append(lightgbm.train(settings, train, 1000, [held], callbacks=[stop]))

    def predict(X: pd.DataFrame) -> np.ndarray:
        mean = np.mean([model.predict(encoder.transform(X)) for model in models], axis=0)
        return np.column_stack([1 - mean, mean]) if settings["objective"] == "binary" else mean

    return predict


def fit_catboost(X: pd.DataFrame, y: np.ndarray) -> Predict:
    """At its defaults, on the input that LightGBM gets."""
    cls = catboost.CatBoostClassifier if has_classes(y) else catboost.CatBoostRegressor
    encoder, model = filled_and_one_hot(), cls(verbose=False, allow_writing_files=False)
    model.fit(encoder.fit_transform(X), y)
    return lambda X: predictor(model, y)(encoder.transform(X))


def fit_plain_knn(X: pd.DataFrame, y: np.ndarray) -> Predict:
    knn = KNeighborsClassifier(5) if has_classes(y) else KNeighborsRegressor(5)
    return predictor(make_pipeline(filled_and_one_hot(), StandardScaler(), knn).fit(X, y), y)


def fit_knca(X: pd.DataFrame, y: np.ndarray) -> Predict | None:
    model = knntools.KNCA(random_state=0)
    return model.fit(X, y).predict_proba if has_classes(y) else None


def fit_tabular(X: pd.DataFrame, y: np.ndarray) -> Predict:
    cls = knntools.TabularKNNClassifier if has_classes(y) else knntools.TabularKNNRegressor
    return predictor(cls(random_state=0).fit(X, y), y)


METHODS = {
    "LightGBM": fit_lightgbm,
    "CatBoost": fit_catboost,
    "Standardised 5-NN": fit_plain_knn,
    "KNCA": fit_knca,
    "Tabular kNN": fit_tabular,
}


def read(folder: Path, name: str, task: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The columns, and the labels as class numbers or as floats."""
    X = pd.read_csv(folder / f"{name}.csv.gz")
    y = X.pop("target").to_numpy()
    return X, y.astype(float) if task == "regression" else np.unique(y, return_inverse=True)[1]


def splits(
    y: np.ndarray, most: int, count: int | None = None, first_seed: int = 0
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The training rows and the test rows of each split."""

    def take(rows: np.ndarray, size: int, seed: int) -> list[np.ndarray]:
        strata = y[rows] if has_classes(y) else None
        return train_test_split(rows, train_size=size, random_state=seed, stratify=strata)

    for seed in range(first_seed, first_seed + (count or (3 if len(y) < 2000 else 1))):
        train, rest = take(np.arange(len(y)), min(int(0.7 * len(y)), most), seed)
        yield train, rest if len(rest) <= 5000 else take(rest, 5000, seed)[0]


def scores(predicted: np.ndarray, y: np.ndarray) -> dict[str, float]:
    if not has_classes(y):
        return {"RMSE": np.sqrt(np.mean((predicted - y) ** 2))}
    right = np.maximum(predicted[np.arange(len(y)), y], 1e-6)
    return {"error": 100 * np.mean(predicted.argmax(1) != y), "log loss": -np.log(right).mean()}


def measure(fit: Callable, X: pd.DataFrame, y: np.ndarray, most: int) -> pd.Series:
    """A method's mean scores on one table. They are all NaN if it does not do that task."""
    results = []
    for train, test in splits(y, most):
        start = time.perf_counter()
        predict = fit(X.iloc[train], y[train])
        seconds = time.perf_counter() - start
        if predict:
            results.append(scores(predict(X.iloc[test]), y[test]) | {"seconds": seconds})
    return pd.DataFrame(results, columns=OFFSETS.index, dtype=float).mean()


def summary(results: dict[tuple[str, str], pd.Series]) -> pd.DataFrame:
    """From the scores of each (method, table), each method's geometric means over LightGBM's."""
    logs = np.log(pd.DataFrame(results).T + OFFSETS)
    return np.exp(logs.sub(logs.loc["LightGBM"], level=1).groupby(level=0, sort=False).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--large", action="store_true", help="five tables, at up to 30,000 rows")
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="only these tables")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # of encoded columns, gaps and rare classes
    tasks = pd.read_csv(arguments.folder / "index.csv", index_col="name")["task"]

    for fit in METHODS.values():  # so that no method's time includes compiling
        X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
        fit(X, np.array(X["a"] > 0, int))
    results = {}
    for name in arguments.tables or (LARGE if arguments.large else tasks.index):
        X, y = read(arguments.folder, name, tasks[name])
        for method, fit in METHODS.items():
            results[method, name] = measure(fit, X, y, 30_000 if arguments.large else 3000)
            cells = [f"{key} {value:.4g}" for key, value in results[method, name].dropna().items()]
            if cells:
                print(f"{name:16}{method:19}{', '.join(cells)}", flush=True)
    print(f"\nGeometric means over LightGBM's:\n{summary(results).round(3).to_string(na_rep='')}")


if __name__ == "__main__":
    main()

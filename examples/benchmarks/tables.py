"""Nearest neighbours beside gradient boosting and a tuned MLP, on tables. Needs the `bench` extra.

    python examples/benchmarks/tables.py FOLDER [--methods NAME ...] [--results FILE]

FOLDER holds NAME.csv.gz for each table, with the label in a column called "target", and index.csv,
whose columns "name" and "task" list the tables as "classification" or "regression".

Each method trains on 70% of the rows, at most 3,000 (with --large, 30,000), and is tested on the
rest, at most 5,000. Tables of fewer than 2,000 rows are split three times. The summary gives
geometric means, over the tables, of a method's score over LightGBM's. Run this on an otherwise
idle machine. CatBoost and RealMLP take hours between them, so keep their scores with --results.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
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


def five_folds(y: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return (StratifiedKFold if has_classes(y) else KFold)(5, shuffle=True, random_state=0).split(
        y, y
    )


def fit_lightgbm(X: pd.DataFrame, y: np.ndarray) -> Predict:
    """The mean of five models, each stopped early on its own fold."""
    import lightgbm

    encoder, models = filled_and_one_hot(), []
    matrix = encoder.fit_transform(X)
    settings = {"learning_rate": 0.05, "colsample_bytree": 0.8, "min_child_samples": 10}
    settings |= {"verbose": -1, "objective": "l2"}
    if has_classes(y):
        multiclass = {"objective": "multiclass", "num_class": int(y.max()) + 1}
        settings |= {"objective": "binary"} if y.max() == 1 else multiclass
    for fold in five_folds(y):
        train, held = (lightgbm.Dataset(matrix[rows], y[rows]) for rows in fold)
        stop = lightgbm.early_stopping(30, verbose=False)
        models.append(lightgbm.train(settings, train, 1000, [held], callbacks=[stop]))

    def predict(X: pd.DataFrame) -> np.ndarray:
        mean = np.mean([model.predict(encoder.transform(X)) for model in models], axis=0)
        return np.column_stack([1 - mean, mean]) if settings["objective"] == "binary" else mean

    return predict


def fit_catboost(X: pd.DataFrame, y: np.ndarray) -> Predict:
    """The same, with CatBoost's own handling of categories and gaps."""
    import catboost

    text, models = list(X.select_dtypes(exclude="number")), []
    cls = catboost.CatBoostClassifier if has_classes(y) else catboost.CatBoostRegressor
    settings = {"iterations": 5000, "learning_rate": 0.05, "early_stopping_rounds": 100}
    settings |= {"cat_features": text, "verbose": False, "allow_writing_files": False}
    if has_classes(y) and y.max() > 1:  # a fold may lack a rare class
        settings |= {"classes_count": int(y.max()) + 1, "loss_function": "MultiClass"}
        settings["one_hot_max_size"] = 16  # its statistics for every class would take hours
    X = X.fillna(dict.fromkeys(text, "gap"))
    for train, held in five_folds(y):
        models.append(
            cls(**settings).fit(X.iloc[train], y[train], eval_set=(X.iloc[held], y[held]))
        )

    def predict(X: pd.DataFrame) -> np.ndarray:
        X = X.fillna(dict.fromkeys(text, "gap"))
        return np.mean([predictor(model, y)(X) for model in models], axis=0)

    return predict


def fit_realmlp(X: pd.DataFrame, y: np.ndarray) -> Predict:
    """Five fold models at its tuned defaults, with its authors' settings for probabilities."""
    import pytabkit

    settings = {"n_cv": 5, "random_state": 0, "device": "cpu"}
    if has_classes(y):
        settings |= {"val_metric_name": "cross_entropy", "use_ls": False}
    cls = pytabkit.RealMLP_TD_Classifier if has_classes(y) else pytabkit.RealMLP_TD_Regressor
    text = list(X.select_dtypes(exclude="number"))
    fillings = dict(X.median(numeric_only=True)) | dict.fromkeys(text, "gap")

    def filled(X: pd.DataFrame) -> pd.DataFrame:
        return X.fillna(fillings).astype(dict.fromkeys(text, object))

    model = cls(**settings).fit(filled(X), y, cat_col_names=text)
    return lambda X: predictor(model, y)(filled(X))


def fit_logistic(X: pd.DataFrame, y: np.ndarray) -> Predict | None:
    model = make_pipeline(filled_and_one_hot(), StandardScaler(), LogisticRegression(max_iter=1000))
    return model.fit(X, y).predict_proba if has_classes(y) else None


def fit_plain_knn(X: pd.DataFrame, y: np.ndarray) -> Predict:
    knn = KNeighborsClassifier(5) if has_classes(y) else KNeighborsRegressor(5)
    return predictor(make_pipeline(filled_and_one_hot(), StandardScaler(), knn).fit(X, y), y)


def fit_knca(X: pd.DataFrame, y: np.ndarray) -> Predict | None:
    model = knntools.KNCA(random_state=0)
    return model.fit(X, y).predict_proba if has_classes(y) else None


def fit_tabular(X: pd.DataFrame, y: np.ndarray, seed: int = 0) -> Predict:
    cls = knntools.TabularKNNClassifier if has_classes(y) else knntools.TabularKNNRegressor
    return predictor(cls(random_state=seed).fit(X, y), y)


METHODS = {
    "LightGBM": fit_lightgbm,
    "CatBoost": fit_catboost,
    "RealMLP": fit_realmlp,
    "Logistic": fit_logistic,
    "5-NN": fit_plain_knn,
    "KNCA": fit_knca,
    "Tabular": fit_tabular,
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


def measure(fit: Callable, X: pd.DataFrame, y: np.ndarray, most: int, count: int | None) -> dict:
    """A method's mean scores on one table. They are all NaN if it does not do that task."""
    results = []
    for train, test in splits(y, most, count):
        start = time.perf_counter()
        predict = fit(X.iloc[train], y[train])
        seconds = time.perf_counter() - start
        if predict:
            results.append(scores(predict(X.iloc[test]), y[test]) | {"seconds": seconds})
    return dict(pd.DataFrame(results, columns=OFFSETS.index, dtype=float).mean())


def report(results: pd.DataFrame) -> None:
    """Print each method's scores over LightGBM's: for each table, each kind, and all of them."""
    logs = np.log(
        results.set_index(["method", "kind", "table"])[OFFSETS.index] + OFFSETS
    ).sort_index()
    logs = (logs - logs.loc["LightGBM"].reindex(logs.index.droplevel()).values).drop("LightGBM")
    for levels in ["method", "table"], ["kind", "method"], ["method"]:
        means = np.exp(logs.groupby(levels).mean()).dropna(how="all")
        print(f"\nOver LightGBM's:\n{means.round(3).to_string(na_rep='')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--large", action="store_true", help="five tables, at up to 30,000 rows")
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="only these tables")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--splits", type=int, help="for every table, whatever its size")
    parser.add_argument("--seed", type=int, default=0, help="for tabular kNN")
    parser.add_argument("--results", type=Path, help="a CSV that keeps the scores between runs")
    arguments = parser.parse_args()
    METHODS["Tabular"] = partial(fit_tabular, seed=arguments.seed)
    warnings.simplefilter("ignore", UserWarning)  # of rare classes and wild values
    tasks = pd.read_csv(arguments.folder / "index.csv", index_col="name")["task"]
    path, most = arguments.results, 30_000 if arguments.large else 3000
    rows = pd.read_csv(path).to_dict("records") if path and path.exists() else []

    X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 2)), columns=["a", "b"])
    for method in arguments.methods:  # so that no method's time includes compiling
        METHODS[method](X, np.array(X["a"] > X["b"], int)), METHODS[method](X, X["a"].to_numpy())
    for name in arguments.tables or (LARGE if arguments.large else tasks.index):
        X, y = read(arguments.folder, name, tasks[name])
        kind = ("many classes" if y.max() > 1 else "two classes") if has_classes(y) else "numbers"
        for method in arguments.methods:
            found = measure(METHODS[method], X, y, most, arguments.splits)
            if cells := [f"{key} {value:.4g}" for key, value in found.items() if value >= 0]:
                print(f"{name:16}{method:10}{', '.join(cells)}", flush=True)
            rows.append({"method": method, "kind": kind, "table": name} | found)
            results = pd.DataFrame(rows).drop_duplicates(["method", "table"], keep="last")
            if path:
                results.to_csv(path, index=False)
    if "LightGBM" in set(results["method"]):
        report(results)


if __name__ == "__main__":
    main()

"""Whether the default answers can be trusted, on tables. Needs the `bench` extra.

    python examples/benchmarks/confidence.py FOLDER [--rows N] [--splits N] [--methods NAME ...]

FOLDER is that of tables.py. Each method trains on 70% of the rows, at most `--rows`. For each table
this prints how often the 90% sets or intervals hold. For classes, it also prints the error above
that of standardised 5-NN, and the log loss above that of the class sizes. With --patients FILE, it
checks intervals and sets for new patients instead; the file has the columns "group" and "target".
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

import knntools

from tables import fit_plain_knn, has_classes, read, scores, splits

METHODS = {  # for classes, and for numbers
    "tabular": (knntools.TabularKNNClassifier, knntools.TabularKNNRegressor),
    "knn": (knntools.KNNClassifier, knntools.KNNRegressor),
    "knca": (knntools.KNCA, None),
    "lmnn": (knntools.LMNN, None),
    "improved": (knntools.DNetKNN.improved, None),
}


def measure(method: str, X: pd.DataFrame, y: np.ndarray, train, test, **facts) -> dict[str, float]:
    """Nothing, if the method does not do the task."""
    if not (make := METHODS[method][not has_classes(y)]):
        return {}
    model, start = make() if method == "knn" else make(random_state=0), time.perf_counter()
    model.fit(X.iloc[train], y[train], **facts)
    found = {"seconds": time.perf_counter() - start}
    found["unlearned"] = getattr(model, "settings_", {}).get("distance") == "unlearned"
    T, truth = X.iloc[test], y[test]
    if not has_classes(y):
        low, high = model.predict_quantiles(T, [0.05, 0.95]).T
        found["held"] = 100 * np.mean((low <= truth) & (truth <= high))
        return found | scores(model.predict(T), truth)

    # A class may be missing from a few training rows. Its test rows count as mistakes.
    is_true = model.classes_ == truth[:, None]
    found["held"] = 100 * (model.predict_set(T) & is_true).any(axis=1).mean()
    chances, sizes = np.zeros((2, len(truth), y.max() + 1))
    chances[:, model.classes_] = model.predict_proba(T)
    sizes[:] = np.bincount(y[train], minlength=y.max() + 1) / len(train)
    plain = model.classes_[fit_plain_knn(X.iloc[train], y[train])(T).argmax(axis=1)]
    found |= scores(chances, truth)
    found["over 5-NN"] = found["error"] - 100 * np.mean(plain != truth)
    found["over sizes"] = found["log loss"] - scores(sizes, truth)["log loss"]
    return found


def tables(arguments: argparse.Namespace) -> pd.DataFrame:
    tasks, results = pd.read_csv(arguments.folder / "index.csv", index_col="name")["task"], {}
    for name in arguments.tables or tasks.index:
        X, y = read(arguments.folder, name, tasks[name])
        for method in arguments.methods:
            chosen = splits(y, arguments.rows, arguments.splits, arguments.seed)
            found = pd.DataFrame([measure(method, X, y, *split) for split in chosen]).mean()
            if len(found):
                results[tasks[name], method, name] = found
                cells = ", ".join(f"{key} {value:.4g}" for key, value in found.items())
                print(f"{name:16}{method:10}{cells}", flush=True)
    by_method = pd.DataFrame(results).T.groupby(level=[0, 1])
    wanted = {"held": ["min", "mean"], "over 5-NN": "max", "over sizes": "max", "unlearned": "mean"}
    return by_method.agg({key: how for key, how in wanted.items() if key in by_method.obj})


def patients(arguments: argparse.Namespace) -> pd.DataFrame:
    """Four folds of patients. The classes are whether the target is above its median."""
    X = pd.read_csv(arguments.patients)
    numbers, groups, results = X.pop("target").to_numpy(float), X.pop("group").to_numpy(), {}
    for task, y in ("intervals", numbers), ("sets", (numbers > np.median(numbers)).astype(int)):
        for method in arguments.methods:
            for given in True, False:
                found = [
                    measure(method, X, y, train, test, groups=groups[train] if given else None)
                    for train, test in GroupKFold(4).split(X, y, groups)
                ]
                results[task, method, f"groups {given}"] = pd.DataFrame(found).mean()
    return pd.DataFrame(results).T.dropna(how="all")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=3000, help="the most rows to train on")
    parser.add_argument("--splits", type=int, help="(default: as in tables.py)")
    parser.add_argument("--seed", type=int, default=0, help="of the first split")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="only these tables")
    parser.add_argument("--patients", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # of encoded columns, gaps and rare classes
    print(f"\n{(patients if arguments.patients else tables)(arguments).round(3).to_string()}")


if __name__ == "__main__":
    main()

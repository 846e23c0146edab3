"""Tables as they were published, beside skrub's features with LightGBM. Needs the `bench` extra.

    python examples/benchmarks/raw_tables.py FOLDER [--tables NAME ...] [--seed N] [--splits N]

FOLDER holds NAME.csv.gz for each table, with the label in a column called "target", and index.csv,
whose columns "name", "task" and "split" list the tables. Each is read by pandas, and nothing else.

Where the split is "random", 70% of the rows train, at most 3,000, and at most 3,000 others test.
Where it is "time", the last 1,000 rows test and the 4,000 before them train; each later seed moves
both back by 1,000. The score is RMSE, or log loss plus 0.03. Run this on an otherwise idle machine.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import skrub

from tables import OFFSETS, Predict, fit_lightgbm, fit_tabular, read, scores, splits


def fit_peer(X: pd.DataFrame, y: np.ndarray) -> Predict:
    encoder = skrub.TableVectorizer(
        datetime=skrub.DatetimeEncoder(add_weekday=True),
        high_cardinality=skrub.StringEncoder(random_state=0),
    )
    predict = fit_lightgbm(encoder.fit_transform(X), y)
    return lambda X: predict(encoder.transform(X))


def split(y: np.ndarray, how: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    if how == "time":
        end = len(y) - 1000 * (seed + 1)
        return np.arange(max(end - 4000, 0), end), np.arange(end, end + 1000)
    train, test = next(splits(y, 3000, 1, seed))
    return train, test[:3000]


def measure(fit: Callable, X: pd.DataFrame, y: np.ndarray, train, test) -> tuple[float, ...]:
    """The score, the seconds to fit, and the median milliseconds to answer for one row."""
    start = time.perf_counter()
    predict = fit(X.iloc[train], y[train])
    seconds, found, times = time.perf_counter() - start, scores(predict(X.iloc[test]), y[test]), []
    for row in (X.iloc[[i]] for i in test[: 200 if fit is fit_tabular else 3]):
        start = time.perf_counter()
        predict(row)
        times.append(1000 * (time.perf_counter() - start))
    return found.get("RMSE") or found["log loss"] + OFFSETS["log loss"], seconds, np.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="only these tables")
    parser.add_argument("--seed", type=int, default=0, help="of the first split")
    parser.add_argument("--splits", type=int, default=1)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    index = pd.read_csv(arguments.folder / "index.csv", index_col="name")
    seeds, ratios = range(arguments.seed, arguments.seed + arguments.splits), {}

    for fit in fit_peer, fit_tabular:  # so that neither's time includes compiling
        X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
        fit(X, X["a"].to_numpy()), fit(X, np.array(X["a"] > 0, int))
    for name in arguments.tables or index.index[index["split"].isin(["random", "time"])]:
        X, y = read(arguments.folder, name, index["task"][name])
        for seed in seeds:
            rows = split(y, index["split"][name], seed)
            ours, peers = (measure(fit, X, y, *rows) for fit in (fit_tabular, fit_peer))
            ratios[name, seed] = np.divide(ours, peers)[:2]
            found = f"{ours[0]:.4g} against {peers[0]:.4g}; one row in {ours[2]:.1f} ms"
            print(f"{name:12} seed {seed}: {found}", flush=True)

    logs = np.log(pd.DataFrame(ratios, index=["score", "seconds"]).T)
    by_table = np.exp(logs.groupby(level=0, sort=False).mean())
    print(f"\nOurs over the peer's:\n{by_table.round(3).to_string()}")
    by_seed = np.exp(logs.drop("midwest", level=0, errors="ignore").groupby(level=1).mean())
    print(f"\nGeometric means for each seed, without midwest:\n{by_seed.round(3).to_string()}")


if __name__ == "__main__":
    main()

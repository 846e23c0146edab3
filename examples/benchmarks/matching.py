"""Learning from pairs, and matching records. Needs the `bench` extra.

    python examples/benchmarks/matching.py DATA [--parts NAME ...] [--seeds N ...]

DATA/match has a folder for each pair of lists, with left.csv.gz, right.csv.gz and pairs.csv.gz. The
part `classes` needs DATA/tables/vehicle.csv.gz, USPS, and metric-learn with scikit-learn 1.7.
"""

import argparse
import resource
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import KNeighborsClassifier

from knntools import PairNCA, datasets

Scores = Iterator[tuple[str, dict[str, float]]]


def lists(data: Path, rng: np.random.Generator) -> Scores:
    """The share of first matches that are right, after training on the pairs of half the records.

    The sure matches are those above 0.9, once a third of the partners have been removed.
    """
    for folder in sorted((data / "match").iterdir()):
        left, right, pairs = (
            pd.read_csv(folder / f"{n}.csv.gz") for n in ("left", "right", "pairs")
        )
        ids = [pd.Index(each.pop("id")) for each in (left, right)]
        pairs = np.column_stack([i.get_indexer(pairs[c]) for i, c in zip(ids, pairs, strict=True)])
        train, test = np.array_split(rng.permutation(pairs), 2)
        asked, truth, found = left.iloc[test[:, 0]], test[:, 1], {}

        both = pd.concat([left, right])
        words = both.fillna("").astype(str)
        for name, texts in ("all", words.agg(" ".join, axis=1)), ("first", words.iloc[:, 0]):
            codes = TfidfVectorizer(
                analyzer="char", ngram_range=(3, 4), sublinear_tf=True
            ).fit_transform(texts)
            first = (codes[test[:, 0]] @ codes[len(left) :].T).argmax(axis=1)
            found[f"TF-IDF, {name}"] = np.mean(np.ravel(first) == truth)

        kept = np.setdiff1d(np.arange(len(right)), truth[: len(truth) // 3])
        for name, count in ("none", 0), ("20", 20), ("half", len(train)):
            model = PairNCA(random_state=0).fit(both, train[:count] + np.array([0, len(left)]))
            found[name] = np.mean(model.match(asked, right)[1][:, 0] == truth)
            chances, first = (each[:, 0] for each in model.match(asked, right.iloc[kept]))
            is_right, is_sure = kept[first] == truth, chances > 0.9
            found[f"{name}: sure and right"] = is_right[is_sure].mean()
            found[f"{name}: partners found"] = is_right[is_sure].sum() / np.isin(truth, kept).sum()
        found["half, asking for every record"] = np.mean(
            model.match(left, right)[1][test[:, 0], 0] == truth
        )
        yield folder.name, found


def classes(data: Path, rng: np.random.Generator) -> Scores:
    """5-NN error in %, and seconds, from 500 pairs or triplets that are drawn from the classes.

    ITML also gets 500 pairs that are unlike. The peers get standardised columns, but for pixels.
    """
    from metric_learn import ITML, SCML

    vehicle, wine, usps = (
        pd.read_csv(data / "tables/vehicle.csv.gz"),
        *map(datasets.load, ("wine", "usps")),
    )
    tables = {"vehicle": (vehicle.iloc[:, :-1].to_numpy(), vehicle["target"].to_numpy())}
    PairNCA().fit(wine.X, [[0, 1], [2, 3], [4, 5], [6, 7]])  # so that no time includes imports
    for name, (X, y) in (tables | {"wine": (wine.X, wine.y), "usps": (usps.X, usps.y)}).items():
        order = rng.permutation(len(y))
        X, y, n = X[order].astype(float), y[order], int(0.7 * len(y))
        S = X if name == "usps" else (X - X[:n].mean(axis=0)) / X[:n].std(axis=0)
        triplets = np.array([_triplet(y[:n], row, rng) for row in rng.integers(n, size=500)])
        signed = S[np.vstack([triplets[:, :2], triplets[:, ::2]])], np.repeat([1, -1], 500)
        fits = {
            "pairs": (PairNCA(random_state=0), (X[:n], triplets[:, :2]), X),
            "ITML": (ITML(random_state=0), signed, S),
            "triplets": (PairNCA(random_state=0), (X[:n], triplets), X),
            "SCML": (SCML(random_state=0), (S[triplets],), S),
        }
        found = {"unlearned": _error(S, y, n)}
        for method, (model, arguments, rows) in fits.items():
            start = time.perf_counter()
            model.fit(*arguments)
            found[f"{method}: seconds"] = time.perf_counter() - start
            found[method] = _error(model.transform(rows), y, n)
        yield name, found


def _triplet(y: np.ndarray, row: int, rng: np.random.Generator) -> list[int]:
    same = np.setdiff1d(np.flatnonzero(y == y[row]), row)
    return [row, rng.choice(same), rng.choice(np.flatnonzero(y != y[row]))]


def _error(codes: np.ndarray, y: np.ndarray, n: int) -> float:
    return 100 * (1 - KNeighborsClassifier(5).fit(codes[:n], y[:n]).score(codes[n:], y[n:]))


def people(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Made-up people, and each of them again with typos and gaps. Some names are very common."""
    syllables = [
        c + v + e for c in "bcdfghklmnprstvw" for v in "aeiou" for e in ("", "n", "r", "l")
    ]

    def drawn(count: int, length: int) -> pd.Series:
        words = ["".join(rng.choice(syllables, length)) for _ in range(count)]
        shares = 1 / (np.arange(count) + 10)
        return pd.Series(rng.choice(words, n, p=shares / shares.sum()))

    def spoiled(cell: str) -> str | None:
        i, draw = rng.integers(len(cell)), rng.random()
        return None if draw < 0.05 else cell[:i] + cell[i + 1 :] if draw < 0.5 else cell

    street = pd.Series(rng.integers(1, 200, n)).astype(str) + " " + drawn(5000, 3) + " road"
    left = pd.DataFrame({"name": drawn(2000, 2) + " " + drawn(20_000, 3), "street": street})
    left["town"] = drawn(500, 3)
    return left, left.map(spoiled)


def large(data: Path, rng: np.random.Generator) -> Scores:
    """100,000 x 100,000 records, with 500 pairs."""
    left, right = people(n := 100_000, rng)
    start = time.perf_counter()
    pairs = rng.permutation(n)[:500, None] + np.array([0, n])
    model = PairNCA(random_state=0).fit(pd.concat([left, right]), pairs)
    first = model.match(left, right)[1][:, 0]
    found = {"seconds": time.perf_counter() - start, "right": np.mean(first == np.arange(n))}
    yield "people", found | {"peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}


def main() -> None:
    parts = {f.__name__: f for f in (lists, classes, large)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        runs = pd.concat(
            pd.DataFrame(dict(parts[part](arguments.data, np.random.default_rng(seed))))
            for seed in arguments.seeds
        )
        table = runs.groupby(level=0, sort=False).agg(["mean", "min", "max"])
        print(f"\n{parts[part].__doc__}\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()

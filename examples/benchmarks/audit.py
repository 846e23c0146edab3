"""How well an audit finds faults that are planted in real tables. Needs the `bench` extra.

    python examples/benchmarks/audit.py DATA [--parts NAME ...] [--seeds N ...]

DATA has the folders tables/ and raw/, each laid out as tables.py describes. Each part prints its
figures by table, and then their mean, with its range over the seeds.
"""

import argparse
import resource
import shutil
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

import knntools

from tables import filled_and_one_hot, read

ROWS = 2000
PANNING = """async () => {
    const start = performance.now(), map = document.getElementById("map");
    for (let frame = 0; frame < 100; frame++) {
        const key = frame % 2 ? "ArrowLeft" : "ArrowRight";
        map.dispatchEvent(new KeyboardEvent("keydown", { key }));
        await new Promise(requestAnimationFrame);
    }
    return 1e5 / (performance.now() - start);
}"""
Scores = Iterator[tuple[str, dict[str, float]]]


def samples(data: Path, rng: np.random.Generator, task: str | None = None) -> Iterator[tuple]:
    for name, kind in pd.read_csv(data / "tables/index.csv")[["name", "task"]].to_numpy():
        if task in (None, kind):
            X, y = read(data / "tables", name, kind)
            order = rng.permutation(len(y))
            yield name, X.iloc[order].reset_index(drop=True), y[order]


def labels(data: Path, rng: np.random.Generator) -> Scores:
    """Average precision, with a tenth of the labels flipped."""
    from cleanlab.rank import get_label_quality_scores
    from lightgbm import LGBMClassifier

    for name, X, y in samples(data, rng, "classification"):
        X, y = X[:ROWS], np.unique(y[:ROWS], return_inverse=True)[1]
        is_flipped, count = rng.random(len(y)) < 0.1, y.max() + 1
        y = np.where(is_flipped, (y + rng.integers(1, count, len(y))) % count, y)
        found = {"audit": knntools.audit(X, y, random_state=0).label_scores}
        matrix = filled_and_one_hot().fit_transform(X)
        restrained = {"n_estimators": 60, "learning_rate": 0.05, "colsample_bytree": 0.8}
        for peer, settings in ("cleanlab", {}), ("cleanlab, restrained", restrained):
            model = LGBMClassifier(verbose=-1, **settings)
            chances = cross_val_predict(model, matrix, y, method="predict_proba")
            found[peer] = -get_label_quality_scores(y, chances)
        yield name, {key: average_precision_score(is_flipped, each) for key, each in found.items()}


def outlier_scores(X: pd.DataFrame, is_planted: np.ndarray) -> dict[str, float]:
    matrix = filled_and_one_hot().fit_transform(X)
    found = {
        "audit": knntools.audit(X, random_state=0).outlier_scores,
        "forest": -IsolationForest(random_state=0).fit(matrix).score_samples(matrix),
        "kNN": knntools.neighbors.kneighbors(StandardScaler().fit_transform(matrix), 10)[0].mean(1),
    }
    return {key: roc_auc_score(is_planted, each) for key, each in found.items()}


def rare_class(data: Path, rng: np.random.Generator) -> Scores:
    """AUC, with each of up to three classes thinned to 3% in turn."""
    for name, X, y in samples(data, rng, "classification"):
        found = []
        for rare in rng.permutation(y.max() + 1)[:3]:
            rest = np.flatnonzero(y != rare)[:ROWS]
            rows = np.append(rest, np.flatnonzero(y == rare)[: round(len(rest) * 3 / 97)])
            found.append(outlier_scores(X.iloc[rows], y[rows] == rare))
        yield name, dict(pd.DataFrame(found).mean())


def wrong_unit(data: Path, rng: np.random.Generator) -> Scores:
    """AUC, with one number multiplied or divided by 2.54, 10, 100 or 1,000 in 2% of the rows."""
    for name, X, _ in samples(data, rng):
        if measured := [c for c in X.select_dtypes("number") if X[c].nunique() > 10]:
            X = X[:ROWS].astype(dict.fromkeys(measured, float))
            is_planted = np.zeros(len(X), bool)
            for row in range(len(X) // 50):
                column = rng.choice(measured)
                is_planted[row] = abs(X.loc[row, column]) > 0
                X.loc[row, column] *= rng.choice([2.54, 10, 100, 1000]) ** rng.choice([-1.0, 1.0])
            yield name, outlier_scores(X, is_planted)


def with_a_slip(cell: object, rng: np.random.Generator) -> object:
    """A letter dropped, changed, doubled or swapped; or a number with one digit fewer, or two."""
    if isinstance(cell, str):
        if not (letters := [i for i in range(len(cell) - 1) if cell[i].isalpha()]):
            return cell
        i = rng.choice(letters)
        middle = ["", chr(rng.integers(97, 123)), cell[i] * 2, None][rng.integers(4)]
        if middle is None:
            return cell[:i] + cell[i + 1] + cell[i] + cell[i + 2 :]
        return cell[:i] + middle + cell[i + 1 :]
    places = len(repr(float(cell)).partition(".")[2].rstrip("0"))
    return round(cell, max(min(places, 4) - rng.integers(1, 3), 0)) if places else cell


def repeats(data: Path, rng: np.random.Generator) -> Scores:
    """A copy with one slip is added for 5% of the distinct rows. Any other repeat is false."""
    for name in pd.read_csv(data / "raw/index.csv")["name"]:
        X = pd.read_csv(data / f"raw/{name}.csv.gz").drop_duplicates()
        X = X.iloc[rng.permutation(len(X))[:4000]].reset_index(drop=True)
        copies = X[: len(X) // 20].copy()
        for row in copies.index:
            while copies.loc[row].equals(X.loc[row]):
                if pd.notna(cell := X.loc[row, (column := rng.choice(X.columns))]):
                    copies.loc[row, column] = with_a_slip(cell, rng)
        found = knntools.audit(pd.concat([X, copies]), random_state=0).duplicate_of
        right = np.sum(found[len(X) :] == copies.index)
        yield name, {"found": right / len(copies), "precision": right / max(np.sum(found >= 0), 1)}


def columns(data: Path, rng: np.random.Generator) -> Scores:
    """How often the true cause is first in `explanation.columns`, among ten sensors."""
    X, cause = rng.normal(size=(2300, 10)), rng.integers(10, size=2300)
    spiked, has_spike = X.copy(), rng.random(len(X)) < 0.5
    spiked[has_spike, cause[has_spike]] = rng.uniform(4, 6, has_spike.sum())
    own = X[np.arange(len(X)), cause % 4]
    switched = pd.DataFrame(X).add_prefix("x").assign(mode=np.array(list("abcd"))[cause % 4])
    cases = {
        "a spike, as a class": (spiked, has_spike, cause, has_spike),
        "a spike, as a number": (spiked, np.maximum(spiked - 3, 0).sum(axis=1), cause, has_spike),
        "a mode picks the sensor": (switched, own > 0, cause % 4, np.ones(len(X), bool)),
    }
    for name, (table, y, truth, is_asked) in cases.items():
        is_number = y.dtype.kind == "f"
        cls = knntools.TabularKNNRegressor if is_number else knntools.TabularKNNClassifier
        effects = cls(random_state=0).fit(table[:2000], y[:2000]).explain(table[2000:]).columns
        is_first = np.abs(effects[:, :10]).argmax(axis=1) == truth[2000:]
        yield name, {"first": is_first[is_asked[2000:]].mean()}


def large(data: Path, rng: np.random.Generator) -> Scores:
    """100,000 rows of 30 columns, with 1% of the labels flipped. It needs Chromium."""
    from playwright.sync_api import sync_playwright

    y = rng.integers(5, size=100_000)
    X = rng.normal(size=(len(y), 30)) + 0.8 * rng.normal(size=(5, 30))[y]
    start = time.perf_counter()
    found = knntools.audit(X, np.where(rng.random(len(y)) < 0.01, (y + 1) % 5, y), random_state=0)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as tools:
        found.save(path := Path(folder, "audit.html"))
        figures = {"seconds": time.perf_counter() - start, "page MB": path.stat().st_size / 1e6}
        figures["peak GB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        page = tools.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("body.ready")
        figures["seconds to open"] = time.perf_counter() - start
        figures["frames a second"] = page.evaluate(PANNING)
    yield "synthetic", figures


def main() -> None:
    parts = {f.__name__: f for f in (labels, rare_class, wrong_unit, repeats, columns, large)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # of what was planted
    for part in arguments.parts:
        runs = [
            pd.DataFrame(dict(parts[part](arguments.data, np.random.default_rng(seed)))).T
            for seed in arguments.seeds
        ]
        means = pd.DataFrame([run.mean() for run in runs]).agg(["mean", "min", "max"])
        table = pd.concat([sum(runs) / len(runs), means])
        print(f"\n{parts[part].__doc__}\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()

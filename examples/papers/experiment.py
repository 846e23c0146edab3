"""What the reproductions share: their data splits, kept results, and tables."""

import argparse
import functools
import json
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from knntools import datasets

RESULTS = Path("results")
AS_PUBLISHED = {"regularization": None, "decision": "vote"}  # for KNCA and LMNN
USPS_SHARE = 800 / 1100


def main(description: str | None, parts: Sequence[Callable[[], None]]) -> None:
    """Run the parts that the command line names, or else all of them."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(by_name)}")
    names = parser.parse_args().parts
    if unknown := set(names) - by_name.keys():
        parser.error(f"there is no part named {min(unknown)}")
    RESULTS.mkdir(exist_ok=True)
    for name in names or by_name:
        by_name[name]()


def kept(function: Callable[..., dict[str, Any]]) -> Callable[..., dict[str, Any]]:
    """Keep each call's result in a file, so that a script which was stopped can carry on."""

    @functools.wraps(function)
    def wrapper(*arguments: object) -> dict[str, Any]:
        path = RESULTS / ("-".join(map(str, [function.__name__, *arguments])) + ".json")
        if not path.exists():
            start = time.perf_counter()
            result = function(*arguments) | {"seconds": time.perf_counter() - start}
            draft = path.with_suffix(".part")
            draft.write_text(json.dumps(result, default=lambda array: array.tolist()))
            draft.replace(path)
        return json.loads(path.read_text())

    return wrapper


def split(name: str, seed: int | None, share: float) -> list[np.ndarray]:
    """X, y, X_test, y_test: that share of each class trains. With no seed, its first rows do."""
    data, rng = datasets.load(name), np.random.default_rng(seed)
    train = np.zeros(len(data.y), dtype=bool)
    for label in np.unique(data.y):
        rows = np.flatnonzero(data.y == label)
        train[(rows if seed is None else rng.permutation(rows))[: round(share * len(rows))]] = True
    return [data.X[train], data.y[train], data.X[~train], data.y[~train]]


def errors(model, X_test, y_test):
    """In %. The training error is leave-one-out."""
    return {"train": 100 * (1 - model.score()), "test": 100 * (1 - model.score(X_test, y_test))}


def with_energy(model, X_test, y_test):
    by_vote = errors(model, X_test, y_test)
    return by_vote | {"energy": errors(model.set_params(decision="energy"), X_test, y_test)["test"]}


def principal_components(size: int, X: np.ndarray, X_test: np.ndarray) -> list[np.ndarray]:
    """Both sets, on the leading principal axes of the first."""
    axes = np.linalg.eigh(np.cov(X, rowvar=False))[1][:, ::-1][:, :size]
    return [(rows - X.mean(axis=0)) @ axes for rows in (X, X_test)]


def print_table(
    title: str, header: Sequence[object], rows: Iterable[Sequence], digits: int
) -> None:
    """In Markdown. Each row is a name and then numbers."""
    print(f"\n{title}\n\n| {' | '.join(map(str, header))} |\n|---|{'--:|' * (len(header) - 1)}")
    for name, *numbers in rows:
        print(f"| {name} | {' | '.join(f'{n:.{digits}f}' for n in numbers)} |", flush=True)

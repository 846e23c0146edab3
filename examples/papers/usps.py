"""The USPS experiments of Min, Stanley, Yuan, Bonner and Zhang (2009), with default settings.

tables   Tables 1 and 2: five random splits of 800 / 300 rows a class. Adds deep k-NCA.
figures  Figures 3 to 6, on USPS-fixed: the first 800 rows of each class train.
small    Not in the paper: ten 70 / 30 splits of four small raw tables.

Results and pictures go in results/. Delete that folder to measure again.
"""

import matplotlib.pyplot as plt
import numpy as np

from knntools import LMNN, DeepAutoencoder, DNetKNN, KNNClassifier, plot

from experiment import (
    AS_PUBLISHED,
    RESULTS,
    USPS_SHARE,
    errors,
    kept,
    main,
    principal_components,
    print_table,
    split,
    with_energy,
)

CODE_SIZES = 2, 5, 10, 15, 30


@kept
def pixels(seed):
    X, y, X_test, y_test = split("usps", seed, USPS_SHARE)
    return errors(KNNClassifier().fit(X, y), X_test, y_test)


@kept
def dnet(seed, size=30):
    X, y, X_test, y_test = split("usps", seed, USPS_SHARE)
    model = DNetKNN(size, random_state=seed or 0, verbose=True).fit(X, y)
    return with_energy(model, X_test, y_test) | {"codes": model.transform(X_test)[:, :2]}


@kept
def deep_knca(seed):
    X, y, X_test, y_test = split("usps", seed, USPS_SHARE)
    model = DNetKNN(objective="all", random_state=seed, verbose=True).fit(X, y)
    return errors(model, X_test, y_test)


@kept
def lmnn(seed):
    X, y, X_test, y_test = split("usps", seed, USPS_SHARE)
    X, X_test = principal_components(100, X, X_test)
    return with_energy(LMNN(30, **AS_PUBLISHED).fit(X, y), X_test, y_test)


@kept
def autoencoder(seed, size=30, epochs="auto"):
    X, y, X_test, y_test = split("usps", seed, USPS_SHARE)
    model = DeepAutoencoder(size, epochs=epochs, random_state=seed or 0, verbose=True).fit(X)
    codes = model.transform(X_test)
    return errors(KNNClassifier().fit(model.transform(X), y), codes, y_test) | {
        "reconstruction": ((model.inverse_transform(codes) - X_test) ** 2).sum(axis=1).mean(),
        "codes": codes[:, :2],
    }


def print_splits(title, columns):
    """`columns` maps a heading to the function of the seed that gives its figure."""
    figures = np.array([[column(seed) for column in columns.values()] for seed in range(5)])
    rows = [*([seed, *row] for seed, row in enumerate(figures)), ["Mean", *figures.mean(axis=0)]]
    print_table(title, ["Split", *columns], rows, digits=2)


def tables():
    methods = {
        "kNN": pixels,
        "Autoencoder": autoencoder,
        "LMNN": lmnn,
        "DNet-kNN": dnet,
        "Deep k-NCA": deep_knca,
    }

    def columns(key, suffix=""):
        return {
            name + suffix: lambda seed, method=method: method(seed)[key]
            for name, method in methods.items()
            if key in method(0)
        }

    print_splits("Table 1: training error, %", columns("train"))
    print_splits("Table 2: test error, %", columns("test") | columns("energy", ", energy"))
    reconstruction = {
        "Pretrained": lambda seed: autoencoder(seed, 30, 0)["reconstruction"],
        "Fine-tuned": lambda seed: autoencoder(seed)["reconstruction"],
    }
    print_splits("The autoencoder's squared error for a test image", reconstruction)
    print_splits("Seconds", columns("seconds"))


def figures():
    methods = {"DNet-kNN": dnet, "Autoencoder": autoencoder}
    y_test = split("usps", None, USPS_SHARE)[3]
    figure, (curves, maps) = plt.subplots(2, 2, figsize=(11, 9), layout="constrained")
    for ax, number, key in zip(curves, (3, 4), ("train", "test"), strict=True):
        rows = [[name, *(run(None, d)[key] for d in CODE_SIZES)] for name, run in methods.items()]
        print_table(f"Figure {number}: {key} error, %", ["Code size", *CODE_SIZES], rows, digits=2)
        for name, *curve in rows:
            ax.plot(CODE_SIZES, curve, marker="o", label=name)
        ax.set(title=f"Figure {number}: {key} error", xlabel="Code size", ylabel="%")
        ax.legend()
    for ax, number, (name, run) in zip(maps, (5, 6), methods.items(), strict=True):
        plot.embedding(run(None, 2)["codes"], y_test, ax=ax)
        ax.set_title(f"Figure {number}: {name}, test rows")
    figure.savefig(RESULTS / "usps.png", dpi=90)


@kept
def small_table(name, seed):
    X, y, X_test, y_test = split(name, seed, 0.7)
    models = {"kNN": KNNClassifier(), "DNet-kNN": DNetKNN(random_state=seed)}
    return {method: model.fit(X, y).score(X_test, y_test) for method, model in models.items()}


def small():
    methods = "kNN", "DNet-kNN"
    rows = [
        [name, *(np.mean([small_table(name, seed)[m] for seed in range(10)]) for m in methods)]
        for name in ("wine", "ionosphere", "balance", "digits")
    ]
    print_table("Mean test accuracy", ["Data", *methods], rows, digits=3)


if __name__ == "__main__":
    main(__doc__, [tables, figures, small])

"""The MNIST experiments of Min, Stanley, Yuan, Bonner and Zhang (2009), and what lies beyond them.

table        Table 3, with default settings. Deep k-NCA at k = 1 stands in for non-linear NCA.
improved     DNetKNN.improved() on MNIST, on five splits of USPS, and on Letter beside an SVM.
few_labels   DNetKNN.improved() on 1,000 of MNIST's labels, with the other rows and without.
pictures     2-D codes of MNIST: the improved recipe, the paper's, and the autoencoder.
pretraining  USPS-fixed, with pretraining and without.
future       The paper's future work, on validation rows of USPS-fixed.

Results and pictures go in results/. Delete that folder to measure again. The SVM needs
scikit-learn. The whole takes some hours.
"""

import matplotlib.pyplot as plt
import numpy as np

from knntools import LMNN, DeepAutoencoder, DNetKNN, KNNClassifier, datasets, metrics, plot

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

TRAINING_ROWS = {"mnist": 60_000, "letter": 16_000}


def standard_split(name):
    data, n = datasets.load(name), TRAINING_ROWS[name]
    return data.X[:n], data.y[:n], data.X[n:], data.y[n:]


@kept
def mnist_pixels():
    X, y, X_test, y_test = standard_split("mnist")
    return errors(KNNClassifier().fit(X, y), X_test, y_test)


@kept
def mnist_autoencoder(size):
    X, y, X_test, y_test = standard_split("mnist")
    model = DeepAutoencoder(size, random_state=0, verbose=True).fit(X)
    codes = model.transform(X_test)
    return errors(KNNClassifier().fit(model.transform(X), y), codes, y_test) | {
        "codes": codes[:, :2]
    }


@kept
def mnist_lmnn():
    X, y, X_test, y_test = standard_split("mnist")
    X, X_test = principal_components(100, X, X_test)
    return with_energy(LMNN(30, verbose=True, **AS_PUBLISHED).fit(X, y), X_test, y_test)


@kept
def mnist_dnet(size, seed):
    X, y, X_test, y_test = standard_split("mnist")
    model = DNetKNN(size, random_state=seed, verbose=True).fit(X, y)
    return with_energy(model, X_test, y_test) | {"codes": model.transform(X_test)[:, :2]}


@kept
def mnist_nca():
    X, y, X_test, y_test = standard_split("mnist")
    model = DNetKNN(objective="all", n_neighbors=1, epochs=60, random_state=0, verbose=True)
    return errors(model.fit(X, y).set_params(n_neighbors=5), X_test, y_test)


@kept
def best(name, seed, size=30):
    X, y, X_test, y_test = split(name, seed, USPS_SHARE) if name == "usps" else standard_split(name)
    model = DNetKNN.improved(n_components=size, random_state=seed, verbose=True).fit(X, y)
    return errors(model, X_test, y_test) | {"codes": model.transform(X_test)[:, :2]}


@kept
def letter_svm():
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVC

    X, y, X_test, y_test = standard_split("letter")
    grid = {"C": [3, 10, 30, 100], "gamma": [0.015, 0.025, 0.04, 0.06, 0.09]}
    search = GridSearchCV(SVC(), grid, cv=3).fit(X, y)
    return {"test": 100 * (1 - search.score(X_test, y_test))} | search.best_params_


def print_runs(title, runs):
    rows = [[name, run["test"], run["seconds"] / 60] for name, run in runs.items()]
    print_table(title, ["Run", "Test error, %", "Minutes"], rows, digits=2)


def table():
    runs = {
        "Pixels": mnist_pixels(),
        "Autoencoder": mnist_autoencoder(30),
        "LMNN": mnist_lmnn(),
        "Deep 1-NCA": mnist_nca(),
    }
    runs |= {f"DNet-kNN, seed {seed}": mnist_dnet(30, seed) for seed in (0, 1, 415, 7731)}
    for name in [name for name in runs if "energy" in runs[name]]:
        runs[f"{name}, energy"] = runs[name] | {"test": runs[name]["energy"]}
    print_runs("Table 3", runs)


def improved():
    seeds = {"mnist": 2, "usps": 5, "letter": 1}
    runs = {f"{name}, seed {s}": best(name, s) for name in seeds for s in range(seeds[name])}
    print_runs("DNetKNN.improved()", runs | {"letter, tuned SVM": letter_svm()})


@kept
def mnist_1000_labels(seed, with_unlabeled):
    X, y, X_test, y_test = standard_split("mnist")
    order = np.random.default_rng(seed).permutation(len(y))
    rows = np.concatenate([order[y[order] == digit][:100] for digit in range(10)])
    unlabeled = np.delete(X, rows, axis=0) if with_unlabeled else None
    model = DNetKNN.improved(random_state=seed, verbose=True).fit(X[rows], y[rows], unlabeled)
    return errors(model, X_test, y_test)


def few_labels():
    kinds = {"alone": False, "with 59,000 other rows": True}
    runs = {f"{k}, seed {s}": mnist_1000_labels(s, kinds[k]) for k in kinds for s in range(2)}
    print_runs("1,000 labels", runs)


def draw(name, run):
    figure, ax = plt.subplots(figsize=(6, 6), layout="constrained")
    plot.embedding(run["codes"], standard_split("mnist")[3], ax=ax)
    ax.set_title(f"MNIST's test rows in 2-D: {run['test']:.2f}% error")
    figure.savefig(RESULTS / f"mnist-{name}.png", dpi=80)
    print_runs("2-D codes", {name: run})


def pictures():
    draw("improved", best("mnist", 0, 2))
    draw("paper", mnist_dnet(2, 0))
    draw("autoencoder", mnist_autoencoder(2))


@kept
def usps_pretrained_for(epochs):
    X, y, X_test, y_test = split("usps", None, USPS_SHARE)
    model = DNetKNN(pretrain_epochs=epochs, random_state=0, verbose=True).fit(X, y)
    return errors(model, X_test, y_test)


def pretraining():
    print_runs("USPS-fixed", {f"{n} RBM epochs": usps_pretrained_for(n) for n in (50, 0)})


CHANGES = {
    "none": {},
    "code-mining": {"mining": "code"},
    "batches": {"batch_size": 2000},
    "redrawn-batches": {"batch_size": 2000, "redraw_batches": True},
    "2-D": {"n_components": 2},
    "2-D-tsne-0.3": {"n_components": 2, "tsne_weight": 0.3},
    "2-D-tsne-3": {"n_components": 2, "tsne_weight": 3},
    "2-D-tsne-30": {"n_components": 2, "tsne_weight": 30},
}


@kept
def usps_changed(change):
    X, y, _, _ = split("usps", None, USPS_SHARE)
    held = np.arange(len(y)) % 4 == 0
    model = DNetKNN(random_state=0, verbose=True, **CHANGES[change]).fit(X[~held], y[~held])
    X, y, codes = X[held], y[held], model.transform(X[held])
    recall = np.mean([metrics.neighbor_recall(X[y == c], codes[y == c]) for c in np.unique(y)])
    return errors(model, X, y) | {"recall": recall}


def future():
    rows = [[name, usps_changed(name)["test"], usps_changed(name)["recall"]] for name in CHANGES]
    print_table("2,000 unseen rows", ["Change", "Error, %", "Recall in class"], rows, digits=3)


if __name__ == "__main__":
    main(__doc__, [table, improved, few_labels, pictures, pretraining, future])

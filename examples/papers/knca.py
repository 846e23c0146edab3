"""The k-NCA experiments of Tarlow, Swersky, Charlin, Sutskever and Zemel (2013).

wine   2-D codes for k = 1, 5 and 10, under both objectives.
uci    Full rank: accuracy against the k of the test, over ten 70 / 30 splits.
usps   2-D codes of 2,000 images pooled to 8 x 8, with 0, 25 and 50% of the labels drawn again;
       and the 1-NCA objective of the map that each k learned. Five splits.

Results and pictures go in results/. Delete that folder to measure again.
"""

import matplotlib.pyplot as plt
import numpy as np

from knntools import KNCA, LMNN, KNNClassifier, losses, plot

from experiment import AS_PUBLISHED, RESULTS, kept, main, print_table, split

TEST_KS = range(1, 16, 2)
OBJECTIVES = "all", "majority"
METHODS = "1-all", "5-all", "10-all", "5-majority", "10-majority", "LMNN"
TITLES = ["NCA", *(m.replace("-", "-NCA ") for m in METHODS[1:])]


def learner(method, size=None):
    if method == "LMNN":
        return LMNN(size, random_state=0, **AS_PUBLISHED)
    if method == "regularized":
        return KNCA(size, n_neighbors=10, random_state=0)
    k, objective = method.split("-")
    return KNCA(size, n_neighbors=int(k), objective=objective, random_state=0, **AS_PUBLISHED)


def accuracies(model, X, y, X_test, y_test):
    """For each of TEST_KS. The training accuracy is leave-one-out."""
    codes, test_codes = model.fit_transform(X, y), model.transform(X_test)
    voters = [KNNClassifier(k).fit(codes, y) for k in TEST_KS]
    return {
        "train": [voter.score() for voter in voters],
        "test": [voter.score(test_codes, y_test) for voter in voters],
        "nca": -losses.knca(codes, y, 1)[0] / len(y),
    }


def mean(run, case, method, key, seeds):
    return np.mean([run(case, method, seed)[key] for seed in range(seeds)], axis=0)


def draw_curves(axes, run, cases, seeds):
    """A row of axes for the training accuracy and one for the test's; a column for each case."""
    for row, key in zip(axes, ("train", "test"), strict=True):
        for ax, (case, title) in zip(row, cases.items(), strict=True):
            for method, label in zip(METHODS, TITLES, strict=True):
                style = "--" if "majority" in method else "-"
                ax.plot(TEST_KS, mean(run, case, method, key, seeds), style, label=label)
            ax.set(title=f"{title}: {key} accuracy", xlabel="k of the test", xticks=TEST_KS)
    axes[0, 0].legend()


def wine():
    X, y, X_test, y_test = split("wine", 0, 0.7)
    figure, axes = plt.subplots(4, 3, figsize=(10, 12), layout="constrained")
    for rows, objective in zip(np.split(axes, 2), OBJECTIVES, strict=True):
        for (top, bottom), k in zip(rows.T, (1, 5, 10), strict=True):
            model = learner(f"{k}-{objective}", 2).fit(X, y)
            plot.embedding(model.transform(X), y, ax=top).set_title(f"{k}-NCA {objective}: train")
            plot.embedding(model.transform(X_test), y_test, ax=bottom).set_title("test")
    figure.savefig(RESULTS / "knca-wine.png", dpi=90)


@kept
def full_rank(name, method, seed):
    return accuracies(learner(method), *split(name, seed, 0.7))


def uci():
    names = "iris", "ionosphere", "wine", "balance"
    figure, axes = plt.subplots(2, 4, figsize=(16, 8), layout="constrained")
    draw_curves(axes, full_rank, {name: name for name in names}, 10)
    figure.savefig(RESULTS / "knca-uci.png", dpi=90)
    five = TEST_KS.index(5)
    rows = [[n, *(mean(full_rank, n, m, "test", 10)[five] for m in METHODS)] for n in names]
    print_table("Full rank: 5-NN test accuracy", ["Data", *TITLES], rows, digits=3)


@kept
def noisy_usps(percent, method, seed):
    X, y, X_test, y_test = split("usps", seed, 200 / 1100)
    X, X_test = (A.reshape(-1, 8, 2, 8, 2).mean(axis=(2, 4)).reshape(-1, 64) for A in (X, X_test))
    rng = np.random.default_rng([seed, percent])
    redrawn = rng.permutation(len(y))[: len(y) * percent // 100]
    y[redrawn] = rng.integers(10, size=len(redrawn))
    return accuracies(learner(method, 2), X, y, X_test, y_test)


def usps():
    cases = {percent: f"{percent}% noise" for percent in (0, 25, 50)}
    figure, axes = plt.subplots(3, 3, figsize=(13, 12), layout="constrained")
    draw_curves(axes[:2], noisy_usps, cases, 5)
    ks = 1, 5, 10
    for ax, (percent, title) in zip(axes[2], cases.items(), strict=True):
        for objective in OBJECTIVES:
            methods = [f"{k}-{objective if k > 1 else 'all'}" for k in ks]
            values = [mean(noisy_usps, percent, method, "nca", 5) for method in methods]
            ax.plot(ks, values, marker="o", label=objective)
        ax.set(title=f"{title}: 1-NCA log-likelihood of a row", xlabel="k of the fit", xticks=ks)
        ax.legend()
    figure.savefig(RESULTS / "knca-usps.png", dpi=90)

    methods, headings = [*METHODS, "regularized"], ["Labels", *TITLES, "10-NCA, regularized"]

    def rows(key):
        for percent, title in cases.items():
            yield [title, *(np.ravel(mean(noisy_usps, percent, m, key, 5))[-1] for m in methods)]

    print_table("USPS in 2-D: 15-NN test accuracy", headings, rows("test"), digits=3)
    print_table("1-NCA log-likelihood of a row", headings, rows("nca"), digits=3)


if __name__ == "__main__":
    main(__doc__, [wine, uci, usps])

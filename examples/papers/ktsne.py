"""t-SNE against 5t-SNE (Tarlow, Swersky, Charlin, Sutskever and Zemel, 2013), over five seeds.

slides   1,000 USPS images of the digits 0 to 4. The authors' settings (perplexity 2, 250 steps
         from a random start, no exaggeration), then perplexity 2 and 30 with our other defaults.
digits   The same on 2,000 images of all ten digits.

Each seed draws its own images. Results and pictures go in results/. Delete that folder to
measure again.
"""

import matplotlib.pyplot as plt
import numpy as np

from knntools import KTSNE, metrics, plot

from experiment import RESULTS, kept, main, print_table, split

TEST_KS = 1, 5, 9, 13
METHODS = {1: "t-SNE", 5: "5t-SNE"}
SETTINGS = {
    "Authors'": {"perplexity": 2, "max_iter": 250, "init": "random", "early_exaggeration": 1},
    "Perplexity 2": {"perplexity": 2},
    "Default": {},
}


@kept
def ktsne(n_classes, setting, k, seed):
    X, y, _, _ = split("usps", seed, 200 / 1100)
    X, y = X[y < n_classes], y[y < n_classes]
    places = KTSNE(n_neighbors=k, random_state=seed, **SETTINGS[setting]).fit_transform(X)
    scores = [metrics.knn_accuracy(places, y, test_k) for test_k in TEST_KS]
    scores += [metrics.neighbor_recall(X, places), metrics.trustworthiness(X, places, 10)]
    return {"scores": scores, "places": places, "y": y}


def compare(n_classes):
    figure, axes = plt.subplots(2, 3, figsize=(14, 9), layout="constrained")
    rows = []
    for column, setting in zip(axes.T, SETTINGS, strict=True):
        for ax, (k, method) in zip(column, METHODS.items(), strict=True):
            runs = [ktsne(n_classes, setting, k, seed) for seed in range(5)]
            rows.append([f"{setting}, {method}", *np.mean([r["scores"] for r in runs], axis=0)])
            plot.embedding(runs[0]["places"], runs[0]["y"], ax=ax).set_title(rows[-1][0])
    figure.savefig(RESULTS / f"ktsne-{n_classes}.png", dpi=90)
    header = ["Settings", *(f"{k}-NN" for k in TEST_KS), "Recall", "Trust"]
    print_table(f"{n_classes} digits: leave-one-out accuracy, and 10 neighbours", header, rows, 3)


def slides():
    compare(5)


def digits():
    compare(10)


if __name__ == "__main__":
    main(__doc__, [slides, digits])

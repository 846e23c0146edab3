"""Text, embeddings, new classes and many small classes. Needs the `bench` extra.

python examples/benchmarks/retrieval.py [NAME ...]
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC

from knntools import LMNN, DNetKNN, KNNClassifier, TabularKNNClassifier, datasets, losses

from timing import in_new_process, race, report_limit, report_mean, run

SEEDS = range(3)
TEST = 3080  # Banking77's last rows


def banking(as_rows):
    data = datasets.load("banking77")
    X = as_rows(data.X)
    return X[:-TEST], data.y[:-TEST], X[-TEST:], data.y[-TEST:]


def words_and_bigrams(texts):
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    return vectorizer.fit(texts[:-TEST]).transform(texts)


def minilm(texts):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(list(texts))


def tfidf() -> None:
    runs = [
        in_new_process(f"""
            import sys, time
            sys.path.insert(0, {str(Path(__file__).parent)!r})
            from retrieval import *
            (X, y, *test), start = banking(words_and_bigrams), time.perf_counter()
            accuracy = DNetKNN.improved(random_state={seed}).fit(X, y).score(*test)
            print(accuracy, time.perf_counter() - start)
        """)
        for seed in SEEDS
    ]
    X, y, *test = banking(words_and_bigrams)
    (accuracies, seconds), svm = (
        np.transpose([r[0] for r in runs]),
        LinearSVC().fit(X, y).score(*test),
    )
    report_mean("TF-IDF: accuracy", accuracies, svm + 0.01, f"linear SVM {svm:.4f}")
    report_limit("TF-IDF: time", seconds.max(), 180, "s")
    report_limit("TF-IDF: peak memory", max(r[1] for r in runs), 1, "GB")


def frame() -> None:
    X, y, *test = banking(lambda texts: pd.DataFrame({"text": texts}))
    accuracies = [TabularKNNClassifier(random_state=seed).fit(X, y).score(*test) for seed in SEEDS]
    report_mean("A frame of text, tabular: accuracy", accuracies, 0.894, "linear SVM 0.894")


def embeddings() -> None:
    X, y, *test = banking(minilm)
    accuracies = [DNetKNN.improved(random_state=seed).fit(X, y).score(*test) for seed in SEEDS]
    plain = KNNClassifier().fit(X, y).score(*test)
    report_mean("MiniLM: accuracy", accuracies, 0.94, f"5-NN {plain:.4f}")


def new_intents() -> None:
    """Each seed also draws the 20 intents, and their 10 examples."""
    (X, y, X_test, y_test), results = banking(words_and_bigrams), []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        later = rng.choice(np.unique(y), 20, replace=False)
        known, is_new = ~np.isin(y, later), np.isin(y_test, later)
        rows = np.concatenate([rng.permutation(np.flatnonzero(y == name))[:10] for name in later])
        for model in DNetKNN.improved(random_state=seed), KNNClassifier(metric="cosine"):
            auc = roc_auc_score(~is_new, model.fit(X[known], y[known]).score_samples(X_test))
            results.append((auc, model.add(X[rows], y[rows]).score(X_test[is_new], y_test[is_new])))
    ours, plain = np.transpose(results[::2]), np.mean(results[1::2], axis=0)
    report_mean("20 unknown intents: AUC", ours[0], 0.89, f"cosine 5-NN {plain[0]:.4f}")
    report_mean("20 added intents: accuracy", ours[1], 0.68, f"cosine 5-NN {plain[1]:.4f}")


def small_classes() -> None:
    codes, rows = np.random.default_rng(0).normal(size=(10_000, 30)) / 3, np.arange(10_000)
    few, many = race(*(lambda c=c: losses.knca(codes, rows % c, 5) for c in (10, 5000)), rounds=3)
    report_limit("k-NCA's loss: 5,000 classes over 10", many / few, 1.5, "x", f"{few:.2f} s for 10")


def few_rows() -> None:
    """Five training rows of each digit, and 3,000 other rows to test."""
    for name in "mnist", "usps":
        data, results = datasets.load(name), []
        for seed in SEEDS:
            order = np.random.default_rng(seed).permutation(len(data.y))
            X, y = data.X[order], data.y[order]
            train = np.concatenate([np.flatnonzero(y == digit)[:5] for digit in range(10)])
            models = KNNClassifier(1), LMNN(random_state=seed), DNetKNN.improved(random_state=seed)
            results.append([m.fit(X[train], y[train]).score(X[-3000:], y[-3000:]) for m in models])
        plain, lmnn, deep = np.transpose(results)
        against = f"1-NN {plain.mean():.4f}, LMNN {lmnn.mean():.4f}"
        report_mean(f"{name}, five rows a class: `improved()`", deep, plain.mean(), against)


if __name__ == "__main__":
    run([tfidf, frame, embeddings, new_intents, small_classes, few_rows])

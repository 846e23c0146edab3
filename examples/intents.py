"""Text in, intents out: learn 57 of Banking77's intents, turn away the other 20, then add them.

    python examples/intents.py ["a question of your own" ...]

It needs scikit-learn for TF-IDF. If sentence-transformers is installed, it uses all-MiniLM-L6-v2
instead, which that library downloads once.
"""

import sys
from importlib.util import find_spec

import numpy as np

from knntools import DNetKNN, datasets


def text_encoder(texts):
    """A function from texts to rows of numbers."""
    if find_spec("sentence_transformers"):
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
        return lambda some: model.encode(list(some))
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit(texts).transform


def main(questions):
    data, rng = datasets.load("banking77"), np.random.default_rng(0)
    texts, y, test_texts, test_y = data.X[:-3080], data.y[:-3080], data.X[-3080:], data.y[-3080:]
    later = rng.choice(np.unique(y), 20, replace=False)
    encode = text_encoder(texts)
    X_test, is_new = encode(test_texts), np.isin(test_y, later)

    # Learn a distance from the first intents. Hold some rows out, to set a threshold on.
    known = rng.permutation(np.flatnonzero(~np.isin(y, later)))
    held, train = known[:500], known[500:]
    model = DNetKNN.improved(random_state=0).fit(encode(texts[train]), y[train])
    print(f"Right on the 57 known intents: {model.score(X_test[~is_new], test_y[~is_new]):.1%}")

    # Accept nine in ten of the questions that the model should know.
    threshold = np.quantile(model.score_samples(encode(texts[held])), 0.1)
    refused = model.score_samples(X_test) < threshold
    print(f"Turned away: {refused[is_new].mean():.1%} of the 20 unknown intents,", end=" ")
    print(f"and {refused[~is_new].mean():.1%} of the known")

    # Add the other intents from ten examples each. There is no training.
    examples = np.concatenate([rng.permutation(np.flatnonzero(y == name))[:10] for name in later])
    model.add(encode(texts[examples]), y[examples])
    print(f"Right on the 20 added intents: {model.score(X_test[is_new], test_y[is_new]):.1%}")

    X = encode(questions)
    answers = np.where(model.score_samples(X) < threshold, "(none of these)", model.predict(X))
    for question, answer in zip(questions, answers, strict=True):
        print(f"{question} -> {answer}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["My new card still hasn't arrived", "How long should I boil an egg?"])

"""The slow, obvious version of every fast path. Nothing here imports knntools."""

import collections
import itertools
import math
from decimal import Decimal, localcontext

import numpy as np


def squared(a, b):
    return float(np.sum((np.asarray(a, float) - np.asarray(b, float)) ** 2))


def ranked(X, query, rows):
    """The given rows, in order of distance from the query and then of index."""
    return sorted(rows, key=lambda j: (squared(query, X[j]), j))


def kneighbors(X, k, queries=None):
    distances, indices = [], []
    for i, query in enumerate(X if queries is None else queries):
        rows = [j for j in range(len(X)) if queries is not None or j != i]
        indices.append(ranked(X, query, rows)[:k])
        distances.append([math.sqrt(squared(query, X[j])) for j in indices[-1]])
    return np.array(distances), np.array(indices)


def cosine_distance(a, b):
    """To 80 digits, so that nothing cancels, and equal angles round to equal distances."""
    a, b = ([Decimal(float(value)) for value in row] for row in (a, b))
    with localcontext(prec=80):
        lengths = (sum(x * x for x in a) * sum(y * y for y in b)).sqrt()
        dot = sum(x * y for x, y in zip(a, b, strict=True))
        return float(round(1 - dot / lengths, 60)) if lengths else 1.0


def cosine_kneighbors(X, k, queries=None):
    table = np.array(
        [[cosine_distance(q, x) for x in X] for q in (X if queries is None else queries)]
    )
    if queries is None:
        np.fill_diagonal(table, np.inf)
    return np.sort(table, axis=1)[:, :k], table.argsort(axis=1, kind="stable")[:, :k]


def padded(rows, length):
    return rows[:length] + [-1] * (length - len(rows))


def targets_and_impostors(X, y, k, m):
    targets, impostors = [], []
    for i in range(len(X)):
        impostors.append([])
        for c in sorted(set(y)):
            rows = ranked(X, X[i], [j for j in range(len(X)) if y[j] == c and j != i])
            if c == y[i]:
                targets.append(padded(rows, k))
            else:
                impostors[-1] += padded(rows, m)
    return np.array(targets), np.array(impostors)


def triple_hinge(codes, targets, impostors):
    value, gradient = 0.0, np.zeros(codes.shape)
    for i in range(len(codes)):
        for t, j in itertools.product(targets[i], impostors[i]):
            hinge = 1 + squared(codes[i], codes[t]) - squared(codes[i], codes[j])
            if t >= 0 and j >= 0 and hinge > 0:
                value += hinge
                gradient[i] += 2 * (codes[j] - codes[t])
                gradient[t] += 2 * (codes[t] - codes[i])
                gradient[j] += 2 * (codes[i] - codes[j])
    return value, gradient


def vote(X, y, query, k, by_distance=False):
    """The share of each class, in sorted order. Rows at the k-th distance share what is left."""
    distances = [squared(query, row) for row in X]
    radius, votes = sorted(distances)[k - 1], dict.fromkeys(sorted(set(y)), 0.0)
    share = (k - sum(d < radius for d in distances)) / distances.count(radius)
    for label, d in zip(y, distances, strict=True):
        if d <= radius:
            votes[label] += (1 if d < radius else share) / (math.sqrt(d) if by_distance else 1)
    return np.array(list(votes.values())) / sum(votes.values())


def energies(X, y, query, k, push_weight=1):
    """The energy of each class, in sorted order."""
    result = []
    for c in sorted(set(y)):
        others = [j for j in range(len(X)) if y[j] != c]
        energy = pull = 0.0
        for t in ranked(X, query, [j for j in range(len(X)) if y[j] == c])[:k]:
            pull += squared(query, X[t])
            for j in others:
                energy += max(0, squared(query, X[t]) - squared(query, X[j]))
        for i in others:
            for t in ranked(X, X[i], [j for j in range(len(X)) if y[j] == y[i] and j != i])[:k]:
                energy += max(0, 1 + squared(X[i], X[t]) - squared(X[i], query))
        result.append(push_weight * energy + (1 - push_weight) * pull)
    return np.array(result)


def softmax(z):
    weights = np.exp(z - np.max(z))
    return weights / weights.sum()


def logistic(z):
    return (1 + np.tanh(np.asarray(z, float) / 2)) / 2


def forward(layers, X, linear=()):
    for number, (W, b) in enumerate(layers):
        X = X @ W + b
        if number < len(layers) - 1 and number not in linear:
            X = logistic(X)
    return X


def uniform_draws(key, count):
    """SplitMix64 in Python's own integers, cut to 24 bits."""
    draws = []
    for counter in range(count):
        bits = (key + counter * 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        draws.append(((bits ^ bits >> 31) >> 40) / 2**24)
    return np.array(draws)


def binary_states(n):
    return np.array(list(itertools.product([0.0, 1.0], repeat=n)))


def rbm_log_weights(V, W, b, c):
    """log of exp(-energy), summed over every state of the binary hidden units."""
    H = binary_states(len(c))
    return np.array([np.logaddexp.reduce([v @ W @ h + b @ v + c @ h for h in H]) for v in V])


def rbm_log_probabilities(V, W, b, c):
    log_partition = np.logaddexp.reduce(rbm_log_weights(binary_states(len(b)), W, b, c))
    return rbm_log_weights(V, W, b, c) - log_partition


def contrastive_divergence(V, W, b, c, keys, binary_visible):
    """CD-k's estimate of the gradient for W, b and c, with a step of the chain for each key."""
    positive = negative = logistic(V @ W + c)
    for key in keys:
        states = uniform_draws(key, negative.size).reshape(negative.shape) < negative
        rebuilt = logistic(states @ W.T + b) if binary_visible else states @ W.T + b
        negative = logistic(rebuilt @ W + c)
    return (
        (V.T @ positive - rebuilt.T @ negative) / len(V),
        (V - rebuilt).mean(axis=0),
        (positive - negative).mean(axis=0),
    )


def subset_probabilities(log_weights, k):
    """log e_k, and the probability of each subset, by listing them."""
    subsets = list(itertools.combinations(np.flatnonzero(log_weights > -np.inf), k))
    logs = np.array([log_weights[list(subset)].sum() for subset in subsets])
    total = np.logaddexp.reduce(logs)
    return total, dict(zip(subsets, logs - total, strict=True))


def marginals(log_weights, k):
    result = np.zeros(len(log_weights))
    for subset, log_probability in subset_probabilities(log_weights, k)[1].items():
        result[list(subset)] += np.exp(log_probability)
    return result


def winner(labels):
    """The class with more votes than any other, or None."""
    (first, most), *others = collections.Counter(labels).most_common()
    return None if others and others[0][1] == most else first


def knca(codes, y, k, objective):
    value = 0.0
    for i in range(len(codes)):
        if draws := min(k, np.sum(y == y[i]) - 1):
            log_weights = -((codes - codes[i]) ** 2).sum(axis=1)
            log_weights[i] = -np.inf
            right = [
                log_probability
                for s, log_probability in subset_probabilities(log_weights, draws)[1].items()
                if (all(y[list(s)] == y[i]) if objective == "all" else winner(y[list(s)]) == y[i])
            ]
            value -= np.logaddexp.reduce(right)
    return value


def log_polynomial(log_weights, k):
    """log e_0 to log e_k, by the recurrence in log space. For sizes too large to list."""
    log_e = np.append(0, np.full(k, -np.inf))
    for log_weight in log_weights:
        log_e[1:] = np.logaddexp(log_e[1:], log_weight + log_e[:-1])
    return log_e


def log_space_marginals(log_weights, k):
    rest = [log_polynomial(np.delete(log_weights, j), k - 1)[-1] for j in range(len(log_weights))]
    return np.exp(log_weights + rest - log_polynomial(log_weights, k)[-1])


def log_space_knca(codes, y, k, objective):
    """For up to three classes, each with more than k rows."""
    value = 0.0
    counts = np.array([(a, b, k - a - b) for a in range(k + 1) for b in range(k + 1 - a)])
    for i in range(len(codes)):
        log_weights = -((codes - codes[i]) ** 2).sum(axis=1)
        log_weights[i] = -np.inf
        logs = sum(log_polynomial(log_weights[y == c], k)[counts[:, c]] for c in range(3))
        own, best_other = counts[:, y[i]], np.delete(counts, y[i], axis=1).max(axis=1)
        right = own == k if objective == "all" else own > best_other
        value += np.logaddexp.reduce(logs) - np.logaddexp.reduce(logs[right])
    return value


def lmnn(codes, y, targets, push_weight):
    everyone = np.where(y[:, None] != y, np.arange(len(y)), -1)
    push, push_gradient = triple_hinge(codes, targets, everyone)
    pull, pull_gradient = 0.0, np.zeros(codes.shape)
    for i, t in np.argwhere(targets >= 0):
        difference = codes[i] - codes[targets[i, t]]
        pull += difference @ difference
        pull_gradient[i] += 2 * difference
        pull_gradient[targets[i, t]] -= 2 * difference
    return (
        (1 - push_weight) * pull + push_weight * push,
        (1 - push_weight) * pull_gradient + push_weight * push_gradient,
    )


def student_log_weights(codes):
    log_weights = -np.log1p(((codes[:, None] - codes) ** 2).sum(axis=2))
    np.fill_diagonal(log_weights, -np.inf)
    return log_weights


def subset_divergence(data_log_weights, codes, k):
    """kt-SNE's cross-entropy and KL divergence, as sums over every subset."""
    cross_entropy = divergence = 0.0
    for data_row, map_row in zip(data_log_weights, student_log_weights(codes), strict=True):
        log_q = subset_probabilities(map_row, k)[1]
        for subset, log_p in subset_probabilities(data_row, k)[1].items():
            cross_entropy -= np.exp(log_p) * log_q[subset]
            divergence += np.exp(log_p) * (log_p - log_q[subset])
    return cross_entropy, divergence


def conditional_tsne(codes, P):
    w = np.exp(student_log_weights(codes))
    Q = w / w.sum(axis=1, keepdims=True)
    G = (P - Q + P.T - Q.T) * w
    gradient = 2 * (G[:, :, None] * (codes[:, None] - codes)).sum(axis=1)
    return -np.sum(P[P > 0] * np.log(Q[P > 0])), gradient


def mcml(queries, codes, y):
    value = 0
    for i, query in enumerate(queries):
        others = [j for j in range(len(codes)) if j != i]
        log_weights = np.array([-squared(query, codes[j]) for j in others])
        log_Q = (log_weights - np.logaddexp.reduce(log_weights))[y[others] == y[i]]
        value += sum((-np.log(len(log_Q)) - log_q) / len(log_Q) for log_q in log_Q)
    return value

"""A list of the neighbours behind each answer, as callers get it. Pickles name this module."""

from dataclasses import dataclass

from .._utils.arrays import Array


@dataclass(frozen=True, eq=False)
class Explanation:
    """The training rows behind each answer, heaviest first.

    Attributes
    ----------
    indices : ndarray of shape (n_queries, n_neighbors)
        Their positions in the training data.
    targets : ndarray of shape (n_queries, n_neighbors)
        Their classes or numbers.
    distances : ndarray of shape (n_queries, n_neighbors)
        The distances from the query's code to theirs.
    weights : ndarray of shape (n_queries, n_neighbors)
        Their shares in the answer. Over all the training rows, these sum to 1.
    """

    indices: Array
    targets: Array
    distances: Array
    weights: Array

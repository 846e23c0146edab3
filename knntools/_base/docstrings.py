"""The parameters and attributes that several estimators have, each described once."""

import inspect
from string import Template
from typing import TypeVar

T = TypeVar("T", bound=type)

_DEVICE = """\
device : {"cpu", "cuda", "auto"}, default="cpu"
    Where to compute. "auto" takes a GPU if there is one.
n_jobs : int, default=None
    Threads for the kernels. None uses every core, within OMP_NUM_THREADS, NUMBA_NUM_THREADS and
    any container's quota. BLAS has its own setting."""
_INPUT = """\
n_features_in_ : int
    The number of columns that `fit` saw.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if they had any.
columns_ : Columns or None
    How a frame's columns were encoded, which `read_table` can repeat on a file."""

_ENTRIES = {
    "device_parameters": _DEVICE,
    "learner_parameters": f"""\
random_state : int, Generator or RandomState, default=None
    The seed. It gives the same result whatever `n_jobs` is.
verbose : bool, default=False
    Whether to show progress on standard error.
callback : callable, default=None
    Called after each iteration with a record of its `stage`, `iteration`, `loss` and `seconds`,
    whose `codes()` encodes the training rows. It stops the fit by returning True.
{_DEVICE}""",
    "decisions": """\
"vote" counts the k nearest rows. "soft" weighs the nearest 128 by their distances, and
    gives the best probabilities. "energy" takes the class that adds the least hinge loss.
    Changing it needs no new fit.""",
    "class_weight": """\
class_weight : "balanced" or dict, default=None
    A factor on each class's probability, by label. "balanced" makes up for unequal class
    sizes. Changing it needs no new fit.""",
    "classes_": """\
classes_ : ndarray of shape (n_classes,)
    The labels, in sorted order.""",
    "tabular_parameters": """\
n_estimators : int or "auto", default="auto"
    The number of encoders. "auto" is 6, or 4 on small and large tables. More are slower, and a
    little more accurate.
max_iter : int or "auto", default="auto"
    The most iterations for the encoders, of up to 20 batches each. "auto" grows with the number
    of rows, from 20 (for numbers, 40) to 200. With 0, nothing is trained.""",
    "tabular_attributes": """\
feature_importances_ : ndarray of shape (n_features_in_,)
    How much shuffling each column of the input raises the loss on held-out rows. They sum to 1.
settings_ : dict
    The sizes that the fit chose from `n_rows`, how it weighs the neighbours, the shares of an
    answer that its `scorers` earned, and which `distance` answers: the "learned", or the
    "unlearned" if that validated better.""",
    "linear_scale": """\
scale : {"auto", "columns", "global"} or None, default="auto"
    "columns" gives every column the same spread (without regularization, the same range),
    "global" uses one factor for all, and None leaves the data alone. "auto" takes whichever of
    the first two suits plain kNN better.""",
    "metric": """\
metric : {"euclidean", "cosine"}, default="euclidean"
    The distance between rows. "cosine" is 1 - cos, which suits text and embeddings.""",
    "input_attributes": _INPUT,
    "learner_attributes": f"""\
n_components_ : int
    The width of the codes.
scale_ : str or None
    The scaling that was used.
history_ : list of dict
    The `stage`, `iteration`, `loss` and `seconds` of every iteration.
n_iter_ : int
    The number of iterations in the last stage.
{_INPUT}""",
}

# For `fit`.
_ENTRIES |= {
    "X": """\
X : array-like or sparse matrix of shape (n_samples, n_features)
    The training rows. A pandas, polars or Arrow table may hold text, dates and gaps, which are
    encoded as by `read_table`.""",
    "X_with_gaps": """\
X : array-like of shape (n_samples, n_features)
    The training rows, with NaN for gaps. A pandas, polars or Arrow table may also hold text,
    categories, booleans and dates.""",
    "y_classes": """\
y : array-like of shape (n_samples,)
    Their classes: integers, booleans or strings.""",
    "y_numbers": """\
y : array-like of shape (n_samples,)
    The number to predict for each.""",
    "sample_weight": """\
sample_weight : array-like of shape (n_samples,), default=None
    A row of weight w counts as w copies of itself. At 0 it is absent, and at 2 it fills two of the
    k places in a vote.""",
    "groups": """\
groups : array-like of shape (n_samples,), default=None
    Which rows belong together, such as the visits of one patient. Rows of one group are never each
    other's evidence in training or calibration, so the answers hold for new groups.""",
    "checkpoint": """\
checkpoint : str or path-like, default=None
    A file in which to keep the progress. If it exists, the fit resumes from it.""",
    "returns_self": "Returns\n-------\nself\n    The fitted estimator.",
}


def with_shared_entries(cls: T) -> T:
    """Fill in each $name in the docstrings of the class and of its methods."""
    for item in cls, *filter(inspect.isfunction, vars(cls).values()):
        if item.__doc__:
            item.__doc__ = Template(inspect.cleandoc(item.__doc__)).substitute(_ENTRIES)
    return cls

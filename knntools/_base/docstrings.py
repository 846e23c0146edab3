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
    "decision": """\
decision : {"vote", "soft", "energy"}, default="vote"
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


def with_shared_entries(cls: T) -> T:
    """Fill in each $name in the class's docstring."""
    cls.__doc__ = Template(inspect.cleandoc(cls.__doc__ or "")).substitute(_ENTRIES)
    return cls

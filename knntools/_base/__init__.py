"""What the estimators share: parameters, input, scaling, neighbours and saving."""

from .classifier import ClassifierMixin
from .estimator import all_or_nothing, uses_fitted_model
from .fields import Saved
from .learner import Learner, Seed
from .regressor import RegressorMixin

__all__ = [
    "ClassifierMixin",
    "Learner",
    "RegressorMixin",
    "Saved",
    "Seed",
    "all_or_nothing",
    "uses_fitted_model",
]

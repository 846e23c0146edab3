"""What the estimators inherit: parameters, input, scikit-learn's protocol, answers and saving."""

from .classifier import ClassifierMixin as ClassifierMixin
from .docstrings import with_shared_entries as with_shared_entries
from .estimator import all_or_nothing as all_or_nothing
from .estimator import uses_fitted_model as uses_fitted_model
from .lazy import lazy_over_dask as lazy_over_dask
from .learner import Learner as Learner
from .learner import Seed as Seed
from .regressor import RegressorMixin as RegressorMixin
from .saving import Saved as Saved

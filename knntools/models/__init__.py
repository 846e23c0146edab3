"""The estimators, each with the parts that it alone uses. Import them from `knntools`.

Pickles name these modules, so each class must stay where it is.
"""

from ._autoencoder import DeepAutoencoder
from ._dnet import DNetKNN
from ._knca import KNCA
from ._knn import KNNClassifier
from ._knn_regressor import KNNRegressor
from ._ktsne import KTSNE
from ._lmnn import LMNN
from ._pair_nca import PairNCA
from ._rbm import RBM
from ._tabular_classifier import TabularKNNClassifier
from ._tabular_regressor import TabularKNNRegressor

__all__ = [
    "KNCA",
    "KTSNE",
    "LMNN",
    "RBM",
    "DNetKNN",
    "DeepAutoencoder",
    "KNNClassifier",
    "KNNRegressor",
    "PairNCA",
    "TabularKNNClassifier",
    "TabularKNNRegressor",
]

"""Learn the distance for k-nearest neighbours.

Public names are imported when they are first used, so `import knntools` costs next to nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

from ._version import __version__ as __version__

if TYPE_CHECKING:
    from . import affinities, datasets, losses, metrics, neighbors, network, optimize, plot, subsets
    from .io._table import read_table
    from .models._autoencoder import DeepAutoencoder
    from .models._dnet import DNetKNN
    from .models._knca import KNCA
    from .models._knn import KNNClassifier
    from .models._ktsne import KTSNE
    from .models._lmnn import LMNN
    from .models._load import load
    from .models._rbm import RBM

__all__ = [
    "KNCA",
    "KTSNE",
    "LMNN",
    "RBM",
    "DNetKNN",
    "DeepAutoencoder",
    "KNNClassifier",
    "affinities",
    "datasets",
    "load",
    "losses",
    "metrics",
    "neighbors",
    "network",
    "optimize",
    "plot",
    "read_table",
    "subsets",
]

_HOMES = {
    "DeepAutoencoder": ".models._autoencoder",
    "DNetKNN": ".models._dnet",
    "KNNClassifier": ".models._knn",
    "KNCA": ".models._knca",
    "KTSNE": ".models._ktsne",
    "LMNN": ".models._lmnn",
    "load": ".models._load",
    "read_table": ".io._table",
    "RBM": ".models._rbm",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name], __name__), name)
    if name in __all__:
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

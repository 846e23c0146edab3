"""Learn the distance for k-nearest neighbours.

Public names are imported when they are first used, so `import knntools` costs next to nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

from ._version import __version__ as __version__

if TYPE_CHECKING:
    from . import (
        affinities,
        datasets,
        losses,
        metrics,
        neighbors,
        network,
        optimize,
        plot,
        rbm,
        subsets,
    )
    from ._audit import audit
    from ._load import load
    from .io._table import read_table
    from .models import (
        KNCA,
        KTSNE,
        LMNN,
        RBM,
        DeepAutoencoder,
        DNetKNN,
        KNNClassifier,
        KNNRegressor,
        PairNCA,
        TabularKNNClassifier,
        TabularKNNRegressor,
    )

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
    "affinities",
    "audit",
    "datasets",
    "load",
    "losses",
    "metrics",
    "neighbors",
    "network",
    "optimize",
    "plot",
    "rbm",
    "read_table",
    "subsets",
]

_HOMES = {"audit": "._audit", "load": "._load", "read_table": ".io._table"}
_HOMES |= {name: ".models" for name in __all__ if name[0].isupper()}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name], __name__), name)
    if name in __all__:
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

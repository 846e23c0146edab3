"""Turn a model file back into an estimator."""

from typing import Any

from ..io import _model_file
from ..io._columns import Columns
from ..io._model_file import FilePath
from ._autoencoder import DeepAutoencoder
from ._dnet import DNetKNN
from ._fields import restore_fields
from ._knca import KNCA
from ._knn import KNNClassifier
from ._ktsne import KTSNE
from ._lmnn import LMNN
from ._rbm import RBM

_ESTIMATORS = {
    cls.__name__: cls for cls in (DeepAutoencoder, DNetKNN, KNCA, KNNClassifier, KTSNE, LMNN, RBM)
}


def load(path: FilePath) -> Any:
    """Read the estimator that `save` wrote. No code in the file is run.

    Raises ValueError if the file is damaged, foreign, or in a newer format.
    """
    header, arrays = _model_file.read(path)
    if "checkpoint" in header:
        raise ValueError(
            f"{path} is a checkpoint. To get the model, call fit with the same data and "
            "parameters, and with this file as checkpoint=."
        )
    try:
        parameters: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in header["parameters"].items()
        }
        if parameters.get("device") == "cuda":  # this machine may have no GPU
            parameters["device"] = "auto"
        model: Any = _ESTIMATORS[header["estimator"]](**parameters)
        restore_fields(model, header["fitted"] | arrays)
        model._check_parameters()
        model._check_loaded()
        model.columns_ = None
        if "columns" in header:
            model.columns_ = Columns.from_json(header["columns"])
            model._checked_columns()
        if "output" in header:
            model.set_output(transform=header["output"])
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged, or needs a newer knntools: {cause}") from error
    return model

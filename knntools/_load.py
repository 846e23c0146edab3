"""Turn a model file back into an estimator."""

from typing import Any

from . import models
from ._base.migrate import migrate
from ._base.saving import as_attributes, from_a_file
from .io import _model_file
from .io._encoding.spelling import check_arrays
from .io._model_file import FilePath, with_tuples
from .neighbors import Index

_ESTIMATORS = {name: getattr(models, name) for name in models.__all__}


def load(path: FilePath) -> Any:
    """Read a model or an index that `save` or `knntools fit` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path-like
        The model file, from this release or any earlier one.

    Returns
    -------
    estimator or Index
        The fitted model. One that was saved with device="cuda" gets device="auto".

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or is in a newer format.

    Examples
    --------
    >>> import tempfile
    >>> from knntools import KNNClassifier
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     KNNClassifier(1).fit([[0], [5]], ["a", "b"]).save(f"{folder}/model.npz")
    ...     load(f"{folder}/model.npz").predict([[4]]).tolist()
    ['b']
    """
    header, arrays = _model_file.read(path)
    if "checkpoint" in header:
        raise ValueError(
            f"{path} is a checkpoint. To get the model, call fit with the same data and "
            "parameters, and with this file as checkpoint=."
        )
    try:
        if header["estimator"] == "Index":
            return _index(header | {"arrays": arrays})
        cls = _ESTIMATORS[header["estimator"]]
        state = migrate(header | {"fitted": header["fitted"] | arrays}, cls)
        of_columns = [name for name in arrays if name.startswith("columns.")]
        state["column_arrays"] = {
            name.removeprefix("columns."): arrays[name] for name in of_columns
        }
        parameters = with_tuples(state["parameters"])
        if isinstance(parameters.get("class_weight"), tuple):
            parameters["class_weight"] = dict(parameters["class_weight"])
        if parameters["device"] == "cuda":  # this machine may have no GPU
            parameters["device"] = "auto"
        model = cls(**parameters)
        state["fitted"] = from_a_file(cls, state["fitted"])
        for name, value in as_attributes(cls, state).items():
            setattr(model, name, value)
        model._check_parameters()
        model._check_loaded()
        if model.columns_ is not None:
            check_arrays(model._checked_columns())
        if "output" in header:
            model.set_output(transform=header["output"])
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged, or needs a newer knntools: {cause}") from error
    return model


def _index(state: _model_file.Header) -> Index:
    index = Index.__new__(Index)
    index.__setstate__(state)
    if index._live.can_scan:  # so that the first query of a service is as quick as the rest
        index._live.build()
    return index

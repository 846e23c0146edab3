"""Bring what an earlier release stored up to today's format. Nothing else knows of those releases.

Releases a3facfa and 4880590 both wrote format version 1, and pickled a model's attributes as they
were. Version 2 has gained fields, and a model that lacks them gets those that mean "none".
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._decisions.conformal import LEVELS
from .._training.checkpoint import checksum
from .._utils.arrays import Matrix
from .._utils.sparse import dense
from ..io._model_file import Header
from .saving import as_state

# Fields that a model of version 1 may lack.
_LATER_FIELDS = {
    "activation": "logistic",
    "augmented": False,
    "calibration": (),
    "conformal": np.empty(0),
    "encoded_width": 0,
    "groups": np.empty(0, np.int64),
    "margin": 1.0,
    "noisy_labels": False,
    "settings": {},
    "sketch_factors": np.empty(0),
    "sketch_slots": np.empty(0, np.int64),
    "unlearned": {},
    "validation_scores": (),
}
# Those that one of version 2 may lack too.
_LATEST_FIELDS = {"kept": {}, "row_names": np.empty(0, np.int64), "removed": np.empty(0, np.int64)}
# The defaults of a3facfa that have since become "auto", here or in `improved()`.
_NOW_AUTO: dict[str, dict[str, float]] = {
    "KNCA": {"max_iter": 100},
    "LMNN": {"max_iter": 300},
    "DNetKNN": {"n_components": 30},
}
# Those of both releases.
_LATER_AUTO: dict[str, dict[str, object]] = {
    "DNetKNN": {
        "optimizer": "cg",
        "batch_size": 10_000,
        "redraw_batches": False,
        "weight_decay": 1.0,
    },
    "DeepAutoencoder": {"batch_size": 1000},
}


def migrate(
    state: Header,
    cls: Any,
    data: Sequence[Matrix] = (),
    prepared: Matrix = None,
    is_encoded: bool = False,
) -> Header:
    """The state of a model or a checkpoint of that class, in today's format.

    A checkpoint also needs the `data` of the fit that resumes it, its `prepared` rows, and
    whether those were encoded from a table.
    """
    if "format_version" not in state:
        state = as_state(cls, state) | {"format_version": 1}
    if state["format_version"] == 1 and "checkpoint" in state:
        return _checkpoint_from_version_1(state, data, prepared, is_encoded)
    if state["format_version"] == 1:
        state = _model_from_version_1(state, cls._defaults())
    if "checkpoint" not in state and (fitted := state.get("fitted")):
        state["fitted"] = _LATEST_FIELDS | fitted
        if "labels" in fitted and "are_new" not in fitted:
            trained = fitted["labels"][: fitted["n_trained"]]
            state["fitted"]["are_new"] = ~np.isin(np.arange(len(fitted["classes"])), trained)
    return state


def _model_from_version_1(state: Header, defaults: dict[str, Any]) -> Header:
    if "regularization" in defaults:
        defaults["regularization"] = None
    state["parameters"] = defaults | state["parameters"]
    if state["fitted"]:
        later = _LATER_FIELDS | {"n_trained": len(state["fitted"].get("weights", ()))}
        if "targets" in state["fitted"] and "n_iter" in state["fitted"]:
            later["conformal"] = np.zeros(len(LEVELS))  # it kept no held-out rows to widen by
        state["fitted"] = later | state["fitted"]

    # The tabular features' `sources` were called groups.
    for arrays, prefix in (state["fitted"], "arrays."), (state["fitted"].get("arrays", {}), ""):
        if f"{prefix}groups" in arrays:
            arrays[f"{prefix}sources"] = arrays.pop(f"{prefix}groups")
            arrays |= {f"{prefix}passed": np.empty(0, np.intp), f"{prefix}factors": np.empty(0)}
            arrays[f"{prefix}limit"] = np.array(1e30)

    # a3facfa took the columns "t" and "T" for the same name, and called the second "T (2)".
    columns = state["columns"]["columns"] if "columns" in state else []
    names = {column["name"] for column in columns}
    folded = {name.casefold() for name in names}
    for column in columns:
        stem = re.sub(r" \([0-9]+\)$", "", column["name"])
        is_real = column["name"] in state["fitted"]["column_names"]
        if stem not in names and stem.casefold() in folded and not is_real:
            column["name"] = stem
            names.add(stem)
    return state


def _checkpoint_from_version_1(
    state: Header, data: Sequence[Matrix], prepared: Matrix, is_encoded: bool
) -> Header:
    progress, arrays, (X, *more) = state["checkpoint"], state["arrays"], data
    notes = progress["notes"] = {"idle batches": progress["streak"]}
    sign = -1 if state["estimator"] == "DNetKNN" else 1  # which kept accuracies
    notes["losses"] = [sign * score for score in progress.get("scores", [])]
    notes["has seen every row"] = True
    if "scores" in arrays:
        notes |= _tabular_notes(state, arrays.pop("scores"), X.shape[0])
    if "noisy" in arrays:
        notes["noisy labels"] = bool(arrays.pop("noisy")[0])

    # 4880590 took the checksum of the prepared rows, and a3facfa of the given ones, made dense.
    is_a3facfa, has_same_rows = "revision" not in state or not state["revision"], True
    if state["data"] == checksum([prepared, *more]):
        state["data"] = checksum(data)
    elif is_a3facfa and state["data"] == checksum([dense(X), *more]):
        state["data"], has_same_rows = checksum(data), False
    elif is_encoded or (not is_a3facfa and prepared is not X):
        # It encoded tables otherwise, and replaced wild values, so the data cannot be checked.
        state["data"] = checksum(data)
    state["parameters"] = {
        name: value
        for name, value in state["parameters"].items()
        if _LATER_AUTO.get(state["estimator"], {}).get(name, ...) != value
    }
    if not is_a3facfa:
        return state

    dropped = {"augment", "regularization"}  # it had neither, but 4880590 wrote them in
    now_auto = _NOW_AUTO.get(state["estimator"], {})
    dropped |= {name for name in now_auto if state["parameters"][name] in (now_auto[name], "auto")}
    state["parameters"] = {n: v for n, v in state["parameters"].items() if n not in dropped}
    # Its supervised fits may have scaled the rows otherwise, and any fit kept the wild values. The
    # weights then need more than the steps that are left, so training goes back halfway.
    if state["estimator"] in _NOW_AUTO or not has_same_rows:
        notes["idle batches"] = 0
        for stage in progress["done"].keys() & {"fit", "fine-tune", "rbm"}:
            progress["done"][stage] //= 2
    return state


def _tabular_notes(state: Header, scores: Matrix, n_rows: int) -> Header:
    """`scores` are each encoder's losses, which are infinite from where it stopped by itself."""
    (count, max_iter), parameters = scores.shape, state["parameters"]
    if parameters["max_iter"] == "auto":  # it then counts the rows without their repeats
        n_rows = 100 * max_iter if max_iter < 200 else n_rows
    width = 32 if state["estimator"] == "TabularKNNClassifier" else 16
    sizes = {
        "n_components": width
        if parameters["n_components"] == "auto"
        else parameters["n_components"],
        "n_estimators": count,
        "n_hidden": 256 if n_rows >= 8000 else 128,
        "n_ramps": 32,
        "n_steps": 8,
        "whitened_size": 0.5,
        "held_out_one_in": max(count, 5, n_rows // 1500),
    }
    least = np.minimum.accumulate(scores, axis=1)[:, np.isfinite(scores).any(axis=0)]
    return {"sizes": sizes, "losses": least.mean(axis=0).tolist()}

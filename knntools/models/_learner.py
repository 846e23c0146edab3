"""What every estimator that learns a map has: scaling, a seed, a history and `transform`."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._rows import RowMap, Rows, map_rows, training_rows
from .._utils.arrays import Array, sample_rows
from .._utils.checks import (
    as_matrix,
    check_choice,
    check_integer,
    float_type,
    is_integer,
    warn,
)
from ..io._model_file import FilePath
from ._base import Estimator
from ._checkpoint import Checkpoint
from ._fields import Fields
from ._run import Callback, Run
from ._scaling import Scaling
from ._sklearn import FrameOutput

Seed = int | np.random.Generator | np.random.RandomState | None


class Learner(FrameOutput, Estimator):
    n_components: int | None
    scale: str | None
    random_state: Seed
    verbose: bool
    callback: Callback | None

    n_components_: int
    scale_: str | None
    history_: list[dict[str, Any]]
    n_iter_: int
    _seed: int
    _offset: Array
    _span: Array
    _fields: ClassVar[Fields] = {
        "n_components_": int,
        "scale_": object,
        "history_": list,
        "n_iter_": int,
        "_seed": int,
        "_offset": "f columns",
        "_span": "f columns",
    }
    fit: Callable[..., Self]

    def transform(self, X: ArrayLike) -> Any:
        """The codes (n, n_components) of the rows X: float32 if X is, or else float64."""
        with self._in_use():
            codes = self._to_codes(self._match_columns(X))
        return self._as_output(codes, self.get_feature_names_out(), X)

    def fit_transform(
        self, X: ArrayLike, y: ArrayLike | None = None, *args: Any, **kwargs: Any
    ) -> Any:
        """`fit`, with the same arguments, and then `transform(X)`."""
        return self.fit(X, y, *args, **kwargs).transform(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Names for the columns of the codes: the class's name in lower case, and a number."""
        self._check_fitted()
        if input_features is not None:
            given = np.asarray(input_features).tolist()
            if self._column_names and given != self._column_names:
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(given) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to {self.n_features_in_}."
                )
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{i}" for i in range(self.n_components_)], dtype=object)

    def _encoder(self) -> RowMap:
        """The fitted map, from a block of scaled rows to their codes, both on the device."""
        raise NotImplementedError

    def _to_codes(self, X: Array) -> Array:
        return self._map_scaled(self._encoder(), X)

    def _map_scaled(self, function: RowMap, X: Array) -> Array:
        to_device, dtype = kernels.active().to_device, float_type(X)
        return map_rows(lambda rows: function(to_device(self._scaling.apply(rows, dtype))), X)

    def _training_rows(self, X: Any, limits: tuple[Any, Any] | None = None) -> Rows:
        """Scaled, in float32 and on the device; and clipped to any `limits`."""
        scaling = self._scaling

        def prepare(rows: Array) -> Array:
            scaled = scaling.apply(rows, np.float32)
            return scaled if limits is None else scaled.clip(*limits, out=scaled)

        return training_rows(prepare, X)

    def _from_codes(self, codes: ArrayLike, decode: RowMap) -> Array:
        """For `inverse_transform`: decode, and go back to the units of the input."""
        codes = as_matrix(codes, "codes")
        if codes.shape[1] != self.n_components_:
            raise ValueError(
                f"codes has {codes.shape[1]} columns, but the model makes {self.n_components_}."
            )
        device = kernels.active()

        def restore(rows: Array) -> Array:
            scaled = device.to_host(decode(device.to_device(rows, float_type(rows))))
            return scaled * self._span + self._offset

        return map_rows(restore, codes)

    @property
    def _scaling(self) -> Scaling:
        return Scaling(self.scale_, self._offset, self._span)

    def _use_scaling(self, scaling: Scaling) -> None:
        self.scale_, self._offset, self._span = scaling

    @contextmanager
    def _running(self, checkpoint: FilePath | None, *data: Array) -> Iterator[Run]:
        """A run, whose history becomes the model's when it ends."""
        file = None
        if checkpoint is not None:
            file = Checkpoint(checkpoint, self._describe(), self._our_class()._defaults(), data)
        with closing(Run(draw_seed(self.random_state), self.verbose, self.callback, file)) as run:
            yield run
            run.save()
        self._seed, self.history_ = run.seed, run.history
        self.n_iter_ = run.history[-1]["iteration"] if run.history else 1

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("scale", self.scale, "auto", "columns", "global", None)
        if not isinstance(self.random_state, np.random.Generator | np.random.RandomState):
            check_integer("random_state", self.random_state, 0, None)
        if not isinstance(self.verbose, bool | np.bool_) and not is_integer(self.verbose):
            raise ValueError(f"verbose must be True or False, not {self.verbose!r}.")
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be a function or None, not {self.callback!r}.")


def draw_seed(random_state: Seed) -> int:
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(6))
    check_integer("random_state", random_state, 0, None)
    return draw_seed(np.random.default_rng()) if random_state is None else int(random_state)


def require_unit_range(X: Array, scaling: Scaling, advice: str) -> None:
    low, high = scaling.limits(X)
    if low.min() < -1e-6 or high.max() > 1 + 1e-6:
        column = np.maximum(-low, high - 1).argmax()
        scaled = (X[:, column] - scaling.offset[column]) / scaling.span[column]
        row = np.abs(scaled - 0.5).argmax()
        raise ValueError(
            f"Binary units need data in [0, 1], but row {row}, column {column} is "
            f"{scaled[row]:g}. {advice}"
        )


def warn_if_reconstruction_is_poor(X: Rows, reconstruct: RowMap, advice: str) -> None:
    """A model that does no better than each column's mean has learned nothing."""
    sample = X[sample_rows(len(X), 1000)]
    spread = float(sample.var(axis=0, dtype=np.float64).mean())
    if spread == 0:
        warn("Training learned nothing, because the rows are all equal. Check the data.")
    elif float(((reconstruct(sample) - sample) ** 2).mean(dtype=np.float64)) > 0.98 * spread:
        warn(
            "Training learned nothing: the rows are reconstructed no better than by the mean of "
            f"each column. {advice}"
        )

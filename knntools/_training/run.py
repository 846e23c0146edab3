"""One fit in progress: its random numbers, history, callback, progress bar and checkpoint.

A fit is a series of stages, and a stage a series of steps that change one array in place. Random
draws depend only on the seed and on the step, so those arrays and the count of finished steps are
all that a checkpoint needs in order to resume to the same result.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import kernels
from .._utils.arrays import Array
from ..io._model_file import Header
from .checkpoint import Checkpoint, WeightsDoNotFit


@dataclass(frozen=True)
class Step:
    """What a callback is given. `codes()` encodes the training rows with the current weights."""

    stage: str
    iteration: int
    loss: float
    seconds: float
    codes: Callable[[], Array] = field(repr=False)


Callback = Callable[[Step], object]


class Run:
    codes: Callable[[], Array]  # encodes the training rows with the current weights

    def __init__(self, seed: int, verbose: bool = False, callback: Callback | None = None) -> None:
        self.seed, self._verbose, self._callback = seed, verbose, callback
        self.history: list[dict[str, Any]] = []
        self.stopped = False  # by the callback
        self.notes: dict[str, Any] = {}  # numbers and lists for a checkpoint to hold
        self._checkpoint: Checkpoint | None = None
        self._done: dict[str, int] = {}
        self._is_finished = False  # the present stage, before its last step
        self._kept: dict[str, Array] = {}
        self._unclaimed: dict[str, Array] = {}  # from the checkpoint, and not yet restored
        self._bar: Any = None
        self._started = time.perf_counter()

    def use_checkpoint(self, checkpoint: Checkpoint, saved: Header | None) -> None:
        self._checkpoint = checkpoint
        if saved is None:
            self.save()  # finds out now if the file cannot be written
            return
        progress, self._unclaimed = saved["checkpoint"], saved["arrays"]
        self._done, self.notes = progress["done"], progress["notes"]
        self.continue_from(progress["seed"], progress["history"])

    def continue_from(self, seed: int, history: list[dict[str, Any]]) -> None:
        self.seed, self.history = seed, list(history)
        self._started -= history[-1]["seconds"] if history else 0

    def rng(self, purpose: str, step: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, step, *purpose.encode()])

    def iterations(self, stage: str) -> int:
        """How many times the stage has reported."""
        return next((r["iteration"] for r in reversed(self.history) if r["stage"] == stage), 0)

    def keep(self, name: str, state: Array) -> Array:
        """Put an array in every checkpoint from now on, after restoring it from the last."""
        if (saved := self._unclaimed.pop(name, None)) is not None:
            if saved.shape != state.shape:
                raise WeightsDoNotFit
            state[...] = kernels.active().to_device(saved)
        self._kept[name] = state
        return state

    def steps(self, stage: str, count: int, state: Array, reports: int = 0) -> Iterator[int]:
        """The steps of a stage that are still to do. `state` is restored if some are done.

        `reports` is the most iterations that the stage will report, if that is not `count`.
        """
        self.keep(stage, state)
        self._is_finished = False
        while (step := self._done.get(stage, 0)) < count and not self.stopped:
            if self._verbose and self._bar is None:
                self._bar = _progress_bar(stage, self.iterations(stage), reports or count)
            yield step
            self._done[stage] = count if self._is_finished else step + 1
            if self._checkpoint and self._checkpoint.is_due():
                self.save()
        self.close()

    def finish_stage(self) -> None:
        """Make this step the last of its stage."""
        self._is_finished = True

    def report(self, stage: str, loss: float) -> bool:
        """Record an iteration. True if the callback wants the fit to stop."""
        iteration, seconds = self.iterations(stage) + 1, time.perf_counter() - self._started
        self.history.append(
            {"stage": stage, "iteration": iteration, "loss": loss, "seconds": seconds}
        )
        if self._bar is not None:
            self._bar.set_postfix_str(f"loss {loss:.5g}", refresh=False)
            self._bar.update()
        if self._callback is not None:
            here = copy_context()  # the callback runs on the host, but the codes are made here
            step = Step(stage, iteration, loss, seconds, lambda: here.copy().run(self.codes))
            with kernels.on_host():
                self.stopped |= bool(self._callback(step))
        return self.stopped

    def save(self) -> None:
        """Write the checkpoint, unless the callback has left a step half done.

        Nor is a file replaced while it holds a stage that this run has yet to take up.
        """
        if self._checkpoint and not self.stopped and not self._unclaimed.keys() & self._done:
            progress = {
                "seed": self.seed,
                "done": self._done,
                "notes": self.notes,
                "history": self.history,
            }
            kept = {name: kernels.active().to_host(array) for name, array in self._kept.items()}
            self._checkpoint.write(progress, self._unclaimed | kept)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def _progress_bar(stage: str, done: int, total: int) -> Any:
    from tqdm import tqdm

    seconds_between = 0.1 if sys.stderr.isatty() else 10  # a log should not fill up with them
    return tqdm(desc=stage, initial=done, total=total, mininterval=seconds_between)

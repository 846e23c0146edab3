"""One fit in progress: its random numbers, history, callback, progress lines and checkpoint.

A fit is a series of stages, and a stage a series of steps that change one array in place. Random
draws depend only on the seed and on the step, so those arrays and the count of finished steps are
all that a checkpoint needs in order to resume to the same result.
"""

import time
from collections.abc import Callable, Iterator
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import kernels
from .._utils.arrays import Array
from .checkpoint import Checkpoint, is_from_first_release
from .progress import Progress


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

    def __init__(
        self, seed: int, verbose: bool, callback: Callback | None, checkpoint: Checkpoint | None
    ) -> None:
        self.seed = seed
        self.history: list[dict[str, Any]] = []
        self.stopped = False  # by the callback
        self.streak = 0  # how many batches in a row have converged
        self.scores: list[float] = []  # on validation rows, after each epoch
        self.is_old = bool(checkpoint and is_from_first_release(checkpoint.path))  # keep its rules
        self._verbose, self._callback, self._checkpoint = verbose, callback, checkpoint
        self._done: dict[str, int] = {}
        self._states: dict[str, Array] = {}
        self._progress: Progress | None = None
        self._started = time.perf_counter()

        if checkpoint and (saved := checkpoint.read()):
            progress, self._states = saved
            self._done, self.streak = progress["done"], progress["streak"]
            self.scores = progress.get("scores", [])
            self.continue_from(progress["seed"], progress["history"])
        else:
            self.save()  # finds out now if the file cannot be written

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
        if name in self._states:
            state[...] = kernels.active().to_device(self._states[name])
        self._states[name] = state
        return state

    def steps(self, stage: str, count: int, state: Array, reports: int = 0) -> Iterator[int]:
        """The steps of a stage that are still to do. `state` is restored if some are done.

        `reports` is the most iterations that the stage will report, if that is not `count`.
        """
        self.keep(stage, state)
        for step in range(self._done.get(stage, 0), count):
            if self.stopped:
                return
            if self._verbose and (self._progress is None or self._progress.stage != stage):
                self.close()
                self._progress = Progress(stage, self.iterations(stage), reports or count)
            yield step
            self._done[stage] = step + 1
            if self._checkpoint and self._checkpoint.is_due():
                self.save()

    def report(self, stage: str, loss: float) -> bool:
        """Record an iteration. True if the callback wants the fit to stop."""
        iteration, seconds = self.iterations(stage) + 1, time.perf_counter() - self._started
        self.history.append(
            {"stage": stage, "iteration": iteration, "loss": loss, "seconds": seconds}
        )
        if self._progress:
            self._progress.update(iteration, loss, seconds)
        if self._callback is not None:
            here = copy_context()  # the callback runs on the host, but the codes are made here
            step = Step(stage, iteration, loss, seconds, lambda: here.copy().run(self.codes))
            with kernels.on_host():
                self.stopped |= bool(self._callback(step))
        return self.stopped

    def save(self) -> None:
        """Write the checkpoint, unless the callback has left a step half done."""
        if self._checkpoint and not self.stopped:
            progress = {
                "seed": self.seed,
                "done": self._done,
                "streak": self.streak,
                "scores": self.scores,
                "history": self.history,
            }
            to_host = kernels.active().to_host
            self._checkpoint.write(progress, {name: to_host(a) for name, a in self._states.items()})

    def close(self) -> None:
        if self._progress:
            self._progress.close()
            self._progress = None

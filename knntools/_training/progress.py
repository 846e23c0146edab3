"""Show a fit's progress on standard error."""

import sys
import time
from typing import Any

_SECONDS_BETWEEN_LINES = 5


class Progress:
    """One stage of a fit: a tqdm bar on a terminal that has it, or else plain lines."""

    def __init__(self, stage: str, done: int, total: int) -> None:
        self.stage, self.total = stage, total
        self._unprinted = ""
        self._printed_at = -float("inf")
        self._bar: Any = None
        if sys.stderr.isatty():
            try:
                from tqdm import tqdm
            except ImportError:
                return
            self._bar = tqdm(desc=stage, initial=done, total=total)

    def update(self, iteration: int, loss: float, seconds: float) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(f"loss {loss:.5g}", refresh=False)
            self._bar.update()
            return
        self._unprinted = (
            f"{self.stage}: {iteration}/{self.total}, loss {loss:.5g}, {seconds:.0f} s"
        )
        if time.monotonic() - self._printed_at > _SECONDS_BETWEEN_LINES:
            self._print()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        elif self._unprinted:
            self._print()

    def _print(self) -> None:
        print(self._unprinted, file=sys.stderr, flush=True)
        self._unprinted, self._printed_at = "", time.monotonic()

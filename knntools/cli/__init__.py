"""The `knntools` command. Nothing heavy is imported until the arguments have been read."""

import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from ._arguments import parser

__all__: list[str] = []


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 2 for a mistake that the user can mend."""
    options = parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a label's letters
    shown = set()

    def show(message: object, *_: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            _say(message)

    try:
        with warnings.catch_warnings(action="always", category=UserWarning):
            warnings.showwarning = show  # type: ignore[assignment]
            module = importlib.import_module(options.module, __name__)
            getattr(module, options.command)(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        _say("interrupted")
        return 130
    except BrokenPipeError:
        # Python flushes standard output once more on exit, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (MemoryError, OSError, ValueError) as error:
        if isinstance(error, OSError) and error.filename:
            _say(f"error: {error.filename}: {error.strerror}")
        else:
            _say(f"error: {error}")
        return 2
    return 0


def _say(message: object) -> None:
    print("knntools:", *map(str.strip, str(message).splitlines()), file=sys.stderr, flush=True)

"""The `knntools` command. Nothing heavy is imported until the arguments have been read."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from .. import __version__

__all__: list[str] = []


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 2 for a mistake that the user can mend."""
    options = _parser().parse_args(arguments)
    try:
        from ._demo import demo

        demo(options.data, options.output or Path(f"knntools-{options.data}.png"), options.seed)
    except KeyboardInterrupt:
        print("knntools: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # Python flushes standard output once more on exit, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (MemoryError, OSError, ValueError) as error:
        print(f"knntools: {error}", file=sys.stderr)
        return 2
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="knntools", description="Learn the distance for k-nearest neighbours."
    )
    parser.add_argument("--version", action="version", version=f"knntools {__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", required=True)

    about = "compare DNet-kNN with plain kNN on handwritten digits, and draw its 2-D codes"
    demo = commands.add_parser("demo", help=about, description=about)
    demo.add_argument(
        "--data",
        choices=["digits", "usps"],
        default="digits",
        help="digits (the default) is bundled and quick; usps is the paper's, and takes minutes",
    )
    demo.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="the picture (default: knntools-DATA.png)"
    )
    demo.add_argument("--seed", type=int, default=0, help="for the split and the fit (default: 0)")
    return parser

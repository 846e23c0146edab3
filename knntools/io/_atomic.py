"""Write a file whole, or not at all."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def check_destination(path: Path) -> None:
    """Fail now, and not after a long fit, if a file cannot be put at `path`."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise OSError(f"Cannot write {path}: it is a folder or a device, not a file.")
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"Cannot write {path}: its folder is read-only.")


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends without an error."""
    check_destination(path)
    target = path.resolve()  # write through a link, as open() would
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.part")
    with naming_errors(path), _temporary(draft):
        with open(draft, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)


@contextmanager
def naming_errors(name: Path | str) -> Iterator[None]:
    """The system says that a disk is full, but not which file was being written."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(name)) from error


@contextmanager
def _temporary(draft: Path) -> Iterator[None]:
    """Remove the draft when the block ends, even by SIGTERM, which skips `finally` clauses."""

    def terminate(*_: object) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    # Only the main thread may set a handler, and a program's own handler is left alone.
    is_main = threading.current_thread() is threading.main_thread()
    if handles := is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        if handles:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        draft.unlink(missing_ok=True)

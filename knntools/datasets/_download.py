"""Find a data file on disk, or download it once."""

import hashlib
import http.client
import os
import sys
import urllib.request
from pathlib import Path
from typing import NamedTuple

from ..io._atomic import atomic_write


class RemoteFile(NamedTuple):
    """A file's place under the data folder, its checksum and size, and where it is published."""

    path: str
    sha256: str
    size: int
    urls: list[str]

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256


def cache_folder() -> Path:
    if base := os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA"):
        return Path(base, "knntools")
    return Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache") / "knntools"


def fetch(file: RemoteFile) -> bytes:
    """The file's checked content: from KNNTOOLS_DATA, or the cache, or else a download."""
    cached = cache_folder() / file.path
    advice = f"put it at {cached}, or at {file.path} under a folder that KNNTOOLS_DATA names"
    if folder := os.environ.get("KNNTOOLS_DATA"):
        own = Path(folder, file.path).expanduser()
        advice = f"put it at {own} or at {cached}"
        if own.is_file():
            if not file.matches(content := own.read_bytes()):
                raise OSError(
                    f"{own} is damaged or is another file: its sha256 checksum should be "
                    f"{file.sha256}. Replace it, or remove it to have it downloaded."
                )
            return content
    if cached.is_file() and file.matches(content := cached.read_bytes()):
        return content

    failures = []
    for url in file.urls:
        print(f"Downloading {url}", file=sys.stderr)
        try:
            content = _download(url, file)
        except (OSError, http.client.HTTPException) as error:
            failures.append(f"\n  {url}: {error}")
            continue
        cached.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(cached) as destination:
            destination.write(content)
        return content
    raise OSError(
        f"Could not download {cached.name} (sha256 {file.sha256}). Get it another way, and "
        f"{advice}. Tried:{''.join(failures)}"
    )


def _download(url: str, file: RemoteFile) -> bytes:
    with urllib.request.urlopen(url, timeout=30) as response:
        content = response.read(file.size + 1)  # never more: a wrong file could be any size
    if not file.matches(content):
        raise OSError(
            f"wrong checksum, so cut off or another file ({len(content):,} bytes read, "
            f"{file.size:,} expected)"
        )
    return content

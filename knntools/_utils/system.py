"""The memory and the cores that this process may use, within any container; and its own locks."""

import math
import os
import threading
from functools import cache
from pathlib import Path

_PROCESS, _CGROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")


def memory_limit() -> float:
    """Bytes of physical memory, or a control group's limit if lower. Infinite if unknown."""
    if not hasattr(os, "sysconf"):
        return math.inf
    files = [
        _words(f / n) for f in _groups("memory") for n in ("memory.max", "memory.limit_in_bytes")
    ]
    limits = [int(words[0]) for words in files if words and words[0].isdigit()]
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *limits])


def memory_in_use() -> int:
    """Bytes that this process holds, apart from mapped files. 0 if unknown."""
    words = _words(_PROCESS / "status")
    return 1024 * int(words[words.index("RssAnon:") + 1]) if "RssAnon:" in words else 0


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_cpu_quotas()])


@cache  # every launch of a kernel asks
def _cpu_quotas() -> list[int]:
    """In whole cores. A quota is the time that may be used in each period."""
    names = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
    pairs = [[word for name in names for word in _words(f / name)] for f in _groups("cpu")]
    return [math.ceil(int(p[0]) / int(p[1])) for p in pairs if len(p) == 2 and p[0].isdigit()]


def _groups(controller: str) -> list[Path]:
    """The folders of this process's control groups, of version 1 or 2, and of all above them."""
    folders = []
    for line in _words(_PROCESS / "cgroup", "\n"):
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root, group = _CGROUPS / (controllers and controller), Path(path.lstrip("/"))
            folders += [root / folder for folder in (group, *group.parents)]
    return folders


def _words(path: Path, separator: str | None = None) -> list[str]:
    try:
        return [word for word in path.read_text(errors="replace").split(separator) if word]
    except OSError:
        return []


class ProcessLock:
    """A lock for each process, since a forked child may inherit one that a thread was holding."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def __call__(self) -> threading.RLock:
        process = os.getpid()
        return self._locks.get(process) or self._locks.setdefault(process, threading.RLock())

"""What the benchmarks share: fair timing, peak memory, and a table of results."""

import platform
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_info


def seconds(work: Callable[[], object]) -> float:
    # Each library's idle threads spin for a moment, and would slow the next contestant.
    time.sleep(0.25)
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(*contestants: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each one's median time. They take turns after a warm-up, so noise falls on all alike."""
    times = [[seconds(work) for work in contestants] for _ in range(rounds + 1)]
    return np.median(times[1:], axis=0).tolist()


def in_new_process(code: str) -> tuple[list[float], float]:
    """The numbers that the code prints, and its peak memory in GB. For Linux."""
    # Not getrusage, whose figure starts from the peak of the parent process.
    peak = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    command = [sys.executable, "-c", f"{textwrap.dedent(code)}\n{peak}"]
    *numbers, kibibytes = map(float, subprocess.check_output(command, text=True).split())
    return numbers, kibibytes * 1024 / 1e9


def run(benchmarks: list[Callable[[], None]]) -> None:
    """Run the benchmarks that the command line names, or else all of them."""
    by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    if not set(sys.argv[1:]) <= by_name.keys():
        sys.exit(f"usage: {sys.argv[0]} [{' | '.join(by_name)} ...]")
    print(f"Python {platform.python_version()}, NumPy {np.__version__}, {platform.machine()}")
    for pool in threadpool_info():
        print(f"{pool['prefix']} {pool.get('architecture', '')}: {pool['num_threads']} threads")
    print("\n| Work | knntools | Against | Result | Target | |\n|---|--:|--:|--:|--:|---|")
    for name in sys.argv[1:] or by_name:
        by_name[name]()


def report_speed(work: str, ours: float, peer: str, theirs: float, target: float | None) -> None:
    """Without a target, it only compares."""
    ratio = theirs / ours
    cells = work, f"{ours:.3g} s", f"{peer} {theirs:.3g} s", f"{ratio:.2f}x"
    if target is None:
        _row(*cells, "", met=None)
    else:
        _row(*cells, f"{target:g}x", met=ratio >= target)


def report_limit(work: str, ours: float, limit: float, unit: str = "", against: str = "") -> None:
    shown = [f"{number:,.{0 if number > 100 else 2}f} {unit}" for number in (ours, limit)]
    _row(work, shown[0], against, "", shown[1], met=ours <= limit)


def report_floor(work: str, ours: float, peer: str, theirs: float, allowed: float) -> None:
    cells = f"{ours:.3f}", f"{peer} {theirs:.3f}", f"{ours - theirs:+.3f}", f"-{allowed:g}"
    _row(work, *cells, met=ours >= theirs - allowed)


def report_mean(work: str, scores: ArrayLike, target: float, against: str) -> None:
    """The mean over seeds, with its range."""
    mean = float(np.mean(scores))
    ours = f"{mean:.4f} ({np.min(scores):.4f} to {np.max(scores):.4f})"
    _row(work, ours, against, "", f"{target:.4f}", met=mean >= target)


def _row(*cells: str, met: bool | None) -> None:
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"| {' | '.join(cells)} | {verdict} |", flush=True)

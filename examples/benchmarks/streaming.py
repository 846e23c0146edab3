"""One epoch on a memory-mapped file of a million rows, against a tenth of it. For Linux.

    python examples/benchmarks/streaming.py [dnet | pretraining | improved | knca ...]

Memory is the process's peak, less the size of the file, whose pages are counted in it.
"""

import tempfile
from pathlib import Path

import numpy as np

from timing import in_new_process, report_limit, run


def measure(name: str, model: str) -> None:
    results = []
    for n in 100_000, 1_000_000:
        with tempfile.TemporaryDirectory() as folder:
            path, rng = Path(folder, "X.npy"), np.random.default_rng(0)
            centres = 0.4 * rng.standard_normal((10, 100), np.float32)
            np.save(path, rng.standard_normal((n, 100), np.float32) + centres[np.arange(n) % 10])
            (seconds, accuracy), peak = in_new_process(f"""
                import time, numpy as np
                from knntools import KNCA, DNetKNN
                X, y = np.load({str(path)!r}, mmap_mode="r"), np.arange({n}) % 10
                model = {model}.set_params(random_state=0)
                model.fit(X[:500], y[:500])  # to load the kernels
                start = time.perf_counter()
                model.fit(X, y)
                seconds = time.perf_counter() - start
                model.transform(X)
                print(seconds, model.score(X[:2000], y[:2000]))
            """)
            results.append((seconds, peak - path.stat().st_size / 1e9, accuracy))
    (small, _, _), (large, memory, accuracy) = results
    report_limit(f"{name}: time", large / small, 12, "x", f"{large:.0f} s and {small:.1f} s")
    report_limit(f"{name}: memory", memory, 2, "GB", f"training accuracy {accuracy:.3f}")


def dnet() -> None:
    measure("DNet-kNN", "DNetKNN(hidden_layers=(200, 200), pretrain_epochs=1, epochs=1)")


def pretraining() -> None:
    """The paper's network, whose widest layer would take 8 GB for all the rows."""
    measure("Pretraining", "DNetKNN(hidden_layers=(500, 500, 2000), pretrain_epochs=1, epochs=0)")


def improved() -> None:
    measure("Improved", "DNetKNN.improved(epochs=1)")


def knca() -> None:
    plain = "regularization=None, decision='vote'"
    measure("k-NCA", f"KNCA(10, {plain}, batch_size=1000, max_iter=3 * len(X) // 1000)")


if __name__ == "__main__":
    run([dnet, pretraining, improved, knca])

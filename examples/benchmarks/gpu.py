"""Check the CUDA back end against the CPU, and time it beside PyTorch on the same card.

    python examples/benchmarks/gpu.py [part ...]

Needs the `cuda` extra and PyTorch, and MNIST under KNNTOOLS_DATA. It downloads nothing. Each part
runs in a process of its own, because a fault on the card spoils every later call, and is stopped
at its time limit. The limits add up to less than eight minutes.

Under NUMBA_ENABLE_CUDASIM=1 the sizes are tiny. That tests this script; its times mean nothing.
"""

import os
import subprocess
import sys
import time
import traceback
from functools import partial
from pathlib import Path

import numpy as np

from knntools import KTSNE, DNetKNN, datasets, kernels, losses, metrics
from knntools.neighbors import targets_and_impostors

sys.path.append(str(Path(__file__).parents[2] / "tests/cuda"))
from agreement import CHECKS, data, disagreement

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
CARD = "cpu" if SIMULATED else "cuda"  # for PyTorch


failures = []


def row(work, result, target, met):
    if not met:
        failures.append(work)
    print(f"| {work} | {result} | {target} | {'met' if met else 'FAILED'} |", flush=True)


def compare(names, sizes):
    for name in names:
        try:
            worst = max(disagreement(name, n) for n in ([23] if SIMULATED else sizes))
            row(name, f"{worst:.2g} of the tolerance", "under 1", worst < 1)
        except Exception as error:
            traceback.print_exc()
            row(name, repr(error)[:200], "under 1", False)


def kernel_checks():
    compare([name for name in CHECKS if not name.startswith("fit")], [23, 257, 8191])


def estimator_checks():
    compare([name for name in CHECKS if name.startswith("fit")], [23, 257, 3001])


def median_seconds(work):
    """`work` returns the loss and the sum of the squared gradient, so it waits for the card."""
    times = []
    for _ in range(8):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return np.median(times[1:]), result


def race(work, codes, ours, theirs):
    import torch

    leaf = torch.tensor(codes, device=CARD, requires_grad=True)
    codes = kernels.active().to_device(codes)

    def with_knntools():
        value, gradient = ours(codes)
        return value, float((gradient * gradient).sum())

    def with_pytorch():
        value = theirs(leaf)
        return value.item(), torch.autograd.grad(value, leaf)[0].square().sum().item()

    (mine, result), (peer, expected) = median_seconds(with_knntools), median_seconds(with_pytorch)
    same = np.allclose(result, expected, rtol=1e-2)
    timing = f"{1000 * mine:.3g} ms; PyTorch {1000 * peer:.3g} ms; {peer / mine:.1f}x"
    row(work, timing + ("" if same else "; the results differ"), "5x", same and peer > 5 * mine)


@kernels.using("cuda")
def hinge():
    import torch

    n, m = (30, 2) if SIMULATED else (10_000, 30)
    codes, y = data(n, 30, np.float32, classes=3 if SIMULATED else 10)
    codes /= 8
    lists = targets_and_impostors(codes, y, 5, m)
    others = torch.tensor(np.hstack(lists), device=CARD)
    targets, impostors = map(kernels.active().to_device, lists)

    def pytorch(codes):
        d = (codes[others] - codes[:, None]).square().sum(dim=2)
        return (1 + d[:, :5, None] - d[:, None, 5:]).relu().sum()

    ours = partial(losses.triple_hinge, targets=targets, impostors=impostors)
    race(f"Hinge, {n:,} rows", codes, ours, pytorch)


@kernels.using("cuda")
def knca():
    import torch

    codes, y = data(30 if SIMULATED else 10_000, 30, np.float32, classes=3 if SIMULATED else 10)
    codes /= 8
    labels = torch.tensor(y, device=CARD)
    itself = torch.eye(len(y), dtype=torch.bool, device=CARD)
    wrong = itself | (labels[:, None] != labels)

    def log_e5(log_w):
        """By running sums, which are PyTorch's quickest way: five passes, and no loop on rows."""
        top = log_w.detach().amax(dim=1, keepdim=True)
        terms = w = (log_w - top).exp()
        for _ in range(4):
            terms = w * torch.nn.functional.pad(terms.cumsum(dim=1), (1, -1))
        return terms.sum(dim=1).log() + 5 * top[:, 0]

    def pytorch(codes):
        log_w = 2 * codes @ codes.T - codes.square().sum(dim=1)
        every, right = (log_e5(log_w.masked_fill(mask, -np.inf)) for mask in (itself, wrong))
        return (every - right).sum()

    race(f"5-NCA, {len(y):,} rows", codes, partial(losses.knca, y=y, k=5), pytorch)


def ktsne():
    X, y = data(30 if SIMULATED else 70_000, 50, np.float32, classes=3 if SIMULATED else 10)
    model = KTSNE(device="cuda", random_state=0)
    if SIMULATED:
        model.set_params(max_iter=3, perplexity=5)
    start = time.perf_counter()
    places = model.fit_transform(X)
    seconds, accuracy = time.perf_counter() - start, metrics.knn_accuracy(places, y)
    result = f"{seconds:.1f} s with compiling; 5-NN accuracy {accuracy:.3f}"
    row(f"kt-SNE, {len(X):,} rows", result, "30 s", seconds < 30 and accuracy > 0.95)


def mnist():
    folder = Path(os.environ.get("KNNTOOLS_DATA", "."), "mnist")
    if "KNNTOOLS_DATA" not in os.environ or len(list(folder.glob("*-ubyte.gz"))) < 4:
        raise FileNotFoundError("MNIST is not under KNNTOOLS_DATA")
    digits, n = datasets.load("mnist"), 60_000
    X, y, model = digits.X, digits.y, DNetKNN(device="cuda", random_state=0)
    if SIMULATED:
        X, y, n = X[:40, 400:405], y[:40] % 2, 30
        model.set_params(n_components=2, hidden_layers=(3,), pretrain_epochs=1, epochs=0)
    start = time.perf_counter()
    model.fit(X[:n], y[:n])
    seconds, error = time.perf_counter() - start, 1 - model.score(X[n:], y[n:])
    result = f"{seconds:.1f} s with compiling; test error {error:.2%}"
    row("The paper's MNIST fit", result, "60 s", seconds < 60 and error < 0.012)


SECONDS = {kernel_checks: 140, estimator_checks: 80, hinge: 30, knca: 35, ktsne: 55, mnist: 130}


def main(names):
    parts = {part.__name__: part for part in SECONDS}
    if names[:1] == ["--here"]:
        return parts[names[1]]()
    if not set(names) <= parts.keys():
        sys.exit(f"usage: {sys.argv[0]} [{' | '.join(parts)} ...]")
    try:
        with kernels.using("cuda"):
            print("| Work | Result | Target | |\n|---|---|--:|---|", flush=True)
    except ValueError as error:
        sys.exit(str(error))
    for name in names or parts:
        command, limit = [sys.executable, __file__, "--here", name], SECONDS[parts[name]]
        try:
            if status := subprocess.run(command, timeout=limit).returncode:
                row(name, f"exit status {status}", "", False)
        except subprocess.TimeoutExpired:
            row(name, f"stopped after {limit} s", "", False)


if __name__ == "__main__":
    main(sys.argv[1:])
    sys.exit(1 if failures else 0)

"""DNet-kNN's parts beside scikit-learn and PyTorch. Needs the `bench` extra.

    python examples/benchmarks/dnet.py [rbm | gradient | imports | memory ...]

Every library uses all the cores. Run it on an otherwise idle machine.
"""

from itertools import pairwise

import numpy as np
import torch
from sklearn.neural_network import BernoulliRBM

from knntools import RBM, DNetKNN, datasets
from knntools.losses import triple_hinge
from knntools.neighbors import targets_and_impostors
from knntools.network import Network
from knntools.optimize import conjugate_gradient

from timing import in_new_process, race, report_limit, report_speed, run


def filled(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).random(shape, dtype=np.float32)


def rbm() -> None:
    X = datasets.load("mnist").X[:60_000]
    v, h, W, dW = filled(200, 784), filled(200, 500), filled(784, 500), filled(784, 500)
    v_out, h_out = filled(100, 784), filled(100, 500)

    def products() -> None:
        for _ in range(3 * 600):
            np.matmul(v[:100], W, out=h_out)
            np.matmul(h[:100], W.T, out=v_out)
            np.matmul(v[100:], W, out=h_out)
            np.matmul(v.T, h, out=dW)

    # Whole fits of three epochs, with their input checks and copies.
    model = RBM(500, epochs=3, random_state=0)
    peer = BernoulliRBM(500, batch_size=100, n_iter=3, random_state=0)
    ours, theirs, bare = np.divide(
        race(lambda: model.fit(X), lambda: peer.fit(X), products, rounds=3), 3
    )
    report_speed("RBM epoch", ours, "scikit-learn", theirs, 2)
    report_speed("RBM epoch", ours, "bare products", bare, 0.75)


def gradient() -> None:
    """Replay every evaluation of a real fine-tuning run."""
    usps, train = datasets.load("usps"), np.arange(11_000) % 1100 < 800
    X, y = usps.X[train], usps.y[train]
    sizes = 256, 500, 500, 2000, 30
    start = DNetKNN(epochs=0, random_state=0).fit(X, y)._encoder_parameters
    network = Network(sizes, parameters=start)
    targets, impostors = targets_and_impostors(X, y, 5, 30)
    neighbours = torch.from_numpy(np.hstack([targets, impostors]))
    torch.set_flush_denormal(True)
    visits = []

    def ours(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        network.parameters = parameters
        value, slopes = triple_hinge(network.forward(X), targets, impostors)
        visits.append((parameters, int(slopes.any(axis=1).sum())))
        return value, network.backward(slopes)

    def pytorch(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        network.parameters = parameters
        layers = [[torch.from_numpy(a).requires_grad_() for a in layer] for layer in network.layers]
        codes = torch.from_numpy(X)
        for number, (W, b) in enumerate(layers, 1):
            codes = torch.addmm(b, codes, W)
            codes = codes if number == len(layers) else codes.sigmoid_()

        # Blocks of rows stay in the cache, which is much faster than all the rows at once.
        leaf, value = codes.detach().requires_grad_(), 0.0
        for rows in torch.arange(len(X)).split(200):
            others = leaf.index_select(0, neighbours[rows].ravel()).view(len(rows), -1, 30)
            d = (others - leaf[rows, None]).square().sum(dim=2)
            loss = (1 + d[:, :5, None] - d[:, None, 5:]).relu_().sum()
            loss.backward()
            value += loss.item()
        codes.backward(leaf.grad)
        return value, torch.cat([a.grad.ravel() for layer in layers for a in layer]).numpy()

    shapes = [(len(X), a, len(X), b, a, b) for a, b in pairwise(sizes)]
    arrays = [(filled(*s[:2]), filled(*s[2:4]), filled(*s[4:])) for s in shapes]
    outputs = [[np.ones_like(array) for array in layer] for layer in arrays]

    def products(active: int) -> None:
        for number, ((a, z, W), (a_out, z_out, dW)) in enumerate(zip(arrays, outputs, strict=True)):
            np.matmul(a, W, out=z_out)
            np.matmul(a[:active].T, z[:active], out=dW)
            if number:
                np.matmul(z[:active], W.T, out=a_out[:active])

    (value, slopes), (their_value, their_slopes) = ours(start), pytorch(start)
    assert np.isclose(value, their_value, rtol=1e-3)
    assert np.linalg.norm(slopes - their_slopes) < 1e-2 * np.linalg.norm(slopes)

    visits.clear()
    conjugate_gradient(ours, start, 100)
    path, active_rows = zip(*visits, strict=True)
    totals = race(
        lambda: [ours(x)[0] for x in path],
        lambda: [pytorch(x)[0] for x in path],
        lambda: [products(n) for n in active_rows],
        rounds=2,
    )
    mean, theirs, bare = np.divide(totals, len(path))
    report_speed("Loss + gradient", mean, "PyTorch", theirs, 1.5)
    report_speed("Loss + gradient", mean, "bare products", bare, 0.85)


def imports() -> None:
    code = """
        import time, numpy
        start = time.perf_counter()
        import knntools
        print(1000 * (time.perf_counter() - start))
    """
    median = np.median([in_new_process(code)[0] for _ in range(9)])
    report_limit("`import knntools`", float(median), 50, "ms")


def memory() -> None:
    _, peak = in_new_process("""
        import numpy as np
        from knntools import DNetKNN, datasets
        usps, train = datasets.load("usps"), np.arange(11_000) % 1100 < 800
        DNetKNN(random_state=0).fit(usps.X[train], usps.y[train])
    """)
    report_limit("Peak memory, USPS fit", peak, 1, "GB")


if __name__ == "__main__":
    run([rbm, gradient, imports, memory])

# %% [markdown]
# # Choosing k neighbours at random
#
# k-NCA makes kNN differentiable by letting each row draw its k neighbours at random. Row j has a
# weight w_j, which is larger if it is nearer. A subset's probability is the product of its weights,
# divided by e_k, the sum of those products over all the subsets of size k.

# %%
import math
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np

from knntools import losses, metrics, plot, subsets

rng = np.random.default_rng(0)
w, k = rng.random(12), 4
products = {subset: w[list(subset)].prod() for subset in combinations(range(len(w)), k)}
print(f"by listing {len(products)} subsets: {sum(products.values()):.6f}")
print(f"5 of 10,000 rows would need {math.comb(10_000, 5):.0e} subsets")

# %% [markdown]
# A subset of size a either leaves out the newest weight, or adds it to a subset of size a - 1. So
# take in the weights one at a time, and update e_0 to e_k. This is the **k-subset recurrence**, and
# it takes nk steps for n weights.

# %%
e = np.append(1.0, np.zeros(k))
for weight in w:
    e[1:] = e[1:] + weight * e[:-1]
print(f"by the recurrence: {e[k]:.6f}")
print(f"by the library:    {np.exp(subsets.log_partition([np.log(w)], k)[0]):.6f}")

# %% [markdown]
# Running the recurrence backwards gives the probability that each row is in the subset, which is
# what the gradient needs.

# %%
listed = sum(product for subset, product in products.items() if 0 in subset) / e[k]
print(f"row 0 is drawn: {listed:.6f} and {subsets.marginals([np.log(w)], k)[0, 0]:.6f}")

# %% [markdown]
# ## Why 1-NCA is too local
#
# With k = 1, a row's loss is low as soon as it has one close neighbour of its class. Here are two
# sets of codes that an encoder might make. In one, the classes are mixed, but every row has a
# partner. In the other, each class is a group. 1-NCA finds both perfect, though a vote of five
# fails on the first. 5-NCA tells them apart. docs/results.md shows how much a larger k helps when
# some labels are wrong.

# %%
y = np.arange(72) // 2 % 3
spots = 4.0 * rng.permutation(np.indices((6, 6)).reshape(2, -1).T)
layouts = {
    "Pairs": np.repeat(spots, 2, axis=0) + rng.normal(0, 0.2, size=(72, 2)),
    "Groups": np.array([[0, 0], [16, 0], [8, 14]])[y] + rng.normal(0, 1.5, size=(72, 2)),
}
figure, axes = plt.subplots(1, 2, figsize=(10, 5), layout="constrained")
for ax, (name, codes) in zip(axes, layouts.items(), strict=True):
    one, five = (losses.knca(codes, y, k)[0] / len(y) for k in (1, 5))
    title = f"{name}: 5-NN accuracy {metrics.knn_accuracy(codes, y, 5):.2f}"
    title += f"\nloss for a row: 1-NCA {one:.2f}, 5-NCA {five:.2f}"
    plot.embedding(codes, y, ax=ax).set_title(title)
figure.savefig("subsets.png")
plt.show()

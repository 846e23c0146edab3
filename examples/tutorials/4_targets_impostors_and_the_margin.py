# %% [markdown]
# # Targets, impostors and the margin
#
# A row's **targets** are its k nearest rows of its own class: the ones that should vote. Its
# **impostors** are its m nearest rows of each other class: the ones that might outvote them. The
# two classes here lie in stripes, so many rows have an impostor nearer than a target.

# %%
import matplotlib.pyplot as plt
import numpy as np

from knntools import LMNN, losses
from knntools.neighbors import targets_and_impostors

rng = np.random.default_rng(0)
y = np.arange(40) % 2
X = np.column_stack([rng.uniform(0, 20, 40), 0.6 * y + rng.normal(0, 0.1, 40)])
targets, impostors = targets_and_impostors(X, y, k=3, m=6)

# %% [markdown]
# Each row, target and impostor make a triple. With d the squared distance, the triple costs
# max(0, 1 + d(row, target) - d(row, impostor)). This is the triple hinge loss. It is zero once
# d(row, impostor) exceeds d(row, target) by the **margin** of 1.


# %%
def costs(codes):
    def d(others):
        return ((codes[others] - codes[:, None]) ** 2).sum(axis=2)

    return np.maximum(0, 1 + d(targets)[:, :, None] - d(impostors)[:, None, :])


print(f"by hand {costs(X).sum():.2f}, library {losses.triple_hinge(X, targets, impostors)[0]:.2f}")

# %% [markdown]
# LMNN lowers that loss with a linear encoder, and also pulls the targets closer. DNet-kNN lowers it
# with a deep encoder.

# %%
codes = LMNN(n_neighbors=3, scale="global").fit(X, y).transform(X)
for name, points in ("before", X), ("after", codes):
    triples = costs(points)
    print(f"{name}: {np.count_nonzero(triples)} of {triples.size} triples violate the margin")

# %% [markdown]
# The inner circle reaches one row's furthest target, and the outer circle adds the margin. No
# impostor should be inside the outer circle.

# %%
row = np.abs(X[:, 0] - 10).argmin()
figure, axes = plt.subplots(1, 2, figsize=(10, 5), layout="constrained")
for ax, points, title in zip(axes, (X, codes), ("Before", "After LMNN"), strict=True):
    points = points - points[row]
    reach = (points[targets[row]] ** 2).sum(axis=1).max()
    ax.scatter(*points.T, color="lightgrey")
    ax.scatter(0, 0, color="black", label="The row")
    ax.scatter(*points[targets[row]].T, label="Targets")
    ax.scatter(*points[impostors[row]].T, marker="X", label="Impostors")
    for squared, style in (reach, "-"), (reach + 1, "--"):
        ax.add_patch(plt.Circle((0, 0), np.sqrt(squared), fill=False, linestyle=style))
    width = 2.5 * np.sqrt(reach + 1)
    ax.set(title=title, aspect="equal", xlim=(-width, width), ylim=(-width, width))
axes[0].legend()
figure.savefig("margin.png")
plt.show()

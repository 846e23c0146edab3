# %% [markdown]
# # t-SNE against kt-SNE
#
# Let each row pick one neighbour at random, nearer rows more often. t-SNE finds an embedding in
# which those picks have the same probabilities as in the data. kt-SNE does the same for picks of k
# neighbours at once. The **perplexity** is roughly how many rows a single pick is spread over.

# %%
import matplotlib.pyplot as plt
import numpy as np

from knntools import KTSNE, affinities, datasets, metrics, plot

digits = datasets.load("digits")
X, y = digits.X[digits.y < 5], digits.y[digits.y < 5]

# %% [markdown]
# Here is the probability that the first row picks each of its nearest rows. At perplexity 2 and
# k = 1, only a few rows are ever picked. With k = 5, five must be, however low the perplexity.

# %%
for k in 1, 5:
    chances = affinities.data_marginals(X, k, perplexity=2)[[0]].data
    print(f"k = {k}:", np.sort(chances)[::-1][:8].round(2))

# %% [markdown]
# So at a low perplexity t-SNE keeps pairs together and lets the classes fall apart, while 5t-SNE
# keeps the classes whole. The upper two embeddings have a random start and no early exaggeration,
# as in the paper. With the defaults, in the lower two, k makes little difference.

# %%
settings = {
    "perplexity 2": {"perplexity": 2, "init": "random", "early_exaggeration": 1, "max_iter": 250},
    "defaults": {},
}
figure, axes = plt.subplots(2, 2, figsize=(9, 9), layout="constrained")
for pair, (name, options) in zip(axes, settings.items(), strict=True):
    for ax, k in zip(pair, (1, 5), strict=True):
        embedding = KTSNE(n_neighbors=k, random_state=0, **options).fit_transform(X)
        title = f"k = {k}, {name}: 13-NN accuracy {metrics.knn_accuracy(embedding, y, 13):.2f}"
        plot.embedding(embedding, y, ax=ax).set_title(title, fontsize=10)
figure.savefig("ktsne.png")
plt.show()

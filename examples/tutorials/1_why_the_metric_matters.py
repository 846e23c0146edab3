# %% [markdown]
# # Why the metric matters
#
# kNN has no weights to learn, so its accuracy depends on its distance. The wine table has 13
# chemical measurements of each wine, in 13 different units.

# %%
import matplotlib.pyplot as plt
import numpy as np

from knntools import KNCA, KNNClassifier, datasets, plot

wine = datasets.load("wine")
X, y, X_test, y_test = wine.X[::2], wine.y[::2], wine.X[1::2], wine.y[1::2]
print(f"raw columns:     {KNNClassifier().fit(X, y).score(X_test, y_test):.3f}")

# %% [markdown]
# A squared distance is a sum over the columns, and each column adds in proportion to its
# variance. Here one column makes up nearly all of the distance.

# %%
shares = X.var(axis=0) / X.var(axis=0).sum()
print(f"{wine.feature_names[shares.argmax()]} is {shares.max():.1%} of the distance")

# %% [markdown]
# Dividing each column by its standard deviation gives every column the same weight, useful or not.
# k-NCA goes further: it uses the labels to learn a linear encoder, here down to two dimensions.

# %%
spread = X.std(axis=0)
scaled = KNNClassifier().fit(X / spread, y)
print(f"scaled columns:  {scaled.score(X_test / spread, y_test):.3f}")
model = KNCA(2).fit(X, y)
print(f"learned encoder: {model.score(X_test, y_test):.3f}")

# %% [markdown]
# Both pictures show wines that were not trained on. The left one shows the two columns that add
# most to the raw distance, with the same scale on both axes.

# %%
figure, (before, after) = plt.subplots(1, 2, figsize=(10, 4.5), layout="constrained")
plot.embedding(X_test[:, np.argsort(-shares)[:2]], y_test, ax=before).set_title("Before")
plot.embedding(model.transform(X_test), y_test, ax=after).set_title("After k-NCA")
figure.savefig("metric.png")
plt.show()

# %% [markdown]
# # Audit a table
#
# We spoil the table of wines in three ways that real tables are spoiled, and see what comes back.
# It needs pandas.

# %%
import matplotlib.pyplot as plt
import pandas as pd

from knntools import audit, datasets, plot

wine = datasets.load("wine")
table = pd.DataFrame(wine.X, columns=wine.feature_names)
grower = pd.Series(wine.y).map({0: "Rossi", 1: "Bianchi", 2: "Ferrari"})
print(audit(table, grower, random_state=0))

# %%
grower[[10, 150]] = "Bianchi"  # two wrong labels
table.iloc[80, 0] /= 100  # a percentage that was typed as a fraction
table.loc[178], grower[178] = table.loc[30].round(1), grower[30]  # a row entered again, rounded

found = audit(table, grower, random_state=0)
print(found)

# %% [markdown]
# Each finding has rows as its evidence. A label is suspect because the rows that are most like its
# own have another. An outlier is unlike even its nearest rows.

# %%
row = found.suspects[0]
print(f"Row {row} says {grower[row]}, but these say {found.suggested[row]}:")
print(table.assign(grower=grower).iloc[[row, *found.label_evidence[row]], -5:])

row = found.outliers[0]
print(f"\nRow {row} beside its neighbours:")
print(table.iloc[[row, *found.neighbors[row]], :4])

# %% [markdown]
# Open the page in a browser to go through the findings. Its map is also here, as `embedding`.

# %%
found.save("wines.html")
ax = plot.embedding(found.embedding, grower)
ax.scatter(*found.embedding[found.suspects].T, 200, facecolors="none", edgecolors="black")
ax.set_title("The suspect labels are ringed")
ax.figure.savefig("audit.png")
plt.show()

# %% [markdown]
# # From a table to an explained answer
#
# This table of flats is made up, so we know what sets the rent: the area, the district and, without
# a lift, the floor. It has text, gaps and a useless column, as real tables do. It needs pandas.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from knntools import TabularKNNRegressor, plot

rng, n = np.random.default_rng(0), 1000
flats = pd.DataFrame(
    {
        "area": rng.uniform(25, 120, n).round(),
        "district": rng.choice(["centre", "harbour", "hills"], n),
        "floor": rng.integers(0, 7, n),
        "lift": rng.random(n) < 0.5,
        "door number": rng.integers(1, 200, n),
    }
)
rent = flats["area"] * flats["district"].map({"centre": 18, "harbour": 14, "hills": 10})
rent *= np.where(flats["lift"], 1, 1 - 0.05 * flats["floor"]) * rng.normal(1, 0.05, n)
flats.loc[rng.random(n) < 0.05, "floor"] = None

# %% [markdown]
# The frame goes in as it is. There is nothing to scale, fill in or encode.

# %%
model = TabularKNNRegressor(n_estimators=3, random_state=0).fit(flats[:800], rent[:800])
print(f"R^2 on new flats: {model.score(flats[800:], rent[800:]):.3f}")

# %% [markdown]
# An answer is a weighted mean of the rents of similar flats. The same weights give an interval,
# and `explain` lists the flats that count most. It also says how much each column moved this
# answer, where the importances are for the whole table.

# %%
flat = flats[800:801]
low, high = model.predict_quantiles(flat, [0.05, 0.95])[0]
print(flat, f"\nrent {model.predict(flat)[0]:.0f}, probably from {low:.0f} to {high:.0f}\n")
print(model.explain(flat))

# %%
figure, (left, right) = plt.subplots(
    1, 2, figsize=(13, 5), width_ratios=[3, 1], layout="constrained"
)
plot.explanation(model, flat, X=flats[:800], ax=left)
plot.importances(model, ax=right)
figure.savefig("explained.png")
plt.show()

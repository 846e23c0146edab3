# %% [markdown]
# # An RBM, one step at a time
#
# A restricted Boltzmann machine joins visible units v (pixels) to hidden units h by weights W.
# Given either layer, each unit of the other is on with a logistic probability.

# %%
import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit

from knntools import RBM, datasets, plot

X = datasets.load("digits").X / 16  # 8 x 8 pixels, in [0, 1]
rng = np.random.default_rng(0)
W, b, c = 0.1 * rng.normal(size=(64, 36)), np.zeros(64), np.zeros(36)

# %% [markdown]
# One step of contrastive divergence goes up from the data to the hidden units, down to a
# reconstruction, and up again. It then changes the weights to make the data more likely, and the
# reconstruction less likely. When the two match, the weights stop changing.


# %%
def step(v, rate=0.1):
    h = expit(v @ W + c)  # up
    states = rng.random(h.shape) < h  # sample on or off, so each unit carries one bit at most
    v_again = expit(states @ W.T + b)  # down
    h_again = expit(v_again @ W + c)  # and up

    W[...] += rate * (v.T @ h - v_again.T @ h_again) / len(v)
    b[...] += rate * (v - v_again).mean(axis=0)
    c[...] += rate * (h - h_again).mean(axis=0)
    return np.mean((v - v_again) ** 2)


for number in range(3):
    print(f"step {number + 1}: squared error {step(X[:100]):.4f}")

# %% [markdown]
# Training repeats that step on many random batches. `RBM` does the same, but adds weight decay and
# momentum. With momentum, the same number of steps reaches a lower error.

# %%
errors = [step(X[rng.choice(len(X), 100)]) for _ in range(1800)]
rbm = RBM(36, epochs=100, random_state=0).fit(X)
print(f"by hand {np.mean(errors[-18:]):.4f}, with momentum {rbm.history_[-1]['loss']:.4f}")

# %% [markdown]
# A hidden unit's weights, drawn as an image, are its filter: the pattern that turns it on.

# %%
figure, (curve, filters) = plt.subplots(1, 2, figsize=(10, 4.5), layout="constrained")
curve.plot(errors, label="by hand")
curve.plot(18 * np.arange(1, 101), [record["loss"] for record in rbm.history_], label="RBM")
curve.set(xlabel="Step", ylabel="Squared error of a pixel")
curve.legend()
plot.filters(rbm, ax=filters).set_title("The filters of RBM")
figure.savefig("rbm.png")
plt.show()

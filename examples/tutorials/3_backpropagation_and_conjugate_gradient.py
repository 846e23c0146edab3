# %% [markdown]
# # Backpropagation and conjugate gradient
#
# A network with one hidden layer computes a = logistic(X W1 + b1), and then codes = a W2 + b2.
# We train its codes to match the one-hot classes of the irises, with a squared error as the loss.

# %%
import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit

from knntools import datasets
from knntools.network import Network
from knntools.optimize import check_gradient, conjugate_gradient

iris = datasets.load("iris")
X, wanted = iris.X - iris.X.mean(axis=0), iris.y[:, None] == np.unique(iris.y)
network = Network([4, 8, 3], random_state=0)
start = network.parameters.copy()

# %% [markdown]
# Backpropagation is the chain rule, from the last layer to the first. `delta` is the gradient of
# the loss with respect to a layer's weighted sums, before the logistic function.


# %%
def by_hand(parameters, slope=lambda a: a * (1 - a)):
    network.parameters = parameters
    (W1, b1), (W2, b2) = network.layers
    a = expit(X @ W1 + b1)
    miss = a @ W2 + b2 - wanted

    delta2 = 2 * miss
    delta1 = delta2 @ W2.T * slope(a)
    parts = X.T @ delta1, delta1.sum(axis=0), a.T @ delta2, delta2.sum(axis=0)
    return (miss**2).sum(), np.concatenate([part.ravel() for part in parts])


def by_network(parameters):
    network.parameters = parameters
    miss = network.forward(X) - wanted
    return (miss**2).sum(), network.backward(2 * miss)


# %% [markdown]
# A wrong gradient often still trains, only badly. So compare it with finite differences: a
# correct gradient has a relative error below about 1e-6.

# %%
print(f"by hand:            {check_gradient(by_hand, start):.0e}")
print(f"Network:            {check_gradient(by_network, start):.0e}")
print(f"with a wrong slope: {check_gradient(lambda x: by_hand(x, lambda a: a), start):.0e}")

# %% [markdown]
# Steepest descent zigzags down a narrow valley, even with a search for the best length of each
# step. Conjugate gradient mixes in the last direction, so that a step does not undo the one before.
# Restarting it at every step makes it forget that direction, which gives steepest descent.

# %%
steepest, conjugate, x = [], [], start
for _ in range(100):
    x = conjugate_gradient(by_network, x, 1, callback=lambda _, value: steepest.append(value)).x
conjugate_gradient(by_network, start, 100, callback=lambda _, value: conjugate.append(value))

figure, ax = plt.subplots(layout="constrained")
ax.semilogy(steepest, label="Steepest descent")
ax.semilogy(conjugate, label="Conjugate gradient")
ax.set(xlabel="Line search", ylabel="Loss")
ax.legend()
figure.savefig("descent.png")
plt.show()

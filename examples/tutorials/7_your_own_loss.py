# %% [markdown]
# # Your own loss
#
# A method is an encoder, a loss and an optimiser. A loss takes the codes, and returns its value and
# its gradient. This one gives each digit a place on a circle, and pulls that digit's codes there.

# %%
import matplotlib.pyplot as plt
import numpy as np

from knntools import KNNClassifier, datasets, plot
from knntools.network import Network
from knntools.optimize import check_gradient, conjugate_gradient

digits = datasets.load("digits")
X, y, X_test, y_test = digits.X[::2] / 16, digits.y[::2], digits.X[1::2] / 16, digits.y[1::2]
places = np.column_stack([np.cos(y * np.pi / 5), np.sin(y * np.pi / 5)])
network = Network([64, 100, 50, 2], activation="relu", random_state=0)


def loss(codes):
    miss = codes - places
    squared = (miss**2).sum(axis=1, keepdims=True)
    return np.log(0.1 + squared).sum(), 2 * miss / (0.1 + squared)  # the log limits outliers' pull


def objective(parameters):
    network.parameters = parameters
    value, gradient = loss(network.forward(X))
    return value, network.backward(gradient)


assert check_gradient(loss, network.forward(X)) < 1e-6
network.parameters = conjugate_gradient(objective, network.parameters, max_iter=300).x

# %% [markdown]
# That is the whole method. Its codes can go to any classifier.

# %%
codes = network.forward(X_test)
accuracy = KNNClassifier().fit(network.forward(X), y).score(codes, y_test)
figure, ax = plt.subplots(figsize=(6, 6), layout="constrained")
plot.embedding(codes, y_test, ax=ax).set_title(f"Test rows: accuracy {accuracy:.2f}")
figure.savefig("own_loss.png")
plt.show()

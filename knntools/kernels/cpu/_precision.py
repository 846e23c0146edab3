"""When the forces on an embedding can be summed in float32, which takes half the time."""

import numpy as np


def working_type(width: float) -> type[np.floating]:
    """For an embedding whose coordinates span `width`.

    The weights change over a distance of about 1. In a wider embedding, float32 would blur that
    distance. In a narrower one, the forces could underflow.
    """
    return np.float32 if 1e-10 < width < 2e3 else np.float64

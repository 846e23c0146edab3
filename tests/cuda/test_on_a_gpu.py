import numpy as np
import pytest
from numpy.testing import assert_array_equal

from knntools import KNNClassifier, kernels

from agreement import CHECKS, disagreement
from support import ESTIMATORS, blobs, each, has_gpu, output, quick

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not has_gpu(), reason="needs a GPU")]


@pytest.mark.parametrize("n", [23, 257, 3001])
@pytest.mark.parametrize("name", CHECKS)
def test_the_card_agrees_with_the_cpu(name, n):
    assert disagreement(name, n) < 1


@each(ESTIMATORS)
def test_a_seed_gives_the_same_model_again(cls):
    X, y = blobs(700, apart=1)
    first, again = (output(quick(cls, device="cuda").fit(X, y), X) for _ in range(2))
    assert_array_equal(first, again)


def test_the_card_still_works_after_it_ran_out_of_memory():
    with pytest.raises(MemoryError, match="GPU is out of memory"), kernels.using("cuda"):
        kernels.active().xp.empty(2**40, np.float32)
    assert KNNClassifier(device="cuda").fit(*blobs()).score() > 0.9

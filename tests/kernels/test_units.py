import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from knntools.kernels import cpu

import naive


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 4e-7), (np.float64, 1e-15)])
def test_the_logistic_function_is_accurate_everywhere(dtype, tolerance):
    z = np.append(np.linspace(-100, 100, 20_001), [-np.inf, -1e30, 1e30, np.inf]).astype(dtype)
    result = z.reshape(-1, 5).copy()
    cpu.activate(result, np.zeros(5, dtype), True)
    assert_allclose(result.ravel(), special.expit(z.astype(float)), rtol=tolerance, atol=1e-13)


def draw(shape, binary):
    z = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    means, states = z.copy(), np.empty_like(z)
    cpu.activate_and_sample(means, np.ones(shape[1], np.float32), binary, 2**63 + 5, states)
    return z + 1, means, states


def test_binary_states_come_from_the_counter_generator():
    z, means, states = draw((13, 37), True)
    assert_allclose(means, naive.logistic(z), rtol=1e-6)
    assert_array_equal(states.ravel(), naive.uniform_draws(2**63 + 5, z.size) < means.ravel())


def test_gaussian_states_have_independent_standard_normal_noise():
    z, means, states = draw((500, 100), False)
    noise = (states - means).ravel()
    assert_array_equal(means, z)
    assert stats.kstest(noise, "norm").pvalue > 0.01
    assert abs(np.corrcoef(noise[1:], noise[:-1])[0, 1]) < 0.02

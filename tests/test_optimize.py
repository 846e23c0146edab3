from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, rosen, rosen_der

from knntools.optimize import check_gradient, conjugate_gradient, lbfgs


def rosenbrock(x):
    return rosen(x), rosen_der(x)


@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_a_quadratic_is_solved_at_any_scale(scale):
    rng = np.random.default_rng(0)
    A, b = rng.normal(size=(30, 10)), rng.normal(size=30)

    def f(x):
        return scale * np.sum((A @ x - b) ** 2), 2 * scale * A.T @ (A @ x - b)

    assert_allclose(conjugate_gradient(f, np.zeros(10), 60).x, np.linalg.lstsq(A, b)[0], atol=1e-6)


def test_every_step_meets_the_wolfe_conditions_on_the_way_to_the_minimum():
    path = [np.array([-1.2, 1.0])]
    result = conjugate_gradient(rosenbrock, path[0], 100, callback=lambda x, _: path.append(x))
    assert_allclose(result.x, [1, 1], atol=1e-6)
    assert result.n_iter == len(path) - 1
    for x, new in pairwise(path[:15]):
        slope = rosen_der(x) @ (new - x)
        assert rosen(new) <= rosen(x) + 1e-4 * slope
        assert abs(rosen_der(new) @ (new - x)) <= 0.4001 * abs(slope)


def test_float32_stays_float32_and_the_start_is_untouched():
    seen, x0 = set(), np.zeros((2, 3), dtype=np.float32)

    def f(x):
        seen.add(x.dtype.name)
        return np.sum((x - 2.0) ** 2), 2 * (x.astype(float) - 2)

    assert_allclose(conjugate_gradient(f, x0, 5).x, np.full((2, 3), 2), atol=1e-5)
    assert seen == {"float32"}
    assert not x0.any()


def test_the_search_backs_away_from_nan():
    def f(x):
        return (np.nan, x * np.nan) if x[0] > 0.2 else ((x[0] - 0.1) ** 2, 2 * (x - 0.1))

    assert conjugate_gradient(f, [0.0], 10).x == pytest.approx(0.1)


def test_it_stops_at_a_zero_gradient_or_when_asked():
    assert conjugate_gradient(lambda x: (0.0, 0 * x), [1.0], 10).n_evaluations == 1
    assert conjugate_gradient(rosenbrock, [0.0, 3.0], 10, callback=lambda *_: True).n_iter == 1


def test_a_wrong_gradient_never_makes_the_value_worse():
    assert conjugate_gradient(lambda x: (x @ x, -x), np.ones(2), 5).value == 2


def test_bad_objectives_are_named():
    with pytest.raises(ValueError, match="not finite at x0"):
        conjugate_gradient(lambda x: (np.inf, x), [1.0], 1)
    with pytest.raises(ValueError, match="gradient of shape"):
        conjugate_gradient(lambda x: (1.0, np.ones(3)), [1.0], 1)


def test_check_gradient_tells_right_from_wrong():
    x = np.array([0.3, -2.0, 1.5])
    assert check_gradient(rosenbrock, x) < 1e-8
    assert check_gradient(lambda x: (rosen(x), 1.01 * rosen_der(x)), x) > 5e-3
    assert not check_gradient(lambda x: (rosen(x), x * np.nan), x) < 1


def test_lbfgs_reaches_scipys_minimum_in_about_as_many_calls():
    x0 = np.linspace(-1, 2, 20)
    theirs = minimize(rosenbrock, x0, jac=True, method="L-BFGS-B", tol=1e-14)
    ours = lbfgs(rosenbrock, x0, 1000, tol=1e-14, callback=lambda *_: False)
    assert_allclose(ours.x, theirs.x, atol=1e-5)
    assert ours.n_evaluations < 1.3 * theirs.nfev

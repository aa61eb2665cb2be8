import numpy as np
import pytest
from scipy.integrate import solve_ivp

from bench.learn import mackey_glass


def test_delay_equation_against_a_general_solver():
    pieces, x = [lambda t: np.zeros(1)], [1.2]
    for start in range(0, 85, 17):

        def slope(t, x, delayed=pieces[-1]):
            return 0.2 * delayed(t - 17) / (1 + delayed(t - 17) ** 10) - 0.1 * x

        solution = solve_ivp(
            slope, (start, start + 17), x, "DOP853", dense_output=True, rtol=1e-12, atol=1e-12
        )
        pieces.append(solution.sol)
        x = solution.y[:, -1]
    expected = [pieces[1 + t // 17](t)[0] for t in range(85)]
    np.testing.assert_allclose(mackey_glass.delay_equation(1.2, 85), expected, atol=1e-8)


def test_the_step_is_fine_enough_for_the_whole_chaotic_series():
    fine = mackey_glass.delay_equation(steps_per_unit=300)
    np.testing.assert_allclose(mackey_glass.delay_equation(), fine, atol=1e-5)


def test_discrete_map():
    x = mackey_glass.discrete_map()
    assert x[17] == pytest.approx(1.2 * 0.9**17)
    assert x[18] == pytest.approx(0.9 * x[17] + 0.2 * 1.2 / (1 + 1.2**10))


def test_split():
    split = mackey_glass.split(np.arange(2130.0))
    assert split.X_train[0].tolist() == [124, 118, 112, 106]
    assert (split.y_train[0], split.X_test[0, 0], split.X_test[-1, 0]) == (130, 1124, 2123)
    with pytest.raises(ValueError, match="2129"):
        mackey_glass.split(np.arange(2129.0))

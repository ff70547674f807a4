"""Our elementary functions against NumPy's and SciPy's, compiled and as plain Python."""

import numpy as np
import pytest
from scipy import special

from emberboost.backends.links import mapped
from emberboost.objectives import arithmetic

RNG = np.random.default_rng(0)
SMALL = np.append(0, RNG.choice([-1, 1], 500) * 10 ** RNG.uniform(-20, -0.01, 500))
WIDE = np.concatenate([SMALL, RNG.uniform(-700, 700, 500), RNG.uniform(-6, 6, 500)])
POSITIVE = np.concatenate([1 + SMALL, 10 ** RNG.uniform(-307, 308, 500), 2.0 ** np.arange(-9, 9, 0.5)])
CASES = {
    "exp": (np.exp, WIDE, 1e-15),
    "log": (np.log, POSITIVE, 1e-15),
    "log1p": (np.log1p, np.append(SMALL, POSITIVE), 1e-15),
    "expm1": (np.expm1, WIDE, 1e-12),
    "sigmoid": (special.expit, WIDE, 2e-15),
    "logit": (special.logit, np.append(abs(SMALL[1:]), 1 - 2.0**-53), 1e-12),
    "softplus": (lambda x: np.logaddexp(0, x), WIDE, 2e-15),
    "log_normal_tail": (lambda z: special.log_ndtr(-z), WIDE[WIDE > -35], 1e-11),
}


@pytest.mark.parametrize("name", CASES)
def test_accuracy_and_the_same_bits_compiled_or_not(name):
    function, (reference, x, tolerance) = getattr(arithmetic, name), CASES[name]
    np.testing.assert_allclose(mapped(function, x), reference(x), rtol=tolerance)
    assert mapped(function, x).tolist() == [function(value) for value in x.tolist()]


def test_extremes_saturate_and_nan_stays_nan():
    assert mapped(arithmetic.exp, np.array([-np.inf, 1e9, np.inf])) == pytest.approx(
        np.exp([-708, 708, 708]), abs=0, rel=1e-15
    )
    assert mapped(arithmetic.log, np.array([0, 5e-324])) == pytest.approx(-1022 * np.log(2))
    assert mapped(arithmetic.sigmoid, np.array([-np.inf, np.inf])) == pytest.approx([0, 1])
    assert np.isnan(mapped(arithmetic.exp, np.array([np.nan]))).all()

"""The accelerated failure time loss: log(time) is the margin plus `a` times noise of a standard distribution.

A row's time lies between its label `y` and `upper`; they are equal for an observed event. All is worked in logs, so
that rows far in a tail keep their slope.
"""

import math
from collections.abc import Callable

from emberboost.jit import inline
from emberboost.objectives.arithmetic import LOG_SQRT_TWO_PI, clamp, exp, expm1, log, log_normal_tail, sigmoid, softplus

# At z: the log density, its first and second derivatives, and the logs of the chances of being below and above z.
Shape = tuple[float, float, float, float, float]
_FAR = -1e300


@inline
def normal(z: float) -> Shape:
    return -0.5 * z * z - LOG_SQRT_TWO_PI, -z, -1.0, log_normal_tail(-z), log_normal_tail(z)


@inline
def logistic(z: float) -> Shape:
    p, below, above = sigmoid(z), -softplus(-z), -softplus(z)
    return below + above, 1 - 2 * p, -2 * p * (1 - p), below, above


@inline
def extreme(z: float) -> Shape:
    capped = min(z, 15.0)  # Past this the hazard is held constant, so that nothing overflows.
    hazard = exp(capped)
    summed = hazard * (1 + (z - capped))
    return capped - summed, 1 - hazard, -hazard, z if z < -40 else log(-expm1(-summed)), -summed


def survival_loss(shape: Callable[[float], Shape]) -> tuple[Callable[..., float], Callable[..., tuple[float, float]]]:
    """The negative log likelihood under a noise distribution, and its slopes."""

    def terms(y: float, upper: float, m: float, a: float) -> tuple[float, float, float]:
        z = (log(y) - m) / a
        if upper - y <= 1e-9 * y:  # An event needs no tails, and with a call of its own they are compiled away.
            density, slope, bend, _, _ = shape(z)
            return log(a * y) - density, slope / a, -bend / (a * a)
        density, slope, _, below, above = shape(z) if y > 0 else (_FAR, 0.0, 0.0, _FAR, 0.0)
        is_open = upper == math.inf
        density_2, slope_2, _, below_2, above_2 = (
            (_FAR, 0.0, 0.0, 0.0, _FAR) if is_open else shape((log(upper) - m) / a)
        )
        # The interval's chance, as a difference in whichever tail keeps more digits.
        outer, inner = (above, above_2) if above < below_2 else (below_2, below)
        chance = outer + log(-expm1(inner - outer))
        share, share_2 = exp(clamp(density - chance, _FAR, 30.0)), exp(clamp(density_2 - chance, _FAR, 30.0))
        gradient = (share_2 - share) / a
        return -chance, gradient, max(0.0, gradient * gradient - (share_2 * slope_2 - share * slope) / (a * a))

    def value(y: float, upper: float, m: float, a: float) -> float:
        return terms(y, upper, m, a)[0]

    def slopes(y: float, upper: float, m: float, a: float) -> tuple[float, float]:
        _, gradient, hessian = terms(y, upper, m, a)
        return gradient, hessian

    for function in (terms, value, slopes):
        function.__qualname__ = f"{shape.__name__}_{function.__name__}"
        inline(function)
    return value, slopes

"""Losses of one row and one output, as scalar functions that a back end compiles into its kernels.

Each takes the label `y`, the label's upper bound, the margin `m`, and the loss's own parameter `a`.
A `*_slopes` function gives the gradient and the hessian with respect to the margin.
"""

from emberboost.jit import inline
from emberboost.objectives.arithmetic import exp, log, log1p, sigmoid, softplus


@inline
def squared(y: float, upper: float, m: float, a: float) -> float:
    return (m - y) * (m - y)


@inline
def squared_slopes(y: float, upper: float, m: float, a: float) -> tuple[float, float]:
    """Of half the squared error, so that a row's hessian is 1."""
    return m - y, 1.0


@inline
def squared_log(y: float, upper: float, m: float, a: float) -> float:
    return squared(log1p(y), upper, m, a)


@inline
def squared_log_slopes(y: float, upper: float, m: float, a: float) -> tuple[float, float]:
    return squared_slopes(log1p(y), upper, m, a)


@inline
def absolute(y: float, upper: float, m: float, a: float) -> float:
    return abs(m - y)


@inline
def relative(y: float, upper: float, m: float, a: float) -> float:
    return abs(m - y) / max(abs(y), 2.0**-52)


@inline
def pinball(y: float, upper: float, m: float, a: float) -> float:
    return (m - y) * (1 - a if m > y else -a)


@inline
def pinball_slopes(y: float, upper: float, m: float, a: float) -> tuple[float, float]:
    """The true hessian is 0. These only choose the splits: the leaves are then refitted."""
    return (1 - a if m > y else -a if m < y else 0.0), 1.0


@inline
def huber(y: float, upper: float, m: float, a: float) -> float:
    error = abs(m - y)
    return 0.5 * error * error if error <= a else a * (error - 0.5 * a)


@inline
def huber_slopes(y: float, upper: float, m: float, a: float) -> tuple[float, float]:
    """The hessian is that of the parabola that touches the loss from above, so a step never overshoots."""
    curvature = 1.0 if abs(m - y) <= a else a / abs(m - y)
    return (m - y) * curvature, curvature


@inline
def logistic(y: float, upper: float, m: float, a: float) -> float:
    return softplus(m) - y * m


@inline
def logistic_slopes(y: float, upper: float, m: float, a: float) -> tuple[float, float]:
    p = sigmoid(m)
    return p - y, p * (1 - p)


@inline
def hit(y: float, upper: float, m: float, a: float) -> float:
    return 1.0 if (m > 0) == (y > 0.5) else 0.0


@inline
def poisson(y: float, upper: float, m: float, a: float) -> float:
    """The deviance, as are the next two; their slopes are those of half of it."""
    return 2 * (y * (log(y) - m) - y + exp(m))


@inline
def poisson_slopes(y: float, upper: float, m: float, a: float) -> tuple[float, float]:
    mean = exp(m)
    return mean - y, mean


@inline
def gamma(y: float, upper: float, m: float, a: float) -> float:
    return 2 * (m - log(y) + y * exp(-m) - 1)


@inline
def gamma_slopes(y: float, upper: float, m: float, a: float) -> tuple[float, float]:
    ratio = y * exp(-m)
    return 1 - ratio, ratio


@inline
def tweedie(y: float, upper: float, m: float, a: float) -> float:
    own = y * exp((1 - a) * log(y)) * (1 / ((1 - a) * (2 - a)))
    return 2 * (own - y * exp((1 - a) * m) * (1 / (1 - a)) + exp((2 - a) * m) * (1 / (2 - a)))


@inline
def tweedie_slopes(y: float, upper: float, m: float, a: float) -> tuple[float, float]:
    observed, expected = y * exp((1 - a) * m), exp((2 - a) * m)
    return expected - observed, (a - 1) * observed + (2 - a) * expected


@inline
def given_slopes(gradient: float, hessian: float, margin: float, a: float) -> tuple[float, float]:
    """For slopes that were worked out elsewhere, and come in place of the label and its bound."""
    return gradient, hessian


@inline
def class_slopes(y: float, p: float, margin: float, a: float) -> tuple[float, float]:
    """For class `a` of a softmax, given its probability."""
    return p - (y == a), p * (1 - p)

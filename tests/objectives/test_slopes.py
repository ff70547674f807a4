"""Gradients and hessians against numerical derivatives of the losses."""

import math
from itertools import product

import pytest

from emberboost.objectives import loss_named
from emberboost.params import Settings

MARGINS = [-3.1, -0.4, 0.3, 1.7, 4.2]
DISTRIBUTIONS = ["normal", "logistic", "extreme"]
TIMES = [(2.0, 2.0), (0.0, 1.5), (3.0, math.inf), (0.5, 4.0), (2.0, 2.01)]


def bound(name, **given):
    loss = loss_named(name, Settings.check("regression", given and {"objective": name, **given}))
    return loss, loss.parameters[0]


def derivative(function, x, step=1e-5):
    return (function(x + step) - function(x - step)) / (2 * step)


def assert_slopes(loss, a, label, margin, factor, has_true_hessian, tolerance=1e-6):
    gradient, hessian = loss.slopes(*label, margin, a)
    close = {"rel": tolerance, "abs": tolerance}
    assert gradient == pytest.approx(factor * derivative(lambda m: loss.value(*label, m, a), margin), **close)
    assert hessian >= 0
    if has_true_hessian:
        assert hessian == pytest.approx(derivative(lambda m: loss.slopes(*label, m, a)[0], margin), **close)


@pytest.mark.parametrize(
    ("name", "given", "labels", "factor", "has_true_hessian"),
    [
        ("squared_error", {}, [-2, 0, 5], 0.5, True),
        ("squared_log_error", {}, [-0.5, 0, 5], 0.5, True),
        ("absolute_error", {}, [-2, 0, 5], 0.5, False),
        ("quantile", {"quantiles": 0.8}, [-2, 0, 5], 1, False),
        ("huber", {"huber_delta": 1.5}, [-2, 0, 5], 1, False),
        ("binary", {}, [0, 1], 1, True),
        ("logistic", {}, [0, 0.3, 1], 1, True),
        ("poisson", {}, [0, 0.5, 7], 0.5, True),
        ("gamma", {}, [0.01, 1, 7], 0.5, True),
        ("tweedie", {"tweedie_power": 1.1}, [0, 0.5, 7], 0.5, True),
        ("tweedie", {"tweedie_power": 1.9}, [0, 0.5, 7], 0.5, True),
    ],
)
def test_pointwise_slopes(name, given, labels, factor, has_true_hessian):
    for y, margin in product(labels, MARGINS):
        assert_slopes(*bound(name, **given), (y, y), margin, factor, has_true_hessian)


@pytest.mark.parametrize("scale", [0.7, 2.0])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_survival_slopes(distribution, scale):
    for time, margin in product(TIMES, MARGINS):
        assert_slopes(*bound("aft", aft_distribution=distribution, aft_scale=scale), time, margin, 1, True, 1e-5)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_survival_rows_far_in_a_tail_still_pull_the_right_way(distribution):
    loss, a = bound("aft", aft_distribution=distribution, aft_scale=0.1)
    for (lower, upper), margin in product(TIMES, [-200, -30, -3, 5, 30, 200]):
        gradient, hessian = loss.slopes(lower, upper, margin, a)
        assert math.isfinite(gradient + hessian + loss.value(lower, upper, margin, a))
        if not lower <= math.exp(margin) <= upper:
            assert gradient * math.copysign(1, margin) > 1, (lower, upper, margin)


def test_a_huber_step_never_overshoots():
    loss, a = bound("huber", huber_delta=1.5)
    for margin in MARGINS:
        gradient, hessian = loss.slopes(0, 0, margin, a)
        assert margin - gradient / hessian == pytest.approx(0)

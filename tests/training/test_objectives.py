"""Every objective learns, starts from its best constant, and minds no scale of labels or weights."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn import metrics

from emberboost import Booster
from emberboost.errors import DataError, ParameterError
from tests.training.fitting import fit, mixed_rows, scattered
from tests.training.problems import PROBLEMS, last_metric, problem, weights_for


def pinball(y, m, level):
    return np.maximum(level * (y - m), (level - 1) * (y - m))


def normal_aft(lower, upper, m):
    with np.errstate(divide="ignore"):
        low, high = np.log(lower) - m, np.log(upper) - m
        return np.where(lower == upper, low**2 / 2, -np.log(stats.norm.cdf(high) - stats.norm.cdf(low)))


# By row, up to terms without the (n_rows, n_outputs) margins `m`.
LOSSES = {
    "binary": lambda y, m: np.logaddexp(0, m) - y * m,
    "logistic": lambda y, m: np.logaddexp(0, m) - y * m,
    "multiclass": lambda y, m: -np.take_along_axis(special.log_softmax(m, axis=1), y, axis=1),
    "squared_error": lambda y, m: (y - m) ** 2,
    "two_labels": lambda y, m: (y - m) ** 2,
    "custom": lambda y, m: (y - m) ** 2,
    "absolute_error": lambda y, m: abs(y - m),
    "huber": lambda y, m: special.huber(0.5, y - m),
    "quantile": lambda y, m: pinball(y, m, np.array([0.2, 0.9])),
    "squared_log_error": lambda y, m: (np.log1p(y) - m) ** 2,
    "poisson": lambda y, m: np.exp(m) - y * m,
    "gamma": lambda y, m: m + y * np.exp(-m),
    "tweedie": lambda y, m: y * np.exp(-m / 2) + np.exp(m / 2),
    "aft": lambda y, m: normal_aft(y[:, :1], y[:, 1:], m),
}


@pytest.mark.parametrize("spread", [0, 1], ids=["plain", "base margins"])
@pytest.mark.parametrize("name", LOSSES)
def test_the_start_is_the_best_constant(name, spread):
    rows = problem(name) | {"huber_delta": 0.5}
    y = np.column_stack([rows[key] for key in ("y", "lower_bound", "upper_bound") if key in rows])
    weight, offsets = weights_for(rows), spread * (1 + rows["X"][:, :1])
    rows |= {"base_margin": offsets[:, 0]} if spread else {}
    base = np.array(fit(**rows, weight=weight, max_iter=1).model.base)

    def loss(constant):
        return np.average(LOSSES[name](y, offsets + constant).sum(axis=1), weights=weight)

    assert loss(base) <= optimize.minimize(loss, base + 0.1, method="Powell").fun + 1e-9


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_objective_learns(name):
    booster = fit(**problem(name, 2000), subset=np.arange(2000) >= 1500, max_iter=25, max_depth=4)
    (values,) = booster.history["validation"].values()
    if name in ("ndcg", "map", "pairwise"):
        assert 1 - values[-1] < 0.8 * (1 - values[0])
    else:
        assert values[-1] < 0.9 * values[0]


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_scale_of_the_weights_does_not_matter(name):
    rows = problem(name) | {"max_iter": 4, "max_depth": 3}
    rows["base_margin"] = rows["X"][:, 6] / 9  # No ranked rows tie, as that is settled by a hash of all they hold.
    weight = weights_for(rows)
    expected = last_metric(fit(**rows, weight=weight))
    for factor in (1 / weight.sum(), 1e6, 1e-30, 1e30):
        assert last_metric(fit(**rows, weight=weight * factor)) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("factor", [1e-30, 1e-6, 1e6, 1e30])
@pytest.mark.parametrize(
    "name", ["squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie", "aft", "custom"]
)
def test_the_scale_of_the_labels_does_not_matter(name, factor):
    rows = problem(name) | {"max_iter": 4, "max_depth": 3}
    rows["weight"] = weights_for(rows)
    scaled = {key: rows[key] * factor for key in ("y", "lower_bound", "upper_bound") if key in rows}
    errors = fit(**rows | scaled).predict(rows["X"]) / factor - fit(**rows).predict(rows["X"])
    assert np.abs(errors).mean() < 1e-3


@pytest.mark.parametrize("factor", [1e-6, 1e6])
@pytest.mark.parametrize("name", ["ndcg", "map", "pairwise"])
def test_the_scale_of_relevance_does_not_matter(name, factor):
    rows = problem(name) | {"max_iter": 4, "max_depth": 3}
    rows["base_margin"] = rows["X"][:, 6] / 9
    assert last_metric(fit(**rows | {"y": rows["y"] * factor})) == pytest.approx(last_metric(fit(**rows)), abs=1e-3)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_squared_log_error_is_squared_error_on_logs_at_any_scale(factor):
    rows = problem("squared_log_error") | {"max_iter": 4}
    y = rows.pop("y") * factor
    expected = fit(**rows | {"objective": None}, y=np.log1p(y)).predict(rows["X"])
    np.testing.assert_allclose(fit(**rows, y=y).predict(rows["X"]), np.expm1(expected), rtol=1e-5)


@pytest.mark.parametrize(("shift", "factor"), [(0, 1), (0, 1e-9), (1e9, 1e3)])
@pytest.mark.parametrize("levels", [[0.5], [0.05, 0.75]])
def test_each_leaf_takes_the_weighted_quantile_of_its_rows_on_all_workers(levels, shift, factor):
    X, signal = mixed_rows(3000)
    y, weight = shift + factor * signal.round(1), np.random.default_rng(0).lognormal(size=3000)
    options = {"objective": "quantile", "quantiles": levels} if levels != [0.5] else {"objective": "absolute_error"}
    booster = fit("regression", X, y, weight=weight, max_iter=2, learning_rate=1, shares=scattered(3000, 3), **options)
    residuals = y[:, None] - booster.predict(X, "margin").reshape(3000, -1)
    for level, own, leaves in zip(levels, residuals.T, booster.predict(X, "leaf", (1, 2)).T, strict=True):
        totals, slack = np.bincount(leaves, weight), 1e-6 * factor
        assert np.count_nonzero(totals) > 20
        assert (np.bincount(leaves, weight * (own < -slack)) <= level * totals).all()
        assert (np.bincount(leaves, weight * (own <= slack)) >= level * totals).all()


@pytest.mark.parametrize("forest", [False, True])
def test_ascending_quantiles_never_cross(forest):
    X, y = mixed_rows(500)
    options = {"objective": "quantile", "quantiles": [0.4, 0.5, 0.6], "max_iter": 10, "forest": forest}
    booster = Booster.from_bytes(fit("regression", X, y, **options).to_bytes())
    margins = booster.predict(X, "margin")
    assert (np.diff(margins) < 0).any()
    np.testing.assert_array_equal(booster.predict(X), np.sort(margins))


def test_a_fit_goes_on_from_sorted_quantiles():
    rows = problem("quantile")
    assert fit(**rows, max_iter=2, start=fit(**rows, max_iter=2)).to_bytes() == fit(**rows, max_iter=4).to_bytes()


def test_other_outputs_of_the_quantile_objective_keep_their_places():
    X, y = mixed_rows(500)
    for labels, levels in [(y, [0.9, 0.1]), (np.c_[y + 9, y], 0.3)]:
        first, second = fit("regression", X, labels, objective="quantile", quantiles=levels, max_iter=2).predict(X).T
        assert (first > second).all()


def test_quantiles_cover_their_share_of_new_rows():
    X, y = mixed_rows(8000)
    options = {"objective": "quantile", "quantiles": [0.1, 0.5, 0.9], "max_iter": 30, "max_depth": 3, "subsample": 0.7}
    predicted = fit("regression", X[:5000], y[:5000], **options).predict(X[5000:])
    np.testing.assert_allclose((y[5000:, None] <= predicted).mean(axis=0), [0.1, 0.5, 0.9], atol=0.03)


@pytest.mark.parametrize("name", ["absolute_error", "poisson", "binary"])
def test_no_step_passes_the_cap(name):
    booster = fit(**problem(name), max_iter=3, max_delta_step=0.2, learning_rate=0.5)
    assert np.abs(booster.model.forest.nodes["value"]).max() == pytest.approx(0.1)


@pytest.mark.parametrize("objective", ["squared_error", "absolute_error", "poisson", "huber"])
def test_several_labels_are_as_separate_fits_even_at_other_scales(objective):
    X, signal = mixed_rows(400)
    y = np.column_stack([np.exp(signal / 2), 1e-4 * signal**2])
    together = fit("regression", X, y, objective=objective, max_iter=3).predict(X)
    for own, predicted in zip(y.T, together.T, strict=True):
        np.testing.assert_allclose(
            predicted, fit("regression", X, own, objective=objective, max_iter=3).predict(X), 1e-4
        )


@pytest.mark.parametrize("distribution", ["normal", "logistic", "extreme"])
def test_censored_times_are_not_taken_for_events(distribution):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (4000, 1)).astype(float)
    noise = {"normal": rng.normal, "logistic": rng.logistic, "extreme": lambda size: -rng.gumbel(size=size)}
    time = np.exp(1 + X[:, 0] + 0.5 * noise[distribution](size=4000))
    bounds = {"lower_bound": np.minimum(time, 6), "upper_bound": np.where(time < 6, time, np.inf)}
    booster = fit(
        "regression", X, **bounds, aft_distribution=distribution, aft_scale=0.5, max_iter=12, learning_rate=0.5
    )
    np.testing.assert_allclose(booster.predict(np.array([[0.0], [1.0]])), np.exp([1, 2]), rtol=0.06)


def test_losses_of_one_name_do_not_share_compiled_code():
    X = np.zeros((2, 1))
    timed = fit("regression", X, [2.0, 8.0], objective="aft", aft_distribution="logistic", max_iter=1)
    soft = fit("regression", X, [0.2, 0.4], objective="logistic", max_iter=1)
    assert [timed.predict(X)[0], soft.predict(X)[0]] == pytest.approx([4, 0.3], rel=1e-4)


def test_base_margins_are_offsets():
    rows = problem("squared_error") | {"max_iter": 3}
    X, offsets = rows["X"], 5 * rows["X"][:, 6]
    booster = fit(**rows | {"y": rows["y"] + offsets}, base_margin=offsets)
    np.testing.assert_allclose(booster.predict(X, base_margin=offsets), fit(**rows).predict(X) + offsets, atol=1e-5)


@pytest.mark.parametrize("name", ["binary", "multiclass"])
def test_class_weights_are_factors_on_the_training_rows_weights(name):
    rows = problem(name) | {"max_iter": 3, "subset": (held_out := np.arange(300) % 5 == 0)}
    X, y, weight = rows["X"], rows["y"].astype(int), weights_for(rows)
    totals = np.bincount(y[~held_out], weight[~held_out])
    for given, factors in [("balanced", totals.mean() / totals), ({1: 4}, np.array([1, 4, 1, 1]))]:
        booster = fit(**rows, weight=weight, class_weight=given, shares=scattered(300, 2))
        np.testing.assert_allclose(booster.predict(X), fit(**rows, weight=weight * factors[y]).predict(X), atol=1e-5)
        expected = metrics.log_loss(y[held_out], booster.predict(X[held_out]), sample_weight=weight[held_out])
        assert last_metric(booster, "validation") == pytest.approx(expected)


@pytest.mark.parametrize(("given", "message"), [({7: 2}, "has the label 7"), ({0: 0, 1: 0}, "0 for every class")])
def test_class_weights_that_make_no_sense_are_refused(given, message):
    with pytest.raises(ParameterError, match=message):
        fit(**problem("binary"), class_weight=given)


@pytest.mark.parametrize(
    ("objective", "y"),
    [(name, 0.0) for name in ("poisson", "tweedie", "logistic", "huber", "quantile")]
    + [("logistic", 1.0), ("gamma", 3.0)],
)
def test_a_constant_label_is_predicted(objective, y):
    X = mixed_rows(50)[0]
    np.testing.assert_allclose(
        fit("regression", X, np.full(50, y), objective=objective, max_iter=5).predict(X), y, atol=1e-9
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_separable_classes_with_no_penalty_stay_finite(n_classes):
    X = (np.arange(60.0) % n_classes)[:, None]
    booster = fit("classification", X, X[:, 0], max_iter=120, learning_rate=1, reg_lambda=0, min_child_weight=0)
    assert np.isfinite(booster.predict(X, "margin")).all() and last_metric(booster) < 1e-9


@pytest.mark.parametrize("name", ["squared_error", "huber"])
def test_tiny_labels_are_learned_or_refused(name):
    X, y = mixed_rows(300)
    usual, small = (fit("regression", X, y * scale, objective=name, max_iter=3) for scale in (1, 2.0**-480))
    np.testing.assert_allclose(small.predict(X) * 2.0**480, usual.predict(X), atol=1e-6)
    with pytest.raises(DataError, match="scale the labels or weights up"):
        fit("regression", X, y * 1e-200, objective=name, shares=scattered(300, 2))


def test_rates_near_0_or_1_are_learned():
    X, offsets, factors = np.random.default_rng(0).random((2000, 2)), [0, 0, 1, 0], [1e-6, 1e-100, -1e-6, 0.5]
    signal, shares = np.tile(0.1 + X[:, :1], 4), [np.arange(0), np.arange(2000)]
    booster = fit("regression", X, offsets + factors * signal, objective="logistic", shares=shares)
    np.testing.assert_allclose((booster.predict(X) - offsets) / factors, signal, atol=0.02)

"""Our trees against those of the naive booster."""

import math

import numpy as np
import pytest

from emberboost.training import gradients
from tests.training.fitting import fit, scattered
from tests.training.naive import Naive
from tests.training.problems import splits_of, trees_of

COMMON = {"reg_lambda": 1.0, "min_child_weight": 0.5, "max_iter": 3, "learning_rate": 0.5, "max_depth": 3}
SETTINGS = [
    {},
    {"reg_lambda": 0.0, "min_child_weight": 3.0},
    {"reg_lambda": 25.0},
    {"reg_alpha": 2.0},
    {"min_split_gain": 4.0, "max_depth": 5},
    {"max_depth": 1},
    {"max_leaves": 9, "max_depth": 20},
    {"max_leaves": 7, "max_depth": 3},
    {"min_samples_leaf": 30},
    {"min_child_weight": 12.0},
    {"max_delta_step": 0.7},
    {"monotone_constraints": {0: 1, 1: -1, 3: 1}, "max_depth": 4},
    {"monotone_constraints": {0: -1}, "max_delta_step": 1.0, "reg_alpha": 0.5, "max_leaves": 6, "min_samples_leaf": 9},
]


def few_valued(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3, (n_rows, 4)).astype(float)
    signal = X[:, 0] * X[:, 1] / 2 + X[:, 0] / 2 + np.cos(X[:, 2]) + X[:, 3] / 3
    X[rng.random(n_rows) < 0.15, 2] = np.nan
    X[(X[:, 3] < -1) | (rng.random(n_rows) < 0.05), 3] = np.nan
    return X, signal + rng.normal(size=n_rows)


def task_of(objective):
    return "regression" if objective == "squared_error" else "classification"


def assert_agrees(objective, X, y, weight, settings, **layout):
    margins, gains = Naive(**settings).fit(objective, X, y, np.ones(len(X)) if weight is None else weight)
    booster = fit(task_of(objective), X, y, **settings, **layout, **({} if weight is None else {"weight": weight}))
    for nodes, expected in zip(trees_of(booster), gains, strict=True):
        np.testing.assert_allclose(np.sort(splits_of(nodes)["gain"]), expected, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(booster.predict(X, "margin").reshape(margins.shape), margins, atol=1e-5)


@pytest.mark.parametrize("given", SETTINGS, ids=lambda given: "-".join(given) or "plain")
@pytest.mark.parametrize("objective", ["squared_error", "binary", "multiclass"])
def test_weighted_trees_agree(objective, given):
    X, signal = few_valued(400, seed=SETTINGS.index(given))
    y = {"squared_error": signal, "binary": signal > 0, "multiclass": np.digitize(signal, [-0.5, 1])}[objective]
    assert_agrees(objective, X, y, np.random.default_rng(1).uniform(0.3, 2, len(X)), COMMON | given)


@pytest.mark.parametrize("given", SETTINGS, ids=lambda given: "-".join(given) or "plain")
def test_trees_agree_where_features_have_bins_enough_to_be_screened(given):
    X, y = few_valued(200, seed=SETTINGS.index(given))
    X += np.random.default_rng(2).integers(0, 20, X.shape) / 20
    assert_agrees("squared_error", X, y, None, COMMON | {"min_child_weight": 8.0} | given | {"max_iter": 1})


@pytest.mark.parametrize("given", [{"max_depth": 6}, {"max_leaves": 40, "max_depth": 50}, {"min_child_weight": 16.0}])
def test_unweighted_trees_agree_on_several_workers(given):
    X, y = few_valued(500)
    assert_agrees("squared_error", X, y, None, COMMON | given, shares=scattered(500, 3), sparse=True)


def test_a_leaf_may_weigh_exactly_the_least_weight():
    X, y = np.arange(6.0)[:, None], [0, 0, 0, 1, 1, 1]
    assert len(trees_of(fit("regression", X, y, max_iter=1, weight=np.full(6, 0.7), min_child_weight=2.1))[0]) == 3
    assert len(trees_of(fit("regression", X, y, max_iter=1, weight=np.full(6, 0.7), min_child_weight=2.11))[0]) == 1


def test_cover_is_the_sum_of_hessians():
    X, y = few_valued(300)
    weight = np.random.default_rng(0).uniform(0.5, 2, 300)
    booster = fit("regression", X, y, weight=weight, max_iter=1)
    (nodes,), leaves = trees_of(booster), booster.predict(X, "leaf")[:, 0]
    np.testing.assert_allclose(nodes["cover"][leaves], np.bincount(leaves, weight)[leaves], rtol=1e-6)
    assert nodes["cover"][0] == pytest.approx(weight.sum())


def lopsided(case):
    X, signal = few_valued(100_000 if case == "one positive" else 4000)
    weight, rng = np.ones(len(X)), np.random.default_rng(0)
    if case == "one huge label":
        X[0, 0] = 7
        return "squared_error", X, np.append(1e9, 1 + signal[1:] / 10), weight
    if case == "one positive":
        return "binary", X[:, :2], np.arange(len(X)) == 0, weight
    return "binary", X, signal > 0, 10 ** rng.uniform(-6, 6, len(X))


@pytest.mark.parametrize(
    ("case", "given"),
    [
        ("one huge label", {}),
        # The first stump takes the huge label away, so that the loss of the others shows.
        ("one huge label", {"learning_rate": 1.0, "reg_lambda": 0.0, "max_depth": 1, "max_iter": 40}),
        ("weights far apart", {"max_delta_step": 4.0}),
        ("one positive", {"max_delta_step": 4.0}),
    ],
)
def test_lopsided_rows_lose_nothing_to_fixed_point(case, given, monkeypatch):
    objective, X, y, weight = lopsided(case)
    settings = COMMON | {"reg_lambda": 1e-3, "min_child_weight": 0.0} | given

    def losses(m):
        own = weight * ((m - y) ** 2 if objective == "squared_error" else np.logaddexp(0, m) - y * m)
        return own.sum(), own[1:].sum()

    expected = losses(Naive(**settings).fit(objective, X, y, weight)[0][:, 0])
    # The second scale leaves each row the bits that it would have among 2**28 rows.
    for bits in (gradients.SUM_BITS, gradients.SUM_BITS - 28 + int(math.log2(len(X)))):
        monkeypatch.setattr(gradients, "SUM_BITS", bits)
        booster = fit(task_of(objective), X, y, weight=weight, **settings)
        assert losses(booster.predict(X, "margin")) == pytest.approx(expected, rel=1e-3)

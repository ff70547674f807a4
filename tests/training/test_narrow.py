"""Rounds whose gradients are summed as halves of one word."""

import numpy as np
import pytest

from emberboost.backends.cpu import dense, roots
from emberboost.training import gradients
from emberboost.training.grower import Grower
from tests.training.fitting import fit, mixed_rows, scattered
from tests.training.naive import Naive
from tests.training.problems import assert_same, problem, trees_of, weights_for

N_ROWS = 120_000  # Their sums overflow half a word several times.


@pytest.fixture
def kinds(monkeypatch):
    """Whether each round so far was narrow."""
    seen, compute = [], gradients.Gradients.compute

    def watched(self, *given):
        compute(self, *given)
        seen.append(bool(self.trees["is_narrow"][0]))

    monkeypatch.setattr(gradients.Gradients, "compute", watched)
    return seen


def fit_with_whole_words(given, monkeypatch):
    """On the narrow scale still, but by the kernels of the wide one."""

    def grow(self, trees, keys, grow=Grower.grow):
        trees["is_narrow"] = 0
        return grow(self, trees, keys)

    with monkeypatch.context() as patch:
        patch.setattr(Grower, "grow", grow)
        return fit(**given)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("binary", {}),
        ("squared_error", {"min_samples_leaf": 5, "colsample_by_tree": 0.7}),
        ("poisson", {"subsample": 0.8, "max_bins": 1000}),
        ("multiclass", {"colsample_by_tree": 0.7}),
        ("multiclass", {"max_bins": 300, "subset": np.arange(N_ROWS) % 10 == 0}),
        ("two_labels", {"max_leaves": 9}),
    ],
)
def test_half_words_give_the_sums_of_whole_ones_in_any_layout(name, options, kinds, monkeypatch):
    given = problem(name, N_ROWS) | options | {"max_iter": 2, "max_depth": 4}
    given["X"][:, 6] = given["X"][:, 6] > 3  # Nearly all rows are in one bin.
    # The heavy rows come first, so that a run of rows has far more than its share of the load.
    given["weight"] = np.sort(weights_for(given))[::-1] + 1
    expected = fit_with_whole_words(given, monkeypatch)
    monkeypatch.setattr(roots, "_LEAST_VALUES", 0)
    assert_same(fit(**given, threads=3), expected)
    assert_same(fit(**given, shares=scattered(N_ROWS, 3), sparse=True), expected)
    assert all(kinds)


@pytest.mark.parametrize("n_rows", [5_000, 40_000])
@pytest.mark.parametrize(
    ("n_features", "options"),
    [(8, {}), (19, {"colsample_by_tree": 0.6}), (28, {"min_samples_leaf": 5}), (61, {"subsample": 0.8})],
)
def test_the_size_of_the_cache_leaves_the_model_alone(n_rows, n_features, options, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    X[:, :3] = np.rint(X[:, :3])
    given, passes, passes_for = {"y": X.sum(axis=1), "max_iter": 2, **options}, [], dense.histograms.passes_for
    monkeypatch.setattr(dense.histograms, "passes_for", lambda *own: passes.append(passes_for(*own)) or passes[-1])
    monkeypatch.setattr(dense, "l1_bytes", lambda: 2**30)
    expected = fit("regression", X, **given)
    assert not np.any(passes)
    for size in (2**10, 2**15):
        monkeypatch.setattr(dense, "l1_bytes", lambda size=size: size)
        assert_same(fit("regression", X, **given), expected)
    assert np.any(passes) or n_features == 8


@pytest.mark.parametrize("name", ["squared_error", "binary", "multiclass"])
def test_narrow_trees_agree_with_float64(name, kinds):
    given, settings = problem(name, 40_000), {"reg_lambda": 1.0, "min_child_weight": 1.0, "max_iter": 2, "max_depth": 2}
    given["X"] = np.rint(given["X"][:, :4])
    margins, _ = Naive(**settings).fit(name, given["X"], given["y"], np.ones(40_000))
    found = fit(**given, **settings, learning_rate=0.5).predict(given["X"], "margin")
    np.testing.assert_allclose(found.reshape(margins.shape), margins, atol=1e-4)
    assert all(kinds)


@pytest.mark.parametrize(
    "cause", ["few rows", "whole steps", "a huge label", "small labels", "light rows", "a light segment"]
)
def test_all_bits_are_kept_where_they_matter(cause, kinds):
    n_rows = 30_000 if cause == "few rows" else 40_000
    (X, y), weight = mixed_rows(n_rows), np.ones(n_rows)
    y[: n_rows // 2] = -y[n_rows // 2 :]
    if cause == "a huge label":
        y[0] = 1e9
    elif cause == "small labels":
        y[:1000] *= 1e-5
        y[n_rows // 2 :][:1000] *= 1e-5
    elif cause == "light rows":
        weight[:2000] = 1e-5
    elif cause == "a light segment":
        weight[:20] = 1e-5
    given = {"whole steps": {"learning_rate": 1.0}, "a light segment": {"reg_lambda": 0.0}}.get(cause, {})
    fit("regression", X, y, weight=weight, max_iter=1, **given)
    assert kinds == [False]


@pytest.mark.parametrize("weight", [None, 0.1])
def test_a_leaf_among_many_rows_may_weigh_exactly_the_least_weight(weight, kinds):
    X, least = (np.arange(40_000) < 100)[:, None] * 1.0, 100 * (weight or 1)
    given = {"y": X[:, 0] + np.arange(40_000) % 2, "max_iter": 1}
    given |= {"weight": np.where(X[:, 0], weight, 1.0)} if weight else {}
    assert len(trees_of(fit("regression", X, **given, min_child_weight=least))[0]) == 3
    assert len(trees_of(fit("regression", X, **given, min_child_weight=1.001 * least))[0]) == 1
    assert kinds == [weight is None] * 2

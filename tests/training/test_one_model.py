"""The same rows, parameters and seed give the same bytes, in any layout."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from emberboost import Booster
from emberboost.backends import choice
from emberboost.backends.cpu import device
from emberboost.collective import Solo
from emberboost.data import Columns, Features
from emberboost.params import Settings
from emberboost.training import Plan, Resources, Unwatched, train_many, warm_up
from tests.training.fitting import batches_of, fit, mixed_rows, scattered
from tests.training.problems import PROBLEMS, assert_same, problem, splits_of, weights_for

OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "max_depth": st.integers(1, 8),
        "max_leaves": st.integers(2, 20),
        "max_bins": st.sampled_from([2, 7, 255, 1000]),
        "min_samples_leaf": st.integers(1, 8),
        "reg_alpha": st.just(0.1),
        "subsample": st.sampled_from([0.3, 0.8]),
        "sampling_method": st.just("gradient"),
        "colsample_by_tree": st.just(0.8),
        "colsample_by_level": st.just(0.8),
        "colsample_by_node": st.just(0.6),
        "monotone_constraints": st.just({0: 1, 5: -1}),
        "interaction_constraints": st.just([[0, 1, 2], [2, 3, 5]]),
        "categorical_features": st.just([2]),
        "random_state": st.integers(0, 9),
        "forest": st.just(True),
    },
)
LAYOUTS = st.fixed_dictionaries(
    {
        "threads": st.integers(1, 3),
        "sparse": st.booleans(),
        "batch_rows": st.sampled_from([7, 50, 10**9]),
        "budget": st.sampled_from([None, 1, 2000]),
    }
)


@pytest.mark.parametrize("name", PROBLEMS)
@settings(max_examples=8, derandomize=True, database=None, deadline=None)
@given(OPTIONS, LAYOUTS, st.integers(1, 4), st.integers(0, 999), st.sets(st.sampled_from("wvb")))
def test_any_layout_gives_the_same_model(name, options, layout, n_workers, seed, extras):
    rng, n_rows = np.random.default_rng(seed), 160
    rows = problem(name, n_rows, seed)
    rows |= {"weight": weights_for(rows)} if "w" in extras else {}
    rows |= {"subset": rng.random(n_rows) < 0.2} if "v" in extras else {}
    rows |= {"base_margin": rng.normal(size=n_rows) / 4} if "b" in extras else {}
    repeated = rng.integers(0, n_rows, n_rows)
    rows = {key: value[repeated] if isinstance(value, np.ndarray) else value for key, value in rows.items()}
    X = rows.pop("X").astype(np.float32)
    expected = fit(X=X.astype(np.float64), **rows, **options, max_iter=3)
    assert_same(fit(X=X, **rows, **options, **layout, max_iter=3, shares=scattered(n_rows, n_workers, seed)), expected)


@pytest.mark.parametrize("name", ["binary", "multiclass"])
def test_rows_sorted_by_label_and_one_class_a_worker(name):
    rows = problem(name) | {"max_iter": 5, "subsample": 0.7, "eval_metric": ["log_loss", "auc", "pr_auc", "accuracy"]}
    by_class = [np.flatnonzero(rows["y"] == label) for label in np.unique(rows["y"])]
    expected = fit(**rows)
    assert_same(fit(**rows, shares=by_class), expected)
    assert_same(fit(**rows, shares=[np.concatenate(by_class)]), expected)


@pytest.mark.parametrize("name", PROBLEMS)
def test_workers_with_few_rows_none_or_only_validation_rows(name):
    rows = problem(name, 40) | {"max_iter": 2, "subset": np.arange(40) >= 34, "subsample": 0.9}
    shares = [np.arange(0), np.arange(1), np.arange(1, 34), np.arange(34, 40)]
    assert_same(fit(**rows, shares=shares), fit(**rows))


def test_three_rows_on_two_workers():
    rows = {"task": "regression", "X": np.array([[1.0], [2], [3]]), "y": [1, 2, 9], "min_child_weight": 0}
    booster = fit(**rows, max_iter=3, shares=[np.array([2]), np.array([1, 0])])
    assert_same(booster, fit(**rows, max_iter=3))
    assert (np.diff(booster.predict(rows["X"])) >= 0).all() and np.ptp(booster.predict(rows["X"])) > 0


def test_no_weights_are_as_weights_of_one_and_rows_of_weight_zero_are_as_absent():
    rows = problem("binary") | {"max_iter": 3, "subsample": 0.6, "eval_metric": ["log_loss", "auc"]}
    kept = np.arange(300) % 3 > 0
    assert_same(fit(**rows, weight=kept), fit(**rows, shares=[np.flatnonzero(kept)]))


@pytest.fixture(scope="module")
def many_rows():
    """Enough for cuts to be sampled, bytes to be shared, and threads to split the work; a tenth are duplicates."""
    X, signal = mixed_rows(150_000)
    X[:15_000], signal[:15_000] = X[-15_000:], signal[-15_000:]
    return X.astype(np.float32), signal


@pytest.mark.parametrize(
    "options",
    [
        {"subsample": 0.5},
        {"max_bins": 1000, "min_samples_leaf": 5, "max_leaves": 20},
        {"objective": "quantile", "categorical_features": [2], "subsample": 0.5, "sampling_method": "gradient"},
    ],
    ids=["bytes", "16 bits", "refit"],
)
def test_many_rows(many_rows, options, tmp_path):
    X, y = many_rows
    rows = {"task": "regression", "y": y, "max_iter": 2, "subset": np.arange(len(y)) % 10 == 0, **options}
    expected = fit(X=X, **rows)
    assert_same(fit(X=X.astype(np.float64), **rows, threads=3, batch_rows=9000, shares=scattered(len(y), 1)), expected)
    spilled = {"budget": 100_000, "spill_dir": str(tmp_path), "batch_rows": 20_000}
    assert_same(fit(X=X, **rows, **spilled, threads=2, sparse=True, shares=scattered(len(y), 3)), expected)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("missing", [np.nan, 0])
@pytest.mark.parametrize("options", [{}, {"min_samples_leaf": 3, "subsample": 0.8, "max_bins": 400}])
def test_mostly_empty_features(missing, options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 150)) * (rng.random((6000, 150)) < 0.03)
    X[:, :7], signal = mixed_rows(6000)
    y = np.digitize(signal + 3 * X[:, 7:40].sum(axis=1), [-1, 1])
    X[rng.random(X.shape) < 0.002] = np.nan
    rows = {"task": "classification", "X": X, "y": y, "max_iter": 2, "missing": missing, **options}
    rows["subset"] = held_out = np.arange(6000) % 7 == 0
    booster = fit(**rows, sparse=True, threads=2, batch_rows=700, shares=scattered(6000, 3))
    assert_same(booster, fit(**rows))
    assert (splits_of(booster.model.forest.nodes)["feature"] >= 7).any()
    losses = -np.log(booster.predict(X)[np.arange(6000), y])
    assert booster.history["train"]["log_loss"][-1] == pytest.approx(losses[~held_out].mean())
    assert booster.history["validation"]["log_loss"][-1] == pytest.approx(losses[held_out].mean())


def test_a_huge_declared_width_changes_only_the_features_numbers():
    X, y = mixed_rows(500)
    narrow = scipy.sparse.csr_matrix(X)
    wide = scipy.sparse.csr_matrix((narrow.data, narrow.indices * 10**8, narrow.indptr), (500, 2**31 - 1))
    booster = fit("regression", wide, y, max_iter=3, shares=scattered(500, 2))
    np.testing.assert_array_equal(booster.predict(wide), fit("regression", X, y, max_iter=3).predict(X))


def test_string_columns():
    X, signal = mixed_rows(2000)
    codes = np.random.default_rng(1).integers(0, 60, 2000)
    table = pd.DataFrame({"x": X[:, 0], "city": [f"c{code}" if code else None for code in codes]})
    rows = {"task": "regression", "y": signal + codes % 5, "max_iter": 3, "subsample": 0.7}
    expected = fit(X=table, **rows)
    assert len(expected.model.forest.members)
    assert_same(fit(X=table, **rows, threads=2, batch_rows=90, budget=1, shares=scattered(2000, 3)), expected)
    assert_same(fit(X=table.astype({"city": "category"}), **rows), expected)


@pytest.mark.parametrize("n_bytes", [1, 2**16, 2**18, 2**20])
@pytest.mark.parametrize("options", [{"max_depth": 9}, {"max_leaves": 60}])
def test_a_small_histogram_pool_changes_nothing(n_bytes, options, monkeypatch):
    rows = problem("multiclass", 1500) | {"max_iter": 2, "max_bins": 40, "min_child_weight": 0.1, **options}
    expected = fit(**rows)
    monkeypatch.setattr(device, "POOL_BYTES", n_bytes)
    assert_same(fit(**rows, shares=scattered(1500, 1 + (n_bytes > 1))), expected)


@pytest.mark.parametrize("n_at_once", [1, 3])
@pytest.mark.parametrize("max_leaves", [2, 3, 4, 5, None])
def test_growing_a_rounds_trees_in_turns_changes_nothing(n_at_once, max_leaves, monkeypatch):
    rows = problem("multiclass") | {"max_iter": 8, "colsample_by_node": 0.5, "max_leaves": max_leaves}
    expected = fit(**rows)
    monkeypatch.setattr(choice, "CPU", replace(choice.CPU, rows_at_once=301 * n_at_once))
    assert_same(fit(**rows), expected)


@pytest.mark.parametrize("budget", [None, 1])
def test_fits_over_one_load_equal_separate_fits(budget):
    X, y = mixed_rows(400)
    start = fit("regression", X, y, max_iter=2, categorical_features=[2])
    variants = [
        {},
        {"categorical_features": [2]},
        {"max_bins": 16},
        {"start": start},
        {"objective": "absolute_error", "subsample": 0.5},
        {"categorical_features": [2], "max_depth": 2},
    ]
    fits = []
    for variant in variants:
        checked = Settings.check("regression", {"max_iter": 3} | {k: v for k, v in variant.items() if k != "start"})
        fits.append((Plan(checked, Columns(), start.model if "start" in variant else None), Unwatched()))
    batches = batches_of(X, {"label": y}, np.arange(400), batch_rows=150)
    for model, variant in zip(train_many(batches, fits, Resources(2, budget), Solo()), variants, strict=True):
        assert_same(Booster(model), fit("regression", X, y, max_iter=3, **variant))


@pytest.mark.parametrize("name", PROBLEMS)
def test_warming_up_changes_nothing(name):
    rows = problem(name, 50)
    before = fit(**rows, max_iter=1)
    warm_up(Settings.check(rows["task"], {"objective": rows["objective"]}), Features.dense(np.zeros((1, 1))))
    assert_same(fit(**rows, max_iter=1), before)

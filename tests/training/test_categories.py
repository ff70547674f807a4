"""Set splits, and levels that match by name."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from emberboost.backends.cpu import device
from emberboost.errors import DataError, ParameterError
from tests.training.fitting import fit, scattered
from tests.training.problems import last_metric, splits_of

STUMP = {"max_iter": 1, "max_depth": 1, "learning_rate": 1, "reg_lambda": 0, "min_child_weight": 0}


def cities(*names):
    return pd.DataFrame({"city": list(names)})


def test_one_split_takes_the_best_of_all_sets():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 8, 8000)
    y = rng.normal(size=8)[codes] + rng.normal(size=8000)
    sides = [(bits >> codes) & 1 == 1 for bits in range(1, 128)]
    best = max(sides, key=lambda side: side.sum() * (~side).sum() * (y[side].mean() - y[~side].mean()) ** 2)
    booster = fit("regression", codes[:, None], y, categorical_features=[0], **STUMP)
    expected = np.where(best, y[best].mean(), y[~best].mean())
    np.testing.assert_allclose(booster.predict(codes[:, None]), expected, atol=1e-6)


@pytest.mark.parametrize("like", ["a", "b", None])
def test_unseen_levels_are_missing_and_missing_is_learned(like):
    names = ["a", "b", None] * 100
    value = {"a": 0, "b": 10} | {None: 0 if like == "a" else 10 if like == "b" else 99}
    booster = fit("regression", cities(*names), [value[name] for name in names], **STUMP)
    np.testing.assert_allclose(booster.predict(cities(None, "new", "__unknown")), value[None], atol=1e-4)


def test_levels_match_by_name_in_any_order():
    names = list("abcd") * 50
    booster = fit("regression", cities(*names), [0, 1, 0, 1] * 50, **STUMP)
    for order in ("abcd", "dxcba"):
        table = cities("d", "a", "b", "c").astype(pd.CategoricalDtype(list(order)))
        for rows in (table, pa.Table.from_pandas(table)):
            np.testing.assert_allclose(booster.predict(rows), [1, 0, 1, 0], atol=1e-6)


def test_whole_numbers_name_themselves_and_a_fraction_is_an_error():
    X = np.tile([-5.0, 0, 7, 10**9], 50)[:, None]
    booster = fit("regression", X, [0, 1, 0, 1] * 50, categorical_features=[0], sparse=True, **STUMP)
    np.testing.assert_allclose(booster.predict(X[[3, 2]]), [1, 0], atol=1e-6)
    assert booster.predict(np.array([[8.0]])) == booster.predict(np.array([[np.nan]]))
    with pytest.raises(DataError, match=r"holds 0\.5"):
        booster.predict(np.array([[0.5]]))


def test_missing_zero_does_not_hide_the_commonest_string():
    booster = fit("regression", cities(*["a", "a", "b", None] * 50), [5, 5, 0, 0] * 50, missing=0, **STUMP)
    np.testing.assert_allclose(booster.predict(cities("a", "b", None)), [5, 0, 0], atol=1e-6)


def test_a_column_of_nothing_but_nulls_or_one_level_is_ignored():
    table = pd.DataFrame({"none": pd.Categorical([None] * 40, ["a"]), "one": ["a"] * 40, "x": np.arange(40)})
    assert list(fit("regression", table, table["x"], max_iter=2).importances()) == ["x"]


def test_thousands_of_levels_are_learned_and_scored_as_in_training():
    rng = np.random.default_rng(0)
    codes = np.minimum(rng.zipf(1.2, 30_000), rng.integers(1, 5000, 30_000))
    y, held_out = rng.normal(size=5000)[codes] + rng.normal(size=30_000), np.arange(30_000) % 4 == 0
    table = cities(*codes.astype(str))
    booster = fit("regression", table, y, subset=held_out, max_iter=15, learning_rate=0.3, min_samples_leaf=2)
    errors = (booster.predict(table) - y) ** 2
    assert len(booster.model.schema.categories[0].names) > 2000
    assert last_metric(booster) == pytest.approx(errors[~held_out].mean() ** 0.5)
    assert last_metric(booster, "validation") == pytest.approx(errors[held_out].mean() ** 0.5)
    assert last_metric(booster, "validation") < 0.9 * y.std()


def test_levels_that_are_only_noise_cost_little():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=8000), "id": rng.integers(0, 2000, 8000).astype(str)})
    rows = {"y": table["x"] + rng.normal(size=8000), "subset": np.arange(8000) % 2, "max_iter": 30, "max_depth": 4}
    with_noise, without = (last_metric(fit("regression", X, **rows), "validation") for X in (table, table[["x"]]))
    assert with_noise < 1.03 * without


def test_a_million_distinct_strings_take_bounded_memory(monkeypatch):
    monkeypatch.setattr(device, "POOL_BYTES", 2**20)  # Its untouched pages would be counted too.
    n_rows = 1_010_000
    ids = np.maximum(np.arange(n_rows), 9999)
    table = pa.table({"id": pa.array(ids).cast(pa.string())})
    frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    rows = {"task": "regression", "y": ids == 9999, "batch_rows": 50_000, **STUMP}
    fit(X=frame, **rows, shares=[np.arange(9000, 11_000)])  # Compiling is not what is measured.
    default, pool = pa.default_memory_pool(), pa.proxy_memory_pool(pa.default_memory_pool())
    pa.set_memory_pool(pool)
    tracemalloc.start()
    try:
        booster = fit(X=frame, **rows, shares=scattered(n_rows, 2))
        peak = tracemalloc.get_traced_memory()[1] + pool.max_memory()
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(default)
    assert peak < 300 * n_rows and len(booster.to_bytes()) < 2**18
    np.testing.assert_allclose(booster.predict(table[9998:10_001]), [1, 1, 0], atol=1e-4)


def test_a_set_split_respects_the_least_rows_of_a_leaf():
    X = np.repeat([0.0, 1, 2], [5, 100, 100])[:, None]
    booster = fit("regression", X, np.repeat([50, 0, 1], [5, 100, 100]), categorical_features=[0], min_samples_leaf=6)
    assert len(splits_of(booster.model.forest.nodes))
    assert min(np.unique(leaves, return_counts=True)[1].min() for leaves in booster.predict(X, "leaf").T) >= 6


def test_categories_have_no_order_to_constrain():
    with pytest.raises(ParameterError, match="no order"):
        fit("regression", cities("a", "b"), [0, 1], monotone_constraints={"city": 1})

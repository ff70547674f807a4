"""Very wide sparse rows, and the sparse store that serves them."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from emberboost.backends.cpu import placement, sparse, sparse_bins
from emberboost.backends.records import BYTE, SPARSE
from emberboost.training import cuts, dataset
from tests.training.fitting import fit, scattered

SETTINGS = [
    {},
    {"missing": 0.0},
    {"min_samples_leaf": 4, "max_leaves": 11},
    {"subsample": 0.7, "colsample_by_tree": 0.8, "colsample_by_level": 0.8, "colsample_by_node": 0.8},
    {"monotone_constraints": {0: 1, 3: -1, 4: 1}, "reg_alpha": 0.1, "min_child_weight": 0},
]


def long_tailed(n_rows, width, seed=0):
    rng = np.random.default_rng(seed)
    ranks = rng.zipf(1.3, (n_rows, 8)) % 10**6
    X = scipy.sparse.csr_matrix(
        (rng.integers(1, 4, ranks.size).astype(float), ranks.ravel() * 2039 % width, np.arange(n_rows + 1) * 8),
        shape=(n_rows, width),
    )
    return X, np.sin(ranks).sum(axis=1) + rng.normal(size=n_rows) / 4


def mostly_sparse(sizes, density, _):
    return np.where((np.arange(len(sizes)) < 9) & (density < 1), SPARSE, BYTE)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(5, 300), st.sampled_from(SETTINGS), st.integers(1, 3))
def test_the_sparse_store_gives_the_dense_stores_trees(seed, n_rows, given, n_workers):
    rng = np.random.default_rng(seed)
    X = rng.integers(-4, 9, (n_rows, 12)) * (rng.random((n_rows, 12)) < rng.random(12) ** 2) * 1.0
    y = X @ rng.normal(size=12) + rng.normal(size=n_rows)
    X[:, ::3][rng.random((n_rows, 4)) < 0.2] = np.nan
    X[:, 11] = X[:, 2]  # A tie between the stores.
    given = {**given, "max_iter": 3, "subset": np.arange(n_rows) % 5 == 4}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dataset, "choose_stores", lambda sizes, *_: np.full(len(sizes), BYTE))
        expected = fit("regression", X, y, **given)
        patch.setattr(dataset, "choose_stores", mostly_sparse)
        patch.setattr(sparse, "_BINS_A_THREAD", 8)
        found = fit("regression", X, y, shares=scattered(n_rows, n_workers, seed), threads=2, sparse=True, **given)
    assert found.to_bytes() == expected.to_bytes()


def test_the_greatest_width_costs_nothing_and_gives_the_trees_of_the_same_rows_stored_dense():
    X, y = long_tailed(600, 2**31 - 1)
    used = np.unique(X.indices)
    dense = scipy.sparse.csr_matrix((X.data, np.searchsorted(used, X.indices), X.indptr)).toarray()
    expected = fit("regression", dense, y, max_iter=5)
    fit("regression", X, y, max_iter=1).predict(X)  # Compiles.

    tracemalloc.start()
    booster = fit("regression", X, y, max_iter=5)
    predicted, contributions = booster.predict(X), len(booster.importances())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    nodes, expected_nodes = booster.model.forest.nodes, expected.model.forest.nodes.copy()
    expected_nodes["feature"] = np.where(expected_nodes["left"] > 0, used[expected_nodes["feature"]], -1)
    assert nodes.tobytes() == expected_nodes.tobytes()
    np.testing.assert_array_equal(predicted, expected.predict(dense))
    assert contributions > 5
    assert len(booster.to_bytes()) < 50_000
    assert peak < 100 * 2**20


def test_a_long_tail_gives_one_model_in_any_layout():
    X, y = long_tailed(60_000, 50_000_000)
    X.sum_duplicates()
    expected = fit("classification", X, np.digitize(y, [-1, 1]), max_iter=2)
    found = fit(
        "classification", X, np.digitize(y, [-1, 1]), max_iter=2, shares=scattered(len(y), 3), threads=2, budget=1
    )
    assert found.to_bytes() == expected.to_bytes()


def test_a_rare_feature_that_carries_signal_is_found():
    X, y = long_tailed(20_000, 50_000_000)
    X.indices[[80, 8000, 80_000]] = 49_999_999
    y[[10, 1000, 10_000]] += 100
    assert 49_999_999 in fit("regression", X, y, max_iter=1).importances()


@pytest.mark.parametrize("given", [*SETTINGS, {"min_split_gain": 0.5, "max_depth": 9}, {"max_leaves": 40}])
@pytest.mark.parametrize(("n_workers", "threads"), [(1, 1), (1, 3), (2, 2)])
def test_lists_of_many_runs_give_the_dense_stores_trees(given, n_workers, threads, monkeypatch):
    X, y = long_tailed(1500, 4000)
    X.sum_duplicates()
    X.data[X.indices % 5 == 0] *= np.random.default_rng(0).normal(size=np.count_nonzero(X.indices % 5 == 0))
    X.data[::97] = np.nan
    y, given = np.digitize(y, [-1, 1]), {**given, "max_iter": 4, "learning_rate": 0.7}
    monkeypatch.setattr(sparse, "_BINS_A_THREAD", 8)
    monkeypatch.setattr(sparse, "WORTH_A_THREAD", 1)
    monkeypatch.setattr(placement, "_SHARD_ROWS", 400)
    found = fit("classification", X, y, shares=scattered(len(y), n_workers), threads=threads, **given)
    monkeypatch.setattr(dataset, "choose_stores", lambda sizes, *_: np.full(len(sizes), BYTE))
    assert found.to_bytes() == fit("classification", X, y, **given).to_bytes()


def with_twins():
    X, y = long_tailed(500, 1000)
    X.sum_duplicates()
    return scipy.sparse.hstack([X, X * 3, X * -1]).tocsr(), y


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"missing": 0.0, "subset": np.arange(500) % 5 == 4},
        {"colsample_by_tree": 0.5},
        {"monotone_constraints": dict.fromkeys(range(1000), 1)},
        {"interaction_constraints": [list(range(1000, 2000))]},
    ],
)
def test_twins_are_left_out_only_where_they_cannot_win(given, monkeypatch):
    (X, y), n_dropped = with_twins(), []
    given = {"max_iter": 4, "max_depth": 8, **given}
    drop = sparse_bins.drop_twins
    monkeypatch.setattr(sparse_bins, "drop_twins", lambda *own: (n_dropped.append(own[3].sum()), drop(*own)))
    found = fit("regression", X, y, **given)
    monkeypatch.setattr(dataset, "choose_stores", lambda sizes, *_: np.full(len(sizes), BYTE))
    assert found.to_bytes() == fit("regression", X, y, **given).to_bytes()
    assert bool(n_dropped) == (len(given) == 2 or "missing" in given)


def test_cutting_the_features_in_bands_changes_nothing(monkeypatch):
    X, y = long_tailed(3000, 50_000_000)
    X.sum_duplicates()
    expected = fit("regression", X, y, max_iter=3)
    monkeypatch.setattr(cuts, "_BAND", 500)
    assert fit("regression", X, y, max_iter=3, shares=scattered(3000, 3), threads=2).to_bytes() == expected.to_bytes()

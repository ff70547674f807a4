"""A GPU gives the CPU's scores."""

import numpy as np
import pytest
import scipy.sparse

from emberboost.errors import DataError
from tests.training.fitting import fit, mixed_rows
from tests.training.problems import problem


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["binary", "multiclass", "quantile", "poisson"])
def test_every_output(cupy, name, dtype, scale):
    booster = fit(**problem(name), max_iter=11, max_depth=4, categorical_features=[2])
    X = mixed_rows(300 * min(scale, 10), seed=1)[0].astype(dtype)
    X[:4, 0], X[4:6, 2] = [np.inf, -np.inf, -0.0, np.nan], [np.nan, 77]
    for output in ("value", "margin", "leaf", "contributions"):
        expected = booster.predict(X, output)
        np.testing.assert_array_equal(booster.predict(cupy.asarray(X), output).get(), expected)
        np.testing.assert_array_equal(booster.predict(X, output, device="cuda"), expected)
    pairs = booster.predict(cupy.asarray(X[:40]), "interactions", (2, 5)).get()
    np.testing.assert_allclose(pairs, booster.predict(X[:40], "interactions", (2, 5)), atol=1e-14)


@pytest.mark.parametrize("size", [1, 1e-41])
def test_values_on_either_side_of_each_threshold(cupy, size):
    X, y = mixed_rows(300)
    booster = fit("regression", (X * size).astype(np.float32), y, max_iter=5)
    for dtype in (np.float32, np.float64):
        near = booster.model.forest.nodes["threshold"].astype(dtype)
        values = np.concatenate([near, np.nextafter(near, dtype(np.inf)), np.nextafter(near, dtype(-np.inf))])
        rows = np.random.default_rng(0).choice(values, (2000, 7))
        np.testing.assert_array_equal(booster.predict(cupy.asarray(rows), "leaf").get(), booster.predict(rows, "leaf"))


@pytest.mark.parametrize("n_features", [300, 1500])
def test_wide_rows(cupy, n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, n_features))
    booster = fit("regression", X, rng.normal(size=300), max_iter=100, learning_rate=0.01, colsample_by_node=0.01)
    np.testing.assert_array_equal(booster.predict(cupy.asarray(X)).get(), booster.predict(X))


def test_ranges_base_margins_and_other_forms_of_rows(cupy):
    given = problem("binary")
    booster, X, offsets = fit(**given, max_iter=6), np.nan_to_num(given["X"]), np.linspace(-1, 1, 300)
    expected = booster.predict(X, "margin", (1, 4), offsets)
    for rows, device in [(cupy.asarray(X.T.copy()).T, None), (cupy.asarray(X), "cpu")]:
        scores = booster.predict(rows, "margin", (1, 4), cupy.asarray(offsets), device=device)
        np.testing.assert_array_equal(scores.get(), expected)
    matrix = scipy.sparse.csr_matrix(X)
    np.testing.assert_array_equal(booster.predict(matrix, "margin", (1, 4), offsets, device="cuda:0"), expected)
    assert (
        booster.predict(matrix, "contributions", device="cuda") != booster.predict(matrix, "contributions")
    ).nnz == 0
    assert booster.predict(cupy.asarray(X[:0])).shape == (0,)
    with pytest.raises(DataError, match="have 6 features"):
        booster.predict(cupy.asarray(X[:, :6]))


def test_trees_without_splits(cupy):
    booster, X = fit("regression", np.ones((9, 2)), np.arange(9.0), max_iter=2), np.zeros((3, 2))
    for output in ("value", "contributions"):
        np.testing.assert_array_equal(booster.predict(cupy.asarray(X), output).get(), booster.predict(X, output))

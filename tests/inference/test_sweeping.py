import numpy as np
import pytest

from tests.training.fitting import fit, mixed_rows


@pytest.mark.parametrize(
    ("n_classes", "given"),
    [(0, {}), (0, {"max_bins": 2000, "max_depth": 8}), (3, {"max_leaves": 9}), (0, {"min_split_gain": 500})],
)
def test_a_large_batch_scores_exactly_as_small_ones_do(n_classes, given):
    X, y = mixed_rows(6000)
    task, y = ("classification", np.digitize(y, [-1, 1])) if n_classes else ("regression", y)
    booster = fit(task, X, y, max_iter=30, **given)
    unseen = mixed_rows(2500, seed=1)[0]
    unseen[::7, 0], unseen[::11, 1], unseen[::13, 5] = np.nan, np.inf, -np.inf
    on_thresholds = booster.model.forest.nodes[:2000]
    unseen[np.arange(len(on_thresholds)), on_thresholds["feature"]] = on_thresholds["threshold"]
    for rounds in (None, (4, 21)):
        walked = [booster.predict(part, "margin", rounds) for part in np.array_split(unseen, 25)]
        np.testing.assert_array_equal(booster.predict(unseen, "margin", rounds, n_jobs=1), np.concatenate(walked))
    assert booster._predictor._scorers[None]._sweeper is not None


@pytest.mark.parametrize("categorical", [[], [2, 6]])
@pytest.mark.parametrize(
    "shape", [{"max_depth": 11}, {"max_depth": None, "max_leaves": 300}, {"max_depth": 3}], ids=str
)
def test_rows_descend_what_is_too_large_to_sweep_or_under_a_set_split(shape, categorical):
    (X, y), rng = mixed_rows(9000), np.random.default_rng(0)
    X[:, 6] = rng.integers(0, 100, 9000)
    y, X[::11, 6] = y + 2 * np.sin(X[:, 6]), np.nan
    booster = fit("regression", X[:6000], np.c_[y, -y][:6000], max_iter=4, categorical_features=categorical, **shape)
    X[-50:, 6] = 777
    by_leaf = booster.model.forest.nodes["value"][booster.predict(X, "leaf") + booster.model.forest.roots[:-1]]
    for first in (0, 1):
        expected = sum((by_leaf[:, 2 * own : 2 * own + 2] for own in range(first, 4)), np.array(booster.model.base))
        np.testing.assert_array_equal(booster.predict(X, iteration_range=(first, 4)), expected)
    assert booster._predictor._scorers[None]._sweeper._depths.any() == (shape["max_depth"] != 3 or bool(categorical))

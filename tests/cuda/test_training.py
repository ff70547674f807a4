"""A GPU grows the CPU's trees, bit for bit, so all that the other tests show of the CPU holds for it."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from emberboost.backends.records import SHORT, SPARSE
from emberboost.sklearn import GBRegressor
from emberboost.training import dataset, gradients
from tests.training.fitting import fit, mixed_rows, scattered
from tests.training.problems import PROBLEMS, assert_same, problem, splits_of, weights_for

SMALL = {"max_iter": 3, "max_depth": 4}


def assert_agree(layout=None, **given):
    expected = fit(**(SMALL | given))
    assert len(splits_of(expected.model.forest.nodes))
    assert_same(fit(**(SMALL | given | (layout or {})), device="cuda"), expected)
    return expected


@pytest.fixture
def stores(monkeypatch):
    """How the features of the fits so far were stored."""
    seen, lay_out = set(), dataset.choose_stores
    monkeypatch.setattr(dataset, "choose_stores", lambda *given: (own := lay_out(*given), seen.update(own.tolist()))[0])
    return seen


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_objective_with_weights_and_validation_rows(name, scale):
    given = problem(name, 300 * scale)
    subset = given.get("group", np.arange(300 * scale)) % 5 == 0
    assert_agree(**given, weight=weights_for(given), subset=subset)


@pytest.mark.parametrize(
    "options",
    [
        {"max_depth": 9},
        {"max_depth": None, "max_leaves": 20},
        {"min_samples_leaf": 9},
        {"reg_alpha": 0.5, "reg_lambda": 0, "min_split_gain": 0.3, "max_delta_step": 0.4},
        {"subsample": 0.6, "colsample_by_tree": 0.8, "colsample_by_level": 0.8, "colsample_by_node": 0.8},
        {"subsample": 0.3, "sampling_method": "gradient"},
        {"monotone_constraints": {0: 1, 3: -1}, "interaction_constraints": [[0, 1, 2], [3, 4, 5]]},
        {"missing": 0},
        {"max_bins": 7},
        {"forest": True},
        {"class_weight": "balanced", "eval_metric": ["auc", "pr_auc", "accuracy"]},
    ],
    ids=str,
)
@pytest.mark.parametrize("name", ["binary", "multiclass"])
def test_options(name, options, scale):
    assert_agree(**problem(name, 400 * scale), **options)


@pytest.mark.parametrize("distribution", ["logistic", "extreme"])
def test_survival_distributions(distribution):
    assert_agree(**problem("aft"), aft_distribution=distribution)


@pytest.mark.parametrize("name", ["binary", "multiclass", "quantile", "ndcg", "tweedie"])
def test_workers_that_share_a_card(name, scale):
    given = problem(name, 300 * scale) | ({"eval_metric": "auc"} if name == "binary" else {})
    layout = {"shares": [*scattered(300 * scale, 2), np.arange(0)], "batch_rows": 70 * scale}
    assert_agree(layout, **given, weight=weights_for(given), subsample=0.8)


@pytest.mark.parametrize("n_features", [1, 8, 9, 17, 32, 33, 70])
def test_any_number_of_features(n_features, scale):
    X = np.random.default_rng(0).normal(size=(2100 * scale, n_features)).astype(np.float32)
    assert_agree(task="regression", X=X, y=X[:, -1] * X[:, 0] + X.sum(axis=1), max_bins=31, max_depth=3, max_iter=2)


def test_rows_enough_to_be_sampled_for_cuts():
    X, y = mixed_rows(40_000)
    assert_agree({"batch_rows": 9000}, task="regression", X=X, y=y, max_iter=1, max_depth=2)


@pytest.mark.parametrize("min_samples_leaf", [1, 5])
def test_categories_and_features_of_many_bins(min_samples_leaf, stores, scale):
    rng, n_rows = np.random.default_rng(0), 6000 * min(scale, 20)
    codes = {f"c{size}": (size * rng.random(n_rows) ** 2).astype(int) for size in (3, 40, 700)}
    y = sum(rng.normal(size=700)[own] for own in codes.values()) + (x := rng.normal(size=n_rows))
    X = pd.DataFrame({name: pd.Categorical(own) for name, own in codes.items()}).assign(x=x)
    given = {"max_bins": 1000, "min_samples_leaf": min_samples_leaf, "colsample_by_node": 0.8}
    booster = assert_agree(task="regression", X=X.mask(rng.random(X.shape) < 0.05), y=y, **given)
    assert booster.model.forest.nodes["set_size"].max() > 8 and SHORT in stores


@pytest.mark.parametrize("missing", [np.nan, 0])
@pytest.mark.parametrize("layout", [{}, {"sparse": True, "batch_rows": 300}, {"sparse": True, "shares": 2}], ids=str)
def test_sparse_features(layout, missing, stores):
    rng = np.random.default_rng(0)
    X = rng.integers(-3, 4, (800, 250)) * (rng.random((800, 250)) < 0.01) * 1.0
    X[:, [5, 100]], X[:, 3] = rng.normal(size=(800, 2)), X[:, 200]
    y = X @ rng.normal(size=250) * 3 + X[:, 3] * 9
    X[rng.random(X.shape) < 0.001] = np.nan
    layout = layout | ({"shares": scattered(800, 2)} if "shares" in layout else {})
    assert_agree(layout, task="regression", X=X, y=y, missing=missing, max_iter=2, subset=np.arange(800) % 9 == 0)
    assert SPARSE in stores


def test_a_declared_width_costs_nothing():
    rng = np.random.default_rng(0)
    X = scipy.sparse.csr_matrix(
        (rng.random(900), rng.integers(0, 200, 900) * 10**7, np.arange(301) * 3), (300, 2**31 - 1)
    )
    assert_agree(task="regression", X=X, y=rng.normal(size=300), max_iter=1)


def test_no_feature_can_split():
    given = {"task": "regression", "X": np.ones((50, 2)), "y": np.arange(50.0), "max_iter": 2}
    assert_same(fit(**given, device="cuda"), fit(**given))


@pytest.mark.parametrize("sparse", [False, True])
def test_going_on_from_a_model_with_base_margins(sparse):
    given = problem("multiclass") | {"base_margin": np.random.default_rng(0).normal(size=(300, 4))}
    assert_agree({"sparse": sparse}, **given, start=fit(**given, **SMALL))


def test_a_custom_metric_gets_numpy_arrays():
    assert_agree(**problem("squared_error"), eval_metric=lambda y, values: np.asarray(y) - np.asarray(values))


@pytest.mark.parametrize("size", [1e-41, 1e30])
def test_subnormal_and_huge_values(size):
    X, y = mixed_rows(300)
    assert_agree(task="regression", X=(X * size).astype(np.float32), y=(y * size).astype(np.float32))


def test_a_checkpoint_from_the_cpu_is_resumed(tmp_path):
    def fail(record):
        if record.index == 2:
            raise KeyError("interrupted")

    (X, y), seen = mixed_rows(300), []
    given = {"max_iter": 5, "subsample": 0.8, "checkpoint_dir": str(tmp_path)}
    with pytest.raises(KeyError):
        GBRegressor(**given, callbacks=[fail]).fit(X, y)
    resumed = GBRegressor(**given, device="cuda", callbacks=[lambda record: seen.append(record.index)]).fit(X, y)
    assert seen[0] >= 2
    assert_same(resumed.booster_, GBRegressor(max_iter=5, subsample=0.8).fit(X, y).booster_)


@pytest.mark.parametrize("n_light", [0, 50])
def test_the_choice_of_a_narrow_scale(n_light, monkeypatch):
    monkeypatch.setattr(gradients, "NARROW_ROWS", 1)
    assert_agree(**problem("multiclass", 400), weight=np.where(np.arange(400) < n_light, 1e-5, 1.0))

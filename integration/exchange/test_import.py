"""Models that the real XGBoost trained, scored by us."""

import json
import math

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose
from scipy import sparse

from emberboost import Booster, EmberboostError
from emberboost.errors import DataError, ModelFileError
from emberboost.model import LEAF

RNG = np.random.default_rng(0)
X = RNG.choice([0, -999, np.nan, *RNG.normal(size=12)], (500, 4))
SIGNAL = np.nan_to_num(X, nan=2).clip(-3) @ [1, -1, 0.5, 0.2] + RNG.normal(size=500)
POSITIVE, BINARY, THREE = np.exp(SIGNAL / 4), (SIGNAL > 0.5) * 1, np.digitize(SIGNAL, [-1, 2])
TWO_TARGETS = np.c_[SIGNAL, POSITIVE]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def train(path, params, rows):
    theirs = xgb.train({"max_depth": 4, "nthread": 1, **params}, rows, 5)
    theirs.save_model(path)
    return theirs


def assert_close(ours, theirs):
    assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("params", "y"),
    [
        *[({"objective": f"reg:{name}"}, SIGNAL) for name in ("squarederror", "absoluteerror", "pseudohubererror")],
        *[({"objective": f"reg:{name}"}, POSITIVE) for name in ("squaredlogerror", "gamma", "tweedie")],
        *[({"objective": name}, POSITIVE) for name in ("count:poisson", "survival:cox", "survival:aft")],
        *[({"objective": name}, BINARY) for name in ("binary:logistic", "binary:logitraw", "reg:logistic")],
        *[({"objective": f"rank:{name}"}, BINARY) for name in ("ndcg", "map", "pairwise")],
        ({"objective": "binary:logistic"}, np.c_[BINARY, THREE == 1]),
        ({"objective": "reg:quantileerror", "quantile_alpha": [0.45, 0.5, 0.55]}, SIGNAL),
        ({"objective": "multi:softprob", "num_class": 3}, THREE),
        ({"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2, "subsample": 0.5}, THREE),
        ({"objective": "multi:softprob", "num_class": 3, "multi_strategy": "multi_output_tree"}, THREE),
        ({}, TWO_TARGETS),
        ({"multi_strategy": "multi_output_tree"}, TWO_TARGETS),
        ({"rate_drop": 0.5}, SIGNAL),
        ({"tree_method": "exact", "gamma": 30, "max_depth": 6}, SIGNAL),
        ({"grow_policy": "lossguide", "max_leaves": 20, "max_depth": 0}, SIGNAL),
        ({"gamma": 1e9}, SIGNAL),
    ],
    ids=lambda value: "-".join(map(str, value.values())) if isinstance(value, dict) else "",
)
def test_scores_equal_xgboost_s(path, params, y):
    bounds = {"label_lower_bound": y, "label_upper_bound": y} if params.get("objective") == "survival:aft" else {}
    theirs = train(path, params, xgb.DMatrix(X, y, **bounds))
    ours = Booster.from_xgboost(path, missing=math.nan)
    nodes = ours.model.forest.nodes
    limits = np.append(nodes["threshold"][(nodes["feature"] != LEAF) & (abs(nodes["threshold"]) < 1e30)], 0)
    near = [*limits, *np.nextafter(limits, np.inf), *limits.astype(np.float32)]
    rows = np.vstack([X, np.random.default_rng(0).choice(near, X.shape)])
    assert_close(ours.predict(rows), theirs.predict(xgb.DMatrix(rows)))


def test_two_softmax_classes_become_one_output(path):
    theirs = train(path, {"objective": "multi:softprob", "num_class": 2}, xgb.DMatrix(X, BINARY))
    ours = Booster.from_xgboost(path, missing=math.nan)
    assert ours.classes.tolist() == [0, 1]
    assert_close(ours.predict(X), theirs.predict(xgb.DMatrix(X))[:, 1])


def test_shap_values_equal_xgboost_s(path):
    theirs = train(path, {"objective": "multi:softprob", "num_class": 3, "max_depth": 7}, xgb.DMatrix(X, THREE))
    ours = Booster.from_xgboost(path, missing=math.nan)
    assert_close(ours.predict(X, "contributions"), theirs.predict(xgb.DMatrix(X), pred_contribs=True))
    assert_close(ours.predict(X, "interactions"), theirs.predict(xgb.DMatrix(X), pred_interactions=True))


def test_the_caller_says_what_was_missing(path):
    theirs = train(path, {}, xgb.DMatrix(X, SIGNAL, missing=-999))
    assert_close(Booster.from_xgboost(path, missing=-999).predict(X), theirs.predict(xgb.DMatrix(X, missing=-999)))
    with pytest.raises(TypeError, match="missing"):
        Booster.from_xgboost(path)


def test_a_model_of_sparse_rows_is_imported_with_missing_zero(path):
    csr = sparse.csr_matrix(X)
    expected = train(path, {}, xgb.DMatrix(csr, SIGNAL)).predict(xgb.DMatrix(csr))
    for rows in (X, csr):
        assert_close(Booster.from_xgboost(path, missing=0).predict(rows), expected)


@pytest.mark.parametrize("n_levels", [3, 90])
def test_categories_match_by_name(path, n_levels):
    codes = np.random.default_rng(0).integers(-1, n_levels, (2, 500))
    frame = pd.DataFrame(
        {"x": X[:, 0], "town": pd.Categorical.from_codes(codes[0], [f"t{i}" for i in range(n_levels)])}
    )
    frame["shop"] = pd.Categorical.from_codes(codes[1], np.arange(n_levels) * 7)
    rows = xgb.DMatrix(frame, SIGNAL + np.sin(codes).sum(axis=0) * 3, enable_categorical=True)
    expected = train(path, {}, rows).predict(rows)
    ours = Booster.from_xgboost(path, missing=math.nan)
    assert_close(ours.predict(frame.astype({"town": object})[["shop", "town", "x"]]), expected)
    assert_close(ours.predict(np.c_[X[:, 0], np.where(codes < 0, np.nan, codes).T]), expected)


def test_categories_without_names_go_by_code_even_when_unseen(path):
    def matrix(codes, y=None):
        return xgb.DMatrix(codes, y, feature_types=["c"], enable_categorical=True)

    codes = np.random.default_rng(0).choice([*range(12), np.nan], (500, 1))
    theirs = train(path, {}, matrix(codes, SIGNAL + 5 * np.sin(np.nan_to_num(codes[:, 0], nan=1))))
    ours = Booster.from_bytes(Booster.from_xgboost(path, missing=math.nan).to_bytes())
    probes = np.c_[[*range(15), 5000, -1, np.nan]]
    assert_close(ours.predict(probes), theirs.predict(matrix(probes)))
    with pytest.raises(DataError, match="give its training codes"):
        ours.predict(pd.DataFrame({0: ["a"]}))
    ours.export_xgboost(path, sparse=False)
    assert_close(xgb.Booster(model_file=path).predict(matrix(probes)), theirs.predict(matrix(probes)))


def test_early_stopping_is_honoured_as_by_the_class_that_saved_the_file(path):
    theirs = xgb.XGBRegressor(early_stopping_rounds=5, n_jobs=1)
    theirs.fit(X[:300], SIGNAL[:300], eval_set=[(X[300:], SIGNAL[300:])], verbose=False).save_model(path)
    assert_close(Booster.from_xgboost(path, missing=math.nan).predict(X), theirs.predict(X))
    theirs.get_booster().save_model(path)
    assert_close(Booster.from_xgboost(path, missing=math.nan).predict(X), theirs.get_booster().inplace_predict(X))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("name", "value"), [("booster", "gblinear"), ("objective", "binary:hinge")])
def test_what_we_cannot_score_is_refused(path, name, value):
    train(path, {name: value}, xgb.DMatrix(X, BINARY))
    with pytest.raises(ModelFileError, match=f"{value}.*score it with XGBoost"):
        Booster.from_xgboost(path, missing=math.nan)


def test_the_binary_format_is_refused_with_a_remedy(path):
    path.write_bytes(train(path, {}, xgb.DMatrix(X, BINARY)).save_raw("ubj"))
    with pytest.raises(ModelFileError, match=r"save_model\('model.json'\)"):
        Booster.from_xgboost(path, missing=math.nan)


def test_a_damaged_file_is_refused_or_usable(path):
    def places(value):
        for key in value if isinstance(value, dict) else range(len(value[:2])) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    frame = pd.DataFrame({"x": X[:, 0], "c": pd.Categorical(THREE.astype(str))})
    train(path, {"max_depth": 2}, xgb.DMatrix(frame, SIGNAL, enable_categorical=True))
    document, n_refused = json.loads(path.read_bytes()), 0
    for container, key in list(places(document)):
        original = container[key]
        for container[key] in (None, -3, 0, 2**40, "9999999999", [], {}):
            path.write_text(json.dumps(document))
            try:
                assert len(Booster.from_xgboost(path, missing=math.nan).predict(frame[:5])) == 5
            except EmberboostError:
                n_refused += 1
        container[key] = original
    assert n_refused > 300

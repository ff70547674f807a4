"""Exported models, scored by the real XGBoost and ONNX Runtime."""

import json
import math
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose
from scipy import sparse

from emberboost import Booster
from emberboost.errors import ExportError
from emberboost.model import Forest
from emberboost.params.settings import OBJECTIVES
from emberboost.sklearn import GBClassifier, GBRanker, GBRegressor, RFClassifier, RFRegressor
from tests.model.random_models import probing_rows, random_model


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def in_xgboost(booster, path, sparse=False, **options):
    booster.export_xgboost(path, sparse=sparse, **options)
    return xgb.Booster({"nthread": 1}, model_file=path)


def in_onnx(booster, path, X, output="value"):
    booster.export_onnx(path, dtype=X.dtype)
    onnx.checker.check_model(path.read_bytes(), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path.read_bytes(), options).run([output], {"features": X})[0]


def assert_close(theirs, ours):
    assert theirs.shape == ours.shape
    assert_allclose(theirs, ours, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("missing", [math.nan, 0.0, -999.0, 0.1])
@pytest.mark.parametrize(
    ("link", "n_outputs"), [("identity", 1), ("identity", 3), ("sigmoid", 1), ("softmax", 12), ("exp", 1), ("exp", 2)]
)
def test_random_trees_score_alike_on_and_around_every_threshold(path, link, n_outputs, missing):
    booster = Booster(
        random_model(n_outputs, n_rounds=24 // n_outputs, n_outputs=n_outputs, link=link, missing=missing)
    )
    theirs = in_xgboost(booster, path)
    doubles = probing_rows(booster.model, 500)
    doubles[doubles == np.float32(missing)] = missing
    doubles[:10, 2:] = np.random.default_rng(0).choice([-np.inf, np.inf], (10, 3))
    for X in (doubles, doubles.astype(np.float32)):
        assert_close(theirs.inplace_predict(X[10:]), booster.predict(X[10:]))
        assert_close(in_onnx(booster, path, X), booster.predict(X))
    assert_close(in_onnx(booster, path, doubles, "margin"), booster.predict(doubles, "margin"))


@pytest.mark.parametrize("missing", [math.nan, -999.0])
def test_shap_values_survive_export(path, missing):
    booster = Booster(random_model(0, n_rounds=10, missing=missing))
    X = probing_rows(booster.model, 200)
    theirs = in_xgboost(booster, path).predict(xgb.DMatrix(X), pred_contribs=True)
    assert_close(theirs, booster.predict(X, "contributions"))


@pytest.mark.parametrize("link", ["expm1", "sort"])
def test_some_links_fit_only_onnx(path, link):
    booster = Booster(random_model(0, n_outputs=3, link=link))
    with pytest.raises(ExportError, match=f"{link} link.*use export_onnx"):
        booster.export_xgboost(path)
    X = probing_rows(booster.model, 100)
    assert_close(in_onnx(booster, path, X), booster.predict(X))


def test_an_export_imports_back(path):
    booster = Booster(random_model(0, n_rounds=30))
    booster.export_xgboost(path, sparse=False)
    X = probing_rows(booster.model, 500)
    assert_close(Booster.from_xgboost(path, missing=math.nan).predict(X), booster.predict(X))


def test_a_model_without_trees_exports_its_base(path):
    booster, X = Booster(replace(random_model(0, n_outputs=3, link="softmax"), forest=Forest.join())), np.zeros((2, 5))
    assert_close(in_xgboost(booster, path).inplace_predict(X), booster.predict(X))
    assert_close(in_onnx(booster, path, X), booster.predict(X))


def test_a_missing_marker_that_would_swell_the_trees_is_refused(path):
    booster = Booster(random_model(1, depth=19, n_rounds=3, missing=0.0))
    with pytest.raises(ExportError, match="cannot record missing=0"):
        booster.export_xgboost(path)
    assert not path.exists()


RNG = np.random.default_rng(0)
X = np.where(RNG.random((600, 4)) < 0.4, 0, RNG.normal(size=(600, 4)))
SIGNAL = X @ [1, -1, 0.5, 0.2] + RNG.normal(size=600)
GAPPY = np.where(RNG.random(X.shape) < 0.15 + 0.1 * np.sign(SIGNAL)[:, None], np.nan, X)
POSITIVE, GRADES = np.exp(SIGNAL / 4), np.digitize(SIGNAL, [-1, 0, 1])


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        *[(GBRegressor(objective=name), POSITIVE) for name in OBJECTIVES["regression"] if name != "logistic"],
        (GBRegressor(objective="logistic"), POSITIVE / POSITIVE.max()),
        (GBRegressor(objective="quantile", quantiles=[0.45, 0.5, 0.55]), SIGNAL),
        (GBRegressor(), np.c_[SIGNAL, POSITIVE]),
        (RFRegressor(), SIGNAL),
        (GBClassifier(), np.where(SIGNAL > 1, "yes", "no")),
        (GBClassifier(), GRADES),
        (RFClassifier(), GRADES),
        *[(GBRanker(objective=name), GRADES) for name in OBJECTIVES["ranking"]],
    ],
    ids=lambda value: repr(value) if hasattr(value, "fit") else "",
)
def test_every_objective_s_link(path, estimator, y):
    labels = {"lower_bound": y, "upper_bound": y + 1} if estimator.objective == "aft" else {"y": y}
    groups = {"group": np.arange(600) // 10} if isinstance(estimator, GBRanker) else {}
    booster = estimator.set_params(max_iter=8).fit(GAPPY, **labels, **groups).booster_
    assert_close(in_onnx(booster, path, GAPPY), booster.predict(GAPPY))
    if booster.model.link not in ("expm1", "sort"):
        assert_close(in_xgboost(booster, path).predict(xgb.DMatrix(GAPPY)), booster.predict(GAPPY))


@pytest.mark.parametrize(("rows", "missing"), [(X, math.nan), (X, -999), (GAPPY, 0)])
def test_dense_and_csr_input_get_our_scores(path, rows, missing):
    csr = sparse.csr_matrix(rows)
    booster = GBRegressor(max_iter=20, missing=missing).fit(csr, SIGNAL).booster_
    theirs = in_xgboost(booster, path, sparse=True)
    for scored in (rows, csr):
        assert_close(theirs.predict(xgb.DMatrix(scored)), booster.predict(rows))


def test_a_model_that_tells_zero_from_missing_is_exported_only_for_dense_input(path):
    booster = GBRegressor(max_iter=20).fit(GAPPY, SIGNAL).booster_
    with pytest.raises(ExportError, match=r"tells 0 from missing.*pass sparse=False"):
        booster.export_xgboost(path)
    assert not path.exists()
    theirs = in_xgboost(booster, path, sparse=False)
    assert_close(theirs.inplace_predict(GAPPY), booster.predict(GAPPY))
    assert not np.allclose(theirs.inplace_predict(sparse.csr_matrix(GAPPY)), booster.predict(GAPPY), atol=0.1)


def test_a_large_fit_on_doubles_can_be_exported(path):
    """Among many values, neighbours often round to one float32 by chance."""
    rows = np.random.default_rng(0).normal([0, 0, 37, -122], size=(100_000, 4))
    booster = GBRegressor(max_iter=30).fit(rows, np.sin(3 * rows).sum(axis=1)).booster_
    assert_close(in_xgboost(booster, path).inplace_predict(rows), booster.predict(rows))


def test_values_apart_only_beyond_float32_fit_only_onnx(path):
    instants = 1.7e12 + np.arange(100.0)[:, None]
    booster = GBRegressor(max_iter=5).fit(pd.DataFrame({"at": instants[:, 0]}), np.arange(100) > 40).booster_
    with pytest.raises(ExportError, match=r"feature 'at'.*use export_onnx"):
        booster.export_xgboost(path)
    assert_close(in_onnx(booster, path, instants), booster.predict(instants))


def test_named_and_numbered_categories(path):
    towns, shops = ["Zürich", "a", "$b", *[f"t{i}" for i in range(9)]], [0, 3, 40, 700]
    frame = pd.DataFrame(
        {"größe": GAPPY[:, 0], "town": RNG.choice([*towns, None], 600), "shop": RNG.choice(shops, 600)}
    )
    y = SIGNAL + 3 * frame.town.isin(towns[::2]) + 2 * frame.shop.isin([3, 700])
    booster = GBRegressor(max_iter=20, categorical_features=["shop"]).fit(frame, y).booster_
    assert {"town", "shop"} <= booster.importances().keys()
    theirs = in_xgboost(booster, path)
    typed = frame.astype({"town": pd.CategoricalDtype(towns[::-1]), "shop": "category"})
    assert_close(theirs.predict(xgb.DMatrix(typed, enable_categorical=True)), booster.predict(frame))

    frame.loc[:20, "town"], frame.loc[10:30, "shop"] = "unseen", 41
    booster.export_onnx(path)
    described = {
        entry.key: json.loads(entry.value) for entry in onnx.load_from_string(path.read_bytes()).metadata_props
    }
    assert described["feature_names"] == list(frame)
    matrix = frame.assign(town=frame.town.map(described["categories"]["1"])).to_numpy(float)
    assert_close(in_onnx(booster, path, matrix), booster.predict(frame))
    assert_close(theirs.inplace_predict(matrix), booster.predict(frame))
    assert_close(in_xgboost(booster, path, category_names=False).inplace_predict(matrix), booster.predict(frame))
    assert b'"enc":[]' in path.read_bytes()


def test_categories_that_xgboost_cannot_number_are_refused(path):
    booster = GBRegressor(max_iter=2, categorical_features=[0]).fit(GRADES[:, None] - 1, SIGNAL).booster_
    with pytest.raises(ExportError, match="Category -1 of feature 0"):
        booster.export_xgboost(path)


@pytest.mark.parametrize("name", ["a[0] < 1", 'quote " and \\'])
def test_odd_feature_names_do_not_stop_xgboost(path, name):
    booster = GBClassifier(max_iter=3).fit(pd.DataFrame({name: X[:, 0]}), GRADES).booster_
    booster.export_xgboost(path)
    theirs = xgb.XGBClassifier()
    theirs.load_model(path)
    assert_close(theirs.predict_proba(X[:, :1]), booster.predict(X[:, :1]))


@pytest.mark.parametrize("missing", [0.0, 2.0])
def test_a_named_level_is_not_taken_for_the_missing_number(path, missing):
    town = pd.Categorical(np.random.default_rng(0).choice(["a", "b", "c", "d", None], 600))
    frame = pd.DataFrame({"town": town, "x": X[:, 0]})
    booster = GBRegressor(max_iter=3, max_depth=2, missing=missing).fit(frame, 3 * town.isna() + X[:, 0]).booster_
    numbers = {name: number for number, name in enumerate(booster.model.schema.categories[0].names)}
    matrix = np.column_stack([[numbers.get(name, np.nan) for name in town], X[:, 0]])
    assert_close(in_xgboost(booster, path).inplace_predict(frame), booster.predict(frame))
    assert_close(in_onnx(booster, path, matrix), booster.predict(frame))

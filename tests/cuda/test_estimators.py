"""CuPy arrays through the scikit-learn estimators."""

import numpy as np
import pytest

from emberboost.errors import DataError, ResourceError
from emberboost.sklearn import GBClassifier, GBRanker, GBRegressor
from tests.training.fitting import mixed_rows
from tests.training.problems import assert_same

SMALL = {"max_iter": 3, "max_depth": 3}
X, SIGNAL = mixed_rows(400)
GRADES = np.digitize(SIGNAL, [-1, 1])
WEIGHTS = (np.arange(400) % 4).astype(np.float32)


@pytest.mark.parametrize("device", ["cuda", "cpu"])
@pytest.mark.parametrize("labels", [SIGNAL > 0, GRADES * 5, GRADES.astype(np.float32)], ids=["bool", "int", "float"])
def test_arrays_go_in_and_come_out(cupy, labels, device):
    given, mask = SMALL | {"categorical_features": [2]}, np.arange(400) % 7 == 0
    expected = GBClassifier(**given).fit(X, labels, WEIGHTS, validation=mask)
    model = GBClassifier(**given, device=device)
    model.fit(*map(cupy.asarray, (X, labels, WEIGHTS)), validation=cupy.asarray(mask))
    assert_same(model.booster_, expected.booster_)
    for method in ("predict", "predict_proba", "apply"):
        np.testing.assert_array_equal(getattr(model, method)(cupy.asarray(X)).get(), getattr(expected, method)(X))


def test_features_on_the_card_with_strings_and_weights_on_the_host(cupy):
    labels = np.array(["low", "middle", "high"])[GRADES]
    expected = GBClassifier(**SMALL).fit(X, labels, WEIGHTS, eval_set=(X[:50], labels[:50]))
    model = GBClassifier(**SMALL, device="cuda").fit(cupy.asarray(X), labels, WEIGHTS, eval_set=(X[:50], labels[:50]))
    assert_same(model.booster_, expected.booster_)
    np.testing.assert_array_equal(model.predict(cupy.asarray(X)), expected.predict(X))


@pytest.mark.parametrize("missing", [0, 2])
@pytest.mark.parametrize("form", ["whole", "subnormal", "by column"])
def test_types_and_orders_of_arrays(cupy, form, missing):
    rows = {"whole": np.nan_to_num(X * 3).astype(np.int16), "subnormal": (X * 1e-41).astype(np.float32)}.get(form, X)
    y = (np.column_stack([SIGNAL, -SIGNAL]) * (1e-41 if form == "subnormal" else 1)).astype(np.float32)
    held = cupy.asarray(rows.T.copy()).T if form == "by column" else cupy.asarray(rows)
    model = GBRegressor(**SMALL, missing=missing, device="cuda").fit(held, cupy.asarray(y))
    assert_same(model.booster_, GBRegressor(**SMALL, missing=missing).fit(rows, y).booster_)


def test_ranking(cupy):
    group = np.arange(400) % 31
    model = GBRanker(**SMALL, device="cuda").fit(cupy.asarray(X), cupy.asarray(GRADES), group=cupy.asarray(group))
    assert_same(model.booster_, GBRanker(**SMALL).fit(X, GRADES, group=group).booster_)


@pytest.mark.parametrize(
    ("labels", "message"),
    [(np.where(GRADES, 1, np.nan), "a null or NaN"), (GRADES / 2, "continuous value 0.5"), (GRADES * 0, "one class")],
)
def test_bad_labels_are_named(cupy, labels, message):
    with pytest.raises(DataError, match=message):
        GBClassifier(device="cuda").fit(cupy.asarray(X), cupy.asarray(labels))


def test_a_card_that_is_not_there():
    with pytest.raises(ResourceError, match="GPU 99 was asked for"):
        GBRegressor(device="cuda:99").fit(X, SIGNAL)


def test_too_little_device_memory(cupy, scale, monkeypatch, request):
    monkeypatch.setenv("EMULATED_BYTES", "1000")
    if scale > 1:
        pool = cupy.get_default_memory_pool()
        pool.free_all_blocks()
        pool.set_limit(pool.total_bytes() + 1000)
        request.addfinalizer(lambda: pool.set_limit(0))
    with pytest.raises(ResourceError, match="too little free memory"):
        GBRegressor(device="cuda").fit(np.tile(X, (100, 1)), np.tile(SIGNAL, 100))

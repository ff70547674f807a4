import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn.base import clone

from emberboost import dask as on_dask
from emberboost import sklearn as local
from emberboost.errors import ParameterError
from tests.dask.rows import FEATURES, GROUP, LABEL, TABLE, TARGET, WEIGHT, X, chunked, frame, same_model

pytestmark = pytest.mark.usefixtures("client")
TIMES = np.exp(TARGET / 3)


@pytest.mark.parametrize(
    ("name", "params", "columns"),
    [
        ("GBClassifier", {"subsample": 0.7}, {"y": LABEL, "sample_weight": WEIGHT, "base_margin": X[:, 3]}),
        ("GBRegressor", {"early_stopping_rounds": 1}, {"y": TARGET, "validation": GROUP < 6}),
        ("GBRegressor", {}, {"y": np.column_stack([TARGET, WEIGHT])}),
        ("GBRegressor", {"objective": "aft"}, {"lower_bound": TIMES, "upper_bound": np.where(LABEL, np.inf, TIMES)}),
        ("GBRanker", {}, {"y": LABEL, "group": GROUP}),
        ("RFClassifier", {}, {"y": LABEL}),
        ("RFRegressor", {}, {"y": TARGET}),
    ],
)
def test_arrays_give_the_model_and_predictions_of_one_machine(name, params, columns):
    expected = getattr(local, name)(max_iter=4, **params).fit(X, **columns)
    arrays = {role: chunked(column) for role, column in columns.items()}
    model = getattr(on_dask, name)(max_iter=4, n_workers=3, **params).fit(chunked(X), **arrays)
    assert same_model(model, expected)
    np.testing.assert_array_equal(model.predict(chunked(X)).compute(), expected.predict(X))


def test_a_frame_with_strings_and_an_evaluation_set_in_another_column_order():
    rows, held = frame(), frame(TABLE[::3])
    expected = local.GBClassifier(max_iter=3).fit(
        TABLE[FEATURES], TABLE.grade, eval_set=(TABLE[FEATURES][::3], TABLE.grade[::3])
    )
    model = on_dask.GBClassifier(max_iter=3).fit(
        rows[FEATURES], rows.grade, eval_set=(held[FEATURES[::-1]], held.grade)
    )
    assert same_model(model, expected)
    assert model.predict(rows).compute().tolist() == expected.predict(TABLE).tolist()
    np.testing.assert_array_equal(model.predict_proba(rows).compute(), expected.predict_proba(TABLE))
    np.testing.assert_array_equal(model.predict_proba(TABLE), expected.predict_proba(TABLE))
    assert model.score(rows, rows.grade) == expected.score(TABLE, TABLE.grade)


def test_labels_stay_with_their_rows_through_parquet_a_filter_and_a_shuffle(tmp_path):
    dd.from_pandas(TABLE, npartitions=12).to_parquet(tmp_path, write_index=False)
    expected = local.GBClassifier(max_iter=2).fit(TABLE[TABLE.d > -1][["a", "b"]], TABLE[TABLE.d > -1].grade)
    rows = dd.read_parquet(tmp_path).query("d > -1")
    for source in (rows, rows.shuffle("c", ignore_index=True), rows.persist()):
        assert same_model(on_dask.GBClassifier(max_iter=2).fit(source[["a", "b"]], source.grade), expected)


def test_sparse_chunks_column_chunks_and_chunks_of_unknown_size():
    holed = np.where(X > 0, X, 0)
    expected, rows = (
        local.GBRegressor(max_iter=2).fit(holed, TARGET),
        frame(TABLE[list("abcd")].clip(0).assign(y=TARGET)),
    )
    for features, labels in [
        (chunked(holed).map_blocks(csr_matrix), chunked(TARGET)),
        (da.from_array(holed, chunks=(50, 3)), da.from_array(TARGET, chunks=50)),
        (rows[list("abcd")].to_dask_array(), rows.y),
    ]:
        model = on_dask.GBRegressor(max_iter=2).fit(features, labels)
        assert same_model(model, expected)
        np.testing.assert_array_equal(model.predict(features).compute(), expected.predict(holed))


def test_pickles_without_its_client_and_clones_with_it(client):
    model = on_dask.GBRegressor(max_iter=2, client=client).fit(chunked(X), chunked(TARGET))
    copy = pickle.loads(pickle.dumps(model))
    assert (copy.client, model.client, clone(model).client) == (None, client, client)
    assert same_model(copy, model)
    assert not hasattr(clone(model), "booster_")


def test_parameters_are_checked():
    with pytest.raises(ParameterError, match="use max_iter"):
        on_dask.GBClassifier(n_estimators=5)
    with pytest.raises(ParameterError, match="for Spark only"):
        on_dask.GBClassifier(execution_mode="barrier").fit(chunked(X), chunked(LABEL))


def test_a_ranker_s_score_is_that_of_one_machine():
    expected = local.GBRanker(max_iter=2).fit(X, LABEL, group=GROUP).score(X, LABEL, group=GROUP)
    model = on_dask.GBRanker(max_iter=2).fit(chunked(X), chunked(LABEL), group=chunked(GROUP))
    assert model.score(chunked(X), chunked(LABEL), group=chunked(GROUP)) == expected

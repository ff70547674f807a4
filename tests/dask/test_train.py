import dask
import dask.array as da
import numpy as np
import pytest

from emberboost import EmberboostError
from emberboost.dask import DaskDataset, train
from emberboost.errors import ClusterError, DataError, ParameterError
from emberboost.sklearn import GBRegressor
from tests.dask.rows import CHUNKS, GROUP, LABEL, TABLE, TARGET, X, chunked, frame

pytestmark = pytest.mark.usefixtures("client")


def dataset(y=TARGET, **more):
    return DaskDataset(chunked(X), chunked(y), **more)


def test_named_evaluation_sets_with_early_stopping_on_the_last():
    params = {"max_iter": 50, "early_stopping_rounds": 2, "learning_rate": 0.5}
    expected = GBRegressor(**params).fit(X, TARGET, eval_set=[(X, TARGET), (X, TARGET[::-1])])
    named = {"seen": dataset(), "noise": dataset(TARGET[::-1])}
    booster, history = train(dataset(), task="regression", eval_sets=named, **params)
    assert list(history) == ["train", "seen", "noise"]
    assert list(history.values()) == list(expected.history_.values())
    assert booster.n_rounds == expected.n_iter_ < 50


def test_custom_functions_callbacks_feature_weights_and_continuation():
    seen = []
    params = {
        "objective": lambda labels, margins: (margins - labels, np.ones_like(labels)),
        "eval_metric": lambda labels, values: np.abs(labels - values),
        "colsample_by_node": 0.5,
    }
    data = dataset(feature_weights=[1, 1, 1, 0])
    stop_at_2 = [lambda record: seen.append(record.index) or record.index == 1]
    first = train(data, task="regression", callbacks=stop_at_2, **params)
    second = train(data, task="regression", start=first, max_iter=3, **params)
    expected = GBRegressor(max_iter=5, feature_weights=[1, 1, 1, 0], **params).fit(X, TARGET)
    assert seen == [0, 1]
    assert second.booster.to_bytes() == expected.booster_.to_bytes()


def test_the_task_follows_from_the_objective_or_the_groups():
    assert train(dataset(LABEL), objective="binary", max_iter=1).booster.classes.tolist() == [0, 1]
    assert train(dataset(LABEL, group=chunked(GROUP)), max_iter=1).booster.model.objective == "ndcg"
    with pytest.raises(ParameterError, match="set task"):
        train(dataset())
    with pytest.raises(ParameterError, match="use 'binary'"):
        train(dataset(), objective="binary:logistic")


def test_a_dataset_is_computed_once(tmp_path):
    def noted(block, block_id=None):
        with (tmp_path / "log").open("a") as log:
            log.write(".")
        return block

    data = DaskDataset(chunked(X).map_blocks(noted, meta=X[:0]), chunked(TARGET))
    for _ in range(2):
        train(data, task="regression", max_iter=1)
    assert (tmp_path / "log").read_text() == "." * len(CHUNKS)


def fail(block):
    raise OSError("the disk is gone")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (lambda: (chunked(X), da.from_array(TARGET, chunks=300)), "X has 5 partitions, but y has 2"),
        (lambda: (chunked(X), da.from_array(TARGET, chunks=120)), "170 rows, but that of y has 120"),
        (lambda: (frame()[["a"]], frame().query("a > 0").b), "150 rows, but that of y has"),
        (lambda: (frame()[["a"]], frame(TABLE.reset_index()).b), "different indexes"),
        (lambda: (X, TARGET), "not a Dask array"),
        (lambda: (chunked(TARGET), chunked(TARGET)), "X must have 2 axes"),
        (lambda: (chunked(X), chunked(np.where(GROUP, TARGET, np.nan))), "holds a null or NaN"),
        (lambda: (frame().query("a > 99")[["a"]], frame().query("a > 99").b), "no rows"),
        (lambda: (chunked(X).map_blocks(fail, meta=X[:0]), chunked(TARGET)), "OSError: the disk is gone"),
    ],
)
def test_bad_rows_get_a_clear_error(rows, message):
    with pytest.raises(DataError, match=message):
        train(DaskDataset(*rows()), task="regression", max_iter=1)


def test_a_failing_objective_is_named_and_the_cluster_stays_usable():
    with pytest.raises(EmberboostError, match="A worker raised ZeroDivisionError"):
        train(dataset(), task="regression", n_workers=3, objective=lambda labels, margins: 1 / 0)
    assert dask.compute(chunked(LABEL).sum()) == (LABEL.sum(),)


def test_cudf_frames_are_refused(monkeypatch):
    rows = frame()
    monkeypatch.setattr(type(rows), "_meta", type("DataFrame", (), {"__module__": "cudf.core.dataframe"})())
    with pytest.raises(DataError, match=r"pass X\.to_dask_array"):
        DaskDataset(rows)


def test_a_numbered_gpu_is_refused():
    with pytest.raises(EmberboostError, match="each Dask worker uses the first GPU"):
        train(dataset(), task="regression", device="cuda:1")


def test_more_workers_than_the_cluster_has():
    with pytest.raises(ClusterError, match=r"has 3 workers.*lower n_workers from 4"):
        train(dataset(), task="regression", n_workers=4)

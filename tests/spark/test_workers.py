import subprocess
import sys

import pytest
from pyspark import cloudpickle
from pyspark.sql import functions as F

from emberboost import sklearn as local
from emberboost.params import Settings
from emberboost.spark import GBClassificationModel, GBRegressor, shipping, udf
from emberboost.spark.rows import TrainingRows
from tests.spark.frames import TABLE, X, assembled


def imported_by(sent):
    """The modules that a new process loads to unpickle `sent`."""
    script = "import pickle, sys; pickle.load(sys.stdin.buffer); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], input=cloudpickle.dumps(sent), capture_output=True, check=True
    )
    return set(done.stdout.decode().split())


@pytest.fixture(scope="module")
def model():
    return GBClassificationModel.fromBooster(local.GBClassifier(max_iter=2).fit(X, TABLE.grade).booster_)


def test_tasks_import_neither_sparks_ml_package_nor_the_estimators(spark, model, monkeypatch):
    made, make = [], udf._udf
    monkeypatch.setattr(udf, "_udf", lambda *arguments: made.append(make(*arguments)) or made[-1])
    monkeypatch.setattr(shipping, "is_remote", lambda: True)  # A broadcast unpickles only in a worker.
    model.transform(assembled(spark))
    rows = TrainingRows.select(assembled(spark), GBRegressor(labelCol="target"), Settings.check("regression", {}))
    loaded = imported_by([made[0].func, rows.reader])
    assert "emberboost.spark.scorer" in loaded
    assert not loaded & {"pyspark.ml", "emberboost.training", "emberboost.spark.estimator", "cupy"}


def test_sparks_collection_after_a_task_passes_over_what_scoring_has_loaded(spark, model):
    def n_frozen(labels):
        import gc

        return labels * 0 + gc.get_freeze_count()

    model.transform(assembled(spark)).collect()
    on_every_worker = spark.range(0, 8, 1, 8).select(F.pandas_udf(n_frozen, "long")("id"))
    assert max(on_every_worker.collect())[0] > 10_000

"""The sweep through Spark and Spark Connect on `local[2]`, from Parquet."""

import os
import sys
import tempfile
from contextlib import contextmanager
from functools import partial

import xgboost.spark
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from pyspark.sql import SparkSession

from emberboost import spark as ours
from emberboost.params import TreeParams, parameters_of
from integration.benchmarks.sweep.cases import DEPTHS, NAMES, RATES, SHAP_SHARE, SIZES
from integration.clusters.sessions import ending_its_jvm

_SETTINGS = {"spark.driver.memory": "6g", "spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR"}


def _write(frame, *columns):
    frame.select(*columns).write.format("noop").mode("overwrite").save()


class Spark:
    threads, peers = 1, ("xgboost",)

    def __init__(self, session, folder):
        self._session, self._folder = session, folder

    def load(self, table):
        """The frame, and the peer's best number of workers for it."""
        folder, half = tempfile.mkdtemp(dir=self._folder), len(table) // 2
        for part, own in enumerate((table[:half], table[half:])):
            own.to_parquet(f"{folder}/{part}.parquet", index=False)
        frame = VectorAssembler(inputCols=NAMES, outputCol="features").transform(self._session.read.parquet(folder))
        return frame, 2 if len(table) >= SIZES["large"] else 1

    def fit(self, name, case, params, rows):
        return self._estimator(name, case, params, rows[1]).fit(rows[0])

    def jobs(self, name, case, params, rows):
        estimator, frame, path = self._estimator(name, case, params, rows[1]), rows[0], str(self._folder / name)
        model, is_ours = estimator.fit(frame), name == "emberboost"
        explained = {model.getParam("contributionsCol" if is_ours else "pred_contrib_col"): "shap"}
        rate, depth = map(estimator.getParam, ("stepSize", "maxDepth") if is_ours else ("learning_rate", "max_depth"))
        grid = ParamGridBuilder().addGrid(rate, RATES).addGrid(depth, DEPTHS).build()
        evaluator = BinaryClassificationEvaluator(labelCol=case.label)

        def save_and_load():
            model.write().save(own := f"{tempfile.mkdtemp(prefix=path)}/model")
            type(model).load(own)

        return {
            "predict": lambda: _write(model.transform(frame), "prediction", "probability"),
            "SHAP": lambda: _write(model.transform(frame.where(f"query % {SHAP_SHARE} = 0"), explained), "shap"),
            "save and load": save_and_load,
            "tuning": partial(
                CrossValidator(estimator=estimator, estimatorParamMaps=grid, evaluator=evaluator).fit, frame
            ),
        }

    def _estimator(self, name, case, params, n_workers):
        params, ranks = {key: value for key, value in params.items() if key != "n_jobs"}, case.kind == "Ranker"
        if name == "emberboost":
            spelled = {key: own.spark_name for key, own in parameters_of(TreeParams).items()}
            columns = {"labelCol": case.label} | ({"groupCol": "query"} if ranks else {})
            columns |= {"validationIndicatorCol": "held"} if case.validates else {}
            return getattr(ours, f"GB{case.kind}")(
                **{spelled.get(key, key): own for key, own in params.items()}, **columns
            )
        columns = {"label_col": case.label} | ({"qid_col": "query"} if ranks else {})
        columns |= {"validation_indicator_col": "held", "verbose": False} if case.validates else {}
        return getattr(xgboost.spark, f"SparkXGB{case.kind}")(**params, **columns, num_workers=n_workers)


@contextmanager
def opened(folder, connects=False):
    os.environ["PYSPARK_PYTHON"] = sys.executable
    builder = SparkSession.builder.remote("local[2]") if connects else SparkSession.builder.master("local[2]")
    settings = _SETTINGS | {"spark.connect.grpc.binding.address": "127.0.0.1"}
    with ending_its_jvm(builder.config(map=settings).getOrCreate()) as session:
        yield Spark(session, folder)

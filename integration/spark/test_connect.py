"""Scoring, Pipelines, tuning and saving through Spark Connect."""

import os
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.feature import StringIndexer
from pyspark.ml.linalg import SparseVector
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder

from emberboost import Booster, EmberboostError
from emberboost import sklearn as local
from emberboost.model import Forest
from emberboost.spark import GBClassificationModel, GBClassifier, GBRegressionModel, GBRegressor, storage
from integration.clusters.sessions import connected_to
from tests.spark.frames import NAMES, TABLE, X, assembled, assembler, assert_same_trees, collect

pytest.importorskip("grpc")


@pytest.fixture(scope="module")
def spark():
    with connected_to("local[2]", {"spark.driver.maxResultSize": "2m"}) as session:
        yield session


@pytest.fixture(scope="module")
def model(spark):
    return GBClassifier(maxIter=4, labelCol="grade", numWorkers=2).fit(assembled(spark))


def test_fit_and_every_output_equal_one_machines(spark, model):
    expected = local.GBClassifier(max_iter=4).fit(X, TABLE.grade)
    assert_same_trees(model, expected)
    scored = model.transform(assembled(spark), {model.leafCol: "leaf", model.contributionsCol: "shap"})
    outputs = {"probability": "value", "rawPrediction": "margin", "leaf": "leaf", "shap": "contributions"}
    for found, output in zip(collect(scored, *outputs), outputs.values(), strict=True):
        np.testing.assert_array_equal(found, expected.booster_.predict(X, output))
    assert scored.schema["probability"].metadata == {"ml_attr": {"num_attrs": 3}}


def test_metadata_and_errors_reach_the_client(spark, model):
    with pytest.raises(EmberboostError, match="where training had"):
        model.transform(assembler(NAMES[::-1]).transform(spark.createDataFrame(TABLE)))
    with pytest.raises(ValueError, match="Label column 'target'"):
        GBClassifier(labelCol="target").fit(assembled(spark))


def test_sparse_contributions(spark):
    wide = np.hstack([X, np.zeros((len(X), 2000))])
    booster = local.GBRegressor(max_iter=2).fit(wide, TABLE.target).booster_
    rows = spark.createDataFrame([(SparseVector(wide.shape[1], range(6), X[0]),)], ["features"])
    shap = GBRegressionModel.fromBooster(booster, contributionsCol="shap").transform(rows).first().shap
    assert isinstance(shap, SparseVector)
    np.testing.assert_array_equal(shap.toArray(), booster.predict(wide[:1], "contributions")[0])


def test_a_tuned_pipeline_saves_loads_and_overwrites(spark, tmp_path):
    rows = spark.createDataFrame(TABLE.assign(side=np.where(TABLE.a > 0, "up", "down")))
    estimator, path = GBClassifier(maxIter=3, stepSize=0.5), str(tmp_path / "pipeline")
    grid = ParamGridBuilder().addGrid(estimator.maxDepth, [1, 4]).build()
    evaluator = MulticlassClassificationEvaluator(metricName="logLoss")
    tuner = CrossValidator(estimator=estimator, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2, seed=0)
    stages = [StringIndexer(inputCol="side", outputCol="code"), assembler(["code", "b"]), tuner.setParallelism(2)]
    pipeline = Pipeline(stages=stages).fit(rows)
    pipeline.save(path)
    pipeline.write().overwrite().save(path)
    loaded = PipelineModel.load(path)
    assert isinstance(loaded.stages[2], CrossValidatorModel)
    assert loaded.stages[2].bestModel.getMaxDepth() == 4
    assert set(loaded.stages[2].bestModel.booster.model.schema.categories[0].names) == {"up", "down"}
    np.testing.assert_array_equal(*(collect(one.transform(rows), "probability") for one in (loaded, pipeline)))


def test_overwrite_and_a_failed_one(model, tmp_path, monkeypatch):
    path = str(tmp_path / "model")
    GBRegressor(maxIter=7).write().overwrite().save(path)
    assert GBRegressor.load(path).getMaxIter() == 7
    model.write().overwrite().save(path)
    monkeypatch.setattr(storage, "split_into_pieces", mock.Mock(side_effect=OSError("The disk is full.")))
    with pytest.raises(OSError, match="disk is full"):
        model.write().overwrite().save(path)
    assert_same_trees(GBClassificationModel.load(path), model)
    assert os.listdir(tmp_path) == ["model"]


def test_a_model_over_the_result_limit(spark, model, tmp_path):
    forest = Forest.join([model.booster.model.forest] * 300)
    forest.nodes["gain"] = forest.nodes["value"] = np.random.default_rng(0).random(len(forest.nodes))
    booster = Booster(replace(model.booster.model, forest=forest))
    assert len(booster.to_bytes()) > 2 * 2 * 2**20
    GBClassificationModel.fromBooster(booster).save(str(tmp_path / "large"))
    scored = GBClassificationModel.load(str(tmp_path / "large")).transform(assembled(spark))
    np.testing.assert_array_equal(collect(scored, "rawPrediction"), booster.predict(X, "margin"))

import numpy as np
import pytest
import scipy.sparse
from chispa import assert_column_equality, assert_df_equality
from pyspark.errors import PythonException
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.feature import StringIndexer
from pyspark.ml.linalg import DenseVector, SparseVector
from pyspark.sql import functions as F
from sklearn.metrics import log_loss

from emberboost import EmberboostError
from emberboost import sklearn as local
from emberboost.spark import GBClassificationModel, GBClassifier, GBRegressionModel
from tests.spark.frames import NAMES, TABLE, X, assembled, assembler, collect, sparse


@pytest.fixture(scope="module")
def frame(spark):
    return assembled(spark)


@pytest.fixture(scope="module")
def model(frame):
    return GBClassifier(maxIter=5).fit(frame)


def test_every_output_column_equals_the_boosters(frame, model):
    booster, scored = model.booster, model.copy().setLeafCol("leaf").setContributionsCol("shap").transform(frame)
    assert scored.columns == [*frame.columns, "rawPrediction", "probability", "prediction", "leaf", "shap"]
    raw, probability, prediction, leaf, shap = collect(scored, *scored.columns[-5:])
    margins, values = booster.predict(X, "margin"), booster.predict(X)
    np.testing.assert_array_equal(raw, np.c_[-margins, margins])
    np.testing.assert_array_equal(probability, np.c_[1 - values, values])
    np.testing.assert_array_equal(prediction, margins > 0)
    np.testing.assert_array_equal(leaf, booster.predict(X, "leaf"))
    np.testing.assert_array_equal(shap, booster.predict(X, "contributions"))
    for row in (DenseVector(X[0]), sparse(X[0]), X[0]):
        assert model.predict(row) == prediction[0]
        assert model.predictRaw(row) == DenseVector(raw[0])
        assert model.predictProbability(row) == DenseVector(probability[0])
        assert model.predictLeaf(row) == DenseVector(leaf[0])
    assert (model.numFeatures, model.numClasses, booster.feature_names) == (6, 2, tuple(NAMES))
    assert model.featureImportances[0] == booster.importances()["a"] > 0.3


def test_thresholds(frame, model):
    scored = model.transform(frame, {model.thresholds: [0.4, 0.6]})
    np.testing.assert_array_equal(collect(scored, "prediction"), model.booster.predict(X) > 0.6)


@pytest.mark.parametrize(
    ("label", "classes"),
    [
        ("int(label) + 1", [1, 2]),
        ("label * 2", [0, 2]),
        ("label * 2 - 1", [-1, 1]),
        ("label = 1", [0, 1]),
        ("IF(label = 1, 'yes', 'no')", ["no", "yes"]),
    ],
)
def test_d5_two_labels_as_they_come(frame, model, label, classes):
    rows = frame.withColumn("y", F.expr(label))
    fitted = GBClassifier(maxIter=5, labelCol="y", objective="multiclass").fit(rows)
    assert fitted.classes == classes
    probability, prediction = collect(fitted.transform(rows), "probability", "prediction")
    np.testing.assert_array_equal(probability[:, 1], model.booster.predict(X))
    np.testing.assert_array_equal(prediction, np.array(classes)[probability.argmax(axis=1)])


def test_d5_absent_classes_are_padded_so_that_evaluators_work(frame):
    rows = frame.withColumn("label", F.expr("IF(grade = 2, 3D, grade)"))
    fitted = GBClassifier(maxIter=3, contributionsCol="shap").fit(rows)
    assert (fitted.classes, fitted.booster.classes.tolist()) == ([0, 1, 2, 3], [0, 1, 3])
    scored = fitted.transform(rows)
    raw, probability, shap = collect(scored, "rawPrediction", "probability", "shap")
    np.testing.assert_array_equal(probability, np.insert(fitted.booster.predict(X), 2, 0, axis=1))
    np.testing.assert_allclose(np.insert(shap.sum(axis=2), 2, -np.inf, axis=1), raw, atol=1e-9)
    expected = log_loss(TABLE.grade, fitted.booster.predict(X))
    assert MulticlassClassificationEvaluator(metricName="logLoss").evaluate(scored) == pytest.approx(expected)


def test_d5_a_fold_that_lacks_a_class_keeps_the_indexers_count(frame):
    rows = StringIndexer(inputCol="grade", outputCol="y", stringOrderType="alphabetAsc").fit(frame).transform(frame)
    fitted = GBClassifier(maxIter=3, stepSize=1, labelCol="y").fit(rows.where("y != 0"))
    probability, prediction = collect(fitted.transform(rows), "probability", "prediction")
    np.testing.assert_array_equal(probability[:, [0, 2]], np.c_[np.zeros(len(X)), fitted.booster.predict(X)])
    assert set(prediction) == {1, 2}


def test_d9_d10_features_that_differ_from_training(frame, model, no_jobs):
    plain = frame.drop("features")
    with pytest.raises(EmberboostError, match=r"no column 'features'.*featuresCols"):
        model.transform(plain)
    with pytest.raises(EmberboostError, match="'features' has size 5, but the model was trained on 6"):
        model.transform(assembler(NAMES[:5]).transform(plain))
    with pytest.raises(EmberboostError, match=r"\['b', 'a'\] where training had \['a', 'b'\]"):
        model.transform(assembler(["b", "a", *NAMES[2:]]).transform(plain))
    with pytest.raises(EmberboostError, match=r"lacks \['f'\]"):
        model.transform(plain, {model.featuresCols: [*NAMES[:5], "id"]})
    with pytest.raises(EmberboostError, match="'rawPrediction' already exists"):
        model.transform(model.transform(frame))
    with pytest.raises(EmberboostError, match=r"size 2.*6 features"):
        model.predict(DenseVector([1, 2]))


def test_d9_a_short_row_that_the_schema_does_not_show(frame, model):
    with pytest.raises(PythonException, match="'features' has size 2, but the model was trained on 6"):
        model.transform(frame.withColumn("features", F.array("a", "b"))).collect()


def test_d10_plain_columns_match_by_name(frame, model):
    by_name = model.transform(frame, {model.featuresCols: NAMES[::-1]})
    assert_df_equality(by_name.select("id", "prediction"), model.transform(frame).select("id", "prediction"))


def test_l4_chained_models_read_the_source_once(spark, frame, model):
    n_reads = spark.sparkContext.accumulator(0)
    source = spark.createDataFrame(frame.rdd.map(lambda row: n_reads.add(1) or row), frame.schema)
    for index in range(4):
        names = {model.predictionCol: f"p{index}", model.probabilityCol: "", model.rawPredictionCol: f"raw{index}"}
        source = model.transform(source, names)
    assert n_reads.value == 0
    assert_column_equality(source.select("p0", "p3", "raw1", "raw2"), "p0", "p3")
    assert n_reads.value == len(X)


def test_l4_a_stream_is_scored(spark, frame, model, tmp_path):
    frame.write.parquet(str(tmp_path / "in"))
    stream = spark.readStream.schema(frame.schema).parquet(str(tmp_path / "in"))
    with pytest.raises(EmberboostError, match="streaming"):
        GBClassifier().fit(stream)
    writer = model.transform(stream).writeStream.format("memory").queryName("scored").trigger(availableNow=True)
    writer.option("checkpointLocation", str(tmp_path / "state")).start().awaitTermination()
    np.testing.assert_array_equal(collect(spark.table("scored"), "probability")[:, 1], model.booster.predict(X))


@pytest.mark.parametrize("columns", [None, NAMES])
def test_vectors_straight_from_parquet_are_scored(spark, frame, model, tmp_path, columns):
    frame.write.parquet(str(tmp_path / "rows"))
    scored = model.transform(spark.read.parquet(str(tmp_path / "rows")), {model.featuresCols: columns})
    np.testing.assert_array_equal(collect(scored, "features", "probability")[1][:, 1], model.booster.predict(X))


def test_unused_outputs_cost_nothing(frame, model, no_jobs):
    scored = model.copy().setContributionsCol("shap").transform(frame)

    def plan(name):
        return scored.select(name)._jdf.queryExecution().optimizedPlan().toString()

    assert "emberboost" not in plan("id")
    assert plan("prediction").count("emberboost(") + plan("prediction").count("emberboost_on_pandas(") == 1


def test_other_columns_pass_through_untouched(frame, model):
    odd = frame.limit(5).select("features", F.lit(1).alias("a.b"), F.lit(2).alias("twice"), F.lit(3).alias("twice"))
    assert model.transform(odd).first()[1:4] == (1, 2, 3)


def test_wide_models_give_sparse_importances_and_contributions(spark):
    width, narrow = 2**24, scipy.sparse.csr_matrix(X)
    wide = scipy.sparse.csr_matrix((narrow.data, narrow.indices * 1000, narrow.indptr), (len(X), width))
    booster = local.GBRegressor(max_iter=3).fit(wide, TABLE.target).booster_
    model = GBRegressionModel.fromBooster(booster, contributionsCol="shap")
    assert isinstance(model.featureImportances, SparseVector)
    assert model.featureImportances.values.sum() == pytest.approx(1)
    rows = spark.createDataFrame([(SparseVector(width, wide[0].indices, wide[0].data),)], ["features"])
    used, expected = booster.contributions(wide[0])
    assert model.transform(rows).first().shap == SparseVector(width + 1, [*used, width], expected[0, 0])


def test_a_model_from_a_booster(spark):
    table = TABLE.assign(word=np.where(TABLE.c > 0, "up", "down"), y=TABLE.grade.map({0: "low", 1: "mid", 2: "high"}))
    fitted = local.GBClassifier(max_iter=3).fit(table[["a", "word"]], table.y)
    model = GBClassificationModel.fromBooster(fitted.booster_, featuresCols=["word", "a"])
    scores = collect(model.transform(spark.createDataFrame(table)), "prediction")
    np.testing.assert_array_equal(scores, fitted.predict(table[["a", "word"]]))
    with pytest.raises(EmberboostError, match=r"use GBClassificationModel\.fromBooster"):
        GBRegressionModel.fromBooster(fitted.booster_)


def test_a_booster_sends_a_dataframe_to_the_spark_model(frame, model):
    with pytest.raises(EmberboostError, match="a Spark DataFrame: use a Spark model"):
        model.booster.predict(frame)

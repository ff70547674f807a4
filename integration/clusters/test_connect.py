"""Spark Connect, from a laptop that can reach the server but that no executor can reach."""

import os
import runpy
import signal
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import pyspark
import pytest
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from emberboost.errors import ClusterError, DataError, EmberboostError
from integration.clusters.daemons import CONF, SPARK_ENV, SPARK_HOME, Daemons, wait_until
from integration.clusters.hosts import needs_namespaces
from integration.clusters.sessions import essence, estimator, kill_worker, rows_of, tripwire

pytestmark = [
    needs_namespaces,
    pytest.mark.skipif(pyspark.__version__ < "4", reason="pyspark.ml works through Connect from Spark 4.0"),
]
NOTEBOOK = Path(__file__).parents[2] / "docs/examples/databricks_notebook.py"


@pytest.fixture(scope="module")
def spark(cluster, tmp_path_factory):
    conf = CONF | {"spark.cores.max": 2, "spark.connect.grpc.binding.address": cluster.gateway}
    server = ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    options = ["--master", cluster.url, *(f"--conf={key}={value}" for key, value in conf.items())]
    with Daemons(tmp_path_factory.mktemp("connect")) as daemons, cluster.laptop.entered(), mock.patch.dict(os.environ):
        command = [*cluster.head.prefix, SPARK_HOME / "bin/spark-submit", *options, *server]
        daemons.start("server", command, SPARK_ENV | {"SPARK_LOCAL_IP": cluster.head.address})
        daemons.await_line("server", "Spark Connect server started")
        os.environ["SPARK_REMOTE"] = f"sc://{cluster.gateway}"
        session = SparkSession.builder.getOrCreate()
        yield session
        session.stop()


@pytest.fixture(scope="module")
def rows(spark):
    return rows_of(spark)


@pytest.fixture(scope="module")
def expected(rows):
    return essence(estimator(numWorkers=1, evalMetric=tripwire()).fit(rows))


@pytest.fixture
def restricted(spark, rows, monkeypatch):
    """The limits that serverless compute documents, put on the client: no barriers, configuration or caching."""

    def refuse(*args, **kwargs):
        raise AnalysisException("not available on this compute")

    frame, map_in_arrow = type(rows), type(rows).mapInArrow
    monkeypatch.setattr(frame, "mapInArrow", lambda *args, barrier=False: (refuse if barrier else map_in_arrow)(*args))
    get = type(spark.conf).get  # PySpark itself reads some SQL settings.
    monkeypatch.setattr(type(spark.conf), "get", lambda *args: (get if ".sql." in args[1] else refuse)(*args))
    for name in ("cache", "persist", "checkpoint", "localCheckpoint"):
        monkeypatch.setattr(frame, name, refuse)


def test_no_executor_can_reach_the_client(cluster):
    probe = f"import socket; socket.create_connection(({cluster.laptop.address!r}, 9), 5)"
    tried = subprocess.run([*cluster.nodes[0].prefix, sys.executable, "-c", probe], capture_output=True, text=True)
    assert "Network is unreachable" in tried.stderr


def test_workers_meet_in_a_barrier_stage_and_task_0_runs_the_callbacks(rows, expected, tmp_path):
    def note(record):
        (tmp_path / f"{record.index}-{pyspark.BarrierTaskContext.get().partitionId()}").touch()

    model = estimator(evalMetric=tripwire(), callbacks=[note], encrypt=True).fit(rows)
    assert essence(model) == expected
    assert {path.name for path in tmp_path.iterdir()} == {f"{index}-0" for index in range(20)}
    assert model.booster.timings["network"] > 0


def test_without_barriers_workers_meet_in_the_checkpoint_folder(rows, expected, restricted, tmp_path):
    model = estimator(evalMetric=tripwire(), checkpointDir=str(tmp_path)).fit(rows)
    assert (essence(model), list(tmp_path.iterdir())) == (expected, [])
    assert model.booster.timings["network"] > 0


def test_without_either_one_worker_trains_and_the_log_says_so(rows, expected, restricted, caplog):
    model = estimator(evalMetric=tripwire()).fit(rows)
    assert (essence(model), model.booster.timings["network"]) == (expected, 0)
    assert "one worker trains instead of 2" in caplog.text


@pytest.mark.parametrize(
    ("mode", "rank"), [("barrier", 1), ("tasks", 0), pytest.param("tasks", 1, marks=pytest.mark.slow)]
)
def test_c4_a_retry_resumes_from_the_checkpoint(rows, expected, tmp_path, mode, rank):
    def note(record):
        with (tmp_path / "rounds").open("a") as file:
            print(record.index, file=file)

    metric = tripwire(kill_worker, tmp_path / "fired", rank)
    fit = estimator(executionMode=mode, evalMetric=metric, checkpointDir=str(tmp_path / "kept"), callbacks=[note])
    assert essence(fit.fit(rows)) == expected
    assert (tmp_path / "fired").exists()
    assert (tmp_path / "rounds").read_text().split().count("0") == 1


def test_errors_come_back_as_ours(rows):
    with pytest.raises(ClusterError, match="numWorkers is 3, but the cluster has 2 task slots"):
        estimator(numWorkers=3).fit(rows)
    with pytest.raises(DataError, match="no rows"):
        estimator().fit(rows.limit(0))
    with pytest.raises(EmberboostError, match=r"ZeroDivisionError.*worker 1 on 10\.77"):
        estimator(evalMetric=tripwire(lambda: 1 / 0)).fit(rows)
    with pytest.raises(EmberboostError, match=r"^Spark failed before the rows reached the fit.*bad row"):
        estimator().fit(rows.withColumn("a", F.expr("if(a > 0.9, raise_error('bad row'), a)")))


def test_c10_ctrl_c_frees_the_cluster(rows, expected, tmp_path, request):
    # A shell starts its background jobs with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def interrupt():
        wait_until((tmp_path / "running").exists, "the fit to start")
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        estimator(maxIter=10**6, evalMetric=tripwire(lambda: None, tmp_path / "running")).fit(rows)
    assert essence(estimator(evalMetric=tripwire(), maxRetries=0).fit(rows)) == expected


def test_the_databricks_notebook(spark, tmp_path, monkeypatch):
    monkeypatch.setenv("EMBERBOOST_FOLDER", str(tmp_path))
    cells = runpy.run_path(str(NOTEBOOK))
    assert cells["spark"] is spark
    assert cells["auc"] > 0.95
    assert essence(cells["loaded"].stages[-1]) == essence(cells["tuned"].bestModel.stages[-1])
    cells["model"].write().overwrite().save(f"{tmp_path}/model")
    assert essence(type(cells["model"]).load(f"{tmp_path}/model").stages[-1]) == essence(cells["model"].stages[-1])

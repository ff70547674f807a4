"""Spark's real scheduling of GPUs that a discovery script makes up, and that the executors' CuPy emulates."""

import json
import sys
from contextlib import contextmanager

import pyspark
import pytest
from pyspark import TaskContext

from emberboost.errors import ClusterError, ParameterError
from emberboost.spark import GBRegressionModel
from integration.clusters import cards
from integration.clusters.cards import EMULATED, witness, witnessed
from integration.clusters.sessions import connected_to, essence, estimator, rows_of, session_on

pyspark.cloudpickle.register_pickle_by_value(cards)
ON_EXECUTORS = {f"spark.executorEnv.{name}": value for name, value in EMULATED.items()}


@contextmanager
def gpu_cluster(start, folder, n_hosts, addresses, conf):
    """Each host has one executor, with two cores and the GPUs at `addresses`."""
    script = folder / "discover.sh"
    script.write_text(f"#!/bin/sh\necho '{json.dumps({'name': 'gpu', 'addresses': addresses})}'\n")
    script.chmod(0o755)
    amounts = {f"spark.{part}.resource.gpu.amount": len(addresses) for part in ("worker", "executor")}
    hosts = {"spark.worker.resource.gpu.discoveryScript": str(script), "spark.executor.cores": 2}
    with start(f"local-cluster[{n_hosts},2,1024]", amounts | hosts | ON_EXECUTORS | conf) as session:
        yield rows_of(session, 300)


def fit_on_both_devices(rows, folder, **params):
    """The GPUs' model, and each of its workers' card and cores."""
    metric = witness(folder, lambda: [TaskContext.get().cpus()])
    model = estimator(device="cuda", maxIter=2, maxDepth=3, evalMetric=metric, **params).fit(rows)
    assert essence(model) == essence(estimator(maxIter=2, maxDepth=3, evalMetric=witness(), numWorkers=1).fit(rows))
    assert "cupy" not in sys.modules
    return model, witnessed(folder)


class TestTasksThatShareGpus:
    @pytest.fixture(scope="class")
    def rows(self, tmp_path_factory):
        conf = {"spark.task.resource.gpu.amount": 0.5}
        with gpu_cluster(session_on, tmp_path_factory.mktemp("gpus"), 2, ["1"], conf) as made:
            yield made

    def test_each_worker_has_its_executors_gpu_and_cores_and_the_model_scores_on_either_device(self, rows, tmp_path):
        model, workers = fit_on_both_devices(rows, tmp_path)
        assert workers == [[1, 2], [1, 2]]
        assert model.getDevice() == "cpu"
        on_cpus = model.transform(rows).collect()
        assert model.setDevice("cuda").transform(rows).collect() == on_cpus
        model.save(str(tmp_path / "model"))
        assert GBRegressionModel.load(str(tmp_path / "model")).getDevice() == "cuda"

    def test_settings_are_refused_on_the_driver(self, rows):
        with pytest.raises(ClusterError, match="numWorkers is 3, but the cluster has 2 task slots with a GPU"):
            estimator(device="cuda", numWorkers=3).fit(rows)
        with pytest.raises(ParameterError, match="Spark assigns the GPUs"):
            estimator(device="cuda:1").fit(rows)

    @pytest.mark.slow
    def test_ordinary_tasks(self, rows, tmp_path):
        assert fit_on_both_devices(rows.repartition(5), tmp_path, executionMode="tasks")[1] == [[1, 2], [1, 2]]


@pytest.mark.slow
@pytest.mark.parametrize("start", [session_on, connected_to])
@pytest.mark.parametrize("conf", [{}, {"spark.task.resource.gpu.amount": 1}], ids=["asked for", "given"])
def test_two_gpus_of_one_executor(start, conf, tmp_path_factory):
    if start is connected_to and pyspark.__version__ < "4":
        pytest.skip("pyspark.ml works through Connect from Spark 4.0")
    with gpu_cluster(start, tmp_path_factory.mktemp("gpus"), 1, ["0", "1"], conf) as rows:
        model, workers = fit_on_both_devices(rows, tmp_path_factory.mktemp("seen"))
        assert workers == [[0, 1], [1, 1]]
        if conf:
            assert model.transform(rows, {model.device: "cuda"}).collect() == model.transform(rows).collect()
        else:
            with pytest.raises(ClusterError, match="would assign these tasks no GPU"):
                model.setDevice("cuda").transform(rows)


@pytest.mark.slow
def test_local_workers_take_the_gpus_in_turn(tmp_path):
    with session_on("local[2]", ON_EXECUTORS) as spark:
        assert fit_on_both_devices(rows_of(spark, 300), tmp_path)[1] == [[0, 1], [1, 1]]

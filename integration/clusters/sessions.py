"""Spark sessions that each get a JVM of their own, and the fit that the cluster tests disturb."""

import contextlib
import os
import signal
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
from pyspark import SparkContext, TaskContext, cloudpickle
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from emberboost.spark import GBRegressor
from integration.clusters.daemons import CONF, SPARK_ENV, kill, stop

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # Executors cannot import the tests.

COLUMNS = ["a", "b", "c"]


@contextlib.contextmanager
def session_on(master, conf=None, address="127.0.0.1"):
    assert SparkContext._gateway is None, "run the cluster tests in a pytest process of their own"
    builder = SparkSession.builder.master(master).config(map=CONF | (conf or {}))
    with mock.patch.dict(os.environ, SPARK_ENV | ({"SPARK_LOCAL_IP": address} if address else {})):
        session = builder.getOrCreate()
    with ending_its_jvm(session):
        session.sparkContext.setLogLevel("OFF")
        yield session


@contextlib.contextmanager
def connected_to(master, conf=None):
    """A Spark Connect session with a server of its own. SPARK_TESTING has that take a free port."""
    conf = CONF | {"spark.connect.grpc.binding.address": "127.0.0.1"} | (conf or {})
    with (
        mock.patch.dict(os.environ, SPARK_ENV | {"SPARK_TESTING": "1", "SPARK_LOCAL_IP": "127.0.0.1"}),
        ending_its_jvm(SparkSession.builder.remote(master).config(map=conf).getOrCreate()) as session,
    ):
        yield session


@contextlib.contextmanager
def ending_its_jvm(session):
    gateway = SparkContext._gateway
    try:
        yield session
    finally:
        children = psutil.Process(gateway.proc.pid).children(recursive=True)
        session.stop()
        gateway.shutdown()
        stop(gateway.proc)
        kill(children)
        SparkContext._gateway = SparkContext._jvm = None


def rows_of(session, n_rows=4000):
    """The same rows on any cluster."""
    columns = [(F.xxhash64("id", F.lit(name)) % 1000 / 1000).alias(name) for name in COLUMNS]
    rows = session.range(0, n_rows, 1, 2).select(*columns)
    return rows.withColumn("label", F.col("a") * F.col("b") + F.abs("c"))


def estimator(**params):
    return GBRegressor(**{"featuresCols": COLUMNS, "maxIter": 20, "numWorkers": 2, "subsamplingRate": 0.8} | params)


def essence(model):
    """What must be identical however a fit went: its trees and its history."""
    return model.booster.model.forest.to_bytes(), {rows: list(named.values()) for rows, named in model.history.items()}


def tripwire(action=None, marker=None, rank=1, at_call=8):
    """A metric that calls `action` inside one worker in mid-fit: once only if given a `marker` path, or else always."""
    calls = []

    def error(labels, predictions):
        calls.append(None)
        is_due = action and len(calls) == at_call and TaskContext.get().partitionId() == rank
        if is_due and not (marker and Path(marker).exists()):
            if marker:
                Path(marker).touch()
            action()
        return np.abs(labels - predictions)

    return error


def kill_worker():
    os.kill(os.getpid(), signal.SIGKILL)


def kill_executor():
    """The worker is a fork of a daemon, which the executor started."""
    executor = Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1]
    os.kill(int(executor), signal.SIGKILL)
    kill_worker()

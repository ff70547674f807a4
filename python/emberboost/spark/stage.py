"""Fit on the cluster behind a DataFrame."""

from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import DataFrame

from emberboost.booster import Booster
from emberboost.spark.cluster.classic import fit_classic
from emberboost.spark.cluster.connect import fit_connected, read_conf
from emberboost.spark.cluster.gpus import on_gpus
from emberboost.spark.cluster.setup import Setup
from emberboost.spark.cluster.task import ToBatches
from emberboost.training import Plan


def fit_on_cluster(rows: DataFrame, to_batches: ToBatches, plans: Sequence[Plan]) -> list[Booster]:
    """Train each plan over one read of `rows`, with the cluster settings of the first.

    `to_batches` turns a partition's Arrow batches into ours. It runs on the workers, so it must pickle.
    """
    settings, setup = plans[0].settings, setup_of(rows)
    if settings.on_gpu:
        setup = on_gpus(setup, settings.device, rows.sparkSession.version)
    setup.check(settings)
    if setup.encrypts:
        plans = [replace(plan, settings=replace(plan.settings, encrypt=True)) for plan in plans]
    return (fit_connected if _is_connect(rows) else fit_classic)(rows, to_batches, plans, setup)


def setup_of(rows: DataFrame) -> Setup:
    session = rows.sparkSession
    return Setup(read_conf(session) if _is_connect(rows) else session.sparkContext._conf.get)


def _is_connect(rows: DataFrame) -> bool:
    return type(rows).__module__.startswith("pyspark.sql.connect")

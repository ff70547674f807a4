"""How many workers a fit gets, and how its rows come to lie in as many partitions."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from emberboost.spark.cluster.setup import Setup

# A tree level costs work / n + latency * log2(n), which is least at an n in proportion to the work.
# docs/deployment.md has the figures behind this share.
BYTES_PER_WORKER = 4 * 2**20
BYTES_PER_NEW_EXECUTOR = 256 * 2**20  # Less than this is trained on sooner than an executor starts.
UNKNOWN_SIZE = 2**60  # Spark's estimate of what it cannot estimate is 2^63 - 1, scaled by the share of columns used.
MAX_WORKERS = 1024
_ROW_GROUP = 128 * 2**20
_ROW_BY_ROW = {"Project", "Filter", "Sample", "Generate", "MapInPandas", "MapInArrow", "ArrowEvalPython"}


class Layout(NamedTuple):
    """Spark's estimate of a plan's bytes, and its partitions if tasks can take them as they are."""

    size: int | None
    n_partitions: int | None = None

    @property
    def wanted(self) -> int:
        return MAX_WORKERS if self.size is None else min(MAX_WORKERS, 1 + self.size // BYTES_PER_WORKER)

    def n_workers(self, n_slots: int) -> int:
        """The default. Partitions that come near it are taken as they are, to spare a shuffle."""
        n_workers = min(self.wanted, n_slots)
        near = n_workers > 1 and n_workers / 2 < (self.n_partitions or 0) <= min(2 * n_workers, n_slots)
        return self.n_partitions if near and self.n_partitions else n_workers

    def n_workers_under(self, setup: Setup, n_slots: int) -> int:
        """The default where dynamic allocation may add to the `n_slots` that are up, if the rows are worth the wait."""
        if setup.on_gpus and setup.task_gpus < 1:  # More tasks would only crowd onto the same GPUs.
            return self.n_workers(setup.gpus_in(n_slots))
        if not setup.is_dynamic:
            return self.n_workers(n_slots)
        worth = 2 if self.size is None else 1 + self.size // BYTES_PER_NEW_EXECUTOR
        worth = min(worth, setup.most_slots or worth, MAX_WORKERS)
        if setup.dynamic_slots_for(worth) < worth:
            worth = setup.dynamic_slots_for(1)
        return max(worth, self.n_workers(n_slots))

    def spread(self, rows: DataFrame, n_workers: int, barrier: bool) -> DataFrame:
        """`rows` in exactly `n_workers` partitions, or in none if Spark finds that there are no rows."""
        if n_workers == self.n_partitions:
            return rows
        # Coalescing needs no shuffle, but runs all that is upstream in the one task, and no barrier stage may hold it.
        is_small = self.wanted == 1 or (self.n_partitions or 3) <= 2
        if n_workers == 1:
            return rows.coalesce(1) if is_small and not barrier else rows.repartition(1)
        # To deal rows out in turn, Spark first sorts them. The partition's number keeps equal rows from piling up.
        return rows.repartition(n_workers, F.spark_partition_id(), *rows.columns)


def layout_of(rows: DataFrame, n_workers: int | None) -> Layout:
    """Read off the JVM's plan, without running any of it. Partitions are counted only if they might matter."""
    execution = rows._jdf.queryExecution()
    plan = execution.optimizedPlan()
    # A vector column counts as a few bytes whatever its width, so the sources are often the better guide.
    sources = sum(_size(leaf) for leaf in _items(plan.collectLeaves()))
    size = max(_size(plan), sources)
    layout = Layout(None if size >= UNKNOWN_SIZE else size)
    if max(layout.wanted, n_workers or 1) == 1:
        return layout
    return layout._replace(n_partitions=_count_partitions(execution, plan))


def _count_partitions(execution: Any, plan: Any) -> int | None:
    while plan.nodeName() in _ROW_BY_ROW:
        plan = plan.child()
    if plan.nodeName() == "Repartition" and plan.shuffle():
        return plan.numPartitions()
    if plan.children().nonEmpty():  # Asking would run its shuffles.
        return None
    rdd = execution.toRdd()
    n_partitions = rdd.getNumPartitions()
    if plan.nodeName() == "LogicalRelation" and _size(plan) < n_partitions * _ROW_GROUP:
        relation = plan.relation()
        # Spark cuts files by bytes, but a whole row group goes to one piece, so small pieces of a file may be empty.
        if relation.getClass().getSimpleName() == "HadoopFsRelation" and len(relation.inputFiles()) < n_partitions:
            return None
    # A cached or RDD-backed source may hide a union or a coalesce, which a barrier stage refuses.
    while dependencies := list(_items(rdd.dependencies())):
        kind = dependencies[0].getClass().getSimpleName()
        if kind == "ShuffleDependency":
            break
        rdd = dependencies[0].rdd()
        if len(dependencies) > 1 or kind != "OneToOneDependency" or rdd.getNumPartitions() != n_partitions:
            return None
    return n_partitions


def _size(plan: Any) -> int:
    size = plan.stats().sizeInBytes()  # Py4J converts Scala's BigInt on Spark 4 only.
    return size if isinstance(size, int) else int(size.toString())


def _items(sequence: Any) -> Iterator[Any]:
    return (sequence.apply(index) for index in range(sequence.size()))

"""A fit from a driver that has a SparkContext. The driver hosts the tracker."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from pyspark.sql import DataFrame

from emberboost.booster import Booster
from emberboost.collective import Invitation, WorkerLost
from emberboost.job import Assignment, SlotQueue, drive
from emberboost.spark.cluster.crew import Action, SparkCrew
from emberboost.spark.cluster.gpus import profile_of
from emberboost.spark.cluster.hadoop import HadoopFolder
from emberboost.spark.cluster.setup import Setup
from emberboost.spark.cluster.sizing import layout_of
from emberboost.spark.cluster.slots import Slots
from emberboost.spark.cluster.task import Allowance, ToBatches, WorkerTask
from emberboost.training import Plan

_QUEUE = SlotQueue()


def fit_classic(rows: DataFrame, to_batches: ToBatches, plans: Sequence[Plan], setup: Setup) -> list[Booster]:
    context, settings = rows.sparkSession.sparkContext, plans[0].settings
    slots, layout = Slots(context, setup, settings), layout_of(rows, settings.n_workers)
    n_workers, profile = slots.choose(layout), profile_of(setup)

    def stage(invitation: Invitation) -> Action:
        mode = settings.execution_mode
        barrier = mode == "barrier" or (mode == "auto" and invitation.n_workers > 1 and not setup.is_dynamic)
        task = WorkerTask(invitation, Assignment.of(plans), to_batches, Allowance.of(setup), setup.is_local)
        spread = layout.spread(rows, invitation.n_workers, barrier)
        workers = spread.mapInArrow(lambda batches: task(iter(batches)), "nothing boolean", barrier=barrier)
        # Before Spark 4, only an RDD takes a profile. Making it runs the shuffles, so that is part of the job.
        return workers.collect if profile is None else lambda: workers.rdd.withResources(profile).collect()

    @contextmanager
    def hire(loss: WorkerLost | None) -> Iterator[SparkCrew]:
        nonlocal n_workers
        if loss:
            n_workers = slots.choose_again(n_workers, loss)
        title = _title(plans, n_workers, retry=loss is not None)
        with _QUEUE.turn(n_workers, slots.capacity()), SparkCrew(context, slots, n_workers, stage, title) as crew:
            yield crew

    host = "127.0.0.1" if setup.is_local else context._conf.get("spark.driver.host", "").strip("[]")
    return drive(plans, hire, host, partial(HadoopFolder, context))


def _title(plans: Sequence[Plan], n_workers: int, retry: bool) -> str:
    settings = plans[0].settings
    what = f"{len(plans)} models" if len(plans) > 1 else f"{settings.max_iter} rounds"
    return f"Emberboost {settings.task}: {what} on {n_workers} worker{'s' * (n_workers > 1)}{', resumed' * retry}"

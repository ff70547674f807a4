"""What runs inside a Spark task. All of it is pickled by the driver, so it holds no session and no callbacks."""

import contextlib
import os
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import pyarrow as pa
from pyspark import BarrierTaskContext, TaskContext

from emberboost.collective import Invitation, Member, WorkerLost
from emberboost.data import Batch
from emberboost.jit import usable_cores
from emberboost.job import Assignment, gpu_in_turn, machine_memory, resources_for, work
from emberboost.params import Settings
from emberboost.spark.assigned import assigned_gpu
from emberboost.spark.cluster.setup import Setup
from emberboost.spark.settling import settle
from emberboost.training import Resources

ToBatches = Callable[[Iterator[pa.RecordBatch]], Iterator[Batch]]


@dataclass(frozen=True)
class Allowance:
    """What the driver knows of a task's share of its executor."""

    python_memory: int | None
    heap: int
    slots_per_executor: int | None

    @classmethod
    def of(cls, setup: Setup) -> "Allowance":
        return cls(setup.python_memory, setup.heap, setup.slots_per_executor)

    def resources(self, settings: Settings, n_workers: int) -> Resources:
        cores = max(1, int(task_context().cpus()))
        n_sharing = min(n_workers, self.slots_per_executor or max(1, usable_cores() // cores))
        memory = self.python_memory or max(machine_memory() - self.heap, machine_memory() // 4)
        folders = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")
        spill_dir = folders[task_context().partitionId() % len(folders)]
        gpu = assigned_gpu(task_context()) if settings.on_gpu else None
        if gpu is None:
            gpu = gpu_in_turn(settings.device, task_context().partitionId())
        resources = resources_for(settings, cores, memory // n_sharing, spill_dir or None, gpu)
        # Rows come from the JVM more slowly than a disk takes them, and a worker is killed for memory, not for files.
        return replace(resources, spills_early=settings.memory_budget is None)


def task_context() -> TaskContext:
    context = TaskContext.get()
    assert context is not None
    return context


def read(rows: Iterator[pa.RecordBatch], to_batches: ToBatches) -> Iterator[Batch]:
    """Lazy, so that nothing can fail before there is a tracker to tell."""
    yield from to_batches(_from_spark(rows))


def _from_spark(rows: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """A stream that breaks is no error of this worker's. Spark knows the cause, and the driver asks it."""
    try:
        yield from rows
    except (OSError, EOFError, struct.error, pa.ArrowInvalid) as error:
        raise WorkerLost(f"The rows from Spark broke off ({error}): see the executor's log.") from error


def executor_hosts() -> list[str]:
    """The address at which Spark's other executors reach this one, if a task can know it."""
    context = task_context()
    if isinstance(context, BarrierTaskContext):
        host = context.getTaskInfos()[context.partitionId()].address.rpartition(":")[0]
    else:
        host = os.environ.get("SPARK_LOCAL_HOSTNAME") or os.environ.get("SPARK_LOCAL_IP") or ""
    return [host.strip("[]")] if host else []


@dataclass(frozen=True)
class WorkerTask:
    """The function that `mapInArrow` runs when the driver hosts the tracker. It gives no rows."""

    invitation: Invitation
    assignment: Assignment
    to_batches: ToBatches
    allowance: Allowance
    is_local: bool

    def __call__(self, rows: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        resources = self.allowance.resources(self.assignment.plans[0].settings, self.invitation.n_workers)
        member = Member(self.invitation, task_context().partitionId(), [] if self.is_local else executor_hosts())
        # Once the tracker is reached it hears of any error. A failed task would only have Spark retry it in vain.
        with contextlib.suppress(Exception):
            work(member, self.assignment, read(rows, self.to_batches), resources)
        settle()
        yield from ()

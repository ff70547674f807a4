"""A fit through Spark Connect. The client may be out of the executors' reach, so task 0 hosts the tracker."""

import logging
import re
import secrets
import threading
from collections.abc import Callable, Sequence
from typing import Any

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from emberboost.booster import Booster
from emberboost.collective import WorkerLost
from emberboost.errors import ClusterError
from emberboost.job import SlotQueue, access_for, with_retries
from emberboost.params import Settings
from emberboost.spark.cluster.failures import explain, never_started
from emberboost.spark.cluster.gpus import profile_of
from emberboost.spark.cluster.hosted import OUTCOME, HostedTask, read_outcome
from emberboost.spark.cluster.meeting import BarrierMeeting, FolderMeeting
from emberboost.spark.cluster.setup import Setup, too_few_slots
from emberboost.spark.cluster.sizing import UNKNOWN_SIZE, Layout
from emberboost.spark.cluster.task import Allowance, ToBatches
from emberboost.training import Plan

_log = logging.getLogger(__name__)
_QUEUE = SlotQueue()


def read_conf(session: SparkSession) -> Callable[[str], str | None]:
    def get(key: str) -> str | None:
        try:
            return session.conf.get(key, None)
        except PySparkException:  # Serverless compute refuses most keys.
            return None

    return get


def fit_connected(rows: DataFrame, to_batches: ToBatches, plans: Sequence[Plan], setup: Setup) -> list[Booster]:
    session, settings, layout = rows.sparkSession, plans[0].settings, _layout_of(rows)
    n_slots = _count_slots(session, setup) if (settings.n_workers or layout.wanted) > 1 else 1
    n_workers, asked = _choose(settings, setup, layout, n_slots), _asked_for(session, setup)

    def attempt(loss: WorkerLost | None) -> list[Booster]:
        nonlocal n_workers
        if loss and (loss.n_present or not setup.is_dynamic):
            n_workers = min(n_workers, loss.n_present or _count_slots(session, setup))
        with _QUEUE.turn(n_workers, n_slots):
            barrier = _has_barrier(session, setup, settings, n_workers, asked)
            if n_workers > 1 and not barrier and not settings.checkpoint_dir:
                _log.warning(
                    "No barrier stage can be had here, so one worker trains instead of %d: set checkpointDir to a "
                    "folder that all workers share, and they will meet there.",
                    n_workers,
                )
                n_workers = 1
            name = f"{secrets.token_hex(8)}.meeting"
            meeting = BarrierMeeting() if barrier else FolderMeeting(settings.checkpoint_dir or "", name)
            task = HostedTask(plans, to_batches, Allowance.of(setup), access_for(settings), n_workers, meeting)
            spread = layout.spread(rows, n_workers, barrier)
            try:
                stage = spread.mapInArrow(lambda batches: task(iter(batches)), OUTCOME, barrier=barrier, **asked)
                outcome = _collect(stage)
            except PySparkException as error:
                raise explain(str(error)) from error
        return read_outcome(outcome)

    return with_retries(settings, attempt)


def _choose(settings: Settings, setup: Setup, layout: Layout, n_slots: int) -> int:
    if settings.n_workers is None:
        if setup.task_gpus and not setup.executor_cores:  # Then cores do not tell the executors, but there is one.
            n_slots = min(n_slots, setup.slots_per_executor or 1)
        return layout.n_workers_under(setup, n_slots)
    most = max(n_slots, setup.most_slots or 0)
    if settings.n_workers > most and not setup.is_dynamic:
        raise too_few_slots(setup, settings.n_workers, most)
    return settings.n_workers


def _asked_for(session: Any, setup: Setup) -> dict[str, Any]:
    """The arguments with which `mapInArrow` asks for the workers' GPUs."""
    if (profile := profile_of(setup)) is None:
        return {}
    session._set_default_and_active_session(session)  # A profile goes to the thread's session, and a new one has none.
    return {"profile": profile}


def _has_barrier(
    session: SparkSession, setup: Setup, settings: Settings, n_workers: int, asked: dict[str, Any]
) -> bool:
    """Only trying tells whether a server allows barrier stages, and one that lacks the slots would wait for minutes."""
    demanded = settings.execution_mode == "barrier"
    if not demanded and (n_workers == 1 or setup.is_dynamic or settings.execution_mode == "tasks"):
        return False
    patience = access_for(settings).patience
    try:
        trial = session.range(0, n_workers, 1, n_workers).mapInArrow(
            lambda rows: rows, "id long", barrier=True, **asked
        )
        _collect(trial, patience)
    except TimeoutError:
        raise never_started(n_workers, patience, n_workers // 2) from None
    except PySparkException as error:
        if isinstance(cause := explain(str(error)), ClusterError):
            raise cause from error
        if demanded:
            raise ClusterError("This server refuses barrier stages: leave executionMode at 'auto'.") from error
        return False
    return True


def _collect(stage: DataFrame, seconds: float | None = None) -> list[Any]:
    """Run a query, and stop it on the server if its time runs out or the user interrupts."""
    session, tag = stage.sparkSession, f"emberboost-{secrets.token_hex(8)}"
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        session.interruptTag(tag)

    timer = threading.Timer(seconds or 0, expire)
    session.addTag(tag)
    try:
        if seconds:
            timer.start()
        return stage.collect()
    except KeyboardInterrupt:
        session.interruptTag(tag)
        raise
    except PySparkException as error:
        raise TimeoutError if expired.is_set() else error from None
    finally:
        timer.cancel()
        session.removeTag(tag)


def _explained(rows: Any, mode: str) -> str:
    try:
        return rows._explain_string(mode=mode)
    except PySparkException:
        return ""


def _layout_of(rows: DataFrame) -> Layout:
    """A client sees plans only as text. The largest estimate in it stands for the rows and their sources."""
    found = re.findall(r"sizeInBytes=([\d.]+(?:E\+?\d+)?) (\w)", _explained(rows, "cost"))
    size = max((float(number) * 1024 ** "BKMGTPE".index(unit) for number, unit in found), default=UNKNOWN_SIZE)
    return Layout(None if size >= UNKNOWN_SIZE else int(size))


def _count_slots(session: SparkSession, setup: Setup) -> int:
    """A range is split into as many partitions as the cluster has cores, and its plan says how many that is."""
    splits = re.search(r"splits=(\d+)", _explained(session.range(2**20), "simple"))
    n_slots = max(1, setup.slots_in(int(splits[1]))) if splits else 1
    return min(n_slots, setup.most_slots or n_slots)
